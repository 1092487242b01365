//! Lines that describe items and events for memcached's tools: `me`, the dumps and `watch`.

use std::fmt::{self, Display};
use std::io::Write;

use memglass_journal::{Event, Filter, Op, Outcome};
use memglass_store::{Class, Hit, Now};

use super::meta::{is_word, push_stored_key};
use crate::{Dump, Watch};

/// A key with all but URIs' unreserved characters escaped.
pub struct Escaped<'a>(pub &'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b'-' | b'.' | b'_' | b'~' => char::from(byte).fmt(f),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).fmt(f),
            _ => write!(f, "%{byte:02X}"),
        })
    }
}

macro_rules! push {
    ($out:expr, $($format:tt)*) => {
        write!($out, $($format)*).expect("a Vec takes any write")
    };
}

pub fn yes_or_no(yes: bool) -> &'static str {
    if yes { "yes" } else { "no" }
}

/// What `me` and `metadump` end alike in.
fn push_details(out: &mut Vec<u8>, Hit { item, cas, .. }: &Hit) {
    let (fetched, class) = (yes_or_no(item.was_fetched()), item.class().id());
    push!(out, " cas={cas} fetch={fetched} cls={class} size={}", item.total_bytes());
}

/// The reply to `me`.
pub fn inspection(out: &mut Vec<u8>, hit: &Hit, now: Now) {
    out.extend_from_slice(b"ME ");
    push_stored_key(out, hit.item, !is_word(hit.item.key()));
    let ttl = hit.item.deadline().ttl(now).map_or(-1, |ttl| ttl as i64);
    push!(out, " exp={ttl} la={}", hit.item.idle_seconds(now));
    push_details(out, hit);
    out.extend_from_slice(b"\r\n");
}

pub fn dump_line(out: &mut Vec<u8>, dump: Dump, hit: &Hit, now: Now) {
    let item = hit.item;
    // The two clocks are read a moment apart, which must not take a date back by a second.
    let expires = item.deadline().ms().map(|ms| (now.to_unix_ms(ms) + 2) / 1000);
    match dump {
        Dump::Metadata => {
            let expires = expires.map_or(-1, |seconds| seconds as i64);
            let accessed = (now.unix_ms() / 1000).saturating_sub(item.idle_seconds(now).into());
            push!(out, "key={} exp={expires} la={accessed}", Escaped(item.key()));
            push_details(out, hit);
            push!(out, " flags={} \n", item.flags());
        }
        Dump::Keys => {
            out.extend_from_slice(b"mg ");
            let encoded = push_stored_key(out, item, !is_word(item.key()));
            out.extend_from_slice(if encoded { b" b\r\n" } else { b"\r\n" });
        }
        Dump::Items { .. } => {
            out.extend_from_slice(b"ITEM ");
            if is_word(item.key()) {
                out.extend_from_slice(item.key());
            } else {
                push!(out, "{}", Escaped(item.key()));
            }
            push!(out, " [{} b; {} s]\r\n", item.value_len(), expires.unwrap_or(0));
        }
    }
}

pub fn dump_end(out: &mut Vec<u8>, dump: Dump) {
    super::push_line(out, if dump == Dump::Keys { "EN" } else { "END" });
}

impl Watch {
    /// The events that `watch_line` has a line for, and few others.
    pub fn filter(self) -> Filter {
        let wanted = |op: &Op| match op {
            Op::Evict => self.evictions,
            Op::Delete => self.deletions,
            _ => op.is_storage() && self.mutations,
        };
        use Outcome::{Deleted, Evicted, Exists, NoMemory, NotFound, NotStored, Stored, TooLarge};
        Filter {
            keys: Vec::new(),
            ops: Op::ALL.iter().copied().filter(wanted).collect(),
            outcomes: vec![
                Stored, NotStored, Exists, NotFound, TooLarge, NoMemory, Evicted, Deleted,
            ],
        }
    }
}

/// `number` counts the watcher's lines.
pub fn watch_line(out: &mut Vec<u8>, event: &Event, number: u64) {
    let (record, key) = (&event.record, Escaped(event.key));
    let class_for = |size: u32| Class::of_item(event.key.len(), size as usize);
    let details = match (record.outcome, record.item(), record.previous()) {
        (Outcome::Evicted, _, Some(gone)) => {
            let (size, idle, fetched) =
                (gone.facts.size, gone.idle_seconds, yes_or_no(gone.fetched));
            let ttl = if gone.facts.ttl == 0 { -1 } else { gone.facts.ttl };
            let class = class_for(size).id();
            format!(
                "eviction key={key} fetch={fetched} ttl={ttl} la={idle} clsid={class} size={size}"
            )
        }
        (Outcome::Deleted, _, Some(gone)) => {
            let size = gone.facts.size;
            format!("deleted key={key} cmd=delete clsid={} size={size}", class_for(size).id())
        }
        (outcome, Some(item), _) => {
            let (status, command, fd) =
                (outcome.name(), record.op.name(), record.origin.descriptor);
            let (ttl, size, class) = (item.ttl.max(0), item.size, class_for(item.size).id());
            format!(
                "item_store key={key} status={status} cmd={command} ttl={ttl} clsid={class} \
                 cfd={fd} size={size}"
            )
        }
        _ => return,
    };
    let (seconds, micros) = (record.unix_us / 1_000_000, record.unix_us % 1_000_000);
    push!(out, "ts={seconds}.{micros:06} gid={number} type={details}\n");
}

pub fn watch_skipped(out: &mut Vec<u8>, count: u64) {
    push!(out, "skipped={count}\n");
}
