//! `stats families`, which the metrics read. Learned families are left out, since their patterns
//! come from clients.

use memglass_journal::Reason;
use memglass_store::{Now, View};

use super::fields::{Fields, push_fields};
use crate::shared::Shared;

pub fn report(shared: &Shared, view: &View, now: Now) -> Fields {
    let mut fields = Fields::new();
    for stats in shared.store.families(now) {
        let shown = stats.family.filter(|family| view.shows_pattern(&family.pattern));
        let Some(name) = shown.and_then(|family| family.name) else { continue };
        let (number, counters) = (stats.id.index(), stats.counters);
        push_fields!(fields, format_args!("{number}:");
            "name" => name.escape_debug(),
            "items" => stats.held.items,
            "bytes" => stats.held.bytes,
            "hits" => counters.hits,
            "fills" => counters.fills,
            "fill_seconds" => counters.fill_ms as f64 / 1e3,
            "bytes_sent" => counters.bytes_sent,
            "writes" => counters.writes,
            "writes_read" => counters.writes_read,
            "expiries" => counters.expiries,
            "evictions" => counters.evictions,
            "evicted_age_seconds" => counters.evicted_age_ms / 1000,
        );
        if shared.store.tier().is_some() {
            push_fields!(fields, format_args!("{number}:flash_");
                "items" => stats.on_flash.items,
                "bytes" => stats.on_flash.bytes,
            );
        }
        for (reason, count) in Reason::ALL.iter().zip(counters.misses) {
            push_fields!(fields, format_args!("{number}:misses_"); reason.name() => count,);
        }
    }
    fields
}
