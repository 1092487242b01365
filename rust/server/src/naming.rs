//! Which writer a connection counts as: its login, its listener's tag, `[writers]`, or its source.

use memglass_journal::WriterId;

use crate::log::Level;
use crate::peers::Peer;
use crate::shared::Shared;
use crate::source::Source;

/// Names a client that has just connected, or names it again after a reload.
pub fn name(peer: &Peer, shared: &Shared) {
    peer.rename(|| before_login(peer.tag, peer.source, shared));
}

/// Nobody if it must log in. Until then it makes no events, and must not use up writers' names.
pub fn before_login(tag: Option<WriterId>, source: Source, shared: &Shared) -> WriterId {
    if shared.users.must_log_in() {
        return WriterId::NOBODY;
    }
    tag.unwrap_or_else(|| writer_at(source, shared))
}

fn writer_at(source: Source, shared: &Shared) -> WriterId {
    let table = shared.writer_table.read();
    let ip = match source {
        Source::Tcp { client, .. } => Some(client.ip()),
        Source::Unix { .. } => None,
    };
    let uid = if table.has_uids() { uid_of(source, shared) } else { None };
    match table.name_for(ip, uid) {
        Some(name) => shared.store.writers().id(name.as_bytes()),
        None => shared.store.writers().transient_id(source.default_name().as_bytes()),
    }
}

fn uid_of(source: Source, shared: &Shared) -> Option<u32> {
    source.uid().unwrap_or_else(|error| {
        let line = format_args!("cannot find a client's uid for [writers], by netlink: {error}");
        shared.log.throttled(&shared.log.uid_errors, Level::Warning, line);
        None
    })
}
