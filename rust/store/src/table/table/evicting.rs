//! The table's side of eviction: finding victims in the whole shard, or in a family with a quota.

use memglass_families::FamilyId;

use super::Table;
use crate::eviction::Policy;
use crate::quotas::Debt;
use crate::table::handle::Handle;
use crate::table::item::Item;
use crate::time::Now;

impl Table {
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Sets the threshold for eviction anew, if that is due, and says whether it was.
    #[inline(always)]
    pub fn renew_threshold(&mut self, now: Now) -> bool {
        let due = self.policy.needs_threshold();
        if due {
            self.survey(now);
        }
        due
    }

    #[cold]
    fn survey(&mut self, now: Now) {
        let (held, flushed_ms) = (self.inventory.bytes_by_family(), self.flushed_through_ms);
        let is_dead = |item: Item| item.header.is_dead(now, flushed_ms);
        self.hand.survey(&self.heap, &held, &mut self.policy, is_dead);
    }

    /// An item for the caller to evict, if a short search finds one.
    #[inline]
    pub fn next_victim(&mut self, now: Now) -> Option<Handle> {
        let flushed_ms = self.flushed_through_ms;
        let is_dead = |item: Item| item.header.is_dead(now, flushed_ms);
        let victim = self.hand.next_victim(&self.heap, &mut self.policy, is_dead)?;
        let item = self.heap.item(victim);
        self.policy.note_victim(&item.profile(), is_dead(item));
        Some(victim)
    }

    /// Starts loading what the next eviction will most likely touch, and returns that key's hash.
    #[inline]
    pub fn prefetch_next_victim(&self) -> Option<u64> {
        let next = self.hand.next_candidate(&self.heap)?;
        let hash = self.hash_of(next);
        self.index.line(hash).prefetch();
        // Most likely a new item will be written over it.
        self.heap.slabs.lines(next).prefetch();
        Some(hash)
    }

    /// Starts or stops keeping a family's quota, while it has no items.
    pub fn keep_quota(&mut self, family: FamilyId, on: bool) {
        self.ledger.follow(family, on);
    }

    /// What the latest operation owes, if it has taken a family over its cap.
    #[inline]
    pub fn take_debt(&mut self) -> Option<Debt> {
        // A plain `take` would write to the cache line on every read.
        self.ledger.debt?;
        self.ledger.debt.take()
    }

    /// The next to go of a family that has a quota, if a short search finds it.
    pub fn next_victim_in(&mut self, family: FamilyId, now: Now) -> Option<Handle> {
        self.ledger.hand(family)?.next_victim(
            &self.heap,
            &self.policy,
            self.flushed_through_ms,
            now,
        )
    }
}
