//! The start and the end that every attempted change has in common.

use crate::client::Call;
use crate::memory::{Handle, Header};
use crate::shard::{Departure, Shard};
use crate::store::{Key, Store};
use crate::time::Deadline;
use memglass_journal::{Facts, Finding, Op, Outcome, Reason, Record};

/// A change that was refused before it reached the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub op: Op,
    pub outcome: Outcome,
    /// The flags, exptime and size, if they could be read.
    pub sent: Option<(u32, i64, usize)>,
}

impl Store {
    pub fn reject(&self, key: Key, rejection: Rejection, call: &mut Call) {
        let now = call.now;
        self.with_shard(self.shard_number(&key), now, |shard| {
            let (found, mut record) = shard.begin(rejection.op, key, call);
            if let Some((flags, exptime, size)) = rejection.sent {
                record.set_item(Facts {
                    flags,
                    ttl: Deadline::from_exptime(exptime, now).event_ttl(now),
                    size: size as u32,
                    cas: 0,
                });
            }
            if let Some(old) = found
                && (rejection.op, rejection.outcome) == (Op::Set, Outcome::TooLarge)
            {
                shard.drop_outdated(key, old, call);
            }
            shard.conclude(&mut record, rejection.outcome, key, &[], call);
        });
    }
}

impl Shard {
    /// Finds the key's live item, and starts the event.
    #[inline]
    pub(super) fn begin(&mut self, op: Op, key: Key, call: &Call) -> (Option<Handle>, Record) {
        let found = self.find_live(key, call.now);
        let mut record = call.record(op);
        if let Some(head) = found {
            record.set_previous(self.previous(head, call.now));
        }
        (found, record)
    }

    /// Ends an attempt that needed a live key and found none.
    pub(super) fn conclude_absent(
        &mut self,
        record: &mut Record,
        outcome: Outcome,
        key: Key,
        value: &[u8],
        call: &mut Call,
    ) {
        let reason = self.reason_absent(key, call.now);
        record.set_reason(reason);
        if !matches!(record.op, Op::Touch | Op::Delete | Op::Invalidate) {
            self.stats.failed_writes[reason as usize] += 1;
            record.add_finding_if(Finding::WriteAfterEviction, reason == Reason::Evicted);
            // The client has learned what a miss would have told it.
            self.readers.note(key.hash, call.client.origin.writer, call.now);
        }
        self.conclude(record, outcome, key, value, call);
    }

    /// Reports an attempt. Called under the lock that it ran under, which keeps events in order.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        record: &mut Record,
        outcome: Outcome,
        key: Key,
        value: &[u8],
        call: &mut Call,
    ) {
        record.outcome = outcome;
        record.add_finding_if(Finding::BadLength, outcome == Outcome::BadLength);
        record.add_finding_if(Finding::HiddenError, call.silent && outcome.is_error());
        record.findings().for_each(|finding| self.stats.findings[finding as usize] += 1);
        // A later change is then not taken for another connection's. A touch changes no value.
        if matches!(outcome, Outcome::Stored | Outcome::Deleted) {
            call.client.forget_read(key.hash);
        }
        self.journal.publish(record, key.bytes, value);
    }

    /// The value that a failed `set` was to replace must not be read again.
    pub(super) fn drop_outdated(&mut self, key: Key, old: Handle, call: &Call) {
        self.remove(old, key.hash, Departure::Deleted, call.now.ms);
    }

    /// A header for the caller's write, with the CAS token that it chose, if any.
    pub(super) fn header_for(
        &mut self,
        flags: u32,
        deadline: Deadline,
        cas: Option<u64>,
        call: &Call,
    ) -> Header {
        let mut header = self.new_header(flags, deadline, call.now);
        header.writer = call.client.origin.writer;
        header.cas = cas.unwrap_or(header.cas);
        header
    }
}
