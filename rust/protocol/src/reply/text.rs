//! Replies of the classic text protocol.

use memglass_journal::Outcome;
use memglass_store::Hit;

use super::push_number;

/// One `VALUE` block.
#[inline]
pub fn value(out: &mut Vec<u8>, hit: &Hit, with_cas: bool) {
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
    item.copy_value_to(out);
    out.extend_from_slice(b"\r\n");
}

#[inline]
pub fn word_for(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Stored => "STORED",
        Outcome::Deleted => "DELETED",
        Outcome::Exists => "EXISTS",
        Outcome::NotFound => "NOT_FOUND",
        _ => "NOT_STORED",
    }
}
