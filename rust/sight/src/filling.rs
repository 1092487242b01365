//! What a change that has ended does to its key's loads.

use memglass_families::FamilyId;
use memglass_journal::{Action, Outcome, Record};

use crate::client::Call;
use crate::doubt::Guard;
use crate::fills::{Answer, Fills, Loads, Phase, Rival};
use crate::races::Verdict;
use crate::roles::Role;

/// Sets a fill against its key's misses. `None` if they are forgotten, or if it counts for nothing.
#[inline]
pub fn answer(
    fills: &mut Fills,
    hash: u64,
    verdict: &Verdict,
    is_needless: bool,
    record: &Record,
    call: &mut Call,
) -> Option<Answer> {
    let Call { client, now, .. } = call;
    let has_failed = record.outcome.is_error() || record.enforced() == Some(Action::DropOversized);
    let is_own = matches!(verdict.role, Role::OwnFill(_) | Role::Fill { is_own: true });
    let answer = fills.change(hash, *now, |loads: &mut Loads| {
        let answer =
            loads.are_under_way().then(|| loads.answer(verdict.is_outdated, is_needless, *now));
        if verdict.may_be_update {
            loads.set_phase(Phase::Polled, *now);
        }
        if record.outcome == Outcome::Stored {
            loads.note_stored(None);
        } else if has_failed {
            loads.set_phase(Phase::Failed, *now);
        } else if record.enforced() == Some(Action::DropStaleFill) && !loads.are_under_way() {
            loads.set_phase(Phase::Dropped, *now);
        }
        answer
    });
    fills.sharing.note_fill(is_own);
    // One that follows a hit is as likely to be an update, and so shows nothing.
    if is_own || !(verdict.is_suspect || verdict.may_be_update) {
        client.note_fill(is_own);
    }
    answer.flatten().filter(|_| !(has_failed || verdict.may_be_update))
}

/// A change has outdated the key's loads. If it stored the key that they had missed, as a job does
/// for its readers, returns how long that took.
#[inline]
pub fn outdate(
    fills: &mut Fills,
    hash: u64,
    rival: Rival,
    record: &Record,
    call: &Call,
) -> Option<u32> {
    let loads = fills.of(hash, call.now)?;
    let is_new = record.outcome == Outcome::Stored && record.previous().is_none();
    let took_ms =
        (is_new && rival == Rival::Store && loads.any_fresh()).then(|| loads.age_ms(call.now));
    fills.outdate(hash, rival, call);
    took_ms
}

/// A stored value may begin a load, and the item that a change leaves may be in doubt. `family` is
/// asked only then.
#[inline]
pub fn note_item(
    fills: &mut Fills,
    hash: u64,
    (verdict, outcome): (&Verdict, Outcome),
    guard: Guard,
    family: impl Fn() -> FamilyId,
    call: &Call,
) {
    match verdict.role {
        _ if outcome != Outcome::Stored => {}
        Role::WriteBack => fills.begin(hash, family(), Phase::WrittenBack, call),
        Role::Update if verdict.same_bytes && guard != Guard::Off => {
            fills.begin(hash, family(), Phase::Suspected, call)
        }
        Role::Update | Role::OwnFill(_) | Role::Fill { .. } => {}
    }
    if let Guard::Limited(end) = guard
        && !outcome.is_error()
    {
        fills.open(hash, family(), call.now).note_stored(Some(end));
    }
}
