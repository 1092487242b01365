//! What a request does once it has found a stub where it needs the value.

use std::iter::once;
use std::task::Waker;

use memglass_engine::{Key, Now, Stub, Value};
use memglass_flash::{Progress, Ticket};

use super::tier::Tier;
use crate::recalls::Recalls;
use crate::shards::Shards;

/// The most reads that one connection has under way.
const MAX_BATCH: usize = 128;

/// What the value is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A reply, which takes it from the connection's `Recalls`.
    Read,
    /// An append or a prepend, which needs it in memory.
    Change,
}

/// `None` if the request can run again at once, and otherwise the longest that it should wait for
/// `waker`. The keys that are `upcoming` are read at the same time.
pub fn recall<'k>(
    (shards, tier): (&Shards, &Tier),
    (key, purpose): (Key, Purpose),
    upcoming: impl Iterator<Item = Key<'k>>,
    (recalls, waker): (&mut Recalls, &Waker),
    now: Now,
) -> Option<u32> {
    let stub = stub_of(shards, key, now)?;
    match recalls.insist(stub) {
        Some(Progress::Pending) => {}
        None | Some(Progress::Revoked) => {
            *recalls = Recalls::default();
            if purpose == Purpose::Read
                && let Some(value) = tier.flash().load_at_once(stub)
            {
                *recalls = Recalls::of_value(stub, value, tier.recaches());
                return None;
            }
            let others = upcoming.filter_map(|key| stub_of(shards, key, now));
            let ticket = tier.flash().ask(once(stub).chain(others).take(MAX_BATCH), waker);
            *recalls = Recalls::of_ticket(ticket, tier.recaches());
        }
        Some(Progress::Done(_)) if purpose == Purpose::Read => return None,
        Some(Progress::Done(plain)) => {
            let value = Value::of(plain.pieces(), 0, shards.pool());
            shards.operate(key, now, |shard| {
                // If the system has no memory for it, the request must not try for ever.
                if !value.is_some_and(|value| shard.bring_back(key, stub, value)) {
                    shard.evict_stub(key, stub, now);
                }
            });
            recalls.pass();
            return None;
        }
        Some(Progress::Failed(fault)) => {
            if shards.operate(key, now, |shard| shard.evict_stub(key, stub, now)) {
                tier.flash().counters().count_loss(&fault);
            }
            recalls.pass();
            return None;
        }
    }
    Some(Ticket::PATIENCE_MS)
}

fn stub_of(shards: &Shards, key: Key, now: Now) -> Option<Stub> {
    let shard = shards.lock(shards.number_of(&key));
    let head = shard.table().find(key).filter(|&head| !shard.table().is_dead(head, now))?;
    shard.table().item(head).stub()
}
