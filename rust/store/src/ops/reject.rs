//! Changes that were refused before they reached the store. They are events all the same.

use memglass_journal::{Finding, Op, Outcome};

use super::findings::Sent;
use super::gate::{self, Change, Plan};
use crate::client::Call;
use crate::key::Key;
use crate::shard::Shard;

/// A change that the protocol refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// What was asked for.
    pub op: Op,
    /// Why it was refused.
    pub outcome: Outcome,
    /// The flags, exptime and size, if they could be read.
    pub sent: Option<(u32, i64, usize)>,
}

pub fn reject(shard: &mut Shard, key: Key, rejection: Rejection, call: &mut Call) {
    let old = shard.find_live(key, call.now);
    let sent = rejection.sent.map(|(flags, exptime, size)| Sent {
        flags,
        exptime,
        size,
        ..Sent::default()
    });
    let change = Change { op: rejection.op, sent, plan: Plan::Refuse(rejection.outcome) };
    gate::attempt(shard, key, old, change, call);
}

/// A refused flush touches no key, so no key's history gets it.
pub fn reject_flush(shard: &mut Shard, outcome: Outcome, call: &Call) {
    let mut record = call.record(Op::FlushAll);
    (record.outcome, record.seq) = (outcome, shard.journal.next_number());
    record.add_finding_if(Finding::HiddenError, call.silent);
    shard.counters.findings[Finding::HiddenError as usize] += u64::from(call.silent);
    shard.journal.broadcast(&record, &[], &[], || u64::MAX);
}
