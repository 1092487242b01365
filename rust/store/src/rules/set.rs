//! The rules in force, in the form that a request consults.

use memglass_engine::{Deadline, Now};
use memglass_families::{Claim, FamilyId, PatternSet};
use memglass_journal::{Action, RuleAction, RuleId, RuleMode, WriterId, Writers};

use super::breakers::Breakers;
use super::coalescing::Coalescing;
use super::leases::Leases;
use super::rule::Rule;

/// A rule's settings, with its names as numbers and its shares as bytes.
pub struct Terms {
    /// The number of its name.
    pub id: RuleId,
    /// `max_memory`.
    pub cap_bytes: Option<u64>,
    /// `reserve_memory`.
    pub reserve_bytes: Option<u64>,
    /// The rule as it was given.
    pub rule: Rule,
    pub(super) coalescing: Option<Coalescing>,
    writers: Option<Vec<WriterId>>,
    readers: Option<Vec<WriterId>>,
}

impl Terms {
    /// Whether it acts, as against reporting.
    #[inline]
    pub fn is_enforced(&self) -> bool {
        self.rule.mode == RuleMode::Enforce
    }

    /// Whether `writers` has this one, or is not set.
    #[inline]
    pub fn admits(&self, writer: WriterId) -> bool {
        self.writers.as_ref().is_none_or(|writers| writers.contains(&writer))
    }

    /// Whether `readers` has this one, or is not set.
    #[inline]
    pub fn shows(&self, writer: WriterId) -> bool {
        self.readers.as_ref().is_none_or(|readers| readers.contains(&writer))
    }

    /// Whether its keys are absent to this writer.
    #[inline]
    pub fn hides_from(&self, writer: WriterId) -> bool {
        self.is_enforced() && !self.shows(writer)
    }

    /// Whether this family's reads have stopped waiting, since that mostly ended in a miss.
    pub(crate) fn has_stopped_waiting(&self, family: FamilyId, now: Now) -> bool {
        self.coalescing.as_ref().is_some_and(|it| it.breakers.is_tripped(family, now))
    }

    /// The latest deadline that `max_age` allows a value that last changed then.
    #[inline]
    pub(crate) fn age_limit(&self, changed_ms: u64) -> Deadline {
        let limit = |seconds| Deadline::at(changed_ms + u64::from(seconds) * 1000);
        self.rule.max_age.map_or(Deadline::NEVER, limit)
    }

    pub(crate) fn acts(&self, action: Action) -> RuleAction {
        RuleAction { rule: self.id, action, mode: self.rule.mode }
    }
}

/// Rules in order. A key comes under the first that has a pattern for it.
#[derive(Default)]
pub struct RuleSet {
    patterns: PatternSet,
    terms: Vec<Terms>,
    /// Those of all rules, since a loader of one rule's key may read another's.
    pub(super) leases: Leases,
    explains_departures: bool,
    reports_caps: bool,
    has_readers: bool,
}

impl RuleSet {
    pub(crate) fn new(rules: Vec<Rule>, names: &Writers, memory_bytes: usize) -> Self {
        // Once the table of names is full, every newcomer has the same number.
        let ids_of = |writers: &Vec<String>| {
            let ids = writers.iter().map(|writer| names.id(writer.as_bytes()));
            ids.filter(|&id| id != WriterId::OTHER).collect()
        };
        let terms_of = |rule: Rule| Terms {
            id: names.rule_id(&rule.name),
            cap_bytes: rule.max_memory.map(|amount| amount.bytes(memory_bytes)),
            reserve_bytes: rule.reserve_memory.map(|amount| amount.bytes(memory_bytes)),
            coalescing: rule.coalesce.map(|seconds| Coalescing {
                rule: names.rule_id(&rule.name),
                limit_ms: (seconds * 1e3).ceil() as u32,
                is_enforced: rule.mode == RuleMode::Enforce,
                drops_races: rule.drop_races,
                breakers: Breakers::default(),
            }),
            writers: rule.writers.as_ref().map(ids_of),
            readers: rule.readers.as_ref().map(ids_of),
            rule,
        };
        Self {
            patterns: PatternSet::new(rules.iter().map(Rule::patterns)),
            leases: Leases::default(),
            explains_departures: rules.iter().any(|rule| match rule.mode {
                RuleMode::Enforce => rule.max_age.is_some(),
                RuleMode::Report => rule.reserve_memory.is_some(),
            }),
            reports_caps: rules
                .iter()
                .any(|it| it.mode == RuleMode::Report && it.max_memory.is_some()),
            has_readers: rules.iter().any(|rule| rule.readers.is_some()),
            terms: rules.into_iter().map(terms_of).collect(),
        }
    }

    /// The rule that a key comes under.
    #[inline]
    pub fn of(&self, key: &[u8]) -> Option<&Terms> {
        self.patterns.first_match(key).map(|position| &self.terms[position])
    }

    pub(super) fn coalescing_of(&self, key: &[u8]) -> Option<(&Terms, &Coalescing)> {
        self.of(key).and_then(|terms| Some((terms, terms.coalescing.as_ref()?)))
    }

    /// Whether `writers` keeps this one from changing the key.
    pub(crate) fn bars(&self, writer: WriterId, key: &[u8]) -> bool {
        self.of(key).is_some_and(|terms| terms.is_enforced() && !terms.admits(writer))
    }

    /// The key's rule, in either mode, if its `readers` leaves this writer out.
    #[inline]
    pub(crate) fn excluding(&self, writer: WriterId, key: &[u8]) -> Option<&Terms> {
        self.has_readers.then(|| self.of(key))?.filter(|terms| !terms.shows(writer))
    }

    /// Whether any rule has a say in an item's leaving, which is otherwise not worth a search.
    #[inline]
    pub(super) fn explains_departures(&self) -> bool {
        self.explains_departures
    }

    /// Whether any rule has a say in reads.
    pub(crate) fn rule_reads(&self) -> bool {
        self.has_readers
            || self.terms.iter().any(|terms| terms.coalescing.is_some() || terms.rule.refresh_early)
    }

    /// Whether any rule in report mode has a cap.
    #[inline]
    pub(super) fn reports_caps(&self) -> bool {
        self.reports_caps
    }

    /// Every rule, in order.
    pub fn all(&self) -> &[Terms] {
        &self.terms
    }

    pub(crate) fn rules(&self) -> Vec<Rule> {
        self.terms.iter().map(|terms| terms.rule.clone()).collect()
    }

    /// What gives each rule that has a family exactly its own keys. An earlier rule keeps keys from it.
    pub(crate) fn claims(&self) -> Vec<Claim> {
        let claim_of = |Terms { rule, .. }: &Terms| Claim {
            family: rule.family_name(),
            patterns: rule.patterns(),
        };
        let mut claims: Vec<_> = self.terms.iter().map(claim_of).collect();
        while claims.pop_if(|claim| claim.family.is_none()).is_some() {}
        claims
    }
}
