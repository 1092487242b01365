//! The findings that are about a whole family, and hold only for as long as its traffic shows them.

use std::collections::{BTreeMap, HashMap};

use memglass_journal::Finding;

use super::counters::{FamilyCounters, FamilyStats};
use super::loading::{Loading, LoadingGauge};
use crate::expected::Expected;
use crate::fullness::Fullness;
use memglass_engine::{Holding, Now};

/// A family that holds less of the memory limit than this wastes too little to matter.
const REAL_SHARE: f64 = 0.1;
/// Misses that have stopped for this long have been fixed, or have moved to another family.
const QUIET_MS: u64 = 10 * 60 * 1000;

/// How much waste, and how few hits, make a finding.
struct Limits {
    /// The latest so many hits and wasted items are judged.
    window: f64,
    min_wasted: f64,
    max_hit_share: f64,
}

const NEVER_READ: Limits = Limits { window: 200.0, min_wasted: 20.0, max_hit_share: 0.05 };
const NEVER_HIT: Limits = Limits { window: 4000.0, min_wasted: 2000.0, max_hit_share: 0.02 };

/// A finding that holds for a family now.
#[derive(Clone)]
pub struct FamilyFinding {
    /// `NeverRead` or `NeverHit`.
    pub finding: Finding,
    /// The family's pattern.
    pub pattern: String,
    /// The items that left unread, or the fills.
    pub count: u64,
    /// When that count last rose.
    pub latest_us: u64,
    /// The family's hits, and its other uses.
    pub hits: u64,
    /// The memory that it holds.
    pub bytes: u64,
    /// That as a share of the limit.
    pub memory_share: f64,
    /// Its hits may be yet to come: the cache is still filling, or few of the family's items
    /// have left unused, beside those that it holds.
    pub is_warming: bool,
}

/// One kind of waste in one family, weighed against its hits.
#[derive(Default)]
struct Gauge {
    /// The counters as they were last seen.
    seen: (u64, u64),
    hits: f64,
    wasted: f64,
    latest_ms: u64,
    is_found: bool,
}

impl Gauge {
    fn shows_waste(&mut self, hits: u64, wasted: u64, limits: &Limits, now: Now) -> bool {
        if hits < self.seen.0 || wasted < self.seen.1 {
            *self = Self::default();
        }
        let (new_hits, new_wasted) = ((hits - self.seen.0) as f64, (wasted - self.seen.1) as f64);
        self.seen = (hits, wasted);
        if new_wasted > 0.0 {
            self.latest_ms = now.ms;
        }
        // What is new pushes out as much of the old.
        let room = (limits.window - new_hits - new_wasted).max(0.0);
        let kept = (room / (self.hits + self.wasted).max(1.0)).min(1.0);
        (self.hits, self.wasted) = (self.hits * kept + new_hits, self.wasted * kept + new_wasted);
        let total = self.hits + self.wasted;
        let shrunk = (limits.window / total.max(1.0)).min(1.0);
        (self.hits, self.wasted) = (self.hits * shrunk, self.wasted * shrunk);
        self.wasted >= limits.min_wasted && self.hits < limits.max_hit_share * total * shrunk
    }
}

/// What has been seen of each family.
#[derive(Default)]
pub struct Checkup {
    /// By pattern, since a family's number may pass to another.
    gauges: HashMap<String, [Gauge; 2]>,
    onsets: [u64; Finding::ALL.len()],
    loading: (LoadingGauge, Loading),
}

impl Checkup {
    /// How often a finding has begun to hold, by its number.
    pub fn onsets(&self) -> [u64; Finding::ALL.len()] {
        self.onsets
    }

    /// The time that misses have lately cost.
    pub fn loading(&self) -> Loading {
        self.loading.1
    }

    /// Takes in the families' latest counts, and returns the findings that hold.
    pub fn examine(
        &mut self,
        families: Vec<FamilyStats>,
        memory_bytes: usize,
        fullness: Fullness,
        expected: &Expected,
        now: Now,
    ) -> Vec<FamilyFinding> {
        self.loading.1 = self.loading.0.observe(&families, now);
        let (mut earlier, mut found) = (std::mem::take(&mut self.gauges), Vec::new());
        for (pattern, (Holding { items, bytes, .. }, counters)) in by_pattern(families) {
            let hits = counters.hits + counters.other_uses;
            let memory_share = bytes as f64 / memory_bytes as f64;
            let mut gauges = earlier.remove(&pattern).unwrap_or_default();
            let [unread, unhit] = &mut gauges;
            // Items that were read long ago can leave together with those that never were.
            let uses = hits + counters.evictions + counters.expiries - counters.left_unread;
            let never_read = unread.shows_waste(uses, counters.left_unread, &NEVER_READ, now)
                && memory_share >= REAL_SHARE;
            let never_hit = unhit.shows_waste(hits, counters.fills, &NEVER_HIT, now)
                && now.ms <= unhit.latest_ms + QUIET_MS;
            for (finding, gauge, holds) in
                [(Finding::NeverRead, unread, never_read), (Finding::NeverHit, unhit, never_hit)]
            {
                let holds = holds && !expected.covers(finding, pattern.as_bytes());
                self.onsets[finding as usize] += u64::from(holds && !gauge.is_found);
                gauge.is_found = holds;
                found.extend(holds.then(|| FamilyFinding {
                    finding,
                    pattern: pattern.clone(),
                    count: gauge.seen.1,
                    latest_us: now.to_unix_ms(gauge.latest_ms) * 1000,
                    hits,
                    bytes,
                    memory_share,
                    is_warming: fullness == Fullness::Filling || 2 * counters.left_unread < items,
                }));
            }
            self.gauges.insert(pattern, gauges);
        }
        found
    }
}

/// A rule's family can have the pattern of the learned one that it has taken the keys from.
fn by_pattern(families: Vec<FamilyStats>) -> BTreeMap<String, (Holding, FamilyCounters)> {
    let mut sums = BTreeMap::<_, (Holding, FamilyCounters)>::new();
    for FamilyStats { family, held, counters, .. } in families {
        if let Some(family) = family {
            let sum = sums.entry(family.pattern).or_default();
            sum.0 += held;
            sum.1 += &counters;
        }
    }
    sums
}
