//! Who is calling, and what they have read lately.

use memglass_journal::{Op, Origin, Outcome, Record};

use crate::SIGHTED;
use crate::key::Key;
use crate::recent::{Found, Reads, Stamp};
use crate::time::Now;

/// A read that checks a fill comes within this time of it.
const READ_BACK_MS: u64 = 1000;

/// One connection, as the store knows it.
pub struct Client {
    /// Where its requests come from.
    pub origin: Origin,
    pub(crate) reads: Reads,
    /// The key's hash and the time, from a fill with `add` until its next read.
    pub(crate) unread_fill: Option<(u64, u64)>,
    /// The key's hash and the time, if its latest change was a `set` that it was told was dropped.
    pub(crate) dropped_set: Option<(u64, u64)>,
}

/// The circumstances of one operation.
pub struct Call<'a> {
    /// Who is asking.
    pub client: &'a mut Client,
    /// When.
    pub now: Now,
    /// The client will not be told of an error.
    pub silent: bool,
}

impl Call<'_> {
    pub(crate) fn record(&self, op: Op) -> Record {
        Record::new(op, Outcome::Stored, self.client.origin, self.now.unix_us)
    }
}

impl Client {
    /// Starts loading what operations on these keys will need of its recent reads.
    #[inline]
    pub fn prefetch(&self, keys: &[Key]) {
        if SIGHTED && keys.len() > 1 {
            self.reads.prefetch(keys.len(), keys.iter().any(|key| key.will_change));
        }
    }

    /// Notes a read that got a value. True if it only reads back what it has just added, as
    /// Django's `get_or_set` does to see whose value won. That saves no work, and is no hit.
    #[inline(always)]
    pub(crate) fn note_hit(&mut self, hash: u64, found: Found, stamp: Stamp, now: Now) -> bool {
        self.reads.note(hash, found, stamp, now);
        self.unread_fill.is_some()
            && (self.unread_fill.take())
                .is_some_and(|(filled, ms)| filled == hash && now.ms < ms + READ_BACK_MS)
    }

    #[inline(always)]
    pub(crate) fn note_miss(&mut self, hash: u64, stamp: Stamp, now: Now) {
        self.reads.note(hash, Found::Nothing, stamp, now);
        self.unread_fill = None;
    }

    /// A connection that has read nothing yet.
    pub fn new(origin: Origin) -> Self {
        Self { origin, reads: Reads::default(), dropped_set: None, unread_fill: None }
    }
}
