//! `stats`: memcached's fields with memcached's meanings, then ours.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use memglass_journal::{Finding, QueueStats, Reason, RuleMode};
use memglass_store::{Now, Stats};

use super::fields::{Fields, push_fields};
use super::flash;
use crate::counters::{ClassCount, Count, Totals};
use crate::shared::Shared;
use crate::sys;

/// As in memcached. Monitors divide by the uptime.
const FIRST_UPTIME: u64 = 2;

/// The general statistics.
pub fn report(shared: &Shared, now: Now) -> Fields {
    let (totals, store) = (shared.meters.totals(), shared.store.stats(now, false));
    let mut fields = Fields::new();
    push_process(&mut fields, shared, now);
    push_connections(&mut fields, shared, &totals);
    push_requests(&mut fields, &totals);
    push_items(&mut fields, shared, &store);
    push_ours(&mut fields, shared, &totals, &store, now);
    push_warming(&mut fields, shared);
    flash::push_general(&mut fields, shared, &store, now);
    fields
}

fn push_process(fields: &mut Fields, shared: &Shared, now: Now) {
    let (user, system) = sys::processor_time();
    push_fields!(fields;
        "pid" => shared.pid,
        "uptime" => FIRST_UPTIME + (now.ms - Now::START_MS) / 1000,
        "time" => now.unix_ms() / 1000,
        "version" => memglass_protocol::VERSION,
        "pointer_size" => usize::BITS,
        "rusage_user" => seconds(user),
        "rusage_system" => seconds(system),
        "threads" => shared.settings.store.threads,
    );
}

fn push_connections(fields: &mut Fields, shared: &Shared, totals: &Totals) {
    push_fields!(fields;
        "max_connections" => shared.settings.max_connections,
        "curr_connections" => shared.peers.count(),
        "total_connections" => totals.of(Count::Connections),
        "rejected_connections" => totals.of(Count::RejectedConnections),
        "connection_structures" => shared.peers.count(),
        "accepting_conns" => u8::from(!shared.peers.accept_paused.load(Relaxed)),
        "listen_disabled_num" => totals.of(Count::AcceptPauses),
        "time_in_listen_disabled_us" => totals.of(Count::AcceptPauseMicros),
        "conn_yields" => totals.of(Count::Yields),
        "idle_kicks" => totals.of(Count::IdleKicks),
        "bytes_read" => totals.of(Count::BytesRead),
        "bytes_written" => totals.of(Count::BytesWritten),
        "auth_cmds" => totals.of(Count::Logins),
        "auth_errors" => totals.of(Count::FailedLogins),
        "log_watchers" => shared.followers.load(Relaxed),
    );
    if let Some(certificates) = &shared.certificates {
        push_fields!(fields;
            "ssl_handshake_errors" => totals.of(Count::TlsErrors),
            "time_since_server_cert_refresh" => certificates.age().as_secs(),
        );
    }
}

fn push_requests(fields: &mut Fields, totals: &Totals) {
    push_fields!(fields;
        "cmd_get" => totals.in_all(ClassCount::GetHits) + totals.of(Count::GetMisses),
        "cmd_set" => totals.in_all(ClassCount::Sets),
        "cmd_flush" => totals.of(Count::Flushes),
        "cmd_touch" => totals.in_all(ClassCount::TouchHits) + totals.of(Count::TouchMisses),
        // memcached counts only `me` here.
        "cmd_meta" => totals.of(Count::Inspections),
        "get_hits" => totals.in_all(ClassCount::GetHits),
        "get_misses" => totals.of(Count::GetMisses),
        "get_expired" => totals.of(Count::GetExpired),
        "get_flushed" => totals.of(Count::GetFlushed),
        "delete_misses" => totals.of(Count::DeleteMisses),
        "delete_hits" => totals.in_all(ClassCount::DeleteHits),
        "incr_misses" => totals.of(Count::IncrMisses),
        "incr_hits" => totals.in_all(ClassCount::IncrHits),
        "decr_misses" => totals.of(Count::DecrMisses),
        "decr_hits" => totals.in_all(ClassCount::DecrHits),
        "cas_misses" => totals.of(Count::CasMisses),
        "cas_hits" => totals.in_all(ClassCount::CasHits),
        "cas_badval" => totals.in_all(ClassCount::CasBadValue),
        "touch_hits" => totals.in_all(ClassCount::TouchHits),
        "touch_misses" => totals.of(Count::TouchMisses),
        "store_too_large" => totals.of(Count::TooLarge),
        "store_no_memory" => totals.of(Count::NoMemory),
    );
}

