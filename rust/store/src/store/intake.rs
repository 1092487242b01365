//! Storing items that come from another process while requests are served: from the one that a live
//! restart has replaced, or from another node. They are no events, since no client has sent them.

use memglass_engine::{Cause, Deadline, Header, Key, Mark, Now, PAGE_BYTES, fits};
use memglass_journal::WriterId;
use memglass_sight::MOMENTS_MS;
use zerocopy::FromBytes;

use super::assembly::Store;
use crate::flash::Tier;
use crate::shard::Shard;
use crate::snapshot::{self, Entry, Preamble, SavedWriters, SnapshotError};

/// Both processes' items together may take this part more than the limit, and at least so much.
const OVERLAP_SHARE: usize = 8;
const MIN_OVERLAP_BYTES: usize = 8 << 20;
/// With less than this part of the pool free, even hot values are compressed.
const TIGHT_SHARE: usize = 64;
/// A few batches of items fit in so many pages.
const HEADROOM_PAGES: isize = 32;

/// What `Store::inherit` keeps for the records that follow.
pub struct Opening {
    writers: SavedWriters,
    read_ms: u64,
    has_flash: bool,
}

/// What another node holds for a key.
pub struct Copied {
    /// The value.
    pub value: Vec<u8>,
    /// The client's flags.
    pub flags: u32,
    /// `None` for an item that never expires.
    pub ttl_seconds: Option<u32>,
    /// Whether the key must be shown in base64.
    pub has_binary_key: bool,
}

/// Where a copy may go. It never takes the place of an item that a client has written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placing {
    /// Only if the key has no item, and nothing must be evicted.
    InFreeRoom,
    /// Only in the place of an earlier copy.
    OverCopy,
    /// There too, and where the key has no item.
    Anywhere,
}

/// Items on their way into a store.
pub struct Intake<'a> {
    store: &'a Store,
    /// What the predecessor may hold before that counts against this store's limit.
    tolerated_bytes: Option<usize>,
    /// The pages that do count.
    lent_pages: isize,
    insists: bool,
}

impl<'a> Intake<'a> {
    /// For a store that has just started.
    pub fn new(store: &'a Store) -> Self {
        Self { store, tolerated_bytes: None, lent_pages: 0, insists: false }
    }

    /// Whether a flush has made all that is still to come out of date.
    pub fn is_flushed(&self) -> bool {
        self.store.shards.flushes().count() > 0
    }

    /// Keeps clear of the memory that the predecessor still holds. Values that come plain would
    /// otherwise fill this store long before their compressed forms have left that one.
    pub fn leave_room_for(&mut self, held_bytes: usize) {
        let pool = self.store.shards.pool();
        let tolerated = *self.tolerated_bytes.get_or_insert_with(|| {
            let own = pool.limit() * PAGE_BYTES;
            let larger = own.max(held_bytes);
            larger - own + (larger / OVERLAP_SHARE).max(MIN_OVERLAP_BYTES)
        });
        let pages = (held_bytes.saturating_sub(tolerated) / PAGE_BYTES) as isize;
        pool.charge(pages - std::mem::replace(&mut self.lent_pages, pages));
    }

    /// Stores the records of a `Handover`, and returns their number. If they do not all fit,
    /// eviction chooses.
    pub fn take_over(
        &mut self,
        mut records: &[u8],
        opening: &mut Opening,
        now: Now,
    ) -> Result<u64, SnapshotError> {
        let mut count = 0;
        while !records.is_empty() {
            let entry = Entry::read_from_io(&mut records)?;
            let mut take = |len| records.split_off(..len).ok_or(SnapshotError::CUT_SHORT);
            let (key, value) = (take(entry.key_len.into())?, take(entry.stored_len())?);
            count += 1;
            let (limit, len) = (self.store.config().max_item_bytes, entry.value_len.get() as usize);
            if entry.is_on_flash()
                && !(opening.has_flash && fits(limit, key.len(), len, entry.flags.get()))
            {
                continue;
            }
            let mut header = entry.header(0, now);
            header.set_writer(opening.writers.id(&entry, self.store.writers())?);
            // Or a flush by a worker that read the clock a moment ago would not cover it.
            header.set_written_ms(header.written_ms().min(opening.read_ms));
            let key = self.store.key(key);
            self.unless_flushed(key, now, |shard| {
                self.place(shard, key, header, (entry.flags.get(), value), true, now)
            });
        }
        // They can come faster than the optimizer stocks pages.
        while self.store.shards.pool().restock() {}
        Ok(count)
    }

