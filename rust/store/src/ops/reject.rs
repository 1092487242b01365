//! Changes that were refused before they reached the store. They are events all the same.

use memglass_journal::{Finding, Op, Outcome, RuleId};

use super::change::{Change, Plan};
use super::findings;
use super::gate;
use super::sent::Sent;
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
    /// The key is too long, or has a space in it.
    pub has_bad_key: bool,
}

pub fn reject(
    shard: &mut Shard,
    key: Key,
    rejection: Rejection,
    call: &mut Call,
) -> Option<RuleId> {
    let old = shard.find_live(key, call.now);
    let sent = rejection.sent.map(|(flags, exptime, size)| Sent {
        flags,
        exptime,
        size,
        ..Sent::default()
    });
    let plan =
        if rejection.has_bad_key { Plan::RefuseKey } else { Plan::Refuse(rejection.outcome) };
    let mut change = Change { op: rejection.op, sent, plan };
    gate::attempt(shard, key, old, &mut change, call).refused_by
}

/// A refused flush touches no key, so no key's history gets it.
pub fn reject_flush(shard: &mut Shard, outcome: Outcome, call: &Call) {
    let mut record = call.record(Op::FlushAll);
    (record.outcome, record.seq) = (outcome, shard.journal.next_number());
    record.add_finding_if(Finding::HiddenError, call.silent);
    shard.journal.broadcast(&record, &[], &[]);
    findings::count(shard, &[], &record, &[], 0);
}
