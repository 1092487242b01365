//! `rules`: the rules in force, with what each has done.

use std::collections::BTreeMap;

use memglass_store::{Now, Store, Terms, View};
use serde::Serialize;

use crate::keys::OTHER;
use crate::text::Text;

/// A rule's settings and counts.
#[derive(Serialize)]
pub struct RuleReport {
    /// Its name.
    pub name: Text,
    keys: Vec<Text>,
    /// `enforce` or `report`.
    pub mode: &'static str,
    drop_races: bool,
    coalesce: Option<f64>,
    refresh_early: bool,
    require_cas: bool,
    writers: Option<Vec<Text>>,
    readers: Option<Vec<Text>>,
    /// Whether its keys are absent to the asker.
    is_hiding: bool,
    max_age: Option<u32>,
    /// In bytes.
    pub max_memory: Option<u64>,
    /// In bytes.
    pub reserve_memory: Option<u64>,
    /// What its items hold, if it has a cap or a reserve.
    pub bytes: Option<u64>,
    /// The reads that are waiting for a fill now.
    pub waiting: usize,
    /// The families whose reads have stopped waiting for now, since that mostly ended in a miss.
    pub not_waiting: Vec<Text>,
    /// How often it has taken each action, in its present mode.
    pub actions: BTreeMap<&'static str, u64>,
}

/// Every rule in order, or only the one that `key` comes under.
pub fn rules(store: &Store, view: &View, key: Option<&[u8]>, now: Now) -> Vec<RuleReport> {
    let (rules, counts) = (store.rules(), store.stats(now, false).actions);
    let wanted = key.map_or(rules.all(), |key| rules.of(key).map_or(&[], std::slice::from_ref));
    let texts = |words: &Vec<String>| words.iter().map(|word| Text::of(word.as_bytes())).collect();
    let describe = |terms @ Terms { rule, .. }: &Terms| RuleReport {
        name: Text::of(rule.name.as_bytes()),
        keys: texts(&rule.keys),
        mode: rule.mode.name(),
        drop_races: rule.drop_races,
        coalesce: rule.coalesce,
        refresh_early: rule.refresh_early,
        require_cas: rule.require_cas,
        writers: rule.writers.as_ref().map(texts),
        readers: rule.readers.as_ref().map(texts),
        is_hiding: view.rules_hiding().any(|hiding| hiding.id == terms.id),
        max_age: rule.max_age,
        max_memory: terms.cap_bytes,
        reserve_memory: terms.reserve_bytes,
        bytes: store.bytes_under(rule),
        waiting: store.waiting(terms, now),
        not_waiting: (store.not_waiting(terms, now).iter())
            .map(|pattern| Text::of(pattern.as_deref().unwrap_or(OTHER).as_bytes()))
            .collect(),
        actions: counts.of(terms.id, rule.mode).map(|(action, n)| (action.name(), n)).collect(),
    };
    wanted.iter().map(describe).collect()
}
