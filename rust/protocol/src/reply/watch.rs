//! Events as the lines of memcached's `watch`.

use std::io::Write;

use memglass_journal::{Event, Filter, Op, Outcome, Reason};
use memglass_store::Class;

use super::listing::{Escaped, yes_or_no};
use crate::Watch;

/// The `type=` of a line.
#[derive(Clone, Copy)]
enum Kind {
    Read,
    /// An attempt to store a value.
    Store,
    /// A change to a counter, which has a line only if it created the item.
    Counter,
    Deletion,
    Eviction,
}

impl Kind {
    fn of(op: Op) -> Option<Self> {
        match op {
            Op::Set | Op::Add | Op::Replace | Op::Append | Op::Prepend | Op::Cas => {
                Some(Self::Store)
            }
            Op::Get => Some(Self::Read),
            Op::Incr | Op::Decr => Some(Self::Counter),
            Op::Delete => Some(Self::Deletion),
            Op::Evict => Some(Self::Eviction),
            Op::Touch | Op::Invalidate | Op::FlushAll | Op::Expire => None,
        }
    }
}

/// Whether memcached has a line for this outcome.
fn is_reported(outcome: Outcome) -> bool {
    match outcome {
        Outcome::Stored
        | Outcome::NotStored
        | Outcome::Exists
        | Outcome::NotFound
        | Outcome::TooLarge
        | Outcome::NoMemory
        | Outcome::Evicted
        | Outcome::Deleted
        | Outcome::Hit
        | Outcome::Miss => true,
        Outcome::Touched
        | Outcome::Flushed
        | Outcome::Scheduled
        | Outcome::Expired
        | Outcome::BadLength
        | Outcome::NonNumeric
        | Outcome::Malformed
        | Outcome::Forbidden
        | Outcome::Refused => false,
    }
}

/// The events that `line` may have a line for.
pub fn filter(watch: Watch) -> Filter {
    let is_wanted = |kind| match kind {
        Kind::Read => watch.fetchers,
        Kind::Store | Kind::Counter => watch.mutations,
        Kind::Deletion => watch.deletions,
        Kind::Eviction => watch.evictions,
    };
    Filter {
        ops: Op::ALL.iter().copied().filter(|&op| Kind::of(op).is_some_and(is_wanted)).collect(),
        outcomes: Outcome::ALL.iter().copied().filter(|&outcome| is_reported(outcome)).collect(),
        ..Filter::default()
    }
}

/// The event's line, if it has one. `number` counts the watcher's lines.
pub fn line(out: &mut Vec<u8>, event: &Event, number: u64) {
    let Some(details) = details(event) else { return };
    let (seconds, micros) = (event.record.unix_us / 1_000_000, event.record.unix_us % 1_000_000);
    writeln!(out, "ts={seconds}.{micros:06} gid={number} type={details}")
        .expect("a Vec takes any write");
}

/// The line that tells a slow watcher how many events it has missed.
pub fn skipped(out: &mut Vec<u8>, count: u64) {
    writeln!(out, "skipped={count}").expect("a Vec takes any write");
}

fn details(event: &Event) -> Option<String> {
    let (record, key) = (&event.record, Escaped(event.key));
    let class_of = |size: u32| Class::of_item(event.key.len(), size as usize).id();
    let stored_by = |op: Op| {
        let item = record.item()?;
        let (status, command, fd) = (record.outcome.name(), op.name(), record.origin.descriptor);
        let (ttl, size, class) = (item.ttl.max(0), item.size, class_of(item.size));
        Some(format!(
            "item_store key={key} status={status} cmd={command} ttl={ttl} clsid={class} \
             cfd={fd} size={size}"
        ))
    };
    match Kind::of(record.op)? {
        Kind::Read => {
            let status = match record.reason() {
                None => "found",
                Some(Reason::Expired) => "expired",
                Some(Reason::Flushed) => "flushed",
                Some(Reason::Evicted | Reason::Deleted | Reason::Unknown) => "not_found",
            };
            let (class, size) = record.item().map_or((0, 0), |it| (class_of(it.size), it.size));
            let fd = record.origin.descriptor;
            Some(format!("item_get key={key} status={status} clsid={class} cfd={fd} size={size}"))
        }
        Kind::Store => stored_by(record.op),
        Kind::Counter if record.previous().is_some() => None,
        Kind::Counter => stored_by(Op::Add),
        Kind::Deletion => {
            let size = record.previous().filter(|_| record.outcome == Outcome::Deleted)?.facts.size;
            let command = if record.origin.meta { "md" } else { "delete" };
            Some(format!("deleted key={key} cmd={command} clsid={} size={size}", class_of(size)))
        }
        Kind::Eviction => {
            let gone = record.previous()?;
            let (size, idle) = (gone.facts.size, gone.idle_seconds);
            let (fetched, class) = (yes_or_no(gone.fetched), class_of(size));
            let ttl = if gone.facts.ttl == 0 { -1 } else { gone.facts.ttl };
            Some(format!(
                "eviction key={key} fetch={fetched} ttl={ttl} la={idle} clsid={class} size={size}"
            ))
        }
    }
}
