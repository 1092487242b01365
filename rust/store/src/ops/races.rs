//! Whether a write races: whether it would put an older value in place of a newer state of its key.
//!
//! This is what a rule acts on, so where the server's memory has run out, the answer is yes.
//! `findings` decides which races are worth telling a person about.

use memglass_journal::{Finding, Op, Outcome, Previous, Reason, Record, WriterId};

use super::sent::Sent;
use crate::client::Call;
use crate::key::Key;
use crate::recent::{Found, Read, Recall, Span, Stamp, Trace};
use crate::shard::Shard;
use crate::table::{Header, Item, Mark};
use crate::time::Now;

/// How lately another writer must have stored a value for its loss to look like a race.
const MOMENTS_MS: u64 = 2000;
/// A larger value is compared with the old one only where its own write may race.
const ALWAYS_COMPARED_BYTES: usize = 4096;
/// Flipped in the hash of a key that was stored with the bytes that it had. That shows earlier fills
/// to be out of date, but takes nothing from those who have read the value.
const CONFIRMED: u64 = 1 << 31;
/// Flipped in the hash of a key whose delete may have been an echo.
const ECHOED: u64 = 1 << 30;
/// An echo comes within this time of the drop.
const ECHO_MS: u64 = 2000;

/// A write that races.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Race {
    /// `StaleFill`, `LostUpdate` or `BlindOverwrite`.
    pub kind: Finding,
    pub rival: Rival,
}

/// What another connection has done, which the write would undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    Delete,
    Store,
    /// A flush, or a change whose trace may have been lost.
    Presumed,
    /// A delete that its connection sent right after a rule dropped its `set` of the key. Django
    /// answers every NOT_STORED so, but it may also be a real invalidation, so the fill must go.
    /// If it got NOT_STORED too, its own echo would condemn the next fills, and a busy key would
    /// never be filled. So it is told STORED, as if it had been evicted at once.
    Echo,
}

/// How a request stands to what its connection has read, and to the item that it found.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    /// Only a request that carries a whole value is judged.
    is_judged: bool,
    /// The connection's latest read of the key.
    pub read: Option<Read>,
    /// The key has these very bytes already.
    pub same_bytes: bool,
    pub race: Option<Race>,
}

impl Verdict {
    /// If the write is a fill, what has happened since its connection missed the key.
    pub fn since_miss(&self) -> Option<Span> {
        self.read.filter(|read| read.missed).map(|read| read.span)
    }
}

pub fn is_fresh(item: &Header, now: Now) -> bool {
    now.ms < item.written_ms() + MOMENTS_MS
}

pub fn is_fresh_from_another(item: &Header, writer: WriterId, now: Now) -> bool {
    ({ item.writer }) != writer && is_fresh(item, now)
}

/// A placeholder or a stale item is there to be overwritten.
pub fn is_real(item: Item) -> bool {
    item.value_len() > 0 && !item.is_stale()
}

/// The verdict on an `add` that found the key taken, and so cannot race.
pub fn judge_latecomer(shard: &Shard, key: Key, call: &Call) -> Verdict {
    let read = call.client.reads.recall(key.hash, Stamp::latest(&shard.journal), call.now);
    Verdict { is_judged: true, read, ..Verdict::default() }
}

/// Judges a `set`, `add`, `replace` or `cas` over the live item `old`, and changes nothing.
#[inline]
pub fn judge(shard: &Shard, key: Key, old: Option<Item>, sent: &Sent, call: &Call) -> Verdict {
    let writer = call.client.origin.writer;
    let read = call.client.reads.recall(key.hash, Stamp::latest(&shard.journal), call.now);
    let same_bytes = old.is_some_and(|old| {
        let is_contested = read.is_some() || is_fresh_from_another(old.header, writer, call.now);
        (is_contested || sent.size <= ALWAYS_COMPARED_BYTES) && old.value_is(sent.value)
    });
    let verdict = Verdict { is_judged: true, read, same_bytes, race: None };
    let (kind, rival) = match read {
        _ if sent.has_cas => return verdict,
        Some(Read { missed: true, span, .. }) => {
            (Finding::StaleFill, (!same_bytes).then(|| rival_of_fill(shard, key, old, span)))
        }
        // Two who took one from the same count have the same result, and yet one is lost.
        Some(Read { span, .. }) => (
            Finding::LostUpdate,
            (!same_bytes || sent.is_number()).then(|| rival_of_update(shard, key, old, span)),
        ),
        None => (
            Finding::BlindOverwrite,
            old.filter(|_| !same_bytes).map(|old| unseen_rival(shard, key, old, call)),
        ),
    };
    Verdict { race: rival.flatten().map(|rival| Race { kind, rival }), ..verdict }
}

fn rival_of_fill(shard: &Shard, key: Key, old: Option<Item>, span: Span) -> Option<Rival> {
    // Whatever is there has come since the miss.
    let newer = old.filter(|&old| is_real(old));
    let stored = match shard.stores.within(key.hash, span) {
        Trace::Yes => Trace::Yes,
        Trace::No | Trace::Unsure => shard.stores.within(key.hash ^ CONFIRMED, span),
    };
    match (shard.deletes.within(key.hash, span), stored, newer) {
        (Trace::Yes, ..) => Some(Rival::Delete),
        (_, Trace::Yes, _) => Some(Rival::Store),
        (_, Trace::Unsure, Some(newer)) if !newer.header.is(Mark::Filled) => Some(Rival::Store),
        (Trace::Unsure, ..) | (_, Trace::Unsure, Some(_)) => Some(Rival::Presumed),
        _ if shard.deletes.within(key.hash ^ ECHOED, span) != Trace::No => Some(Rival::Echo),
        (Trace::No, Trace::No | Trace::Unsure, _) => None,
    }
}

