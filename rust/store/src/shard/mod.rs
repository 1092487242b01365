//! A slice of the key space under one lock, and the steps that keep its parts in agreement.

mod departures;
#[cfg(test)]
mod invariants;
mod queues;
mod readers;
mod room;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use departures::{Departure, Departures};
pub use queues::{Queue, Queues};
pub use readers::{Readers, Recall};
pub use room::{Shortfall, Supply, Weights};

use crate::memory::{Class, Handle, Header, Index, Item, Layout, Mark, Pool, Slabs};
use crate::stats::Stats;
use crate::store::{Key, KeyHasher, Shares, Store};
use crate::time::{Deadline, Now};
use memglass_journal::{Facts, History, Journal, Op, Origin, Outcome, Previous, Reason, Record};

/// In this order, so that what a hit reads shares cache lines with the lock.
#[repr(C)]
pub struct Shard {
    /// Items written up to this time are flushed. Kept this way, a flush visits none of them.
    flushed_through_ms: u64,
    pub index: Index,
    cas_enabled: bool,
    evictions_enabled: bool,
    supply: Supply,
    /// The item that room is being made for, which is never the victim.
    pinned: Handle,
    pub slabs: Slabs,
    pub queues: Queues,
    pub departures: Departures,
    pub readers: Box<Readers>,
    pub journal: Journal,
    /// The latest time that a write has brought. Each worker reads the clock for itself.
    latest_write_ms: u64,
    number: usize,
    /// The shard to compare weights with next.
    rival: usize,
    /// How many large items there are of each number of pages.
    large_items: BTreeMap<usize, usize>,
    hasher: KeyHasher,
    weights: Arc<Weights>,
    pool: Arc<Pool>,
    pub stats: Stats,
}

impl Shard {
    pub fn new(store: &Store, number: usize, shares: Shares, now: Now) -> Option<Self> {
        let config = &store.config;
        Some(Self {
            flushed_through_ms: 0,
            index: Index::new(store.pool.take()?),
            cas_enabled: config.cas,
            evictions_enabled: config.evictions,
            supply: Supply::Own,
            pinned: Handle::NONE,
            slabs: Slabs::new(),
            queues: Queues::default(),
            departures: Departures::new(shares.departure_bytes_per_shard, now),
            readers: Readers::new(),
            journal: Journal::new(
                number,
                History::new(
                    shares.history_bytes_per_shard,
                    config.history_keys.clone(),
                    now.unix_us,
                ),
                config.value_bytes,
            ),
            latest_write_ms: now.ms,
            number,
            rival: number,
            large_items: BTreeMap::new(),
            hasher: store.hasher.clone(),
            weights: store.weights.clone(),
            pool: store.pool.clone(),
            stats: Stats::new(config.track_sizes),
        })
    }

    /// The key's item, dead or alive.
    #[inline]
    pub fn find(&self, key: Key) -> Option<Handle> {
        self.index.find(key.hash, |head| self.slabs.item(head).key() == key.bytes)
    }

    /// Removes a dead item that it finds, so that the death is on record before what follows.
    pub fn find_live(&mut self, key: Key, now: Now) -> Option<Handle> {
        let head = self.find(key)?;
        (!self.bury_if_dead(head, now)).then_some(head)
    }

    pub fn hash_of(&self, head: Handle) -> u64 {
        self.hasher.hash(self.slabs.item(head).key())
    }

    /// The token that clients see.
    pub fn cas_of(&self, header: &Header) -> u64 {
        if self.cas_enabled { header.cas } else { 0 }
    }

    pub fn cas_matches(&self, head: Handle, cas: u64) -> bool {
        cas != 0 && cas == self.cas_of(self.slabs.header(head))
    }

    #[inline]
    pub fn is_dead(&self, header: &Header, now: Now) -> bool {
        header.is_dead(now, self.flushed_through_ms)
    }

    fn is_flushed(&self, header: &Header) -> bool {
        header.written_ms() <= self.flushed_through_ms
    }

