//! Flash in `stats`, `stats settings` and `stats extstore`: memcached's names, then ours. What
//! memcached calls a page is a region.

use memglass_flash::{Count, LATENCY_BOUNDS_US};
use memglass_protocol::reply::listing::yes_or_no;
use memglass_store::{Now, Stats};

use super::fields::{Fields, push_fields};
use crate::shared::Shared;

pub fn push_general(fields: &mut Fields, shared: &Shared, store: &Stats, now: Now) {
    let Some(flash) = shared.store.tier().map(|tier| tier.flash()) else { return };
    let (counters, regions, held) = (flash.counters(), flash.regions(), store.flash.held);
    let (count, (backlog, buffer_bytes)) = (|count| counters.get(count), flash.read_queue());
    let free = regions.iter().filter(|region| region.serial == 0).count();
    let written: u64 = regions.iter().map(|region| region.written).sum();
    let capacity: u64 = regions.iter().map(|region| region.capacity).sum();
    let lost = count(Count::Damaged) + count(Count::ReadErrors);
    push_fields!(fields;
        "get_extstore" => store.flash.hits + lost,
        "get_aborted_extstore" => 0,
        "get_oom_extstore" => 0,
        "recache_from_extstore" => store.flash.returns,
        "miss_from_extstore" => lost,
        "badcrc_from_extstore" => count(Count::Damaged),
    );
    push_fields!(fields, "extstore_";
        "compact_lost" => 0,
        "compact_rescues" => count(Count::Rescues),
        "compact_skipped" => count(Count::Evictions),
        "page_allocs" => count(Count::RegionsOpened),
        "page_evictions" => count(Count::RegionsEvicted),
        "page_reclaims" => count(Count::RegionsFreed).saturating_sub(count(Count::RegionsEvicted)),
        "pages_free" => free,
        "pages_used" => regions.len() - free,
        "objects_evicted" => count(Count::Evictions),
        "objects_read" => count(Count::Reads),
        "objects_written" => count(Count::Writes),
        "objects_used" => held.items,
        "bytes_evicted" => count(Count::BytesEvicted),
        "bytes_written" => count(Count::BytesWritten),
        "bytes_read" => count(Count::BytesRead),
        "bytes_used" => held.bytes,
        "bytes_fragmented" => written.saturating_sub(held.bytes),
        "limit_maxbytes" => capacity,
        "io_queue" => backlog,
    );
    push_fields!(fields, "flash_";
        "value_bytes" => held.value_bytes,
        "errors" => counters.errors(),
        "read_errors" => count(Count::ReadErrors),
        "write_errors" => count(Count::WriteErrors),
        "write_waits" => count(Count::WriteWaits),
        "write_timeouts" => count(Count::WriteTimeouts),
        "bytes_last_day" => flash.bytes_in_last_day(now.unix_ms()),
        "buffer_bytes" => buffer_bytes,
        "read_seconds" => count(Count::ReadMicros) as f64 / 1e6,
    );
    let mut reads = 0;
    for (bound, count) in LATENCY_BOUNDS_US.iter().zip(counters.latencies()) {
        reads += count;
        push_fields!(fields, "flash_reads_within_"; format_args!("{bound}us") => reads);
    }
}

pub fn push_settings(fields: &mut Fields, shared: &Shared) {
    let Some(tier) = shared.store.tier() else { return };
    let config = &shared.settings.store.flash;
    push_fields!(fields;
        "ext_item_size" => tier.item_size(),
        "ext_item_age" => tier.item_age().unwrap_or(u32::MAX),
        "ext_recache_rate" => u8::from(tier.recaches()),
        "ext_threads" => config.threads,
        "flash_page_cache" => yes_or_no(config.page_cache),
        "flash_write_wait" => config.write_wait,
        "flash_daily_writes" => config.daily_writes.unwrap_or(0),
    );
}

/// `stats extstore`, which is empty without flash.
pub fn regions(shared: &Shared) -> Fields {
    let (mut fields, store) = (Fields::new(), &shared.store);
    let regions = store.tier().map(|tier| tier.flash().regions()).unwrap_or_default();
    for (number, (region, held)) in regions.iter().zip(store.held_by_region()).enumerate() {
        push_fields!(fields, format_args!("{number}:");
            "version" => region.serial,
            "bytes" => held.bytes,
            "bucket" => 0,
            "free_bucket" => 0,
        );
    }
    fields
}