    /// Stores a copy under `writer`, which marks it as one, or removes the copy if there is nothing
    /// to store. True if the key had no item, and has one now.
    pub fn copy(
        &self,
        key: Key,
        copied: Option<&Copied>,
        writer: WriterId,
        placing: Placing,
        now: Now,
    ) -> bool {
        self.unless_flushed(key, now, |shard| {
            let old = shard.find_live(key, now);
            let table = shard.table_mut();
            match (old, placing) {
                (Some(_), Placing::InFreeRoom) | (None, Placing::OverCopy) => return false,
                (Some(old), _) if table.item(old).header().writer() != writer => return false,
                (Some(old), _) => table.remove(old, key, Cause::Deleted, now, &mut |_| {}),
                (None, _) => {}
            }
            let Some(Copied { value, flags, ttl_seconds, has_binary_key }) = copied else {
                return false;
            };
            let expiry = ttl_seconds.map(|ttl| Deadline::at(now.ms + u64::from(ttl) * 1000));
            let mut header = table.new_header(key, expiry.unwrap_or(Deadline::NEVER), now);
            header.set_cas(shard.journal_mut().next_number());
            header.set_writer(writer);
            // Its true age is unknown. As a fresh write, it would make the next one look like a race.
            header.set_written_ms(now.ms.saturating_sub(MOMENTS_MS).max(1));
            header.set(Mark::BinaryKey, *has_binary_key);
            let may_evict = placing != Placing::InFreeRoom;
            self.place(shard, key, header, (*flags, value), may_evict, now) && old.is_none()
        })
    }

    /// Has the optimizer compress all that it can once memory is tight. False if more items had
    /// better wait for that.
    pub fn compress_for_room(&mut self) -> bool {
        let (shards, pool) = (&self.store.shards, self.store.shards.pool());
        let tight = (pool.limit() / TIGHT_SHARE) as isize + HEADROOM_PAGES;
        if !self.store.config().compresses() || !pool.is_nearly_full() {
            return true;
        }
        if !self.insists && pool.balance() <= tight {
            self.insists = true;
            snapshot::insist_on_compressing(shards, true);
        }
        self.store.wake();
        // The last items may fill the pool, as they had filled the predecessor's.
        pool.balance() > tight.min(self.lent_pages + HEADROOM_PAGES)
    }

    /// A flush fires under every shard's lock, so it comes wholly before `work` or after it.
    fn unless_flushed(&self, key: Key, now: Now, work: impl FnOnce(&mut Shard) -> bool) -> bool {
        self.store.shards.operate(key, now, |shard| !self.is_flushed() && work(shard))
    }

    fn place(
        &self,
        shard: &mut Shard,
        key: Key,
        mut header: Header,
        (flags, value): (u32, &[u8]),
        may_evict: bool,
        now: Now,
    ) -> bool {
        let config = self.store.config();
        header.set_family(shard.sight_mut().classify(key.bytes));
        let is_placed = fits(config.max_item_bytes, key.bytes.len(), value.len(), flags)
            && shard.table_mut().restore(key, header, flags, value, may_evict && config.evictions);
        if let Some(head) = shard.table().find(key).filter(|_| is_placed) {
            shard.cut_ttl(head, now);
        }
        if self.store.shards.pool().is_nearly_full() {
            self.store.wake();
        }
        is_placed
    }
}

impl Drop for Intake<'_> {
    fn drop(&mut self) {
        self.store.shards.pool().charge(-self.lent_pages);
        // A shard's lock may be poisoned then, and a second panic would abort the process.
        if self.insists && !std::thread::panicking() {
            snapshot::insist_on_compressing(&self.store.shards, false);
        }
    }
}

impl Store {
    /// Before any request: takes the pending flush, the last token and flash from a `Handover`'s opening.
    pub fn inherit(&self, mut opening: &[u8], now: Now) -> Result<Opening, SnapshotError> {
        let preamble = Preamble::read_from_io(&mut opening)?;
        snapshot::schedule_flush(&self.shards, preamble.flush_due(now));
        snapshot::skip_tokens(&self.shards, &preamble);
        let writers = SavedWriters::read(&mut opening, preamble.writer_count.get())?;
        let flash = self.tier().map(Tier::flash);
        let has_flash = !opening.is_empty() && snapshot::adopt_flash(&mut opening, flash)?;
        Ok(Opening { writers, read_ms: now.ms, has_flash })
    }

    /// Whether a key has an item here, dead or alive. The look leaves no trace.
    pub fn holds(&self, key: Key) -> bool {
        self.shards.lock(self.shards.number_of(&key)).table().find(key).is_some()
    }
}
