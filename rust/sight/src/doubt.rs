//! Whether a write that is not known to race could be a stale fill all the same.
//!
//! To drop all such writes would make a busy key uncacheable. So a rule keeps them, but only until
//! the loads that could be stale have had their time.

use memglass_engine::{Deadline, Item, Mark, Now};
use memglass_families::FamilyId;

use crate::attempt::Attempt;
use crate::fills::Fills;
use crate::races::Verdict;
use crate::roles::Role;

/// What a rule does about a key's doubtful fills.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    Off,
    /// It will ask about later writes, so every invalidation is worth remembering.
    On,
    /// And it has had this write's item expire by then.
    Limited(Deadline),
}

/// If the change leaves an item that is in doubt, when that must expire.
pub fn limit(
    attempt: &Attempt,
    verdict: &Verdict,
    family: FamilyId,
    fills: &Fills,
    now: Now,
) -> Option<Deadline> {
    let (hash, old) = (attempt.key.hash(), attempt.old);
    let (loads, forgotten_until) = (fills.of(hash, now), fills.forgotten_until(now));
    // After a restart, only an item's deadline tells that it may be in doubt.
    let limit_of = |old: Item| {
        loads.and_then(|it| it.limit(now)).or(forgotten_until.filter(|&end| old.deadline() <= end))
    };
    if !verdict.is_judged || attempt.sent.is_some_and(|sent| sent.has_cas) {
        // It keeps the old value, or builds on it.
        return old.and_then(limit_of);
    }
    // The bytes of an update are no staler for being stored again.
    if let Some(old) = old.filter(|old| verdict.same_bytes && !old.header().is(Mark::Filled)) {
        return limit_of(old).map(|_| old.deadline());
    }
    let window_from = |ms: u64| Deadline::at(ms + u64::from(fills.paces().window_ms(family)));
    let answers_a_fresh_miss = verdict.role.is_fill() && loads.is_some_and(|it| it.any_fresh());
    // An update may have been taken for the last fill, and so this write be one.
    let since_the_last_fill = (old.filter(|old| old.header().is(Mark::Filled)))
        .map(|old| window_from(old.header().written_ms()))
        .filter(|end| !end.has_passed(now));
    // An `add` that comes second leaves the first one's value, which may be the stale one.
    if let Some(first) = attempt.beaten_by() {
        let if_miscounted = |_: &Deadline| !answers_a_fresh_miss && attempt.disputes();
        return limit_of(first).or(since_the_last_fill.filter(if_miscounted));
    }
    let since_an_invalidation = loads
        .filter(|it| it.are_mixed() || !answers_a_fresh_miss)
        .and_then(|it| it.doubt_ends(now));
    let is_unaccounted = !answers_a_fresh_miss && loads.is_some_and(|it| it.any_outdated());
    match verdict.role {
        _ if since_an_invalidation.is_some() => since_an_invalidation,
        _ if verdict.is_suspect || is_unaccounted => Some(window_from(now.ms)),
        Role::OwnFill(_) | Role::Fill { .. } | Role::WriteBack => None,
        // Or its miss may have been lost.
        Role::Update => since_the_last_fill.max(fills.unsure_until(hash, now)),
    }
    .or(forgotten_until)
}
