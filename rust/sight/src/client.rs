//! Who is calling, and what they have done lately.

use std::sync::{Arc, Weak};

use memglass_engine::{Key, Now};
use memglass_journal::{Op, Origin, Outcome, Record, WriterId};

use crate::connection::{Connection, Sharing};
use crate::patience::Patience;
use crate::recent::{Found, RecentReads, Stamp};

/// A read that checks a fill comes within this time of it.
const READ_BACK_MS: u64 = 1000;
/// A delete that cleans up after a dropped `set` comes within this time of it.
const CLEANUP_MS: u64 = 2000;

/// One connection, as the store knows it.
pub struct Client {
    origin: Origin,
    is_read_only: bool,
    reads: RecentReads,
    /// The key's hash and the time, from a fill with `add` until its next read.
    unread_fill: Option<(u64, u64)>,
    /// The same, if its latest change was a `set` that it was told was dropped.
    dropped_set: Option<(u64, u64)>,
    connection: Connection,
    sharing: Sharing,
    patience: Patience,
    life: Option<Arc<()>>,
}

/// The circumstances of one operation.
pub struct Call<'a> {
    pub client: &'a mut Client,
    pub now: Now,
    /// The client will not be told of an error.
    pub silent: bool,
}

/// How a request reads a key.
#[derive(Clone, Copy)]
pub struct Reading {
    /// What the client has of it afterwards, unless it asked for no value.
    pub found: Option<Found>,
    /// Whether it shows that the item is needed, as a mere look does not.
    pub is_use: bool,
}

impl Call<'_> {
    #[inline(always)]
    pub fn writer(&self) -> WriterId {
        self.client.origin.writer
    }

    /// The beginning of its event.
    #[inline]
    pub fn record(&self, op: Op) -> Record {
        Record::new(op, Outcome::Stored, self.client.origin, self.now.unix_us)
    }
}

impl Client {
    /// A connection that has read nothing yet.
    pub fn new(origin: Origin) -> Self {
        let (reads, unread_fill, dropped_set, sharing, patience) = Default::default();
        let connection = Connection::next();
        let (is_read_only, life) = (false, None);
        Self {
            origin,
            is_read_only,
            reads,
            unread_fill,
            dropped_set,
            connection,
            sharing,
            patience,
            life,
        }
    }

    /// Where its requests come from.
    #[inline(always)]
    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn set_writer(&mut self, writer: WriterId) {
        self.origin.writer = writer;
    }

    /// Whether it may change nothing. Then it fills no miss either.
    #[inline(always)]
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    pub fn set_read_only(&mut self, is_read_only: bool) {
        self.is_read_only = is_read_only;
    }

    /// Says whether the next request is a meta command.
    #[inline(always)]
    pub fn set_meta(&mut self, meta: bool) {
        self.origin.meta = meta;
    }

    /// What it waits for, and what others may be waiting for it to do.
    pub fn patience(&mut self) -> &mut Patience {
        &mut self.patience
    }

    /// It has a strong count for as long as the connection is open.
    pub(crate) fn life(&mut self) -> Weak<()> {
        Arc::downgrade(self.life.get_or_insert_default())
    }

    /// Whether a read of its own is waiting for another's fill.
    pub fn is_waiting(&self) -> bool {
        self.patience.wait.is_some()
    }

    /// Starts loading what operations on these keys will need of its recent reads.
    #[inline]
    pub fn prefetch(&self, keys: &[Key]) {
        if keys.len() > 1 {
            self.reads.prefetch(keys.len(), keys.iter().any(|key| key.will_change));
        }
    }

    /// Its read has created a placeholder, which it is to fill.
    pub fn note_placeholder(&mut self, key: Key, reading: Reading, stamp: Stamp, now: Now) {
        if reading.found.is_some() {
            self.note_miss(key.hash(), stamp, now);
        }
    }

    /// Notes that it is to load the key's value.
    #[inline(always)]
    pub(crate) fn note_miss(&mut self, hash: u64, stamp: Stamp, now: Now) {
        self.reads.note(hash, Found::Nothing, stamp, now);
        self.unread_fill = None;
    }

    /// Notes a read that got a value. True if it only reads back what it has just added, as
    /// Django's `get_or_set` does to see whose value won. That saves no work, and is no hit.
    #[inline(always)]
    pub(crate) fn note_hit(&mut self, hash: u64, found: Found, stamp: Stamp, now: Now) -> bool {
        self.reads.note(hash, found, stamp, now);
        self.unread_fill.is_some() && is_recent(self.unread_fill.take(), hash, READ_BACK_MS, now)
    }

    pub(crate) fn note_added(&mut self, hash: u64, now: Now) {
        self.unread_fill = Some((hash, now.ms));
    }

    /// Turns its miss at `stamp` into a hit.
    pub(crate) fn note_presence(&mut self, hash: u64, stamp: Stamp, now: Now) {
        self.reads.forget(hash);
        self.reads.note(hash, Found::Value, stamp, now);
    }

    /// True if the change before this one was a dropped `set` of the same key.
    #[inline]
    pub(crate) fn note_change(&mut self, hash: u64, is_dropped_set: bool, now: Now) -> bool {
        let before =
            std::mem::replace(&mut self.dropped_set, is_dropped_set.then_some((hash, now.ms)));
        is_recent(before, hash, CLEANUP_MS, now)
    }

    #[inline]
    pub(crate) fn forget(&mut self, hash: u64) {
        self.reads.forget(hash);
    }

    #[inline(always)]
    pub fn connection(&self) -> Connection {
        self.connection
    }

    /// Whether it seems to carry the requests of several callers.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.sharing.is_likely()
    }

    #[inline]
    pub(crate) fn note_fill(&mut self, is_own: bool) {
        self.sharing.note_fill(is_own);
    }

    #[inline]
    pub(crate) fn reads(&self) -> &RecentReads {
        &self.reads
    }
}

fn is_recent(noted: Option<(u64, u64)>, hash: u64, within_ms: u64, now: Now) -> bool {
    noted.is_some_and(|(noted, ms)| noted == hash && now.ms < ms + within_ms)
}
