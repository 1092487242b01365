//! Emptying a store into its successor, in a live restart. The bytes are a snapshot's records.
//!
//! An item that is handed over is gone from here, so it cannot arrive a second time. That is no
//! event, since the item lives on.

use memglass_engine::{Cause, Handle, Key, Now, PAGE_BYTES};

use super::assembly::Store;
use crate::flash::Tier;
use crate::shard::Shard;
use crate::snapshot;

/// A store that serves no more requests, and how far it has been emptied.
pub struct Handover<'a> {
    store: &'a Store,
    /// For each shard, how many page numbers are left to visit.
    pages_left: Vec<usize>,
    next_shard: usize,
}

impl<'a> Handover<'a> {
    /// With what `Store::inherit` must get before any item.
    pub fn begin(store: &'a Store, now: Now) -> (Self, Vec<u8>) {
        let (shards, mut opening) = (&store.shards, Vec::new());
        shards.fire_due_flush(now);
        let mut all = shards.lock_all();
        snapshot::write_opening(
            &mut opening,
            shards,
            &mut all,
            store.writers(),
            store.tier().map(Tier::flash),
            now,
        )
        .expect("a Vec takes any write");
        let pages_left = all.iter().map(|shard| shard.table().page_numbers()).collect();
        // Every page that comes free is then surplus.
        shards.pool().set_limit(0);
        (Self { store, pages_left, next_shard: 0 }, opening)
    }

    /// Moves a key's item to `out`, if it is still here.
    pub fn take_key(&mut self, key: &[u8], out: &mut Vec<u8>, now: Now) {
        let (key, shards) = (self.store.key(key), &self.store.shards);
        let shard = &mut shards.lock(shards.number_of(&key));
        if let Some(head) = shard.table().find(key) {
            take_item(shard, key, head, out, now);
        }
    }

    /// Moves items until `out` has `len` bytes, and gives their memory back to the system. False
    /// once none is left.
    pub fn take_some(&mut self, out: &mut Vec<u8>, len: usize, now: Now) -> bool {
        while out.len() < len && self.has_pages_left() {
            // A page from each shard in turn, since they took neighbouring pages in about that order.
            self.next_shard = (self.next_shard + 1) % self.pages_left.len();
            self.take_page(out, len, now);
        }
        while self.store.shards.pool().trim() {}
        self.has_pages_left()
    }

    /// The memory that its items still take.
    pub fn held_bytes(&self) -> usize {
        self.store.shards.pool().pages_charged() * PAGE_BYTES
    }

    fn has_pages_left(&self) -> bool {
        self.pages_left.iter().any(|&pages| pages > 0)
    }

    fn take_page(&mut self, out: &mut Vec<u8>, len: usize, now: Now) {
        let Some(page) = self.pages_left[self.next_shard].checked_sub(1) else { return };
        let (shard, mut key) = (&mut self.store.shards.lock(self.next_shard), Vec::new());
        // Here, since to free all shards' at once would keep the clients waiting.
        shard.journal_mut().resize_history(0);
        let mut heads = shard.table().heads_on(page).collect::<Vec<_>>();
        while out.len() < len
            && let Some(head) = heads.pop()
        {
            shard.table().item(head).key().clone_into(&mut key);
            take_item(shard, self.store.key(&key), head, out, now);
        }
        if heads.is_empty() {
            self.pages_left[self.next_shard] = page;
            // The rest of a value lies anywhere. No item can move to a page that has been visited.
            while shard.table_mut().compact() {}
        }
        shard.table_mut().settle();
    }
}

/// An item that has expired goes too, so that the successor's sweep tells of its end.
fn take_item(shard: &mut Shard, key: Key, head: Handle, out: &mut Vec<u8>, now: Now) {
    if !shard.table().is_flushed(head) {
        snapshot::write_item(out, shard.table().item(head), now).expect("a Vec takes any write");
    }
    shard.table_mut().remove(head, key, Cause::Deleted, now, &mut |_| {});
}
