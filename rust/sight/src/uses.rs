//! What a change shows of how an application relies on its key.

use memglass_engine::{Item, Mark};
use memglass_frameworks::{names, values};
use memglass_journal::{Finding, Op, Outcome};

use crate::attempt::{Attempt, Intent};
use crate::fills::Rival;
use crate::races::{self, Race, Verdict};
use crate::roles::Role;

/// A lock's value is no longer than this. It names its holder, if anything.
pub const MAX_LOCK_BYTES: usize = 256;

/// Whether the request depends on the item being there, whatever comes of it. A touch is left to
/// the read that it is part of.
#[inline]
pub fn needs_item(&Attempt { op, old, intent, .. }: &Attempt) -> bool {
    match (op, intent) {
        (Op::Set | Op::Touch | Op::Invalidate, _) => false,
        (_, Intent::Refused(why)) if why.is_error() && why != Outcome::NonNumeric => false,
        (Op::Add, _) => old.is_some(),
        (Op::Delete, _) => old.is_some_and(is_held_lock),
        _ => true,
    }
}

/// A short value that no miss brought in, and that nobody reads. Others are deleted to invalidate them.
fn is_held_lock(item: Item) -> bool {
    item.value_len() <= MAX_LOCK_BYTES && !(item.was_fetched() || item.header().is(Mark::Filled))
}

/// Whether the key is used as if the cache had the only copy of its value, if the change succeeds:
/// the new value builds on the old, or the item is kept alive, or it is there to keep others out.
#[inline]
pub fn shows_state(&Attempt { key, op, old, sent, .. }: &Attempt, verdict: &Verdict) -> bool {
    // One who has been told to recompute a value builds nothing on it.
    let old = || old.filter(|&old| races::is_real(old) && !old.is_won());
    let size = sent.map_or(0, |sent| sent.size);
    let is_mark = || size > 0 && sent.is_some_and(|sent| values::is_flag(sent.value.start()));
    match op {
        // What was missed is the key itself, as in a cool-down or a check for duplicates.
        Op::Set | Op::Add if verdict.is_fill() => is_mark(),
        _ if matches!(verdict.role, Role::WriteBack) => false,
        Op::Incr | Op::Decr => true,
        Op::Append | Op::Prepend => size > 0,
        Op::Cas | Op::Touch => old().is_some(),
        Op::Add => (1..=MAX_LOCK_BYTES).contains(&size),
        // The connection has read the value that it replaces, or one that a rival has replaced.
        Op::Set | Op::Replace => verdict.read.filter(|read| !read.missed).is_some_and(|read| {
            let has_lost = |it: Race| it.kind == Finding::LostUpdate && it.rival != Rival::Presumed;
            (old().is_some_and(|old| read.has_got(old)) || verdict.race.is_some_and(has_lost))
                && !names::is_cached_page(key.bytes)
        }),
        _ => false,
    }
}
