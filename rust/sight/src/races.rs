//! Whether a write races: whether it would put an older value in place of a newer state of its key.
//!
//! This is what a rule acts on, so where the server's memory has run out, the answer is yes.
//! `findings` decides which races are worth telling a person about.

use memglass_engine::{Item, Key, Lines, Mark, Now};
use memglass_journal::{Finding, Op, Outcome, Previous, Reason, Record};

use crate::attempt::{Attempt, Intent};
use crate::client::Call;
use crate::recent::{Read, Readers, Recall, Span, Stamp, Trace, Traces};

/// How lately another writer must have stored a value for its loss to look like a race.
const MOMENTS_MS: u64 = 2000;
/// A larger value is compared with the old one only where its own write may race.
const ALWAYS_COMPARED_BYTES: usize = 4096;
/// Flipped in the hash of a key that was stored with the bytes that it had. That shows earlier fills
/// to be out of date, but takes nothing from those who have read the value.
const CONFIRMED: u64 = 1 << 31;
/// Flipped in the hash of a key whose delete may have been a `Rival::Cleanup`.
const CLEANED_UP: u64 = 1 << 30;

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
    /// If it got NOT_STORED too, its own cleanup would condemn the next fills, and a busy key would
    /// never be filled. So it is told STORED, as if it had been evicted at once.
    Cleanup,
}

/// How a request stands to what its connection has read, and to the item that it found.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    /// Only a request that carries a whole value is judged.
    is_judged: bool,
    /// The connection's latest read of the key.
    pub(crate) read: Option<Read>,
    /// The key has these very bytes already.
    pub(crate) same_bytes: bool,
    pub race: Option<Race>,
}

impl Verdict {
    /// If the write is a fill, what has happened since its connection missed the key.
    pub(crate) fn since_miss(&self) -> Option<Span> {
        self.read.filter(|read| read.missed).map(|read| read.span)
    }

    /// Whether it could race, so that it matters whether its bytes are the same.
    pub fn is_contested(&self, old: Item, call: &Call) -> bool {
        self.read.is_some() || is_fresh_from_another(old, call)
    }

    /// Whether this connection was told to recompute `old`, which has not changed since.
    pub fn is_from_winner(&self, &Attempt { key, old, latest, .. }: &Attempt, call: &Call) -> bool {
        // A win is remembered as a miss. Threads that share the connection may have had hits since.
        let win = || call.client.reads().recall_miss(key.hash(), latest, call.now);
        // A token that a client chose does not tell when the item changed, but a race does.
        let old = old.filter(|old| old.is_won() && self.read.is_some() && self.race.is_none());
        old.is_some_and(|old| {
            win().is_some_and(|it| !it.span.contains(Stamp::of(old.header().cas())))
        })
    }
}

pub fn is_fresh(item: Item, now: Now) -> bool {
    now.ms < item.header().written_ms() + MOMENTS_MS
}

#[inline(always)]
pub fn is_fresh_from_another(item: Item, call: &Call) -> bool {
    item.header().writer() != call.writer() && is_fresh(item, call.now)
}

/// A placeholder or a stale item is there to be overwritten.
pub fn is_real(item: Item) -> bool {
    item.value_len() > 0 && !item.is_stale()
}

/// What a shard remembers in order to see races. Each connection remembers its own reads.
#[derive(Default)]
pub struct Races {
    readers: Box<Readers>,
    /// The keys that were lately stored by anything but a fill.
    stores: Traces,
    /// The keys that were lately deleted or invalidated, even while they were absent.
    deletes: Traces,
}

impl Races {
    pub const READER_BYTES: usize = size_of::<Readers>();
    pub const BOXED_BYTES: usize = Self::READER_BYTES + 2 * Traces::BYTES;

    #[inline(always)]
    pub fn note_hit(&mut self, key: Key, item: Item, call: &Call) {
        if is_fresh_from_another(item, call) {
            self.readers.note(key.hash(), call.writer(), call.now);
        }
    }

    /// The client has learned that the key is absent.
    pub fn note_absence(&mut self, key: Key, call: &Call) {
        self.readers.note(key.hash(), call.writer(), call.now);
    }

    #[inline]
    pub fn note_outcome(
        &mut self,
        key: Key,
        record: &Record,
        stores_sent_value: bool,
        call: &Call,
    ) {
        if stores_sent_value && record.outcome == Outcome::Stored {
            self.readers.note_write(key.hash(), call.writer());
        } else if record.reason().is_some() && record.op.needs_the_value() {
            self.note_absence(key, call);
        }
    }

    /// On any of its connections.
    #[inline]
    pub fn writer_has_read(&self, key: Key, call: &Call) -> Recall {
        self.readers.recall(key.hash(), call.writer(), call.now)
    }

    pub fn outdate_fills(&mut self, at: Stamp) {
        self.deletes.note_all(at);
    }

    #[inline(always)]
    pub fn lines(&self, key: &Key) -> impl Iterator<Item = Lines> + use<> {
        let stores = key.will_change.then(|| self.stores.line(key.hash()));
        [self.readers.line(key.hash())].into_iter().chain(stores)
    }

