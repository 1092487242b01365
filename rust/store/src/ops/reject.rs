//! Changes that were refused before they reached the store. They are events all the same.

use memglass_engine::Key;
use memglass_journal::{Op, Outcome};
use memglass_sight::{Call, Sent};

use crate::change::{Change, Plan, Refuser};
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
) -> Option<Refuser> {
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
    shard.change(key, old, &mut change, call).refused_by
}
