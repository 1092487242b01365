//! Reads, and the changes that can come with one: a new TTL, a placeholder, the right to recompute.

use memglass_journal::{Op, Reason, RuleId};

use super::change::{Change, Done, Plan, Version, Vivify};
use super::gate;
use super::output::Output;
use super::races;
use crate::client::Call;
use crate::departures::Departure;
use crate::key::Key;
use crate::recent::{Found, Stamp};
use crate::shard::Shard;
use crate::table::{Class, Handle, Item, Mark, Marks};
use crate::time::{Deadline, Now};

/// A read of one key, in any of its forms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fetch {
    /// A new exptime.
    pub touch: Option<i64>,
    /// On a miss, store an empty placeholder.
    pub vivify: Option<Vivify>,
    /// The CAS token for a vivified item, in place of a fresh one.
    pub new_cas: Option<u64>,
    /// Win the right to recompute an item that will soon expire.
    pub recache: Option<Recache>,
    /// The client understands winning the right to recompute a stale item.
    pub can_win: bool,
    /// Leave no trace: it does not count as an access.
    pub peek: bool,
    /// The client does not get the value.
    pub without_value: bool,
    /// The request names other keys too.
    pub one_of_many: bool,
}

/// The condition for winning the right to recompute an item early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recache {
    /// Win if the item expires before this exptime.
    pub exptime: i64,
    /// Judge by the deadline that `touch` gives, not by the old one.
    pub after_touch: bool,
}

/// An item that a request found or created.
pub struct Hit<'a> {
    /// The item, before this read is noted on it.
    pub item: Item<'a>,
    /// Its CAS token, as clients see it.
    pub cas: u64,
    /// Its deadline before the request, or `None` if the request created it.
    pub old_deadline: Option<Deadline>,
    /// It expires by then, whatever TTL was asked for.
    pub age_limit: Deadline,
    /// Whether this client is the one to recompute it.
    pub wins: bool,
}

/// What a read that missed found in the key's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// Nothing, for this reason.
    Absent(Reason),
    /// An expired item.
    Expired,
    /// A flushed item.
    Flushed,
}

/// What came of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetched {
    /// It found an item of this class.
    Hit(Class),
    /// It found no live item.
    Miss(Miss),
    /// The value has this many bytes, more than the caller has room for. Nothing was changed.
    NoRoom(usize),
    /// It asked for a change that this rule refuses, and so it read nothing either.
    Refused(RuleId),
}

impl Miss {
    /// Why the key has no live item.
    pub fn reason(self) -> Reason {
        match self {
            Self::Absent(reason) => reason,
            Self::Expired => Reason::Expired,
            Self::Flushed => Reason::Flushed,
        }
    }
}

impl Fetch {
    /// Whether it can be an event.
    pub fn changes(&self) -> bool {
        self.touch.is_some() || self.vivify.is_some()
    }
}

#[inline]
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
    let class = item.class();
    answer(out, &Hit { item, cas: shard.cas_of(item), old_deadline, age_limit, wins });
    if !fetch.without_value {
        let counters = shard.counters.family(item.header.family());
        counters.hits += 1;
        counters.bytes_sent += item.value_len() as u64;
        if old_deadline.is_some() {
            shard.tap.hit(key.hash, item, now);
        }
        if call.client.unread_fill.take() == Some(key.hash) {
            counters.read_backs += 1;
        }
        // The one who is to recompute the value builds nothing on it.
        let found = match (wins, fetch.one_of_many) {
            (true, _) => Found::Nothing,
            (false, true) => Found::OneOfMany,
            (false, false) => Found::Value,
        };
        call.client.reads.note(key.hash, found, Stamp::latest(&shard.journal), now);
        let reader = call.client.origin.writer;
        if races::is_fresh_from_another(item.header, reader, now) {
            shard.readers.note(key.hash, reader, now);
        }
    }
    if !(fetch.peek || item.was_fetched()) {
        shard.counters.family(item.header.family()).writes_read += 1;
    }
    if wins {
        shard.table.set_mark(head, Mark::Won, true);
    }
    if !fetch.peek {
        shard.table.note_read(head, now);
    }
    Fetched::Hit(class)
}

#[inline]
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
    gate::attempt(shard, key, old, Change::new(Op::Touch, plan), call)
}

/// Returns what came of the placeholder or the touch, if either was asked for.
fn after_miss(
    shard: &mut Shard,
    key: Key,
    miss: Miss,
    fetch: &Fetch,
    call: &mut Call,
) -> Option<Done> {
    if !fetch.without_value {
        let family = shard.classifier.classify(key.bytes);
        shard.counters.family(family).misses[miss.reason() as usize] += 1;
        shard.tap.miss(key.hash, call.now);
        call.client.reads.note(key.hash, Found::Nothing, Stamp::latest(&shard.journal), call.now);
        shard.readers.note(key.hash, call.client.origin.writer, call.now);
    }
    let Some(vivify) = fetch.vivify else {
        return Some(touch(shard, key, None, fetch.touch?, call));
    };
    let placeholder = Version {
        marks: Marks::default().with(Mark::BinaryKey, vivify.binary_key),
        ..Version::of(&[], 0, Deadline::from_exptime(vivify.exptime, call.now), fetch.new_cas)
    };
    Some(gate::attempt(shard, key, None, Change::new(Op::Add, Plan::Store(placeholder)), call))
}

fn should_win(item: Item, fetch: &Fetch, now: Now) -> bool {
    let expires_soon = fetch.recache.is_some_and(|recache| {
        let touched = fetch.touch.filter(|_| recache.after_touch);
        let deadline = touched.map_or(item.deadline(), |to| Deadline::from_exptime(to, now));
        // In whole seconds, as the client sees them. Exptime 0 is no threshold at all.
        let threshold = Deadline::from_exptime(recache.exptime, now).ttl(now);
        deadline.ttl(now).zip(threshold).is_some_and(|(ttl, threshold)| ttl < threshold)
    });
    !item.is_won() && (item.is_stale() || expires_soon)
}
