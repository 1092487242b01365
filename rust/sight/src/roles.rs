//! Whether a write is a fill or an update. Nothing on the wire says so.

use memglass_engine::{Deadline, Item, Mark, Now};
use memglass_frameworks::rails;
use memglass_journal::Op;

use crate::attempt::{Attempt, Intent, Sent};
use crate::client::Call;
use crate::fills::{Fills, Loads, Paces, Phase, Rival};
use crate::recent::{Read, Recall, Span};

/// The time of a quicker fill says nothing about when the others should come.
const TELLING_FILL_MS: u64 = 100;

/// What a write is for.
#[derive(Clone, Copy, Default)]
pub enum Role {
    /// It brings news of the key's source, and so outdates the loads under way.
    #[default]
    Update,
    /// It answers a miss of its own connection, since which this has happened.
    OwnFill(Span),
    /// It answers a miss that its connection does not recall, as through a pool. It may also be an
    /// update that came at that moment. But the key's loads may recall the connection.
    Fill { is_own: bool },
    /// It puts the old value back for others to use, while its client loads the new one.
    WriteBack,
}

impl Role {
    /// `read` is the connection's latest of the key, and `recall` asks about its whole writer.
    #[inline]
    pub fn of(
        attempt: &Attempt,
        read: Option<Read>,
        recall: impl FnOnce() -> Recall,
        fills: &Fills,
        call: &Call,
    ) -> Self {
        let loads = fills.of(attempt.key.hash(), call.now).filter(|it| it.are_under_way());
        if is_write_back(attempt, loads, call.now) {
            return Self::WriteBack;
        }
        match (read.filter(|read| read.missed), loads) {
            // Another connection of the pool has carried that miss's fill.
            (Some(_), None) if call.client.is_shared() => Self::Update,
            (Some(miss), _) => Self::OwnFill(miss.span),
            (None, Some(loads)) if could_answer(attempt, loads, recall, fills, call) => {
                Self::Fill { is_own: loads.are_last_from(call.client.connection()) }
            }
            (None, _) => Self::Update,
        }
    }

    #[inline]
    pub fn is_fill(self) -> bool {
        matches!(self, Self::OwnFill(_) | Self::Fill { .. })
    }
}

/// Whether a write that passes for a fill is more likely an update, since its connection has read
/// the value that it replaces. Those who poll while another loads leave misses that no fill
/// answers.
#[inline]
pub fn may_be_update(
    attempt: &Attempt,
    read: Option<Read>,
    loads: Option<&Loads>,
    call: &Call,
) -> bool {
    let (Some(old), Some(read), Some(loads)) = (attempt.old, read, loads) else { return false };
    // Through a proxy, others' hits come between a crowd's fills, which all take about as long.
    let old_age_ms = call.now.ms.saturating_sub(old.header().written_ms());
    let old_took_ms = u64::from(loads.age_ms(call.now)).saturating_sub(old_age_ms);
    let is_on_time = u64::from(loads.quiet_ms(call.now)) < 2 * old_took_ms
        && old_took_ms >= TELLING_FILL_MS
        && loads.phase() != Phase::Polled;
    let is_expected = is_on_time || loads.are_unanswered();
    read.has_got(old) && !(is_expected || attempt.op == Op::Add || call.client.is_shared())
}

/// Whether a `set` that passes for an update could be the last fill of a crowd that was miscounted.
/// It then comes sooner after another fill than a load takes, and so cannot have built on that.
pub fn may_be_a_late_fill(attempt: &Attempt, paces: &Paces, now: Now) -> bool {
    let filled = attempt.old.map(Item::header).filter(|old| old.is(Mark::Filled));
    filled.filter(|_| attempt.op == Op::Set).is_some_and(|old| {
        let slow_ms = paces.slow_ms(old.family()).map_or(0, u64::from);
        slow_ms >= TELLING_FILL_MS && now.ms < old.written_ms() + slow_ms
    })
}

#[inline(never)]
fn could_answer(
    attempt: &Attempt,
    loads: &Loads,
    recall: impl FnOnce() -> Recall,
    fills: &Fills,
    call: &Call,
) -> bool {
    let rival = loads.rival(call.now);
    // Once the key has a value, the misses that are left are soon taken for given up.
    let is_awaited = attempt.old.is_none()
        || rival.is_some()
        || (loads.any_fresh()
            && (loads.are_unanswered()
                || loads.quiet_ms(call.now) <= fills.paces().window_ms(loads.family())));
    let follows_anothers_delete = matches!(rival, Some(Rival::Delete | Rival::Cleanup))
        && !loads.are_last_from(call.client.connection());
    is_awaited && (follows_anothers_delete || recall() != Recall::NotRead)
}

#[inline]
fn is_write_back(attempt: &Attempt, loads: Option<&Loads>, now: Now) -> bool {
    let &Attempt { old: Some(old), sent: Some(sent), intent: Intent::Store(deadline), .. } =
        attempt
    else {
        return false;
    };
    rails::is_entry(sent.value.start()) && extends_as_rails_does(old, sent, deadline, loads, now)
}

fn extends_as_rails_does(
    old: Item,
    sent: &Sent,
    deadline: Deadline,
    loads: Option<&Loads>,
    now: Now,
) -> bool {
    let Some((old_end, new_end)) = old.deadline().ms().zip(deadline.ms()) else { return false };
    let old_ttl_ms = old_end.saturating_sub(old.header().written_ms());
    let (left_ms, new_ttl_ms) = (old_end.saturating_sub(now.ms), new_end.saturating_sub(now.ms));
    // Several threads can find the entry expired before the first has written it back.
    let is_repeat = new_ttl_ms == old_ttl_ms
        && loads.is_some_and(|it| it.phase() == Phase::WrittenBack && it.are_unanswered());
    sent.may_resemble(old) && (is_repeat || rails::is_write_back(old_ttl_ms, left_ms, new_ttl_ms))
}
