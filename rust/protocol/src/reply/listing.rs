//! Lines that describe items for memcached's tools: `me` and the dumps.

use std::fmt::{self, Display};
use std::io::Write;

use memglass_store::{Hit, Now};

use super::meta::{is_word, push_stored_key};
use super::push::push_line;
use crate::Dump;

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

/// A truth value as memcached's listings and statistics spell it.
pub fn yes_or_no(yes: bool) -> &'static str {
    if yes { "yes" } else { "no" }
}

/// The fields that `me` and `metadump` share.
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

/// One item's line in a dump.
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
            push!(out, " flags={} ", item.flags());
            if let Some(stub) = item.stub() {
                push!(out, "ext_page={} ext_offset={} ", stub.region(), stub.offset());
            }
            out.push(b'\n');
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

/// The last line of a dump.
pub fn dump_end(out: &mut Vec<u8>, dump: Dump) {
    push_line(
        out,
        match dump {
            Dump::Keys => "EN",
            Dump::Metadata | Dump::Items { .. } => "END",
        },
    );
}
