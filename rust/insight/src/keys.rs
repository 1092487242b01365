//! `keys`: what each family holds, and how well it serves its readers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memglass_journal::{Names, Reason};
use memglass_store::{FamilyStats, Now, Store, View};
use serde::Serialize;

use crate::text::Text;

/// In place of a pattern, for the keys that belong to no family.
pub(crate) const OTHER: &str = "(other)";

/// One family. It holds sums and no ratios, so that several servers' reports can be added up.
#[derive(Serialize)]
pub struct FamilyReport {
    pattern: Text,
    name: Option<Text>,
    items: u64,
    bytes: u64,
    compressed_items: u64,
    saved_bytes: u64,
    flash_items: u64,
    flash_bytes: u64,
    hits: u64,
    misses: u64,
    miss_reasons: BTreeMap<&'static str, u64>,
    fills: u64,
    /// The sum of their times since the miss.
    fill_seconds: f64,
    bytes_sent: u64,
    writes: u64,
    writes_read: u64,
    writers: BTreeMap<Text, u64>,
    expiries: u64,
    evictions: u64,
    evicted_age_seconds: f64,
}

/// The families that hold items or have had traffic, with the most memory first.
pub fn keys(store: &Store, view: &View, now: Now) -> Vec<FamilyReport> {
    let mut families = store.families(now);
    families.retain(|it| it.family.as_ref().is_none_or(|it| view.shows_pattern(&it.pattern)));
    let names = store.writers().names();
    let mut reports: Vec<_> = families.iter().map(|family| describe(family, &names)).collect();
    reports.retain(|it| it.items + it.hits + it.misses + it.writes + it.evictions > 0);
    reports.sort_by_key(|report| Reverse((report.bytes, report.hits + report.misses)));
    reports
}

fn describe(stats: &FamilyStats, names: &Names) -> FamilyReport {
    let (family, counters) = (stats.family.as_ref(), &stats.counters);
    let named = |(writer, writes)| Some((Text::of_writer(writer, names)?, writes));
    FamilyReport {
        pattern: Text::of(family.map_or(OTHER, |family| &family.pattern).as_bytes()),
        name: family.and_then(|family| family.name.as_ref()).map(|name| Text::of(name.as_bytes())),
        items: stats.held.items,
        bytes: stats.held.bytes,
        compressed_items: stats.held.compressed_items,
        saved_bytes: stats.held.saved_bytes,
        flash_items: stats.on_flash.items,
        flash_bytes: stats.on_flash.bytes,
        hits: counters.hits,
        misses: counters.misses.iter().sum(),
        miss_reasons: Reason::ALL.iter().map(|it| it.name()).zip(counters.misses).collect(),
        fills: counters.fills,
        fill_seconds: counters.fill_ms as f64 / 1e3,
        bytes_sent: counters.bytes_sent,
        writes: counters.writes,
        writes_read: counters.writes_read,
        writers: counters.writers.iter().filter_map(named).collect(),
        expiries: counters.expiries,
        evictions: counters.evictions,
        evicted_age_seconds: counters.evicted_age_ms as f64 / 1e3,
    }
}
