//! `stats items`, `stats slabs` and `stats sizes`.

use memglass_store::{Class, Now};

use super::fields::{Fields, push_fields};
use crate::counters::ClassCount;
use crate::shared::Shared;

/// `stats items`.
pub fn items(shared: &Shared, now: Now) -> Fields {
    let store = shared.store.stats(now, false);
    let mut fields = Fields::new();
    for (class, stats) in Class::all().zip(store.classes) {
        if stats.items + stats.evicted + stats.out_of_memory == 0 {
            continue;
        }
        push_fields!(fields, format_args!("items:{}:", class.id());
            "number" => stats.items,
            // All classes share one eviction order, and so the age at which items leave.
            "age" => store.oldest_idle_seconds,
            "mem_requested" => stats.bytes,
            "evicted" => stats.evicted,
            "evicted_nonzero" => stats.evicted_nonzero,
            "evicted_time" => stats.evicted_idle_seconds,
            "outofmemory" => stats.out_of_memory,
            "reclaimed" => stats.reclaimed,
            "expired_unfetched" => stats.expired_unfetched,
            "evicted_unfetched" => stats.evicted_unfetched,
        );
    }
    fields
}

/// `stats slabs`.
pub fn slabs(shared: &Shared, now: Now) -> Fields {
    let (totals, store) = (shared.meters.totals(), shared.store.stats(now, false));
    let (mut fields, mut active) = (Fields::new(), 0);
    for (class, stats) in Class::all().zip(store.classes) {
        let count = |count| totals.in_class(class, count);
        // Pages come and go, and a class's counters should not vanish with its last.
        if stats.pages + count(ClassCount::Sets) == 0 {
            continue;
        }
        active += 1;
        let chunks = stats.pages * class.chunks_per_page() as u64;
        push_fields!(fields, format_args!("{}:", class.id());
            "chunk_size" => class.chunk_bytes(),
            "chunks_per_page" => class.chunks_per_page(),
            "total_pages" => stats.pages,
            "total_chunks" => chunks,
            "used_chunks" => chunks - stats.free_chunks,
            "free_chunks" => stats.free_chunks,
            // A page is cut up whole when a class takes it.
            "free_chunks_end" => 0,
            "get_hits" => count(ClassCount::GetHits),
            "cmd_set" => count(ClassCount::Sets),
            "delete_hits" => count(ClassCount::DeleteHits),
            "incr_hits" => count(ClassCount::IncrHits),
            "decr_hits" => count(ClassCount::DecrHits),
            "cas_hits" => count(ClassCount::CasHits),
            "cas_badval" => count(ClassCount::CasBadValue),
            "touch_hits" => count(ClassCount::TouchHits),
        );
    }
    push_fields!(fields;
        "active_slabs" => active,
        "total_malloced" => (shared.store.allocated_bytes() as u64).saturating_sub(store.index_bytes),
    );
    fields
}

/// `stats sizes`.
pub fn sizes(shared: &Shared, now: Now) -> Fields {
    match shared.store.stats(now, true).sizes {
        Some(sizes) => {
            sizes.iter().map(|(size, count)| (size.to_string(), count.to_string())).collect()
        }
        None => vec![("sizes_status".into(), "disabled".into())],
    }
}