fn push_items(fields: &mut Fields, shared: &Shared, store: &Stats) {
    push_fields!(fields;
        "limit_maxbytes" => shared.store.memory_bytes(),
        "hash_bytes" => store.index_bytes,
        "bytes" => store.sum(|class| class.bytes),
        "curr_items" => store.sum(|class| class.items),
        "total_items" => store.total_items,
        "expired_unfetched" => store.sum(|class| class.expired_unfetched),
        "evicted_unfetched" => store.sum(|class| class.evicted_unfetched),
        "evictions" => store.sum(|class| class.evicted),
        "reclaimed" => store.sum(|class| class.reclaimed),
    );
}

fn push_ours(fields: &mut Fields, shared: &Shared, totals: &Totals, store: &Stats, now: Now) {
    let queues: Vec<_> = shared.plugins.lock().iter().map(|plugin| plugin.stats()).collect();
    let in_all_queues = |field: fn(&QueueStats) -> u64| queues.iter().map(field).sum::<u64>();
    push_fields!(fields;
        "memglass_version" => env!("CARGO_PKG_VERSION"),
        "memglass_instance" => format!("{:#018x}", shared.instance),
        "time_since_stats_reset" => now.ms.saturating_sub(shared.reset_ms.load(Relaxed)) / 1000,
        "fill_seconds" => seconds(Duration::from_millis(store.fill_ms)),
        "audit_lag" => in_all_queues(|queue| queue.lag),
        "audit_missed" => in_all_queues(|queue| queue.missed),
        "audit_waits" => in_all_queues(|queue| queue.waits),
        "audit_spilled_bytes" => in_all_queues(|queue| queue.spilled_bytes),
        "compressed_items" => store.compression.items,
        "compression_saved_bytes" => store.compression.saved_bytes,
        "compression_attempts" => store.compression.attempts,
        "compression_seconds" => seconds(Duration::from_nanos(totals.of(Count::CompressionNanos))),
        "decompressions" => store.compression.decompressions,
        "dictionaries" => store.compression.library.dictionaries,
        "dictionary_bytes" => store.compression.library.bytes,
        "dictionary_trainings" => store.compression.library.trainings,
        "history_bytes" => store.history_bytes,
        "buffer_bytes" => shared.budget.used(),
        "buffer_limit_bytes" => shared.budget.limit(),
        "stalled_uploads" => totals.of(Count::StalledUploads),
        "stalled_readers" => totals.of(Count::StalledReaders),
        "long_lines" => totals.of(Count::LongLines),
    );
    for (reason, count) in Reason::ALL.iter().zip(store.failed_writes) {
        push_fields!(fields, "failed_writes_"; reason.name() => count);
    }
    push_fields!(fields;
        "rule_actions" => store.actions.total(RuleMode::Enforce),
        "rule_reports" => store.actions.total(RuleMode::Report),
    );
    let mut findings = store.findings;
    (_, findings[Finding::FailingClient as usize]) =
        shared.failures.clients(&shared.store, &shared.writer_table.read());
    for (finding, count) in Finding::ALL.iter().zip(findings) {
        push_fields!(fields, "findings_"; finding.name() => count);
    }
}

fn push_warming(fields: &mut Fields, shared: &Shared) {
    if let Some(progress) = shared.arrivals.progress() {
        push_fields!(fields;
            "warm_state" => progress.stage.name(),
            "warm_items" => progress.items,
            "warm_source_items" => progress.total(),
        );
    }
}

fn seconds(time: Duration) -> String {
    format!("{}.{:06}", time.as_secs(), time.subsec_micros())
}
