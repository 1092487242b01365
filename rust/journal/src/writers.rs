//! The names of writers and rules, as numbers small enough for every item's header and every event.

use std::collections::HashMap;
use std::sync::{Arc, RwLock, RwLockReadGuard};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::rule_action::RuleId;

const MAX_WRITERS: usize = 65_000;
const MAX_NAME_BYTES: usize = 255;

/// A writer's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct WriterId(u16);

impl WriterId {
    /// The writer of what no request caused.
    pub const NOBODY: Self = Self(0);
    /// Everyone who came after the table was full.
    pub const OTHER: Self = Self(1);

    /// The number itself.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// The table of names.
pub struct Names {
    by_id: Vec<Arc<[u8]>>,
    ids: HashMap<Arc<[u8]>, WriterId>,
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
        Self(RwLock::new(Names { by_id, ids: HashMap::new(), rules: vec!["other".into()] }))
    }
}

impl Writers {
    /// The number for a name, which is added if it is new.
    pub fn id(&self, name: &[u8]) -> WriterId {
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        if let Some(&known) = self.names().ids.get(name) {
            return known;
        }
        let mut names = self.0.write().expect("another thread panicked");
        let Names { by_id, ids, .. } = &mut *names;
        if ids.len() >= MAX_WRITERS {
            return WriterId::OTHER;
        }
        *ids.entry(name.into()).or_insert_with_key(|name| {
            by_id.push(name.clone());
            WriterId(by_id.len() as u16 - 1)
        })
    }

    /// The number for a rule's name, which is added if it is new. Once all are taken it is `other`.
    pub fn rule_id(&self, name: &str) -> RuleId {
        let rules = &mut self.0.write().expect("another thread panicked").rules;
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
}
