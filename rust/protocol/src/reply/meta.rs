//! Replies of the meta protocol: a code, then flags in the order that they were asked for.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memglass_store::{Adjusted, Deadline, Hit, Item, Now, Output, Written};

use super::answer::Answer;
use super::push::{push_line, push_number};
use crate::words::signed;
use crate::{Meta, Words};

fn push_flag(out: &mut Vec<u8>, letter: u8, number: impl itoa::Integer) {
    out.extend_from_slice(&[b' ', letter]);
    push_number(out, number);
}

/// Whether a key can stand in a line as one word. The binary protocol allows those that cannot.
pub fn is_word(key: &[u8]) -> bool {
    !key.iter().any(|byte| matches!(byte, b' ' | b'\r' | b'\n'))
}

/// An item's key in the form that it was stored in. Returns whether that is base64.
pub fn push_stored_key(out: &mut Vec<u8>, item: Item, must_encode: bool) -> bool {
    let encode = item.has_binary_key() || must_encode;
    if encode {
        let mut text = [0; 336];
        let len = BASE64_STANDARD.encode_slice(item.key(), &mut text).expect("room for any key");
        out.extend_from_slice(&text[..len]);
    } else {
        out.extend_from_slice(item.key());
    }
    encode
}

/// A reply line. It echoes the key as sent and the opaque, and leaves other flags to `other_flag`.
pub fn code(
    out: &mut Vec<u8>,
    code: &str,
    request: Meta,
    key: &[u8],
    mut other_flag: impl FnMut(&mut Vec<u8>, &[u8]),
) {
    out.extend_from_slice(code.as_bytes());
    for flag in Words::of(request.flags) {
        match flag[0] {
            b'O' => push_opaque(out, flag),
            b'k' => {
                out.extend_from_slice(b" k");
                out.extend_from_slice(key);
                out.extend_from_slice(if request.base64 { b" b" } else { b"" });
            }
            _ => other_flag(out, flag),
        }
    }
    out.extend_from_slice(b"\r\n");
}

fn push_opaque(out: &mut Vec<u8>, flag: &[u8]) {
    out.push(b' ');
    out.extend_from_slice(flag);
}

pub fn answer(
    out: &mut Vec<u8>,
    answer: Answer,
    request: Meta,
    key: &[u8],
    other_flag: impl FnMut(&mut Vec<u8>, &[u8]),
) {
    let word = match answer {
        Answer::Stored | Answer::Deleted if request.quiet => return,
        Answer::Stored | Answer::Deleted => "HD",
        Answer::Exists => "EX",
        Answer::NotFound => "NF",
        Answer::NotStored => "NS",
    };
    code(out, word, request, key, other_flag);
}

/// Flags act from left to right, so `t` shows a TTL that `T` or `N` has set only if it follows.
struct Ttl {
    deadline: Deadline,
    created: bool,
    age_limit: Deadline,
    now: Now,
}

impl Ttl {
    /// From the item's deadline before the request, which it lacks if it was created.
    fn new(before: Option<Deadline>, age_limit: Deadline, now: Now) -> Self {
        Self { deadline: before.unwrap_or(age_limit), created: before.is_none(), age_limit, now }
    }

    fn follow(&mut self, out: &mut Vec<u8>, flag: &[u8]) {
        if flag[0] == b't' {
            push_flag(out, b't', self.deadline.ttl(self.now).map_or(-1, |ttl| ttl as i64));
        } else if flag[0] == b'T' || (flag[0] == b'N' && self.created) {
            let asked = Deadline::from_exptime(signed(&flag[1..]).unwrap_or(0), self.now);
            self.deadline = asked.min(self.age_limit);
        }
    }
}

pub fn hit(out: &mut Output, request: Meta, hit: &Hit, now: Now) {
    let item = hit.item;
    let with_value =
        request.value && request.known_cas.is_none_or(|cas| cas == 0 || cas != hit.cas);
    if with_value {
        out.extend_from_slice(b"VA ");
        push_number(out, item.value_len());
    } else {
        out.extend_from_slice(b"HD");
    }
    let mut ttl = Ttl::new(hit.old_deadline, hit.age_limit, now);
    for flag in Words::of(request.flags) {
        match flag[0] {
            b'c' => push_flag(out, b'c', hit.cas),
            b'f' => push_flag(out, b'f', item.flags()),
            b's' => push_flag(out, b's', item.value_len()),
            b'l' => push_flag(out, b'l', item.idle_seconds(now)),
            b'h' => push_flag(out, b'h', u8::from(item.was_fetched())),
            b'O' => push_opaque(out, flag),
            b'k' => {
                out.extend_from_slice(b" k");
                if push_stored_key(out, item, request.base64 && !is_word(item.key())) {
                    out.extend_from_slice(b" b");
                }
            }
            _ => ttl.follow(out, flag),
        }
    }
    for (applies, flag) in [(item.is_won(), b" Z"), (item.is_stale(), b" X"), (hit.wins, b" W")] {
        if applies {
            out.extend_from_slice(flag);
        }
    }
    out.extend_from_slice(b"\r\n");
    if with_value {
        out.push_value(item);
        out.extend_from_slice(b"\r\n");
    }
}

pub fn written(out: &mut Vec<u8>, request: Meta, key: &[u8], result: Answer, written: &Written) {
    answer(out, result, request, key, |out, flag| match flag[0] {
        b'c' => push_flag(out, b'c', written.cas),
        b's' => push_flag(out, b's', written.size),
        _ => {}
    });
}

pub fn adjusted(out: &mut Vec<u8>, request: Meta, key: &[u8], adjusted: &Adjusted, now: Now) {
    if request.quiet {
        return;
    }
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(adjusted.value);
    if request.value {
        out.extend_from_slice(b"VA ");
        push_number(out, digits.len());
    }
    let mut ttl = Ttl::new(adjusted.old_deadline, adjusted.age_limit, now);
    code(out, if request.value { "" } else { "HD" }, request, key, |out, flag| match flag[0] {
        b'c' => push_flag(out, b'c', adjusted.cas),
        _ => ttl.follow(out, flag),
    });
    if request.value {
        push_line(out, digits);
    }
}
