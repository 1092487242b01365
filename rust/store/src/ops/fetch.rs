//! Reads, and the changes that can come with one: a new TTL, a placeholder, the right to recompute.

use super::{Vivify, findings};
use crate::client::Call;
use crate::memory::{Class, Handle, Header, Item, Mark};
use crate::shard::{Departure, Shard, Shortfall};
use crate::store::{Key, Store};
use crate::time::{Deadline, Now};
use memglass_journal::{Op, Outcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fetch {
    /// A new exptime.
    pub touch: Option<i64>,
    pub vivify: Option<Vivify>,
    /// The CAS token for a vivified item, in place of a fresh one.
    pub new_cas: Option<u64>,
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

/// Win if the item expires before this exptime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recache {
    pub exptime: i64,
    /// Judge by the deadline that `touch` gives, not by the old one.
    pub after_touch: bool,
}

/// An item as the request found it.
pub struct Hit<'a> {
    pub item: Item<'a>,
    pub cas: u64,
    pub created: bool,
    pub wins: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Absent,
    Expired,
    Flushed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetched {
    Hit(Class),
    Miss(Miss),
    /// The value has this many bytes, more than the caller has room for. Nothing was changed.
    NoRoom(usize),
}

impl Fetch {
    /// Whether it can be an event.
    pub fn changes(&self) -> bool {
        self.touch.is_some() || self.vivify.is_some()
    }
}

impl Store {
    /// Hands a hit to `copy_out` under the shard's lock, if its value is within `room` bytes.
    #[inline]
    pub fn fetch(
        &self,
        key: Key,
        fetch: &Fetch,
        room: usize,
        call: &mut Call,
        mut copy_out: impl FnMut(Hit),
    ) -> Fetched {
        self.with_room(key, call.now, |shard| {
            let miss = match shard.find(key) {
                None => Miss::Absent,
                Some(head) if !shard.is_dead(shard.slabs.header(head), call.now) => {
                    return Ok(shard.hit(key, head, fetch, false, room, call, &mut copy_out));
                }
                Some(head) => {
                    let miss = shard.miss_on(head);
                    shard.bury_if_dead(head, call.now);
                    miss
                }
            };
            Ok(match shard.miss(key, fetch, call)? {
                Some(created) => shard.hit(key, created, fetch, true, room, call, &mut copy_out),
                None => Fetched::Miss(miss),
            })
        })
    }
}

impl Shard {
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "the whole of a fetch, inlined into it")]
    fn hit(
        &mut self,
        key: Key,
        head: Handle,
        fetch: &Fetch,
        created: bool,
        room: usize,
        call: &mut Call,
        copy_out: &mut impl FnMut(Hit),
    ) -> Fetched {
        let now = call.now;
        let item = self.slabs.item(head);
        let (header, class) = (*item.header, item.class());
        if !fetch.without_value && item.value_len() > room {
            return Fetched::NoRoom(item.value_len());
        }
        let wins = created || (fetch.can_win && should_win(&header, fetch, now));
        copy_out(Hit { item, cas: self.cas_of(&header), created, wins });

        if !fetch.without_value {
            call.client.note_read(key.hash, header.cas, now, !fetch.one_of_many);
            let reader = call.client.origin.writer;
            if findings::is_fresh_from_another(&header, reader, now) {
                self.readers.note(key.hash, reader, now);
            }
        }
        if let Some(exptime) = fetch.touch.filter(|_| !created) {
            self.touch(key, head, exptime, call);
        }
        if wins {
            self.slabs.header_mut(head).set(Mark::Won, true);
        }
        // A hot item's header is left clean, so that cores can share its cache line.
        let up_to_date = header.hits() == Header::MAX_HITS
            && header.is(Mark::Fetched)
            && header.accessed_seconds >= now.seconds();
        if !fetch.peek && !up_to_date {
            let header = self.slabs.header_mut(head);
            header.set_hits(header.hits() + 1);
            header.set(Mark::Fetched, true);
            header.accessed_seconds = now.seconds();
        }
        Fetched::Hit(class)
    }

    fn touch(&mut self, key: Key, head: Handle, exptime: i64, call: &mut Call) {
        let mut record = call.record(Op::Touch);
        record.set_previous(self.previous(head, call.now));
        self.slabs.set_deadline(head, Deadline::from_exptime(exptime, call.now));
        record.set_item(self.facts(self.slabs.item(head), call.now));
        self.conclude(&mut record, Outcome::Touched, key, &[], call);
    }

    fn miss_on(&self, dead: Handle) -> Miss {
        match self.death_of(self.slabs.header(dead)).0 {
            Departure::Flushed => Miss::Flushed,
            _ => Miss::Expired,
        }
    }

    /// Returns the placeholder, if one was asked for and there was room.
    fn miss(
        &mut self,
        key: Key,
        fetch: &Fetch,
        call: &mut Call,
    ) -> Result<Option<Handle>, Shortfall> {
        if !fetch.without_value {
            call.client.forget_read(key.hash);
            self.readers.note(key.hash, call.client.origin.writer, call.now);
        }
        let Some(vivify) = fetch.vivify else {
            if fetch.touch.is_some() {
                let mut record = call.record(Op::Touch);
                self.conclude_absent(&mut record, Outcome::NotFound, key, &[], call);
            }
            return Ok(None);
        };
        let deadline = Deadline::from_exptime(vivify.exptime, call.now);
        let mut header = self.header_for(0, deadline, fetch.new_cas, call);
        header.set(Mark::BinaryKey, vivify.binary_key);
        let created = self.put(key, None, header, &[], call.now)?;
        let mut record = call.record(Op::Add);
        if let Some(head) = created {
            record.set_item(self.facts(self.slabs.item(head), call.now));
            self.stats.total_items += 1;
        }
        let outcome = if created.is_some() { Outcome::Stored } else { Outcome::NoMemory };
        self.conclude(&mut record, outcome, key, &[], call);
        Ok(created)
    }
}

fn should_win(header: &Header, fetch: &Fetch, now: Now) -> bool {
    let expires_soon = fetch.recache.is_some_and(|recache| {
        let touched = fetch.touch.filter(|_| recache.after_touch);
        let deadline = touched.map_or(header.deadline(), |to| Deadline::from_exptime(to, now));
        // In whole seconds, as the client sees them. Exptime 0 is no threshold at all.
        let threshold = Deadline::from_exptime(recache.exptime, now).ttl(now);
        deadline.ttl(now).zip(threshold).is_some_and(|(ttl, threshold)| ttl < threshold)
    });
    !header.is(Mark::Won) && (header.is(Mark::Stale) || expires_soon)
}
