//! Whether a write races: whether it would put an older value in place of a newer state of its key.
//!
//! This is what a rule acts on, so where the server's memory has run out, the answer is yes.
//! `findings` decides which races are worth telling a person about.

use memglass_engine::{Item, Key, Lines, Mark, Now};
use memglass_journal::{Finding, Op, Outcome, Reason, Record};

use crate::attempt::{Attempt, Intent};
use crate::client::Call;
use crate::effect::Effect;
use crate::fills::{Fills, Rival};
use crate::recent::{Read, Readers, Recall, Span, Stamp, Trace, Traces};
use crate::roles::{self, Role};

/// How lately another writer must have stored a value for its loss to look like a race.
pub const MOMENTS_MS: u64 = 2000;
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
    /// Otherwise a stale fill has come, but it may be another write of the key than this one.
    pub is_certain: bool,
}

/// How a request stands to what its connection has read, and to the item that it found.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    /// Only a request that carries a whole value is judged.
    pub(crate) is_judged: bool,
    pub(crate) role: Role,
    /// The connection's latest read of the key.
    pub(crate) read: Option<Read>,
    /// The key has these very bytes already.
    pub(crate) same_bytes: bool,
    /// It is a fill, and its connection's own miss was before an invalidation.
    pub(crate) is_outdated: bool,
    /// It passes for a fresh fill, although the key has changed since its connection read it.
    pub(crate) is_suspect: bool,
    /// It passes for a fill, but nobody is to be blamed on that account.
    pub(crate) may_be_update: bool,
    pub race: Option<Race>,
}

impl Verdict {
    /// Whether the write answers a miss.
    pub fn is_fill(&self) -> bool {
        self.role.is_fill()
    }

    /// Whether it could race, so that it matters whether its bytes are the same.
    pub fn is_contested(&self, old: Item, call: &Call) -> bool {
        self.read.is_some() || self.is_fill() || is_fresh_from_another(old, call)
    }