    /// How and when a dead item died.
    pub fn death_of(&self, header: &Header) -> (Departure, u64) {
        let deadline_ms = header.deadline().ms().unwrap_or(u64::MAX);
        if self.is_flushed(header) && deadline_ms >= self.flushed_through_ms {
            return (Departure::Flushed, self.flushed_through_ms);
        }
        // A deadline that was set in the past tells less than the time of setting it.
        (Departure::Expired, deadline_ms.max(u64::from(header.accessed_seconds) * 1000))
    }

    #[inline]
    pub fn bury_if_dead(&mut self, head: Handle, now: Now) -> bool {
        let dead = self.is_dead(self.slabs.header(head), now);
        if dead {
            self.bury(head, now);
        }
        dead
    }

    fn bury(&mut self, head: Handle, now: Now) {
        let item = self.slabs.item(head);
        let (departure, at_ms) = self.death_of(item.header);
        // A flush is one event, not one for each of its items.
        if departure == Departure::Expired {
            self.stats.of(item.class()).expired_unfetched += u64::from(!item.was_fetched());
            self.publish_departure(head, Op::Expire, Outcome::Expired, now);
        }
        self.remove(head, self.hash_of(head), departure, at_ms);
    }

    /// As `bury_if_dead`, for an item that no client has asked for.
    pub fn reclaim_if_dead(&mut self, head: Handle, now: Now) -> bool {
        let item = self.slabs.item(head);
        if self.is_dead(item.header, now) {
            self.stats.of(item.class()).reclaimed += 1;
        }
        self.bury_if_dead(head, now)
    }

    pub fn remove(&mut self, head: Handle, hash: u64, departure: Departure, at_ms: u64) {
        self.index.remove(hash, head);
        self.release(head);
        self.note_departure(hash, departure, at_ms);
        let (slabs, hasher) = (&self.slabs, &self.hasher);
        let freed = self.index.merge(hash, |heads| rehash(slabs, hasher, heads));
        self.slabs.spare.extend(freed);
    }

    pub fn note_departure(&mut self, hash: u64, departure: Departure, at_ms: u64) {
        self.departures.insert(hash, departure, self.queues.eviction_clock, at_ms);
    }

    pub fn reason_absent(&self, key: Key, now: Now) -> Reason {
        self.departures.get(key.hash, now).map_or(Reason::Unknown, |(reason, _)| reason)
    }

    /// A header for a write made now. The caller adds marks.
    pub fn new_header(&mut self, flags: u32, deadline: Deadline, now: Now) -> Header {
        self.latest_write_ms = self.latest_write_ms.max(now.ms);
        let mut header = Header::default().with_deadline(deadline);
        header.set_written_ms(self.latest_write_ms.max(self.flushed_through_ms + 1));
        (header.flags, header.accessed_seconds) = (flags, now.seconds());
        header.cas = self.journal.next_number();
        header
    }

    /// Stores an item in place of `old`, the key's live item. `None` means that there is no room,
    /// and then `old` is still there, though perhaps at another handle.
    pub fn put(
        &mut self,
        key: Key,
        old: Option<Handle>,
        mut header: Header,
        value: &[u8],
        now: Now,
    ) -> Result<Option<Handle>, Shortfall> {
        let layout = Layout::of(key.bytes.len(), value.len());
        if let Some(old) = old {
            let replaced = self.slabs.item(old);
            header.set(Mark::Protected, replaced.header.is(Mark::Protected));
            header.set_hits(replaced.header.hits() + 1);
            if replaced.layout().is_interchangeable_with(layout) {
                (header.newer, header.older) = (replaced.header.newer, replaced.header.older);
                self.stats.tally(replaced, -1);
                self.slabs.write_item(old, header, key.bytes, value);
                self.stats.tally(self.slabs.item(old), 1);
                return Ok(Some(old));
            }
        }
        self.pinned = old.unwrap_or(Handle::NONE);
        let made = self.make_room(key.hash, layout, now);
        let old = std::mem::take(&mut self.pinned).some();
        if !made? {
            self.stats.of(Class::of_item(key.bytes.len(), value.len())).out_of_memory += 1;
            return Ok(None);
        }
        if let Some(old) = old {
            self.release(old);
        } else if let Some((departure, clock)) = self.departures.take(key.hash) {
            header.set(Mark::Protected, self.queues.note_return(departure, clock, layout));
        }
        let head = self.add(key, old, header, value);
        self.queues.push_newest(&mut self.slabs, head);
        Ok(Some(head))
    }

