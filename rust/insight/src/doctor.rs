//! `doctor`: the findings of all shards, grouped by kind and key family.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memglass_journal::FindingGroup;
use memglass_store::{Now, Store};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::event::EventEncoder;
use crate::text::Text;

/// The most that are reported, so that the reply has a bound however many shards there are.
const REPORTED_GROUPS: usize = 256;

/// One kind of finding on similar keys.
#[derive(Serialize)]
pub struct Diagnosis {
    finding: &'static str,
    pattern: Text,
    count: u64,
    example: Box<RawValue>,
}

/// What has been found, largest group first.
pub fn doctor(store: &Store, now: Now) -> Vec<Diagnosis> {
    let groups = groups(store, now);
    let names = store.writers.names();
    let mut encoder = EventEncoder::new(&names);
    let describe = |group: &FindingGroup| Diagnosis {
        finding: group.finding.name(),
        pattern: Text::of(group.pattern.as_bytes()),
        count: group.count,
        example: encoder.embed(&group.example()),
    };
    groups.iter().map(describe).collect()
}

pub(crate) fn groups(store: &Store, now: Now) -> Vec<FindingGroup> {
    let mut groups = merge(store.findings(now));
    groups.iter_mut().skip(REPORTED_GROUPS).for_each(|group| group.pattern = "*".into());
    merge(groups)
}

fn merge(groups: Vec<FindingGroup>) -> Vec<FindingGroup> {
    let mut merged = BTreeMap::<_, FindingGroup>::new();
    for group in groups {
        let name = (group.finding, group.pattern.clone());
        merged.entry(name).and_modify(|total| total.absorb(&group)).or_insert(group);
    }
    let mut groups: Vec<_> = merged.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.count));
    groups
}
