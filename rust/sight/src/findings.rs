//! The mistakes that an event shows, and that are worth telling a person about.

use memglass_engine::{Deadline, Header, Item, Mark, Now};
use memglass_frameworks::{names, values};
use memglass_journal::{Finding, Op, Outcome, Reason, Record};

use crate::attempt::{Attempt, Intent, Sent};
use crate::client::Call;
use crate::fills::{Crowd, Rival};
use crate::finding_groups::Case;
use crate::races::{self, Race, Races, Verdict};
use crate::recent::{Read, Recall};
use crate::uses::MAX_LOCK_BYTES;

/// A header counts renewals in tenths of the TTL.
const RENEWALS_PER_TTL: u64 = 10;
const DAY_SECONDS: i64 = 24 * 60 * 60;
const YEAR_SECONDS: i64 = 365 * DAY_SECONDS;
/// Nobody means a TTL of 500 years, and a date in milliseconds gives a longer one.
const FAR_FUTURE_SECONDS: i64 = 500 * YEAR_SECONDS;
/// A connection that has gone on for longer than this, and with more reads than that, has most
/// likely come to another request, whose write owes nothing to the read.
const ONE_REQUEST_SECONDS: u16 = 10;
const ONE_STEP_READS: usize = 4;

/// Notes the mistakes that a value shows, unless a rule has stopped it. Returns whether it may be a
/// fill, and for how long rewrites have kept it alive.
#[inline]
pub fn examine_value(
    attempt: &Attempt,
    verdict: &Verdict,
    races: &Races,
    record: &mut Record,
    call: &Call,
) -> (bool, u8) {
    let &Attempt { key, op, old, sent: Some(sent), intent, .. } = attempt else {
        return (false, 0);
    };
    if let Some(race) = verdict.race
        && (matches!(intent, Intent::Store(_)) || (!race.is_certain && attempt.disputes()))
    {
        record.add_finding_if(race.kind, is_worth_telling(race, attempt, sent, verdict, call));
    }
    let Intent::Store(deadline) = intent else { return (false, 0) };
    if old.is_some() && matches!(op, Op::Append | Op::Prepend) {
        return (false, 0);
    }
    record.add_finding_if(
        Finding::ExpiredOnArrival,
        deadline == Deadline::LONG_PAST && sent.size > 0,
    );
    let is_fill = may_be_a_fill(attempt, sent, verdict, races, call);
    let Some(old) = old else { return (is_fill, 0) };
    let renewals = renewals(old, sent, deadline, verdict, call.now);
    let is_meant_to_stay = || {
        values::is_flag(sent.value.start())
            || names::is_login(key.bytes)
            || names::is_cached_page(key.bytes)
    };
    record.add_finding_if(
        Finding::TtlKeptAlive,
        renewals >= Header::MAX_RENEWALS && !is_meant_to_stay(),
    );
    record.add_finding_if(
        Finding::FlagsChanged,
        old.header().writer() != call.writer() && old.flags() != sent.flags && races::is_real(old),
    );
    (is_fill, renewals)
}

#[cold]
fn is_worth_telling(
    race: Race,
    &Attempt { key, old, .. }: &Attempt,
    sent: &Sent,
    verdict: &Verdict,
    call: &Call,
) -> bool {
    let owes_nothing = |read: Read| {
        race.kind == Finding::LostUpdate
            && read.age_seconds > ONE_REQUEST_SECONDS
            && read.later_reads > ONE_STEP_READS
            && !old.is_some_and(|old| races::is_fresh_from_another(old, call))
    };
    let is_harmless = match race.rival {
        Rival::Presumed | Rival::Cleanup => true,
        Rival::Delete => false,
        Rival::Store => {
            names::is_cached_page(key.bytes)
                || (!sent.is_number() && old.is_some_and(|old| sent.refreshes(old, call.now)))
        }
    };
    let takes_a_free_lock = old.is_none() && names::is_lock(key.bytes);
    !(is_harmless || takes_a_free_lock || verdict.read.is_some_and(owes_nothing))
}

/// Whether it answers a miss, or else it and every store since the key was absent may have followed
/// one that is forgotten.
#[inline]
fn may_be_a_fill(
    &Attempt { key, op, old, .. }: &Attempt,
    sent: &Sent,
    verdict: &Verdict,
    races: &Races,
    call: &Call,
) -> bool {
    let could_have_missed = || match races.writer_has_read(key, call) {
        Recall::Read => true,
        // More likely a lock or a counter.
        Recall::Unsure if op == Op::Add && sent.size <= MAX_LOCK_BYTES => false,
        // Hosts that miss a key together fill it within moments of each other.
        Recall::Unsure => old.is_none_or(|old| races::is_fresh(old, call.now)),
        Recall::NotRead => false,
    };
    verdict.is_fill()
        || (old.is_none_or(|old| old.header().is(Mark::Filled)) && could_have_missed())
}

