//! Work that no request asks for: removing dead items, and shrinking to a lowered limit.

use crate::shard::Shard;
use crate::store::Store;
use crate::time::Now;

impl Store {
    /// Removes every item that is dead at `now`. `proceed` is asked between steps, with no lock
    /// held; it may wait, and it ends the sweep by returning false.
    pub fn sweep(&self, now: Now, mut proceed: impl FnMut() -> bool) {
        // A page from each shard in turn. The locks are not fair, so staying with one shard would
        // keep its requests waiting.
        let mut cursors: Vec<(usize, usize)> = (0..self.shards.len()).map(|n| (n, 0)).collect();
        while !cursors.is_empty() {
            cursors.retain_mut(|(number, from)| {
                proceed()
                    && self
                        .with_shard(*number, now, |shard| shard.sweep_page(*from, now))
                        .map(|page| *from = page + 1)
                        .is_some()
            });
        }
    }

    /// Evicts down to the memory limit and returns the surplus to the system, asking `proceed` as
    /// `sweep` does.
    pub fn shrink(&self, now: Now, mut proceed: impl FnMut() -> bool) {
        let mut pages = Vec::new();
        while self.pool.is_over_limit()
            && proceed()
            && self.take_from_heaviest(None, now, &mut pages)
        {
            self.pool.give_back(&mut pages);
        }
        while self.pool.trim() && proceed() {}
    }
}

impl Shard {
    /// Clears the first due page from number `from`, and returns its number.
    fn sweep_page(&mut self, from: usize, now: Now) -> Option<usize> {
        let page = self.slabs.take_due_page(from, now)?;
        let mut next = 0;
        while let Some((position, head)) = self.slabs.next_in_use(page, next) {
            next = position + 1;
            if !self.reclaim_if_dead(head, now) {
                self.slabs.sweep_by(head, self.slabs.header(head).deadline());
            }
        }
        Some(page)
    }
}
