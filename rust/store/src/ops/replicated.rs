//! Reads of a very hot key, answered from a replica so that threads do not queue at one lock.
//!
//! A thread that reads such a key under the lock takes a replica along. It uses that for a few
//! milliseconds, or until the item changes, and then goes to the shard again, which keeps the
//! item's recency and counters up to date.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memglass_journal::WriterId;

use super::hit::{Fetch, Fetched, Hit};
use super::output::Output;
use super::races;
use crate::SIGHTED;
use crate::client::Call;
use crate::key::Key;
use crate::recent::Stamp;
use crate::shard::Shard;
use crate::shards::Shards;
use crate::table::{Handle, Header, Replica};
use crate::time::{Deadline, Now};

const MAX_AGE_MS: u64 = 10;
const SLOTS: usize = 16;

/// A thread's hold on a replica.
struct Held {
    /// Each store hashes in its own way, so this also tells whose item it is.
    hash: u64,
    replica: Arc<Replica>,
    /// The replica's own is from when it was made, and reads have been noted on the item since.
    header: Header,
    cas: u64,
    /// The shard's latest event when it was read.
    stamp: Stamp,
    /// Whose read the shard has noted.
    reader: WriterId,
    until_ms: u64,
}

/// Until the first hot key, this saves every read a look at its thread's own storage.
static ANY_HELD: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HELD: RefCell<[Option<Held>; SLOTS]> = const { RefCell::new([const { None }; SLOTS]) };
}

fn slot(hash: u64) -> usize {
    (hash >> 32) as usize % SLOTS
}

/// Follows a hit under the lock, and takes a replica if the item is hot.
#[inline(always)]
pub fn note_hit(shard: &mut Shard, key: Key, head: Handle, call: &Call) {
    if shard.hot_key.vote(head) {
        hold(shard, key.hash, head, call.client.origin.writer, call.now);
    }
}

#[cold]
fn hold(shard: &mut Shard, hash: u64, head: Handle, reader: WriterId, now: Now) {
    let Some(replica) = shard.replicate(head) else { return };
    let item = shard.table.item(head);
    // Within this second, since the item's time of last access is kept in seconds.
    let until_ms = (now.ms + MAX_AGE_MS).min(now.ms / 1000 * 1000 + 999);
    let held = Held {
        hash,
        replica,
        header: *item.header,
        cas: shard.cas_of(item),
        stamp: Stamp::latest(&shard.journal),
        reader,
        until_ms: until_ms.min(item.deadline().ms().unwrap_or(u64::MAX)),
    };
    HELD.with_borrow_mut(|all| all[slot(hash)] = Some(held));
    if !ANY_HELD.load(Relaxed) {
        ANY_HELD.store(true, Relaxed);
    }
}

/// Whether this thread may have a replica of the key.
#[inline(always)]
pub fn is_held(key: Key) -> bool {
    ANY_HELD.load(Relaxed)
        && HELD.with_borrow(|all| {
            all[slot(key.hash)].as_ref().is_some_and(|held| held.hash == key.hash)
        })
}

/// Answers from this thread's replica, or hands `answer` back. It takes a copy of `fetch`, since the
/// compiler would stop trusting the fields of one whose address it had given out.
#[inline(never)]
pub fn fetch<A: FnOnce(&mut Output, &Hit)>(
    shards: &Shards,
    key: Key,
    fetch: Fetch,
    call: &mut Call,
    out: &mut Output,
    answer: A,
) -> Result<Fetched, A> {
    let (now, reader) = (call.now, call.client.origin.writer);
    shards.fire_due_flush(now);
    HELD.with_borrow_mut(|all| {
        let slot = &mut all[slot(key.hash)];
        slot.take_if(|held| now.ms > held.until_ms || !held.replica.is_current());
        let Some(held) = slot else { return Err(answer) };
        let mut item = held.replica.item();
        item.header = &held.header;
        let needs_the_shard = fetch.if_plain().is_none()
            || item.is_stale()
            || item.value_len() > out.room
            || (reader != held.reader && races::is_fresh_from_another(item.header, reader, now));
        if needs_the_shard || held.hash != key.hash || item.key() != key.bytes {
            return Err(answer);
        }
        let (old_deadline, age_limit) = (Some(item.deadline()), Deadline::NEVER);
        answer(out, &Hit { item, cas: held.cas, old_deadline, age_limit, wins: false });
        held.replica.count_hit();
        if SIGHTED {
            call.client.note_hit(key.hash, fetch.found(), held.stamp, now);
        }
        Ok(Fetched::Hit(item.class()))
    })
}