    /// Only a whole value that is to be kept can race.
    #[inline]
    pub fn judge(&self, attempt: &Attempt, call: &Call) -> Verdict {
        let &Attempt { key, op, old, sent: Some(sent), intent, latest, .. } = attempt else {
            return Verdict::default();
        };
        let is_kept = match (op, intent) {
            (Op::Set | Op::Add | Op::Replace | Op::Cas, Intent::Store(deadline))
                if !deadline.has_passed(call.now) =>
            {
                true
            }
            // It has found the key taken, and may be one of a crowd.
            (Op::Add, Intent::Refused(Outcome::NotStored)) => false,
            _ => return Verdict::default(),
        };
        let read = call.client.reads().recall(key.hash(), latest, call.now);
        let verdict = Verdict { is_judged: true, read, same_bytes: false, race: None };
        let same_bytes = old.filter(|_| is_kept).is_some_and(|old| {
            (sent.size <= ALWAYS_COMPARED_BYTES || verdict.is_contested(old, call))
                && sent.is_same_as(old)
        });
        let (kind, rival) = match read {
            _ if sent.has_cas || !is_kept => return Verdict { same_bytes, ..verdict },
            Some(Read { missed: true, span, .. }) => {
                (Finding::StaleFill, (!same_bytes).then(|| self.rival_of_fill(attempt, span)))
            }
            // Two who took one from the same count have the same result, and yet one is lost.
            Some(Read { span, .. }) => (
                Finding::LostUpdate,
                (!same_bytes || sent.is_number()).then(|| self.rival_of_update(attempt, span)),
            ),
            None => (
                Finding::BlindOverwrite,
                old.filter(|_| !same_bytes).map(|old| self.unseen_rival(key, old, call)),
            ),
        };
        Verdict { same_bytes, race: rival.flatten().map(|rival| Race { kind, rival }), ..verdict }
    }

    fn rival_of_fill(&self, attempt: &Attempt, span: Span) -> Option<Rival> {
        // Whatever is there has come since the miss.
        let (hash, newer) = (attempt.key.hash(), attempt.old.filter(|&old| is_real(old)));
        let stored = match self.stores.within(hash, span) {
            Trace::Yes => Trace::Yes,
            Trace::No | Trace::Unsure => self.stores.within(hash ^ CONFIRMED, span),
        };
        match (self.deletes.within(hash, span), stored, newer) {
            (Trace::Yes, ..) => Some(Rival::Delete),
            (_, Trace::Yes, _) => Some(Rival::Store),
            (_, Trace::Unsure, Some(newer)) if !newer.header().is(Mark::Filled) => {
                Some(Rival::Store)
            }
            (Trace::Unsure, ..) | (_, Trace::Unsure, Some(_)) => Some(Rival::Presumed),
            _ if self.deletes.within(hash ^ CLEANED_UP, span) != Trace::No => Some(Rival::Cleanup),
            (Trace::No, Trace::No | Trace::Unsure, _) => None,
        }
    }

    fn rival_of_update(&self, attempt: &Attempt, span: Span) -> Option<Rival> {
        let hash = attempt.key.hash();
        match ((self.deletes.within(hash, span), self.stores.within(hash, span)), attempt.old) {
            ((Trace::Yes, _), _) => Some(Rival::Delete),
            ((_, Trace::Yes), _) => Some(Rival::Store),
            _ if self.deletes.within(hash ^ CLEANED_UP, span) == Trace::Yes => Some(Rival::Delete),
            // The key was there when it was read, so it has left since.
            (_, None) if attempt.departures.reason(hash) == Reason::Deleted => Some(Rival::Delete),
            ((Trace::No, Trace::No), _) | ((Trace::No, Trace::Unsure), None) => None,
            (_, Some(old)) if !span.contains(Stamp::of(old.header().cas())) => None,
            ((_, Trace::Unsure), Some(old)) if !old.header().is(Mark::Filled) => Some(Rival::Store),
            ((Trace::Unsure, _) | (_, Trace::Unsure), _) => Some(Rival::Presumed),
        }
    }

    /// The write's connection has not read the key, but another of the same writer may have.
    #[inline]
    fn unseen_rival(&self, key: Key, old: Item, call: &Call) -> Option<Rival> {
        let is_unseen = is_fresh_from_another(old, call)
            && is_real(old)
            && match self.writer_has_read(key, call) {
                Recall::Read => false,
                Recall::NotRead => true,
                // Most likely two hosts missed the key together, and both filled it.
                Recall::Unsure => !old.header().is(Mark::Filled),
            };
        is_unseen.then_some(Rival::Store)
    }

    /// Remembers a published event, for the writes that may race with it.
    #[inline]
    pub fn remember(&mut self, key: Key, record: &Record, verdict: &Verdict, call: &mut Call) {
        let (hash, stamp, Call { client, now, silent }) = (key.hash(), Stamp::of(record.seq), call);
        let is_told_of_a_drop = record.op == Op::Set
            && record.outcome == Outcome::NotStored
            && !*silent
            && verdict.race.is_none_or(|race| race.rival != Rival::Cleanup);
        let follows_a_drop = client.note_change(hash, is_told_of_a_drop, *now);
        match effect(record, verdict) {
            Effect::Nothing => {
                // An `add` that came second has shown that the key is there.
                if let Some(span) = verdict.since_miss().filter(|_| record.previous().is_some()) {
                    client.note_presence(hash, span.after, *now);
                }
                return;
            }
            Effect::Removed if follows_a_drop && record.op == Op::Delete => {
                self.deletes.note(hash ^ CLEANED_UP, stamp)
            }
            Effect::Removed => self.deletes.note(hash, stamp),
            Effect::Changed => self.stores.note(hash, stamp),
            Effect::Confirmed => self.stores.note(hash ^ CONFIRMED, stamp),
            Effect::Filled if record.op == Op::Add && verdict.is_judged => {
                client.note_added(hash, *now)
            }
            Effect::Filled => {}
        }
        // No connection races with itself. One that was judged has been searched for reads already.
        if verdict.read.is_some() || !verdict.is_judged {
            client.forget(hash);
        }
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
