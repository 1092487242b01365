//! `stats settings`, in memcached's words.

use std::sync::atomic::Ordering::Relaxed;

use memglass_insight::Text;
use memglass_protocol::reply::listing::yes_or_no;
use memglass_store::Eviction;

use super::fields::{Fields, push_fields};
use super::flash;
use crate::peers::Endpoint;
use crate::settings::Protocol;
use crate::shared::Shared;

/// The settings in force.
pub fn report(shared: &Shared) -> Fields {
    let settings = &shared.settings;
    let (mut addresses, mut path) = (Vec::new(), "NULL".into());
    for (_, endpoint) in shared.peers.listeners() {
        match endpoint {
            Endpoint::Tcp(address) => addresses.push(address),
            Endpoint::Unix(unix) => path = unix,
        }
    }
    let interfaces: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    let mut fields = Fields::new();
    push_fields!(fields;
        "maxbytes" => shared.store.memory_bytes(),
        "maxconns" => settings.max_connections,
        "tcpport" => addresses.first().map_or(0, |address| address.port()),
        "udpport" => 0,
        "inter" => if interfaces.is_empty() { "NULL".into() } else { interfaces.join(",") },
        "verbosity" => shared.log.verbosity.load(Relaxed),
        "evictions" => if settings.store.evictions { "on" } else { "off" },
        "domain_socket" => path,
        "shutdown_command" => yes_or_no(settings.allow_shutdown),
        "num_threads" => settings.store.threads,
        "stat_key_prefix" => char::from(settings.prefix_delimiter()).escape_debug(),
        "detail_enabled" => yes_or_no(shared.prefixes.enabled.load(Relaxed)),
        "reqs_per_event" => settings.requests_per_turn,
        "cas_enabled" => yes_or_no(settings.store.cas),
        "tcp_backlog" => settings.backlog,
        "binding_protocol" => match settings.protocol {
            Protocol::Auto => "auto-negotiate",
            Protocol::Text => "ascii",
            Protocol::Binary => "binary",
        },
        "auth_enabled_sasl" => yes_or_no(settings.sasl),
        "auth_enabled_ascii" => yes_or_no(shared.users.exist),
        "item_size_max" => settings.store.max_item_bytes,
        "maxconns_fast" => "yes",
        "lru_crawler" => yes_or_no(shared.crawler_enabled.load(Relaxed)),
        "flush_enabled" => yes_or_no(settings.allow_flush),
        "dump_enabled" => yes_or_no(settings.allow_dump),
        "idle_timeout" => settings.idle_timeout.unwrap_or_default().as_secs_f64(),
        "track_sizes" => yes_or_no(settings.store.track_sizes),
        "ssl_enabled" => yes_or_no(settings.tls.is_some()),
        "client_flags_size" => size_of::<u32>(),
        "stall_timeout" => settings.stall_timeout.as_secs_f64(),
        "eviction" => match settings.store.eviction {
            Eviction::Learned => "learned",
            Eviction::Lru => "lru",
        },
        "compression" => yes_or_no(settings.store.compression),
        "login_required" => yes_or_no(shared.users.must_log_in()),
        "history_percent" => settings.store.history_percent,
    );
    flash::push_settings(&mut fields, shared);
    // A count of 0 says that nothing is hidden, so the default has none.
    if let Some(patterns) = &settings.redact {
        push_fields!(fields; "audit_redact_patterns" => patterns.len());
        for (number, pattern) in patterns.iter().enumerate() {
            push_fields!(fields; format_args!("audit_redact_{number}") => Text::of(pattern));
        }
    }
    if let Some(tls) = &settings.tls {
        push_fields!(fields;
            "ssl_verify_mode" => tls.verify_mode,
            "ssl_min_version" => if tls.allow_tls_1_2 { "tlsv1.2" } else { "tlsv1.3" },
        );
    }
    fields
}