/// For how long rewrites, this one included, have kept the same value alive.
#[inline]
fn renewals(old: Item, sent: &Sent, deadline: Deadline, verdict: &Verdict, now: Now) -> u8 {
    let Some((old_end, new_end)) = old.deadline().ms().zip(deadline.ms()) else { return 0 };
    let (then, now) = (old.header().written_ms(), now.ms);
    // Rewrites towards one fixed date do not put it off.
    let postponed = new_end > now && new_end >= old_end + now.saturating_sub(then) / 2;
    if !postponed || verdict.is_fill() || !(verdict.same_bytes || sent.is_same_as(old)) {
        return 0;
    }
    // Counting the ticks crossed, not the time passed, loses nothing to rounding. What goes
    // beyond one TTL was the doing of touches.
    let tick_ms = (new_end - now).div_ceil(100) * 100 / RENEWALS_PER_TTL;
    let ticks = (now / tick_ms).saturating_sub(then / tick_ms).min(RENEWALS_PER_TTL);
    old.header().renewals() + ticks as u8
}

/// Whether a fill has loaded what another had stored already.
#[inline]
pub fn is_needless(&Attempt { key, op, old, sent, .. }: &Attempt) -> bool {
    // Those who open a counter or try for a lock have loaded nothing.
    let loads_nothing =
        || op == Op::Add && (sent.is_some_and(Sent::is_number) || names::is_lock(key.bytes));
    old.is_some_and(|old| old.value_len() > 0) && !loads_nothing()
}

/// Notes the mistakes that show in how a request ended, with `item` as what it stored or altered.
#[inline]
pub fn examine_outcome(record: &mut Record, item: Option<Item>, crowd: Option<Crowd>, call: &Call) {
    let (op, outcome) = (record.op, record.outcome);
    record.add_finding_if(Finding::Stampede, crowd.is_some());
    if let (Some(item), Some(ttl @ (..0 | YEAR_SECONDS..))) = (item, record.ttl()) {
        examine_ttl(record, item, ttl, call.now);
    }
    record.add_finding_if(
        Finding::WriteAfterEviction,
        record.reason() == Some(Reason::Evicted) && op.needs_the_value(),
    );
    if outcome.is_error() {
        record.add_finding_if(Finding::BadLength, outcome == Outcome::BadLength);
        record.add_finding_if(Finding::HiddenError, call.silent);
        record.add_finding_if(Finding::TooLarge, !call.silent && outcome == Outcome::TooLarge);
        record.add_finding_if(Finding::NotANumber, !call.silent && outcome == Outcome::NonNumeric);
    }
}

#[cold]
fn examine_ttl(record: &mut Record, item: Item, ttl: i64, now: Now) {
    let is_given = matches!(record.op, Op::Set | Op::Replace | Op::Cas | Op::Touch);
    if is_given || record.previous().is_none() {
        // By a touch, or for a counter or a placeholder that is created.
        record.add_finding_if(Finding::ExpiredOnArrival, item.deadline() == Deadline::LONG_PAST);
        record.add_finding_if(Finding::FarFuture, is_surely_unmeant(ttl, now));
    }
}

/// Twenty or a hundred years is a way to say "for ever". These come from faulty arithmetic.
fn is_surely_unmeant(ttl: i64, now: Now) -> bool {
    let today = (now.unix_ms() / 1000) as i64;
    // The binary protocol's exptime has no sign.
    let was_negative = (-YEAR_SECONDS..=1).contains(&(today + ttl - (1 << 32)));
    // A library has added the time to what was a Unix time already.
    let was_a_date = (-DAY_SECONDS..=31 * DAY_SECONDS).contains(&(ttl - today));
    was_negative || was_a_date || ttl > FAR_FUTURE_SECONDS
}

/// What a finding on a key of this group counts for.
pub fn case(finding: Finding, group: u64, crowd: Option<Crowd>) -> Case {
    let crowd = crowd.filter(|_| finding == Finding::Stampede);
    // The fill that makes a crowd a stampede stands for those before it too.
    let count = crowd.filter(|crowd| crowd.is_new).map_or(1, |crowd| crowd.size.into());
    let (crowd, took_ms) = crowd.map_or((0, 0), |crowd| (crowd.size, crowd.took_ms));
    Case { finding, group, count, crowd, fill_ms: count * u64::from(took_ms) }
}
