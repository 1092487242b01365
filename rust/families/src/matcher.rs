//! One generation of the families, as requests see it.

use memglass_journal::Pattern;

use crate::ending::Ending;
use crate::ids::FamilyId;
use crate::pattern_set::PatternSet;
use crate::shape;

/// A family as people see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    /// A glob that matches the family's keys. For a named family, the first of `patterns`.
    pub pattern: String,
    /// All of its globs. A learned family has one.
    pub patterns: Vec<String>,
    /// What the configuration calls it, unless it was learned.
    pub name: Option<String>,
}

/// A family, as it is given to a new matcher.
pub(crate) struct Definition<'a> {
    pub id: FamilyId,
    pub name: Option<&'a str>,
    pub patterns: &'a [Pattern],
    pub ending: Ending,
    /// Keys come to it by its claim alone.
    pub is_claimed: bool,
}

/// Gives each key its family: that of the first claim that matches, if it has one, or else the first
/// named one that matches, or else the narrowest learned one.
#[derive(Debug)]
pub struct Matcher {
    claims: PatternSet,
    /// The id for each entry of `claims`.
    claimed_ids: Vec<Option<FamilyId>>,
    patterns: PatternSet,
    /// The id for each entry of `patterns`, and how its keys must end.
    ids: Vec<(FamilyId, Ending)>,
    families: Vec<Option<Family>>,
    new_ids: Vec<FamilyId>,
    generation: u64,
}

impl Matcher {
    pub(crate) fn new(
        definitions: &[Definition],
        claims: &[(Option<FamilyId>, &[Pattern])],
        previous: Option<&Self>,
    ) -> Self {
        let mut families = vec![None; FamilyId::COUNT];
        let mut new_ids = Vec::new();
        for Definition { id, name, patterns, .. } in definitions {
            let family = families[id.index()].get_or_insert_with(|| {
                new_ids.extend(previous.is_none_or(|it| it.family(*id).is_none()).then_some(*id));
                Family { pattern: String::new(), patterns: Vec::new(), name: name.map(Into::into) }
            });
            family.patterns.extend(patterns.iter().map(Pattern::to_string));
            family.pattern = family.patterns.first().cloned().unwrap_or_default();
        }
        let unclaimed = || definitions.iter().filter(|it| !it.is_claimed);
        Self {
            claims: PatternSet::new(claims.iter().map(|(_, patterns)| patterns)),
            claimed_ids: claims.iter().map(|(id, _)| *id).collect(),
            patterns: PatternSet::new(unclaimed().map(|it| it.patterns)),
            ids: unclaimed().map(|it| (it.id, it.ending)).collect(),
            families,
            new_ids,
            generation: previous.map_or(0, |it| it.generation + 1),
        }
    }

    /// The family of `key`. It does not allocate.
    #[inline]
    pub fn classify(&self, key: &[u8]) -> FamilyId {
        let claimed = self.claims.first_match(key).and_then(|entry| self.claimed_ids[entry]);
        let unclaimed = || {
            let (id, ending) = self.ids[self.patterns.first_match(key)?];
            ending.fits(key).then_some(id)
        };
        claimed.or_else(unclaimed).unwrap_or(FamilyId::OTHER)
    }

    /// `None` for [`FamilyId::OTHER`], and for an id that is unused or retired.
    pub fn family(&self, id: FamilyId) -> Option<&Family> {
        self.families[id.index()].as_ref()
    }

    /// Every family, in the order of the ids.
    pub fn families(&self) -> impl Iterator<Item = (FamilyId, &Family)> {
        let ids = (0..FamilyId::COUNT).map(FamilyId::from_index);
        ids.filter_map(|id| Some((id, self.family(id)?)))
    }

    /// The id of the family that was given this name.
    pub fn id_of(&self, name: &str) -> Option<FamilyId> {
        self.families().find(|(_, family)| family.name.as_deref() == Some(name)).map(|(id, _)| id)
    }

    /// The glob to report `key` under: its family's, or, if it has no family of its own yet, the
    /// key with a star for each obvious identifier.
    pub fn pattern_of(&self, key: &[u8]) -> String {
        let shape = shape::of(key);
        let is_only_caught =
            |glob: &str| glob == "*" && shape.iter().any(|&b| shape::is_separator(b));
        let globs = self.family(self.classify(key)).into_iter().flat_map(|it| &it.patterns);
        let mut globs = globs.filter(|glob| !is_only_caught(glob));
        let own = globs.find(|glob| Pattern::new(glob.as_bytes()).matches(key));
        own.cloned().unwrap_or_else(|| shape::glob(&shape))
    }

    /// The ids that the generation before did not have. What was counted for them is out of date.
    pub fn new_ids(&self) -> &[FamilyId] {
        &self.new_ids
    }

    /// Counts from 0, by one for each matcher that a learner publishes.
    pub fn generation(&self) -> u64 {
        self.generation
    }
}
