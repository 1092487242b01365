//! The reports of the `stats` command.

mod classes;
mod families;
mod fields;
mod flash;
mod general;
mod rules;
mod settings;

use std::sync::atomic::Ordering::Relaxed;

use memglass_protocol::StatsGroup;
use memglass_store::{Now, View};

pub use fields::Fields;

use self::fields::push_fields;
use crate::shared::Shared;

/// `None` for a group that is a command, not a report.
pub fn report(shared: &Shared, view: &View, group: StatsGroup, now: Now) -> Option<Fields> {
    Some(match group {
        StatsGroup::General => general::report(shared, now),
        StatsGroup::Settings => settings::report(shared),
        StatsGroup::Items => classes::items(shared, now),
        StatsGroup::Slabs => classes::slabs(shared, now),
        StatsGroup::Sizes => classes::sizes(shared, now),
        StatsGroup::Connections => connections(shared, now),
        StatsGroup::Audit => audit(shared),
        StatsGroup::Families => families::report(shared, view, now),
        StatsGroup::Rules => rules::report(shared, now),
        StatsGroup::Extstore => flash::regions(shared),
        StatsGroup::Reset | StatsGroup::Detail(_) => return None,
    })
}

/// `stats reset`.
pub fn reset(shared: &Shared, now: Now) {
    shared.meters.reset();
    shared.reset_ms.store(now.ms, Relaxed);
    shared.prefixes.clear();
    shared.peers.reset_usage();
    shared.failures.clear();
    shared.store.reset_stats(now);
}

fn connections(shared: &Shared, now: Now) -> Fields {
    let mut fields = Fields::new();
    for (descriptor, address) in shared.peers.listeners() {
        push_fields!(fields, format_args!("{descriptor}:");
            "addr" => address,
            "state" => "conn_listening",
            "secs_since_last_cmd" => (now.ms - Now::START_MS) / 1000,
        );
    }
    for peer in shared.peers.clients() {
        push_fields!(fields, format_args!("{}:", peer.descriptor);
            "addr" => peer.address,
            "listen_addr" => peer.listener,
            "state" => peer.activity().name(),
            "secs_since_last_cmd" => peer.idle(now).as_secs(),
        );
    }
    fields
}

fn audit(shared: &Shared) -> Fields {
    let mut fields = Fields::new();
    for (number, plugin) in shared.plugins.lock().iter().enumerate() {
        let queue = plugin.stats();
        push_fields!(fields, format_args!("{number}:");
            "name" => plugin.name.escape_debug(),
            "lag" => queue.lag,
            "delivered" => queue.delivered,
            "missed" => queue.missed,
            "waits" => queue.waits,
            "spilled_bytes" => queue.spilled_bytes,
        );
    }
    fields
}
