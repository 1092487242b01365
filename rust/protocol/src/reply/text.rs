//! Replies of the classic text protocol.

use memglass_store::{Hit, Output};

use super::answer::Answer;
use super::push::push_number;

/// One `VALUE` block.
#[inline(always)]
pub fn value(out: &mut Output, hit: &Hit, with_cas: bool) {
    let item = hit.item;
    out.extend_from_slice(b"VALUE ");
    out.extend_from_slice(item.key());
    match item.flags() {
        0 => out.extend_from_slice(b" 0 "),
        flags => {
            out.push(b' ');
            push_number(out, flags);
            out.push(b' ');
        }
    }
    push_number(out, item.value_len() as u32);
    if with_cas {
        out.push(b' ');
        push_number(out, hit.cas);
    }
    out.extend_from_slice(b"\r\n");
    out.push_value(item);
    out.extend_from_slice(b"\r\n");
}

#[inline]
pub fn word_for(answer: Answer) -> &'static str {
    match answer {
        Answer::Stored => "STORED",
        Answer::Deleted => "DELETED",
        Answer::NotStored => "NOT_STORED",
        Answer::Exists => "EXISTS",
        Answer::NotFound => "NOT_FOUND",
    }
}
