//! The names of writers and rules, as numbers small enough for every item's header and every event.
//!
//! A name from the configuration keeps its number for good. An address's is transient: it is
//! taken back by mark and sweep once nothing mentions it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::rule_action::RuleId;

/// All numbers but `NOBODY` and `OTHER`.
const MAX_NAMES: usize = WriterId::COUNT - 2;
/// With so many names, the remaining numbers are kept for those from the configuration.
const MAX_TRANSIENT_NAMES: usize = 60_000;
/// Leaves numbers for the addresses that come while others are being taken back.
const CROWDED_NAMES: usize = 45_000;
const MAX_NAME_BYTES: usize = 255;

/// A writer's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct WriterId(u16);

impl WriterId {
    const COUNT: usize = 1 << u16::BITS;

    /// The writer of what no request caused.
    pub const NOBODY: Self = Self(0);
    /// Everyone who came after the table was full.
    pub const OTHER: Self = Self(1);

    /// The number itself.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// The writers that something has been found to mention.
pub struct Mentions(Box<[bool]>);

impl Mentions {
    /// Adds a writer.
    pub fn add(&mut self, writer: WriterId) {
        self.0[writer.index()] = true;
    }
}

/// A name's hold on its number. The later variants are the stronger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tenure {
    /// It has not been asked for since the search for mentions began.
    Lapsing,
    Transient,
    Permanent,
}

/// The table of names.
pub struct Names {
    by_id: Vec<Arc<[u8]>>,
    ids: HashMap<Arc<[u8]>, (WriterId, Tenure)>,
    /// Oldest first. Each shows its last name until it is given out again.
    free: VecDeque<WriterId>,
    rules: Vec<String>,
}

impl Names {
    /// Every name, in the order of the ids. Nobody's is empty.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.by_id.iter().map(|name| &**name)
    }

    /// A rule's name.
    pub fn of_rule(&self, rule: RuleId) -> &str {
        &self.rules[rule.index()]
    }

    /// A writer's name, unless it is nobody.
    pub fn get(&self, writer: WriterId) -> Option<&[u8]> {
        (writer != WriterId::NOBODY).then(|| &*self.by_id[writer.index()])
    }
}

/// Used when a connection opens or logs in, when events are shown, and to word a rule's refusal.
pub struct Writers(RwLock<Names>);

impl Default for Writers {
    fn default() -> Self {
        let by_id = vec![Arc::from(*b""), Arc::from(*b"other")];
        let (ids, free) = Default::default();
        Self(RwLock::new(Names { by_id, ids, free, rules: vec!["other".into()] }))
    }
}

impl Writers {
    /// The number for a name from the configuration, which keeps it for good.
    pub fn id(&self, name: &[u8]) -> WriterId {
        self.admit(name, Tenure::Permanent, MAX_NAMES)
    }

    /// The number for any other name, which keeps it for as long as something mentions it.
    pub fn transient_id(&self, name: &[u8]) -> WriterId {
        self.admit(name, Tenure::Transient, MAX_TRANSIENT_NAMES)
    }

    fn admit(&self, name: &[u8], tenure: Tenure, max_names: usize) -> WriterId {
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        if let Some(&(id, _)) = self.names().ids.get(name).filter(|(_, held)| *held >= tenure) {
            return id;
        }
        let Names { by_id, ids, free, .. } = &mut *self.names_mut();
        if let Some((id, held)) = ids.get_mut(name) {
            *held = tenure.max(*held);
            return *id;
        }
        if ids.len() >= max_names {
            return WriterId::OTHER;
        }
        let name = Arc::<[u8]>::from(name);
        let id = free.pop_front().unwrap_or(WriterId(by_id.len() as u16));
        match by_id.get_mut(id.index()) {
            Some(former) => *former = name.clone(),
            None => by_id.push(name.clone()),
        }
        ids.insert(name, (id, tenure));
        id
    }

    /// Whether it is time to take numbers back.
    pub fn is_crowded(&self) -> bool {
        self.names().ids.len() >= CROWDED_NAMES
    }

    /// Begins a search for mentions. A name that is asked for from now on counts as mentioned.
    pub fn begin_search(&self) -> Mentions {
        for (_, tenure) in self.names_mut().ids.values_mut() {
            if *tenure == Tenure::Transient {
                *tenure = Tenure::Lapsing;
            }
        }
        Mentions(vec![false; WriterId::COUNT].into())
    }

    /// Takes back the transient numbers that the search found no mention of, and returns them.
    pub fn end_search(&self, mentions: &Mentions) -> Vec<WriterId> {
        let Names { ids, free, .. } = &mut *self.names_mut();
        let ended: Vec<_> = ids
            .extract_if(|_, (id, tenure)| *tenure == Tenure::Lapsing && !mentions.0[id.index()])
            .map(|(_, (id, _))| id)
            .collect();
        free.extend(&ended);
        ended
    }

    /// The number for a rule's name, which is added if it is new. Once all are taken it is `other`.
    pub fn rule_id(&self, name: &str) -> RuleId {
        let rules = &mut self.names_mut().rules;
        let known = rules.iter().skip(1).position(|known| known == name).map(|place| place + 1);
        let Ok(id) = u16::try_from(known.unwrap_or(rules.len())) else { return RuleId(0) };
        if known.is_none() {
            rules.push(name.into());
        }
        RuleId(id)
    }

    /// Locks the table for reading.
    pub fn names(&self) -> RwLockReadGuard<'_, Names> {
        self.0.read().expect("another thread panicked")
    }

    fn names_mut(&self) -> RwLockWriteGuard<'_, Names> {
        self.0.write().expect("another thread panicked")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_freed_only_if_it_is_neither_mentioned_nor_renewed_nor_made_permanent() {
        let writers = Writers::default();
        let [mentioned, _, _, gone] =
            [b"a", b"b", b"c", b"d"].map(|name| writers.transient_id(name));
        writers.id(b"c");
        writers.transient_id(b"c");

        let mut mentions = writers.begin_search();
        mentions.add(mentioned);
        writers.transient_id(b"b");
        writers.transient_id(b"new");

        assert_eq!(writers.end_search(&mentions), [gone]);
        assert_eq!(writers.transient_id(b"e"), gone);
        assert_eq!(writers.names().get(gone), Some(&b"e"[..]));
        assert_ne!(writers.transient_id(b"d"), gone);
    }
}
