//! What a miss costs in each family, as far as its traffic shows.

use memglass_eviction::Cost;
use memglass_sight::FamilyCounters;

/// Fewer fills, or fewer uses, tell nothing.
const ENOUGH: u64 = 32;
/// With fewer than one fill for so many misses or writes, nothing rebuilds a family's values.
const SELDOM: u64 = 16;

/// `holds_state` says that some of its keys were used as if the cache had their only copy.
pub fn cost_of(counters: &FamilyCounters, holds_state: bool) -> Option<Cost> {
    let FamilyCounters { fills, writes, ref fill_times, .. } = *counters;
    let is_used = counters.hits + counters.other_uses >= ENOUGH;
    let is_never_filled = fills * SELDOM <= writes.min(counters.misses.iter().sum());
    // A login or a cart begins with a miss too, but is then written again and again.
    let is_built_up = holds_state && fills * 3 <= writes * 2;
    if is_used && (is_never_filled || is_built_up) {
        return Some(Cost::Irreplaceable);
    }
    let ms = fill_times.typical_ms().filter(|_| fills >= ENOUGH)?;
    Some(Cost::Fill { ms, fills })
}
