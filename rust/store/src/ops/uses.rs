//! What a change shows of how an application relies on its key.

use memglass_families::names;
use memglass_journal::{Finding, Op, Outcome};

use super::change::{Change, Plan};
use super::races::{self, Rival, Verdict};
use crate::key::Key;
use crate::recent::Stamp;
use crate::table::{Item, Mark};

/// A lock's value is no longer than this. It names its holder, if anything.
pub const MAX_LOCK_BYTES: usize = 256;

/// Whether the request depends on the item being there, whatever comes of it. A touch is left to
/// the read that it is part of.
#[inline]
pub fn needs_item(change: &Change, old: Option<Item>) -> bool {
    match (change.op, &change.plan) {
        (_, Plan::RefuseKey) | (Op::Set | Op::Touch | Op::Invalidate, _) => false,
        (_, Plan::Refuse(outcome)) if outcome.is_error() && *outcome != Outcome::NonNumeric => {
            false
        }
        (Op::Add, _) => old.is_some(),
        (Op::Delete, _) => old.is_some_and(is_held_lock),
        _ => true,
    }
}

/// A short value that no miss brought in, and that nobody reads. Others are deleted to invalidate them.
fn is_held_lock(item: Item) -> bool {
    item.value_len() <= MAX_LOCK_BYTES && !(item.was_fetched() || item.header.is(Mark::Filled))
}

/// Whether the key is used as if the cache had the only copy of its value: the new value builds on
/// the old, or the item is kept alive, or it is there to keep others out.
#[inline]
pub fn shows_state(key: Key, old: Option<Item>, change: &Change, verdict: &Verdict) -> bool {
    // One who has been told to recompute a value builds nothing on it.
    let old = old.filter(|&old| races::is_real(old) && !old.is_won());
    match (change.op, &change.plan, &change.sent) {
        (Op::Incr | Op::Decr, Plan::Store(_), _) => true,
        (Op::Append | Op::Prepend, Plan::Store(_), Some(sent)) => sent.size > 0,
        (Op::Cas | Op::Touch, Plan::Store(_) | Plan::Touch(_), _) => old.is_some(),
        (Op::Add, Plan::Store(_), Some(sent)) => {
            (1..=MAX_LOCK_BYTES).contains(&sent.size) && verdict.since_miss().is_none()
        }
        (Op::Set | Op::Replace, Plan::Store(_), _) => {
            writes_back(old, verdict) && !names::is_cached_page(key.bytes)
        }
        _ => false,
    }
}

/// Whether the connection has read the value that it replaces, or one that a rival has replaced.
#[inline]
fn writes_back(old: Option<Item>, verdict: &Verdict) -> bool {
    verdict.read.is_some_and(|read| {
        let has_read_it = old.is_some_and(|old| !read.span.contains(Stamp::of(old.header.cas)));
        let has_lost = verdict
            .race
            .is_some_and(|it| it.kind == Finding::LostUpdate && it.rival != Rival::Presumed);
        !read.missed && (has_read_it || has_lost)
    })
}
