//! What the server counts, and the reports of the `stats` command.

mod classes;
mod general;
mod meter;
mod prefixes;
mod sampler;
mod settings;

use memglass_protocol::StatsGroup;
use memglass_store::Now;

pub use meter::{ClassCount, Count, Meter, Meters};
pub use prefixes::{PrefixCount, Prefixes};

use crate::shared::Shared;

/// Names and values, in the order of the reply.
pub type Fields = Vec<(String, String)>;

/// Appends `name => value` pairs to `Fields`, each name after a prefix.
macro_rules! push_fields {
    ($fields:expr, $prefix:expr; $($name:expr => $value:expr),* $(,)?) => {
        $fields.extend([$((format!("{}{}", $prefix, $name), $value.to_string())),*])
    };
    ($fields:expr; $($pairs:tt)*) => {
        push_fields!($fields, ""; $($pairs)*)
    };
}
use push_fields;

/// `None` for a group that is a command, not a report.
pub fn report(shared: &Shared, group: StatsGroup, now: Now) -> Option<Fields> {
    Some(match group {
        StatsGroup::General => general::report(shared, now),
        StatsGroup::Settings => settings::report(shared),
        StatsGroup::Items => classes::items(shared, now),
        StatsGroup::Slabs => classes::slabs(shared, now),
        StatsGroup::Sizes => classes::sizes(shared, now),
        StatsGroup::Connections => connections(shared, now),
        StatsGroup::Audit => audit(shared),
        StatsGroup::Reset | StatsGroup::Detail(_) => return None,
    })
}

pub fn reset(shared: &Shared, now: Now) {
    shared.meters.reset();
    shared.prefixes.clear();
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