    /// Adds an item as the oldest of its queue, if there is room without evicting.
    pub fn restore(&mut self, key: Key, header: Header, value: &[u8]) -> bool {
        let layout = Layout::of(key.bytes.len(), value.len());
        if self.find(key).is_some() || !self.draw_from_pool(self.pages_needed(key.hash, layout)) {
            return false;
        }
        let head = self.add(key, None, header, value);
        self.queues.push_oldest(&mut self.slabs, head);
        true
    }

    /// `indexed` is a released item whose index entry the new one takes over.
    fn add(&mut self, key: Key, indexed: Option<Handle>, header: Header, value: &[u8]) -> Handle {
        if indexed.is_none() && self.index.is_full_at(key.hash) {
            let page = self.slabs.spare.pop().expect("room was made");
            let (slabs, hasher) = (&self.slabs, &self.hasher);
            self.index.split(key.hash, page, |heads| rehash(slabs, hasher, heads));
        }
        let head = self.slabs.add_item(header, key.bytes, value);
        match indexed {
            Some(old) => self.index.replace(key.hash, old, head),
            None => self.index.insert(key.hash, head),
        }
        self.stats.tally(self.slabs.item(head), 1);
        self.count_if_large(head, 1);
        self.publish_weight();
        head
    }

    /// Takes an item out of everything but the index.
    fn release(&mut self, head: Handle) {
        let item = self.slabs.item(head);
        if !self.is_flushed(item.header) {
            self.stats.tally(item, -1);
        }
        self.count_if_large(head, -1);
        self.queues.unlink(&mut self.slabs, head);
        self.slabs.free_item(head);
    }

    pub fn flush(&mut self, now: Now) {
        self.latest_write_ms = self.latest_write_ms.max(now.ms);
        if self.latest_write_ms == self.flushed_through_ms {
            // A second flush in one millisecond. What was written in between is dated to the next,
            // which must stay free for later writes, so those few items go one by one.
            for queue in [Queue::Probation, Queue::Protected] {
                while let Some(head) = self.queues.newest_in(queue)
                    && !self.is_flushed(self.slabs.header(head))
                {
                    self.remove(head, self.hash_of(head), Departure::Flushed, now.ms);
                }
            }
            return;
        }
        self.flushed_through_ms = self.latest_write_ms;
        self.stats.tally_flush();
        self.slabs.sweep_every_page();
    }

    pub fn facts(&self, item: Item, now: Now) -> Facts {
        Facts {
            flags: item.flags(),
            ttl: item.deadline().event_ttl(now),
            size: item.value_len() as u32,
            cas: self.cas_of(item.header),
        }
    }

    pub fn previous(&self, head: Handle, now: Now) -> Previous {
        let item = self.slabs.item(head);
        Previous {
            facts: self.facts(item, now),
            writer: item.header.writer,
            age_ms: now.ms.saturating_sub(item.header.written_ms()),
            idle_seconds: item.idle_seconds(now),
            fetched: item.was_fetched(),
        }
    }

    fn publish_departure(&mut self, head: Handle, op: Op, outcome: Outcome, now: Now) {
        if self.journal.has_audience() {
            let mut record = Record::new(op, outcome, Origin::NOBODY, now.unix_us);
            record.set_previous(self.previous(head, now));
            self.journal.publish(&mut record, self.slabs.item(head).key(), &[]);
        }
    }
}

fn rehash(slabs: &Slabs, hasher: &KeyHasher, heads: &[Handle]) -> Vec<u64> {
    let mut hashes = Vec::with_capacity(heads.len());
    for batch in heads.chunks(32) {
        batch.iter().for_each(|&head| slabs.prefetch(head, 2));
        hashes.extend(batch.iter().map(|&head| hasher.hash(slabs.item(head).key())));
    }
    hashes
}
