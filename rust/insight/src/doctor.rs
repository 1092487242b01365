//! `doctor`: the findings of all shards, grouped by kind and key family.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memglass_journal::Finding;
use memglass_store::{FamilyFinding, FindingGroup, Now, Scope, Store, View};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::event::EventEncoder;
use crate::failures::{FailingClient, FailureReport};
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
    /// What the stampedes' fills took together.
    fill_seconds: Option<f64>,
    family: Option<FamilyFigures>,
    /// The rule that the example's key, or else the pattern, comes under already.
    under_rule: Option<Text>,
    /// Patterns for a rule that takes in these keys, and no other family's.
    rule_keys: Vec<Text>,
    holds_state: bool,
    /// For a failing client, whose name stands as the pattern. The most frequent comes first.
    failures: Vec<FailureReport>,
}

impl Diagnosis {
    fn new(finding: Finding, pattern: &[u8], count: u64) -> Self {
        Self {
            finding: finding.name(),
            pattern: Text::of(pattern),
            count,
            example: None,
            severity: severity(finding),
            connections: None,
            fill_seconds: None,
            family: None,
            under_rule: None,
            rule_keys: Vec::new(),
            holds_state: false,
            failures: Vec::new(),
        }
    }
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Readers can get wrong or stale data.
    High,
    /// Requests fail, or what they write is not kept.
    Medium,
    /// Memory or work is wasted.
    Low,
}

impl Severity {
    /// As reports spell it.
    pub fn name(self) -> &'static str {
        ["high", "medium", "low"][self as usize]
    }
}

#[derive(Serialize)]
struct FamilyFigures {
    hits: u64,
    bytes: u64,
    memory_share: f64,
    /// The cache is still filling, or the family is new to it.
    is_warming: bool,
}

/// What has been found, in the last `seconds` if they are given. The worst comes first.
pub fn doctor(
    store: &Store,
    view: &View,
    clients: Vec<FailingClient>,
    seconds: Option<u32>,
    now: Now,
) -> Vec<Diagnosis> {
    let since_us = seconds.map_or(0, |s| now.unix_us.saturating_sub(u64::from(s) * 1_000_000));
    let groups = groups(store, view, since_us, now);
    let mut families = store.family_findings();
    families.retain(|it| it.latest_us >= since_us && view.shows_pattern(&it.pattern));
    let rules = store.rules();
    let diagnose = |finding, pattern: &str, key: Option<&[u8]>, count, scope: Scope| Diagnosis {
        under_rule: rules
            .of(key.unwrap_or(pattern.as_bytes()))
            .map(|it| Text::of(it.rule.name.as_bytes())),
        rule_keys: scope.globs.iter().map(|glob| Text::of(glob)).collect(),
        holds_state: scope.holds_state,
        ..Diagnosis::new(finding, pattern.as_bytes(), count)
    };
    let subjects: Vec<_> = groups.iter().map(|it| (&*it.pattern, it.key())).collect();
    let group_scopes = store.scopes(&subjects);
    let subjects: Vec<_> = families.iter().map(|it| (&*it.pattern, None)).collect();
    let family_scopes = store.scopes(&subjects);

    let of_clients = failing(clients, view, since_us);
    let names = store.writers().names();
    let mut encoder = EventEncoder::new(&names);
    let of_events = groups.iter().zip(group_scopes).map(|(group, scope)| Diagnosis {
        example: Some(encoder.embed(&group.example())),
        connections: (group.finding == Finding::Stampede).then(|| group.largest_crowd()),
        fill_seconds: (group.finding == Finding::Stampede).then(|| group.fill_ms() as f64 / 1e3),
        ..diagnose(group.finding, &group.pattern, group.key(), group.count(), scope)
    });
    let of_families = families.iter().zip(family_scopes).map(|(it, scope)| {
        let &FamilyFinding { finding, count, hits, bytes, memory_share, is_warming, .. } = it;
        Diagnosis {
            family: Some(FamilyFigures { hits, bytes, memory_share, is_warming }),
            ..diagnose(finding, &it.pattern, None, count, scope)
        }
    });
    let mut diagnoses: Vec<_> = of_events.chain(of_families).chain(of_clients).collect();
    diagnoses.sort_by_key(|diagnosis| (diagnosis.severity, Reverse(diagnosis.count)));
    diagnoses
}

fn failing(clients: Vec<FailingClient>, view: &View, since_us: u64) -> Vec<Diagnosis> {
    let diagnose = |(name, runs): FailingClient| {
        let recent = runs.iter().filter(|(_, run)| run.latest_us >= since_us);
        let mut failures: Vec<_> = recent.map(|run| FailureReport::of(run, view)).collect();
        failures.sort_by_key(|failure| Reverse(failure.count));
        let count = failures.iter().map(|failure| failure.count).sum();
        Diagnosis { failures, ..Diagnosis::new(Finding::FailingClient, &name, count) }
    };
    let mut diagnoses: Vec<_> =
        clients.into_iter().map(diagnose).filter(|it| it.count > 0).collect();
    diagnoses.sort_by_key(|diagnosis| Reverse(diagnosis.count));
    diagnoses.truncate(REPORTED_GROUPS);
    diagnoses
}

/// How bad a finding is.
pub fn severity(finding: Finding) -> Severity {
    match finding {
        Finding::StaleFill
        | Finding::LostUpdate
        | Finding::BlindOverwrite
        | Finding::FlagsChanged
        | Finding::TtlKeptAlive
        | Finding::FarFuture => Severity::High,
        Finding::FailingClient
        | Finding::Flush
        | Finding::StuckLock
        | Finding::TooLarge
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
pub(crate) fn groups(store: &Store, view: &View, since_us: u64, now: Now) -> Vec<FindingGroup> {
    let shown = store.findings(now).into_iter().filter(|it| view.shows_event(&it.example()));
    let mut groups = merge(shown.filter_map(|it| it.since(since_us)));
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
