//! The time that clients have lately spent loading what they missed.

use memglass_engine::Now;
use memglass_journal::Reason;

use super::counters::{FamilyCounters, FamilyStats};

const MINUTE_MS: f64 = 60_000.0;
const HALF_LIFE_MS: f64 = 5.0 * MINUTE_MS;
/// A shorter burst is not a rate.
const LEAST_SPAN_MS: f64 = 1000.0;

/// Loading in seconds a minute, as it is and as it would be.
#[derive(Clone, Copy, Default)]
pub struct Loading {
    /// As it is.
    pub seconds: f64,
    /// What it would rise by if eviction made every read miss.
    seconds_per_miss_ratio: f64,
}

impl Loading {
    /// As it would be with a miss ratio that is so much higher.
    pub fn with_change(self, of_miss_ratio: f64) -> f64 {
        (self.seconds + of_miss_ratio * self.seconds_per_miss_ratio).max(0.0)
    }
}

/// Turns the families' counts into rates.
#[derive(Default)]
pub struct LoadingGauge {
    /// The reads and the time of fills, as they were last seen, and when.
    seen: [u64; 2],
    seen_ms: u64,
    /// The same since the first read, and the time that has passed. The past fades.
    recent: [f64; 3],
}

impl LoadingGauge {
    pub fn observe(&mut self, families: &[FamilyStats], now: Now) -> Loading {
        let all = || families.iter().map(|family| &family.counters);
        let totals = [all().map(|it| it.hits + misses(it)).sum(), all().map(|it| it.fill_ms).sum()];
        let [reads, fill_ms] = [0, 1].map(|n| u64::saturating_sub(totals[n], self.seen[n]) as f64);
        let has_begun = self.seen_ms > 0 && totals[0] > 0;
        let elapsed_ms = if has_begun { now.ms.saturating_sub(self.seen_ms) as f64 } else { 0.0 };
        let left = (-elapsed_ms / HALF_LIFE_MS).exp2();
        for (recent, new) in self.recent.iter_mut().zip([reads, fill_ms, elapsed_ms]) {
            *recent = *recent * left + new;
        }
        (self.seen, self.seen_ms) = (totals, now.ms);

        // More memory saves the misses that eviction causes, which need not cost what others do.
        let evicted = |it: &FamilyCounters| it.misses[Reason::Evicted as usize];
        let miss_ms =
            mean_miss_ms(families, evicted).or_else(|| mean_miss_ms(families, |it| it.hits));
        let [reads, fill_ms, span_ms] = self.recent;
        let per_minute = MINUTE_MS / span_ms.max(LEAST_SPAN_MS) / 1e3;
        Loading {
            seconds: fill_ms * per_minute,
            seconds_per_miss_ratio: reads * miss_ms.unwrap_or(0.0) * per_minute,
        }
    }
}

fn misses(counters: &FamilyCounters) -> u64 {
    counters.misses.iter().sum()
}

/// What a miss costs, in families that are weighed so.
fn mean_miss_ms(families: &[FamilyStats], weight: impl Fn(&FamilyCounters) -> u64) -> Option<f64> {
    let (mut sum, mut weights) = (0.0, 0.0);
    for FamilyStats { counters, .. } in families {
        sum += weight(counters) as f64 * counters.fill_ms as f64 / misses(counters).max(1) as f64;
        weights += weight(counters) as f64;
    }
    (weights > 0.0).then(|| sum / weights)
}
