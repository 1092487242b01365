//! One entry of `[[rules]]`, which Python's model has checked. docs/rules.md describes it.

use memglass_journal::{Pattern, RuleMode};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// What holds for the keys of some patterns.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Rule {
    /// What events and errors call it.
    pub name: String,
    /// The globs of its keys.
    pub keys: Vec<String>,
    /// Whether it acts, or only says what it would do.
    #[serde(deserialize_with = "mode")]
    pub mode: RuleMode,
    /// A write that races removes the key, and one that may be a stale fill soon expires.
    pub drop_races: bool,
    /// The seconds that a read may wait for another client's fill.
    pub coalesce: Option<f64>,
    /// One reader gets a miss shortly before an item expires.
    pub refresh_early: bool,
    /// A live key is overwritten only with its CAS token.
    pub require_cas: bool,
    /// If given, nobody else may change the keys.
    pub writers: Option<Vec<String>>,
    /// If given, the keys are absent to everyone else.
    pub readers: Option<Vec<String>>,
    /// The seconds that a value may live after it last changed.
    pub max_age: Option<u32>,
    /// The most that the items may hold.
    pub max_memory: Option<Amount>,
    /// While the items hold less, they are not evicted for others.
    pub reserve_memory: Option<Amount>,
}

/// So much memory.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Amount {
    /// A size.
    Bytes(u64),
    /// A share of the memory limit, which it follows.
    Percent(f64),
}

impl Rule {
    /// A rule that enforces nothing yet.
    pub fn new(name: &str, keys: &[&str]) -> Self {
        Self {
            name: name.into(),
            keys: keys.iter().map(|&glob| glob.into()).collect(),
            mode: RuleMode::Enforce,
            drop_races: false,
            coalesce: None,
            refresh_early: false,
            require_cas: false,
            writers: None,
            readers: None,
            max_age: None,
            max_memory: None,
            reserve_memory: None,
        }
    }

    pub(crate) fn patterns(&self) -> Vec<Pattern> {
        self.keys.iter().map(|glob| Pattern::new(glob.as_bytes())).collect()
    }

    /// The writers that it names.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.writers.iter().chain(&self.readers).flatten()
    }

    pub(crate) fn limits_memory(&self) -> bool {
        self.max_memory.or(self.reserve_memory).is_some()
    }

    /// Memory is counted by family, so a rule about memory has one. So has one with `readers`, or
    /// learned patterns would spell out its keys. No entry of `[families]` can have this name.
    pub(crate) fn family_name(&self) -> Option<String> {
        (self.limits_memory() || self.readers.is_some()).then(|| format!("rule:{}", self.name))
    }
}

impl Amount {
    /// Its size under a memory limit.
    pub fn bytes(self, memory_bytes: usize) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (memory_bytes as f64 * percent / 100.0) as u64,
        }
    }
}

fn mode<'de, D: Deserializer<'de>>(given: D) -> Result<RuleMode, D::Error> {
    RuleMode::from_name(&String::deserialize(given)?)
        .ok_or_else(|| D::Error::custom("an unknown mode"))
}
