//! `doctor`: the findings of all shards, grouped by kind and key family.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memglass_journal::{Finding, FindingGroup};
use memglass_store::{FamilyFinding, Now, Store};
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
    /// `None` if the finding is about a whole family.
    example: Option<Box<RawValue>>,
    severity: Severity,
    /// The most in one stampede.
    connections: Option<u32>,
    family: Option<FamilyFigures>,
    /// The rule that the example's key, or else the pattern, comes under already.
    under_rule: Option<Text>,
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    /// Readers can get wrong or stale data.
    High,
    /// Writes fail, or are not kept.
    Medium,
    /// Memory or work is wasted.
    Low,
}

#[derive(Serialize)]
struct FamilyFigures {
    hits: u64,
    bytes: u64,
    memory_share: f64,
}

/// What has been found, in the last `seconds` if they are given. The worst comes first.
pub fn doctor(store: &Store, seconds: Option<u32>, now: Now) -> Vec<Diagnosis> {
    let since_us = seconds.map_or(0, |s| now.unix_us.saturating_sub(u64::from(s) * 1_000_000));
    let groups = groups(store, since_us, now);
    let families = store.examine_families(now);
    let rules = store.rules();
    let rule_of = |key: &[u8]| rules.of(key).map(|terms| Text::of(terms.rule.name.as_bytes()));
    let names = store.writers.names();
    let mut encoder = EventEncoder::new(&names);
    let of_events = groups.iter().map(|group| Diagnosis {
        example: Some(encoder.embed(&group.example())),
        connections: (group.finding == Finding::Stampede).then(|| group.largest_crowd()),
        under_rule: group.key().and_then(rule_of),
        ..Diagnosis::new(group.finding, &group.pattern, group.count())
    });
    let families = families.into_iter().filter(|it| it.latest_us >= since_us);
    let of_families = families.map(|it| {
        let FamilyFinding { finding, pattern, count, hits, bytes, memory_share, .. } = it;
        let family = Some(FamilyFigures { hits, bytes, memory_share });
        Diagnosis {
            family,
            under_rule: rule_of(pattern.as_bytes()),
            ..Diagnosis::new(finding, &pattern, count)
        }
    });
    let mut diagnoses: Vec<_> = of_events.chain(of_families).collect();
    diagnoses.sort_by_key(|diagnosis| (diagnosis.severity, Reverse(diagnosis.count)));
    diagnoses
}

impl Diagnosis {
    fn new(finding: Finding, pattern: &str, count: u64) -> Self {
        Self {
            finding: finding.name(),
            pattern: Text::of(pattern.as_bytes()),
            count,
            example: None,
            severity: severity(finding),
            connections: None,
            family: None,
            under_rule: None,
        }
    }
}

fn severity(finding: Finding) -> Severity {
    match finding {
        Finding::StaleFill
        | Finding::LostUpdate
        | Finding::BlindOverwrite
        | Finding::FlagsChanged
        | Finding::TtlKeptAlive
        | Finding::FarFuture => Severity::High,
        Finding::TooLarge
        | Finding::BadKey
        | Finding::NotANumber
        | Finding::BadLength
        | Finding::HiddenError
        | Finding::ExpiredOnArrival
        | Finding::WriteAfterEviction => Severity::Medium,
        Finding::Stampede | Finding::NeverRead | Finding::NeverHit => Severity::Low,
    }
}

/// The findings of events from `since_us` on.
pub(crate) fn groups(store: &Store, since_us: u64, now: Now) -> Vec<FindingGroup> {
    let mut groups = merge(store.findings(now).into_iter().filter_map(|it| it.since(since_us)));
    groups.iter_mut().skip(REPORTED_GROUPS).for_each(|group| group.pattern = "*".into());
    merge(groups)
}

fn merge(groups: impl IntoIterator<Item = FindingGroup>) -> Vec<FindingGroup> {
    let mut merged = BTreeMap::<_, FindingGroup>::new();
    for group in groups {
        let name = (group.finding, group.pattern.clone());
        merged.entry(name).and_modify(|total| total.absorb(&group)).or_insert(group);
    }
    let mut groups: Vec<_> = merged.into_values().collect();
    groups.sort_by_cached_key(|group| (severity(group.finding), Reverse(group.count())));
    groups
}