    /// Whether this connection was told to recompute `old`, which has not changed since.
    pub fn is_from_winner(&self, &Attempt { key, old, latest, .. }: &Attempt, call: &Call) -> bool {
        // A win is remembered as a miss. Threads that share the connection may have had hits since.
        let win = || call.client.reads().recall_miss(key.hash(), latest, call.now);
        // A token that a client chose does not tell when the item changed, but a race does.
        old.filter(|old| old.is_won() && self.race.is_none()).is_some_and(|old| {
            matches!(self.role, Role::Fill { is_own: true })
                || win().is_some_and(|it| !it.span.contains(Stamp::of(old.header().cas())))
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
    pub fn judge(&self, attempt: &Attempt, fills: &Fills, call: &Call) -> Verdict {
        let &Attempt { key, op, old, sent: Some(sent), intent, latest, .. } = attempt else {
            return Verdict::default();
        };
        let is_kept = match (op, intent) {
            (Op::Set | Op::Add | Op::Replace | Op::Cas, Intent::Store(deadline))
                if !deadline.has_passed(call.now) =>
            {
                true
            }
            // It may be a fill all the same: one of a crowd, or one that there is no room for.
            (Op::Add, Intent::Refused(Outcome::NotStored))
            | (Op::Set | Op::Add, Intent::Refused(Outcome::TooLarge | Outcome::NoMemory)) => false,
            _ => return Verdict::default(),
        };
        let read = call.client.reads().recall(key.hash(), latest, call.now);
        let role = Role::of(attempt, read, || self.writer_has_read(key, call), fills, call);
        let mut verdict = Verdict { is_judged: true, read, role, ..Verdict::default() };
        verdict.same_bytes = old.filter(|_| is_kept).is_some_and(|old| {
            (sent.size <= ALWAYS_COMPARED_BYTES || verdict.is_contested(old, call))
                && sent.is_same_as(old)
        });
        // Two who took one from the same count have the same result, and yet one is lost.
        let is_lost_count =
            read.is_some() && !role.is_fill() && verdict.same_bytes && sent.is_number();
        let can_race = is_kept && !sent.has_cas && (!verdict.same_bytes || is_lost_count);
        let certain =
            |kind, rival: Option<Rival>| Some(Race { kind, rival: rival?, is_certain: true });
        verdict.race = match (role, read) {
            (Role::OwnFill(_) | Role::Fill { .. }, _) => {
                self.judge_fill(attempt, &mut verdict, fills, call)
            }
            (Role::Update, Some(Read { missed: false, span, .. })) if can_race => {
                certain(Finding::LostUpdate, self.rival_of_update(attempt, span))
            }
            (Role::Update, None) if can_race => certain(
                Finding::BlindOverwrite,
                old.and_then(|old| self.unseen_rival(key, old, call)),
            ),
            (Role::Update | Role::WriteBack, _) => None,
        }
        // Of two `add`s the first is kept, and it is the likelier to be the stale one.
        .filter(|race| can_race || (!race.is_certain && attempt.disputes()));
        verdict
    }

    /// There are two witnesses: the key's loads, and the connection's own read of it.
    #[inline]
    fn judge_fill(
        &self,
        attempt: &Attempt,
        verdict: &mut Verdict,
        fills: &Fills,
        call: &Call,
    ) -> Option<Race> {
        let stale = |rival, is_certain| Race { kind: Finding::StaleFill, rival, is_certain };
        let loads = fills.of(attempt.key.hash(), call.now);
        let since_read = verdict.read.and_then(|read| match read.missed {
            true => self.rival_of_fill(attempt, read.span),
            false => self.rival_of_update(attempt, read.span),
        });
        let are_all_fresh = loads.is_some_and(|it| it.any_fresh() && !it.any_outdated());
        if let (Role::OwnFill(_), Some(rival), false) = (verdict.role, since_read, are_all_fresh) {
            verdict.is_outdated = true;
            return Some(stale(rival, true));
        }
        // In a pool, the read may have been another thread's, and so may the rival.
        let is_pooled = call.client.is_shared()
            || (matches!(verdict.role, Role::Fill { .. }) && fills.sharing.is_likely());
        verdict.is_suspect = since_read.is_some() && !is_pooled;
        verdict.may_be_update = roles::may_be_update(attempt, verdict.read, loads, call);
        let loads = loads.filter(|_| !verdict.may_be_update);
        let (loads, rival) = loads.and_then(|loads| Some((loads, loads.rival(call.now)?)))?;
        // One who deletes a key and then stores it most likely means to, unless it is a proxy.
        let is_its_own_rival = loads.are_last_from(call.client.connection()) && !loads.are_mixed();
        let is_certain = !(is_its_own_rival || loads.are_mixed());
        (!is_its_own_rival || call.client.is_shared()).then_some(stale(rival, is_certain))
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

    /// Remembers a published event, for the writes that may race with it. Returns what it is to the
    /// loads under way, if it outdates them.
    #[inline]
    pub fn remember(
        &mut self,
        key: Key,
        record: &Record,
        verdict: &Verdict,
        call: &mut Call,
    ) -> Option<Rival> {
        let (hash, stamp, Call { client, now, silent }) = (key.hash(), Stamp::of(record.seq), call);
        let is_told_of_a_drop = record.op == Op::Set
            && record.outcome == Outcome::NotStored
            && !*silent
            && verdict.race.is_none_or(|race| race.rival != Rival::Cleanup);
        let follows_a_drop = client.note_change(hash, is_told_of_a_drop, *now);
        let (traces, flip, rival) = match Effect::of(record, verdict.role, verdict.same_bytes) {
            Effect::Nothing => {
                // An `add` that came second has shown that the key is there.
                if let Role::OwnFill(span) = verdict.role
                    && record.previous().is_some()
                {
                    client.note_presence(hash, span.after, *now);
                }
                return None;
            }
            Effect::Removed if follows_a_drop && record.op == Op::Delete => {
                (Some(&mut self.deletes), CLEANED_UP, Rival::Cleanup)
            }
            Effect::Removed => (Some(&mut self.deletes), 0, Rival::Delete),
            Effect::Changed => (Some(&mut self.stores), 0, Rival::Store),
            Effect::Confirmed => (Some(&mut self.stores), CONFIRMED, Rival::Store),
            Effect::Filled => (None, 0, Rival::Store),
        };
        if record.op == Op::Add && record.outcome == Outcome::Stored && verdict.role.is_fill() {
            client.note_added(hash, *now);
        }
        // No connection races with itself. One that was judged has been searched for reads already.
        if verdict.read.is_some() || !verdict.is_judged {
            client.forget(hash);
        }
        // Its client goes on as after a miss.
        if matches!(verdict.role, Role::WriteBack) {
            client.note_miss(hash, stamp, *now);
            self.readers.note(hash, client.origin().writer, *now);
        }
        traces?.note(hash ^ flip, stamp);
        (!verdict.role.is_fill()).then_some(rival)
    }
}
