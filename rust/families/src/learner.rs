//! Takes keys in, and decides when a new matcher is worth making.

use std::collections::BTreeMap;
use std::sync::Arc;

use memglass_journal::Pattern;

use crate::ending::Ending;
use crate::ids::{FamilyId, Ids, MAX_NAMED};
use crate::matcher::{Definition, Matcher};
use crate::roster::{Evidence, Roster};
use crate::sample::Sample;
use crate::scope::{KnownKeys, Scope};
use crate::stateful::StatefulKeys;

/// Until it has seen this many different keys, a learner gives even a lone one a family.
const YOUTH: u64 = 2048;
/// However the keys change, matchers come no faster than one in this many calls, after a burst.
const CALLS_PER_CHANGE: u32 = 16;
const BURST: u32 = 32;
/// A revision reads the whole sample, so it waits until it has been paid for. These are the
/// sampled keys that a new key pays for, one that no family explains, and a call to `publish`.
const PAID_BY_KEY: usize = 1;
const PAID_BY_UNEXPLAINED: usize = 8;
const PAID_BY_CALL: usize = 256;

/// An entry of a list that comes before all families. Only a key's first match in the list counts.
#[derive(Clone, PartialEq)]
pub struct Claim {
    /// The name of a family for exactly these keys. Without one, they get their usual families.
    pub family: Option<String>,
    /// The keys.
    pub patterns: Vec<Pattern>,
}

/// Learns families from a sample of keys, in bounded memory.
pub struct Learner {
    matcher: Arc<Matcher>,
    named: Vec<(String, Vec<Pattern>)>,
    claims: Vec<Claim>,
    named_ids: BTreeMap<String, FamilyId>,
    /// Whether `matcher` has other named families than `named` and `claims`.
    is_stale: bool,
    roster: Roster,
    ids: Ids,
    sample: Sample,
    stateful: StatefulKeys,
    /// Keys that were new to the sample, ever.
    novelties: u64,
    /// Toward the next revision. It stays 0 while there is nothing new.
    paid: usize,
    /// Calls that changes have not used up.
    allowance: u32,
}

impl Learner {
    /// Starts with the `named` families, which [`Self::matcher`] has at once. The first that
    /// matches a key takes it, and entries of one name are one family. The caller refuses more
    /// than [`MAX_NAMED`] entries: any past that are left out.
    pub fn new(named: Vec<(String, Vec<Pattern>)>) -> Self {
        let mut learner = Self {
            matcher: Arc::new(Matcher::new(&[], &[], None)),
            named: Vec::new(),
            claims: Vec::new(),
            named_ids: BTreeMap::new(),
            is_stale: false,
            roster: Roster::default(),
            ids: Ids::new(),
            sample: Sample::new(),
            stateful: StatefulKeys::default(),
            novelties: 0,
            paid: 0,
            allowance: BURST * CALLS_PER_CHANGE,
        };
        learner.set_named(named);
        learner.assign_named_ids();
        learner.matcher = Arc::new(Matcher::new(&learner.definitions(), &[], None));
        learner.is_stale = false;
        learner
    }

    /// The latest matcher.
    pub fn matcher(&self) -> Arc<Matcher> {
        Arc::clone(&self.matcher)
    }

    /// Replaces the named families from the next [`Self::publish`] on. A name that stays keeps its
    /// id. If items still carry every spare id, a new name waits for one of them.
    pub fn set_named(&mut self, mut named: Vec<(String, Vec<Pattern>)>) {
        named.truncate(MAX_NAMED);
        self.is_stale |= named != self.named;
        self.named = named;
    }

    /// Replaces the claims, as [`Self::set_named`] does the names. The caller sees to it that their
    /// families have names of their own, and that with the named ones they are within [`MAX_NAMED`].
    pub fn set_claims(&mut self, claims: Vec<Claim>) {
        self.is_stale |= claims != self.claims;
        self.claims = claims;
    }

    /// Notes a key that was used. Repeats do no harm.
    pub fn observe(&mut self, key: &[u8]) {
        if let Some(family) = unless_named(&self.matcher, key)
            && self.sample.add(key, family)
        {
            self.novelties += 1;
            self.paid += if family == FamilyId::OTHER { PAID_BY_UNEXPLAINED } else { PAID_BY_KEY };
        }
    }

    /// Notes a key that was used as if the cache had the only copy of its value.
    pub fn observe_state(&mut self, key: &[u8]) {
        self.stateful.add(self.matcher.pattern_of(key), key);
    }

