//! Storing an item, and making room for it.

use memglass_eviction::Recency;

use super::leaving::Leaving;
use super::{MAX_STEPS, Table};
use crate::heap::{Handle, Header, Item, Layout, Mark};
use crate::key::Key;
use crate::memory::{Pages, Value};
use crate::time::{Deadline, Now};

/// A write that needs more pages than this takes them from all shards, not from its own alone.
const LARGE_ITEM_PAGES: usize = 8;
/// Without evictions, nothing may grow while the pool is overdrawn by more than this part of it.
const DEBT_SHARE: usize = 128;
const MIN_DEBT_PAGES: usize = 8;

impl Table {
    /// A header for a write made now, which no earlier flush covers.
    #[inline(always)]
    pub fn new_header(&mut self, key: Key, deadline: Deadline, now: Now) -> Header {
        self.latest_write_ms = self.latest_write_ms.max(now.ms);
        let mut header = Header::default().with_deadline(deadline);
        if self.latest_write_ms == self.flushed_through_ms {
            self.postdated.push(key.hash());
        }
        header.set_written_ms(self.latest_write_ms.max(self.flushed_through_ms + 1));
        header.set_accessed_seconds(now.seconds());
        header
    }

    /// Stores an item in place of the key's live one, whose family it then has. With `keeps_pages`,
    /// the value begins with the old one's whole pages. `None` means that there is no room, and then
    /// the old item is still there, though perhaps at another handle.
    pub fn put(
        &mut self,
        key: Key,
        mut old: Option<Handle>,
        header: &mut Header,
        (value, keeps_pages): (&mut Value, bool),
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> Option<Handle> {
        let replaced = old.map(|old| self.item(old));
        let kept = replaced.filter(|_| keeps_pages).and_then(Item::pages).map_or(0, Pages::len);
        let layout = Layout::of(key.bytes.len(), value.flags, kept + value.len());
        let old_layout = replaced.map(Item::layout);
        if let Some(replaced) = replaced {
            header.set_family(replaced.header().family());
            header.set_recency(Recency { stamp: 0, ..replaced.header().recency() });
        }
        if let Some(old) =
            old.filter(|_| old_layout.is_some_and(|it| it.is_interchangeable_with(layout)))
        {
            self.overwrite(old, key, header, value);
            return Some(old);
        }
        if !self.reserve(key.hash(), layout) {
            return None;
        }
        if !self.config.evictions {
            self.find_room(key, layout, old_layout, now, on_leave).then_some(())?;
            old = self.find(key);
        }
        if let Some(old) = old {
            let mut pages = self.take_out(old, key.hash());
            if keeps_pages {
                pages.append(std::mem::take(&mut value.pages));
                value.pages = pages;
            }
        } else if let Some(uses) = self.departures.take(key.hash(), self.policy.epoch()) {
            let uses = if header.is(Mark::Filled) { self.policy.one_more_use(uses) } else { uses };
            header.set_recency(Recency { stamp: 0, uses });
        }
        for _ in 0..MAX_STEPS {
            let shortfall = self.shortfall(key.hash(), layout);
            // Otherwise the write overdraws the pool, and the shard that has least to lose pays.
            let evicts_here =
                |table: &mut Self| shortfall <= LARGE_ITEM_PAGES && table.is_cheapest(now);
            if shortfall == 0
                || !(self.tidy(now, on_leave) || (evicts_here(self) && self.evict(now, on_leave)))
            {
                break;
            }
        }
        let head = self.insert(key, header, value);
        self.hand.note_newcomer(head, layout.footprint(), &self.policy);
        if self.needs_compressing() {
            self.config.signal.raise();
        }
        Some(head)
    }

    /// Stores a saved item, whose stamp says how many ticks ago it was last used. It evicts nothing,
    /// so unless it `may_overdraw` the pool, it is false if there is no room.
    pub fn restore(
        &mut self,
        key: Key,
        mut header: Header,
        flags: u32,
        value: &[u8],
        may_overdraw: bool,
    ) -> bool {
        let layout = Layout::of(key.bytes.len(), flags, value.len());
        let has_room = (may_overdraw || self.shortfall(key.hash(), layout) == 0)
            && self.reserve(key.hash(), layout);
        (has_room && self.find(key).is_none())
            .then(|| Value::copy_of(value, flags, &self.config.pool))
            .flatten()
            .map(|mut value| self.insert(key, &mut header, &mut value))
            .is_some()
    }

    /// Adds an item whose key is absent, after `reserve`. The header's stamp is its age in ticks.
    fn insert(&mut self, key: Key, header: &mut Header, value: &mut Value) -> Handle {
        self.split_index_if_full(key.hash());
        self.policy.admit(Layout::of(key.bytes.len(), value.flags, value.len()).footprint());
        let Recency { stamp: age, uses } = header.recency();
        header.set_recency(Recency { stamp: self.policy.stamp_at_age(age), uses });
        let head = self.heap.add(header, key.bytes, value);
        self.index.insert(key.hash(), head);
        self.enter(head);
        head
    }

    /// Puts a new version of a live item in its chunk. Their layouts are interchangeable.
    fn overwrite(&mut self, head: Handle, key: Key, header: &mut Header, value: &mut Value) {
        let stamp = self.policy.renew(&self.heap.item(head).profile());
        header.set_recency(Recency { stamp, ..header.recency() });
        self.leave_for_good(head);
        self.heap.write(head, header, key.bytes, value);
        self.enter(head);
    }

    /// Whether an item fits without evicting. One that is no larger than the old always does.
    fn find_room(
        &mut self,
        key: Key,
        new: Layout,
        old: Option<Layout>,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> bool {
        let fits = |table: &Self| {
            let pool = &table.config.pool;
            // A smaller version may take a page and leave a hole. If new items could always have
            // those holes, the debt would grow for ever.
            let may_grow =
                -pool.balance() <= (pool.limit() / DEBT_SHARE).max(MIN_DEBT_PAGES) as isize;
            old.is_some_and(|old| new.footprint() <= old.footprint())
                || (may_grow
                    && table.shortfall(key.hash(), new) <= old.map_or(0, |old| old.whole_pages))
        };
        for _ in 0..MAX_STEPS {
            if fits(self) || !self.tidy(now, on_leave) {
                break;
            }
        }
        fits(self)
    }
}
