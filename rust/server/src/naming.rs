//! Which writer a connection counts as: its login, its listener's tag, `[writers]`, or its source.

use crate::log::Level;
use crate::peers::Peer;
use crate::shared::Shared;
use crate::source::Source;

/// Names a client that has just connected, or names it again after `[writers]` has changed.
pub fn name(peer: &Peer, shared: &Shared) {
    // The login will name it. Until then it makes no events, and must not use up writers' names.
    if !shared.users.must_log_in {
        peer.rename(|| {
            let by_source = || shared.store.writers.id(name_of(peer.source, shared).as_bytes());
            peer.tag.unwrap_or_else(by_source)
        });
    }
}

fn name_of(source: Source, shared: &Shared) -> String {
    let table = shared.writer_table.read();
    let ip = match source {
        Source::Tcp { client, .. } => Some(client.ip()),
        Source::Unix { .. } => None,
    };
    let uid = if table.has_uids() { uid_of(source, shared) } else { None };
    table.name_for(ip, uid).map_or_else(|| source.default_name(), str::to_owned)
}

fn uid_of(source: Source, shared: &Shared) -> Option<u32> {
    source.uid().unwrap_or_else(|error| {
        let line = format_args!("cannot find a client's uid for [writers], by netlink: {error}");
        shared.log.throttled(&shared.log.uid_errors, Level::Warning, line);
        None
    })
}
