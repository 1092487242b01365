//! The mistakes that an event shows, and that are worth telling a person about.

use memglass_families::names;
use memglass_journal::{Case, Finding, Op, Outcome, Reason, Record};

use super::idioms;
use super::races::{self, Race, Rival, Verdict};
use super::sent::Sent;
use super::uses::MAX_LOCK_BYTES;
use crate::client::Call;
use crate::key::Key;
use crate::recent::{Read, Recall, Span, Stamp};
use crate::shard::Shard;
use crate::table::{Handle, Header, Item, Mark};
use crate::time::{Now, is_mistaken_for_a_date};

/// A header counts renewals in tenths of the TTL.
const RENEWALS_PER_TTL: u64 = 10;
/// So many fills of one key are a stampede. A few processes that start together are not.
const STAMPEDE: u32 = 10;
/// Nobody means a TTL of 500 years, and a date in milliseconds gives a longer one.
const FAR_FUTURE_SECONDS: i64 = 500 * 365 * 24 * 60 * 60;
/// A connection that has gone on for longer than this, and with more reads than that, has most
/// likely come to another request, whose write owes nothing to the read.
const ONE_REQUEST_SECONDS: u16 = 10;
const ONE_STEP_READS: usize = 4;

/// A value that is about to be stored.
pub struct Storing<'a> {
    pub key: Key<'a>,
    pub old: Option<Handle>,
    pub sent: &'a Sent<'a>,
    pub verdict: &'a Verdict,
    pub now: Now,
}

impl Storing<'_> {
    /// Notes in `record` the mistakes that it shows, and in `new` what later ones are judged by.
    #[inline]
    pub fn examine(&self, shard: &Shard, new: &mut Header, record: &mut Record) {
        let Self { key, sent, verdict, now, .. } = *self;
        let old = self.old.map(|old| shard.table.item(old));
        if old.is_some() && matches!(record.op, Op::Append | Op::Prepend) {
            return;
        }
        record.add_finding_if(
            Finding::ExpiredOnArrival,
            sent.size > 0 && is_mistaken_for_a_date(sent.exptime, now),
        );
        if let Some(race) = verdict.race {
            record.add_finding_if(race.kind, self.is_worth_telling(race, old, new));
        }
        new.set(Mark::Filled, self.may_be_a_fill(shard, record.op, old, new));
        let Some(old) = old else { return };
        new.set_renewals(self.renewals(old, new));
        record.add_finding_if(
            Finding::TtlKeptAlive,
            new.renewals() == Header::MAX_RENEWALS
                && !(idioms::is_flag(sent.value)
                    || names::is_login(key.bytes)
                    || names::is_cached_page(key.bytes)),
        );
        record.add_finding_if(
            Finding::FlagsChanged,
            { old.header.writer } != { new.writer }
                && old.flags() != sent.flags
                && races::is_real(old),
        );
    }

    #[cold]
    fn is_worth_telling(&self, race: Race, old: Option<Item>, new: &Header) -> bool {
        let Self { key, sent, verdict, now, .. } = *self;
        let owes_nothing = |read: Read| {
            !read.missed
                && read.age_seconds > ONE_REQUEST_SECONDS
                && read.later_reads > ONE_STEP_READS
                && !old.is_some_and(|old| races::is_fresh_from_another(old.header, new.writer, now))
        };
        let is_harmless = match race.rival {
            Rival::Presumed | Rival::Echo => true,
            Rival::Delete => false,
            Rival::Store => {
                names::is_cached_page(key.bytes)
                    || (!sent.is_number()
                        && old.is_some_and(|old| idioms::is_refresh(old, sent.value, now)))
            }
        };
        let takes_a_free_lock = old.is_none() && names::is_lock(key.bytes);
        !(is_harmless || takes_a_free_lock || verdict.read.is_some_and(owes_nothing))
    }

    /// Whether this and every store since the key was absent may have followed a miss, on any
    /// connection of its writer.
    #[inline]
    fn may_be_a_fill(&self, shard: &Shard, op: Op, old: Option<Item>, new: &Header) -> bool {
        old.is_none_or(|old| old.header.is(Mark::Filled))
            && (self.verdict.since_miss().is_some()
                || match shard.readers.recall(self.key.hash, new.writer, self.now) {
                    Recall::Read => true,
                    // More likely a lock or a counter.
                    Recall::Unsure if op == Op::Add && self.sent.size <= MAX_LOCK_BYTES => false,
                    // Hosts that miss a key together fill it within moments of each other.
                    Recall::Unsure => old.is_none_or(|old| races::is_fresh(old.header, self.now)),
                    Recall::NotRead => false,
                })
    }

    /// For how long rewrites, this one included, have kept the same value alive.
    #[inline]
    fn renewals(&self, old: Item, new: &Header) -> u8 {
        let Some((old_end, new_end)) = old.deadline().ms().zip(new.deadline().ms()) else {
            return 0;
        };
        let (then, now) = (old.header.written_ms(), new.written_ms());
        // Rewrites towards one fixed date do not put it off.
        let postponed = new_end > now && new_end >= old_end + now.saturating_sub(then) / 2;
        if !postponed || !(self.verdict.same_bytes || old.value_is(self.sent.value)) {
            return 0;
        }
        // Counting the ticks crossed, not the time passed, loses nothing to rounding. What goes
        // beyond one TTL was the doing of touches.
        let tick_ms = (new_end - now).div_ceil(100) * 100 / RENEWALS_PER_TTL;
        let ticks = (now / tick_ms).saturating_sub(then / tick_ms).min(RENEWALS_PER_TTL);
        old.header.renewals() + ticks as u8
    }
}

/// If the request is a fill that others have beaten to it, how many fills there have been.
#[inline]
pub fn crowd(shard: &mut Shard, key: Key, record: &Record, sent: &Sent, verdict: &Verdict) -> u32 {
    let was_filled = record.previous().is_some_and(|previous| previous.facts.size > 0);
    let Some(span) = verdict.since_miss().filter(|_| was_filled) else { return 0 };
    // Those who open a counter or try for a lock have loaded nothing.
    if record.op == Op::Add && (sent.is_number() || names::is_lock(key.bytes)) {
        return 0;
    }
    let through = Stamp::of(shard.journal.next_number());
    shard.crowds.join(key.hash, Span { through, ..span })
}

/// Notes the mistakes that show in how a request ended.
#[inline]
pub fn examine_outcome(record: &mut Record, crowd: u32, call: &Call) {
    let (op, outcome) = (record.op, record.outcome);
    record.add_finding_if(Finding::Stampede, crowd >= STAMPEDE);
    record.add_finding_if(
        Finding::FarFuture,
        record.ttl() > Some(FAR_FUTURE_SECONDS)
            && matches!(outcome, Outcome::Stored | Outcome::Touched)
            && matches!(op, Op::Set | Op::Add | Op::Replace | Op::Cas | Op::Touch),
    );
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

/// Counts a published event's findings for `stats` and `doctor`, unless they are expected.
#[inline]
pub fn count(shard: &mut Shard, key: &[u8], record: &Record, value: &[u8], crowd: u32) {
    for finding in record.findings() {
        if shard.expected.covers(finding, key) {
            continue;
        }
        let crowd = if finding == Finding::Stampede { crowd } else { 0 };
        // The fill that makes a crowd a stampede stands for those before it too.
        let count = if crowd == STAMPEDE { crowd.into() } else { 1 };
        shard.counters.findings[finding as usize] += count;
        let case = Case { finding, group: shard.classifier.group_of(key), count, crowd };
        shard.journal.tally.note(case, record, key, value);
    }
}