fn rival_of_update(shard: &Shard, key: Key, old: Option<Item>, span: Span) -> Option<Rival> {
    let traces = (shard.deletes.within(key.hash, span), shard.stores.within(key.hash, span));
    match (traces, old) {
        ((Trace::Yes, _), _) => Some(Rival::Delete),
        ((_, Trace::Yes), _) => Some(Rival::Store),
        _ if shard.deletes.within(key.hash ^ ECHOED, span) == Trace::Yes => Some(Rival::Delete),
        // The key was there when it was read, so it has left since.
        (_, None) if shard.departures.reason(key.hash) == Reason::Deleted => Some(Rival::Delete),
        ((Trace::No, Trace::No), _) | ((Trace::No, Trace::Unsure), None) => None,
        (_, Some(old)) if !span.contains(Stamp::of(old.header.cas)) => None,
        ((_, Trace::Unsure), Some(old)) if !old.header.is(Mark::Filled) => Some(Rival::Store),
        ((Trace::Unsure, _) | (_, Trace::Unsure), _) => Some(Rival::Presumed),
    }
}

/// The write's connection has not read the key, but another of the same writer may have.
#[inline]
fn unseen_rival(shard: &Shard, key: Key, old: Item, call: &Call) -> Option<Rival> {
    let writer = call.client.origin.writer;
    let is_unseen = is_fresh_from_another(old.header, writer, call.now)
        && is_real(old)
        && match shard.readers.recall(key.hash, writer, call.now) {
            Recall::Read => false,
            Recall::NotRead => true,
            // Most likely two hosts missed the key together, and both filled it.
            Recall::Unsure => !old.header.is(Mark::Filled),
        };
    is_unseen.then_some(Rival::Store)
}

/// Remembers a published event, for the writes that may race with it.
#[inline]
pub fn remember(shard: &mut Shard, key: Key, record: &Record, verdict: &Verdict, call: &mut Call) {
    let is_told_of_a_drop = record.op == Op::Set
        && record.outcome == Outcome::NotStored
        && !call.silent
        && verdict.race.is_none_or(|race| race.rival != Rival::Echo);
    let dropped_set = is_told_of_a_drop.then_some((key.hash, call.now.ms));
    let may_be_an_echo =
        std::mem::replace(&mut call.client.dropped_set, dropped_set).is_some_and(|(hash, ms)| {
            record.op == Op::Delete && hash == key.hash && call.now.ms < ms + ECHO_MS
        });
    let (stamp, reads) = (Stamp::of(record.seq), &mut call.client.reads);
    match effect(record, verdict) {
        Effect::Nothing => {
            // An `add` that came second has shown that the key is there.
            if let Some(span) = verdict.since_miss().filter(|_| record.previous().is_some()) {
                reads.forget(key.hash);
                reads.note(key.hash, Found::Value, span.after, call.now);
            }
            return;
        }
        Effect::Removed if may_be_an_echo => shard.deletes.note(key.hash ^ ECHOED, stamp),
        Effect::Removed => shard.deletes.note(key.hash, stamp),
        Effect::Changed => shard.stores.note(key.hash, stamp),
        Effect::Confirmed => shard.stores.note(key.hash ^ CONFIRMED, stamp),
        Effect::Filled if record.op == Op::Add && verdict.is_judged => {
            call.client.unread_fill = Some((key.hash, call.now.ms));
        }
        Effect::Filled => {}
    }
    // No connection races with itself. One that was judged has been searched for reads already.
    if verdict.read.is_some() || !verdict.is_judged {
        reads.forget(key.hash);
    }
}

/// What an event says about the source of its key's value.
enum Effect {
    Nothing,
    /// Values that were loaded before it are out of date.
    Removed,
    /// As `Removed`, and it brought the new value.
    Changed,
    /// As `Changed`, though the key had that value already.
    Confirmed,
    /// It stored what anybody could have loaded.
    Filled,
}

#[inline]
fn effect(record: &Record, verdict: &Verdict) -> Effect {
    let is_empty = record.item().is_some_and(|item| item.size == 0);
    let was_absent = record.previous().is_none();
    let grew_by_nothing =
        |old: Previous| record.item().is_some_and(|new| new.size == old.facts.size);
    match (record.op, record.outcome) {
        (Op::Delete | Op::Invalidate, Outcome::Deleted | Outcome::NotFound | Outcome::Stored) => {
            Effect::Removed
        }
        // A placeholder, or clients probing for the key.
        (Op::Append, Outcome::Stored) if record.previous().is_some_and(grew_by_nothing) => {
            Effect::Nothing
        }
        (Op::Add, Outcome::Stored) if is_empty && was_absent => Effect::Filled,
        (_, Outcome::Stored | Outcome::Touched) if record.ttl() == Some(-1) => Effect::Removed,
        (_, Outcome::Stored) if verdict.since_miss().is_some() => Effect::Filled,
        (_, Outcome::Stored) if verdict.same_bytes => Effect::Confirmed,
        (_, Outcome::Stored) => Effect::Changed,
        // A dropped write tells what it would have told. If a fill left a trace, it would condemn
        // the fresh fills that are under way.
        (_, Outcome::NotStored) if record.enforced().is_some() => match verdict.since_miss() {
            Some(_) => Effect::Filled,
            None => Effect::Changed,
        },
        _ if record.dropped_previous() => Effect::Removed,
        _ => Effect::Nothing,
    }
}
