//! Who is calling, and what they have read lately.

use crate::time::Now;
use memglass_journal::{Op, Origin, Outcome, Record};

const REMEMBERED_READS: usize = 4;
/// A write this long after a read is unlikely to be built on it.
const READ_MEMORY_MS: u64 = 60_000;

/// One connection, as the store knows it.
pub struct Client {
    /// Where its requests come from.
    pub origin: Origin,
    reads: [Read; REMEMBERED_READS],
    oldest_read: usize,
}

#[derive(Clone, Copy, Default)]
struct Read {
    hash: u64,
    cas: u64,
    at_ms: u64,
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
    /// A connection that has read nothing yet.
    pub fn new(origin: Origin) -> Self {
        Self { origin, reads: Default::default(), oldest_read: 0 }
    }

    /// A read of many keys only refreshes the memory, or it would wipe out the others.
    pub(crate) fn note_read(&mut self, hash: u64, cas: u64, now: Now, alone: bool) {
        let read = Read { hash, cas, at_ms: now.ms };
        if let Some(known) = self.reads.iter_mut().find(|known| known.hash == hash) {
            *known = read;
        } else if alone {
            self.reads[self.oldest_read % REMEMBERED_READS] = read;
            self.oldest_read = self.oldest_read.wrapping_add(1);
        }
    }

    /// The CAS token that this connection last saw on the key.
    pub(crate) fn last_read(&self, hash: u64, now: Now) -> Option<u64> {
        let read = self.reads.iter().find(|known| known.hash == hash)?;
        (now.ms <= read.at_ms + READ_MEMORY_MS).then_some(read.cas)
    }

    pub(crate) fn forget_read(&mut self, hash: u64) {
        if let Some(known) = self.reads.iter_mut().find(|known| known.hash == hash) {
            *known = Read::default();
        }
    }
}
