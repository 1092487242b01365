//! Reads, and the changes that can come with one: a new TTL, a placeholder, the right to recompute.

use memglass_journal::Op;

use super::change::{Change, Done, Plan, Version};
use super::gate;
use super::hit::{Fetch, Fetched, Hit, Miss};
use super::output::Output;
use super::races;
use super::replicated;
use crate::SIGHTED;
use crate::client::{Call, Client};
use crate::departures::Departure;
use crate::key::Key;
use crate::recent::{Found, Stamp};
use crate::shard::Shard;
use crate::table::{Class, Handle, Item, Mark, Marks};
use crate::time::{Deadline, Now};

#[inline(always)]
pub fn fetch(
    shard: &mut Shard,
    key: Key,
    fetch: &Fetch,
    call: &mut Call,
    out: &mut Output,
    answer: impl FnOnce(&mut Output, &Hit),
) -> Fetched {
    let now = call.now;
    let (head, old_deadline, wins, age_limit) = match find(shard, key, now) {
        Ok(head) => {
            let item = shard.table.item(head);
            if !fetch.without_value && item.value_len() > out.room {
                return Fetched::NoRoom(item.value_len());
            }
            let (deadline, wins) = (item.deadline(), fetch.can_win && should_win(item, fetch, now));
            // A client that may not store the new value would keep the others from computing it.
            let wins = wins && !shard.rules.bars(call.client.origin.writer, key.bytes);
            match fetch.touch.map(|exptime| touch(shard, key, Some(head), exptime, call)) {
                Some(Done { refused_by: Some(rule), .. }) => return Fetched::Refused(rule),
                Some(touched) => (head, Some(deadline), wins, touched.age_limit),
                None => (head, Some(deadline), wins, Deadline::NEVER),
            }
        }
        Err(miss) => match after_miss(shard, key, miss, fetch, call) {
            Some(Done { refused_by: Some(rule), .. }) => return Fetched::Refused(rule),
            Some(Done { head: Some(created), age_limit, .. }) => (created, None, true, age_limit),
            Some(_) | None => return Fetched::Miss(miss),
        },
    };
    let item = shard.table.item(head);
    let value_len = item.value_len();
    answer(out, &Hit { item, cas: shard.cas_of(item), old_deadline, age_limit, wins });
    let mut is_read_back = false;
    if SIGHTED && !fetch.without_value {
        shard.counters.family(item.header.family()).bytes_sent += value_len as u64;
        // The one who is to recompute the value builds nothing on it.
        let found = if wins { Found::Nothing } else { fetch.found() };
        is_read_back = call.client.note_hit(key.hash, found, Stamp::latest(&shard.journal), now);
        let reader = call.client.origin.writer;
        if races::is_fresh_from_another(item.header, reader, now) {
            shard.readers.note(key.hash, reader, now);
        }
    }
    if old_deadline.is_some() && !is_read_back {
        note_hit(shard, key, head, fetch, now);
    }
    if wins {
        shard.table.set_mark(head, Mark::Won, true);
    }
    if !fetch.peek {
        shard.table.note_read(head, now);
        replicated::note_hit(shard, key, head, call);
    }
    Fetched::Hit(Class::of_item(key.bytes.len(), value_len))
}

#[inline(always)]
fn note_hit(shard: &mut Shard, key: Key, head: Handle, fetch: &Fetch, now: Now) {
    if fetch.is_use() {
        shard.note_use(key, head, !fetch.without_value, now);
    } else if SIGHTED && !fetch.without_value {
        shard.counters.family(shard.table.item(head).header.family()).hits += 1;
    }
}

#[inline(always)]
fn find(shard: &mut Shard, key: Key, now: Now) -> Result<Handle, Miss> {
    let head =
        shard.table.find(key).ok_or_else(|| Miss::Absent(shard.departures.reason(key.hash)))?;
    if !shard.table.is_dead(head, now) {
        return Ok(head);
    }
    let flushed = shard.remove_dead(head, now) == Departure::Flushed;
    Err(if flushed { Miss::Flushed } else { Miss::Expired })
}

#[inline(never)]
fn touch(shard: &mut Shard, key: Key, old: Option<Handle>, exptime: i64, call: &mut Call) -> Done {
    let plan = Plan::Touch(Deadline::from_exptime(exptime, call.now));
    gate::attempt(shard, key, old, &mut Change::new(Op::Touch, plan), call)
}

/// Returns what came of the placeholder or the touch, if either was asked for.
#[inline(always)]
fn after_miss(
    shard: &mut Shard,
    key: Key,
    miss: Miss,
    fetch: &Fetch,
    call: &mut Call,
) -> Option<Done> {
    if SIGHTED && !fetch.without_value {
        note_miss(shard, key.bytes, key.hash, miss, call.client, call.now);
    }
    if fetch.is_use() {
        shard.tap.miss(key.hash, call.now);
    }
    let Some(vivify) = fetch.vivify else {
        return Some(touch(shard, key, None, fetch.touch?, call));
    };
    let placeholder = Version {
        marks: Marks::default().with(Mark::BinaryKey, vivify.binary_key),
        ..Version::of(&[], 0, Deadline::from_exptime(vivify.exptime, call.now), fetch.new_cas)
    };
    Some(gate::attempt(shard, key, None, &mut Change::new(Op::Add, Plan::Store(placeholder)), call))
}

fn note_miss(shard: &mut Shard, key: &[u8], hash: u64, miss: Miss, client: &mut Client, now: Now) {
    let family = shard.classifier.classify(key);
    shard.counters.family(family).misses[miss.reason() as usize] += 1;
    client.note_miss(hash, Stamp::latest(&shard.journal), now);
    shard.readers.note(hash, client.origin.writer, now);
}

#[inline(always)]
fn should_win(item: Item, fetch: &Fetch, now: Now) -> bool {
    // A closure that borrowed `fetch` would keep the compiler from treating its fields as constants.
    let touch = fetch.touch;
    let expires_soon = fetch.recache.is_some_and(move |recache| {
        let touched = touch.filter(|_| recache.after_touch);
        let deadline = touched.map_or(item.deadline(), |to| Deadline::from_exptime(to, now));
        // In whole seconds, as the client sees them. Exptime 0 is no threshold at all.
        let threshold = Deadline::from_exptime(recache.exptime, now).ttl(now);
        deadline.ttl(now).zip(threshold).is_some_and(|(ttl, threshold)| ttl < threshold)
    });
    !item.is_won() && (item.is_stale() || expires_soon)
}