    /// The families of those keys, with repeats.
    pub fn stateful_families(&self) -> impl Iterator<Item = FamilyId> {
        self.stateful.iter().map(|key| self.matcher.classify(key))
    }

    /// For a rule about the keys that are reported under `glob`, of which `example` is one.
    pub fn scope(&self, glob: &str, example: Option<&[u8]>) -> Scope {
        let Self { matcher, sample, stateful, .. } = self;
        KnownKeys { matcher, sample, stateful }.scope(glob, example)
    }

    /// Keeps the learned families as they are from now on, as long as nothing more is observed.
    pub fn stop_revising(&mut self) {
        self.paid = 0;
    }

    /// A new matcher, if the families have changed. Call it a few times a second, and put each
    /// matcher to use before the next call. `items` says how many items carry an id.
    pub fn publish(&mut self, items: impl Fn(FamilyId) -> u64) -> Option<Arc<Matcher>> {
        self.ids.reclaim(&items);
        let has_new_names = self.assign_named_ids() | std::mem::take(&mut self.is_stale);
        // The sample may hold keys that now have a name, so it is regrouped before it is read.
        if !has_new_names && !self.revise(items) {
            return None;
        }
        let id_of = |claim: &Claim| self.named_ids.get(claim.family.as_ref()?).copied();
        let claims: Vec<_> = self.claims.iter().map(|it| (id_of(it), &it.patterns[..])).collect();
        self.matcher = Arc::new(Matcher::new(&self.definitions(), &claims, Some(&self.matcher)));
        self.sample.regroup(self.roster.members().len(), |key| unless_named(&self.matcher, key));
        Some(self.matcher())
    }

    /// Revises the learned families if that is due, and returns whether they changed.
    fn revise(&mut self, items: impl Fn(FamilyId) -> u64) -> bool {
        self.allowance = (self.allowance + 1).min(BURST * CALLS_PER_CHANGE);
        if self.paid == 0 || self.allowance < CALLS_PER_CHANGE {
            return false;
        }
        self.paid += PAID_BY_CALL;
        let is_young = self.novelties < YOUTH;
        if !is_young && self.paid < self.sample.len() {
            return false;
        }
        self.paid = 0;
        self.sample.forget_old();
        let items = std::array::from_fn(|index| items(FamilyId::from_index(index)));
        let evidence = Evidence { sample: &self.sample, items: &items, is_young };
        let has_changed = self.roster.revise(&evidence, &mut self.ids);
        if has_changed {
            self.allowance -= CALLS_PER_CHANGE;
        }
        has_changed
    }

    /// Retires the ids of names that have gone, and returns whether any new name got one.
    fn assign_named_ids(&mut self) -> bool {
        let claimed = self.claims.iter().filter_map(|claim| claim.family.as_ref());
        let names = claimed.chain(self.named.iter().map(|(name, _)| name));
        self.named_ids.retain(|name, id| {
            let stays = names.clone().any(|wanted| wanted == name);
            if !stays {
                self.ids.retire(*id);
            }
            stays
        });
        let before = self.named_ids.len();
        for name in names {
            if !self.named_ids.contains_key(name)
                && let Some(id) = self.ids.take()
            {
                self.named_ids.insert(name.clone(), id);
            }
        }
        self.named_ids.len() > before
    }

    fn definitions(&self) -> Vec<Definition<'_>> {
        let claimed =
            self.claims.iter().filter_map(|it| Some((it.family.as_ref()?, &it.patterns, true)));
        let unclaimed = self.named.iter().map(|(name, patterns)| (name, patterns, false));
        let named = claimed.chain(unclaimed).filter_map(|(name, patterns, is_claimed)| {
            Some(Definition {
                id: *self.named_ids.get(name)?,
                name: Some(name),
                patterns,
                ending: Ending::Any,
                is_claimed,
            })
        });
        let learned = self.roster.members().iter().map(|member| Definition {
            id: member.id,
            name: None,
            patterns: std::slice::from_ref(&member.pattern),
            ending: member.ending,
            is_claimed: false,
        });
        named.chain(learned).collect()
    }
}

/// The family of `key`, unless it is a named one, about which there is nothing to learn.
fn unless_named(matcher: &Matcher, key: &[u8]) -> Option<FamilyId> {
    let id = matcher.classify(key);
    matcher.family(id).is_none_or(|family| family.name.is_none()).then_some(id)
}
