//! Paying for a write afterwards: freeing the pages that it has overdrawn, or trimming its family.

use memglass_engine::Now;
use memglass_eviction::Debt;
use memglass_families::FamilyId;

use super::locks::{Overdraft, Shards};
use crate::shard::Shard;

/// With so many items of a family, a shard's worst is as bad as any other shard's.
const ENOUGH_TO_CHOOSE_FROM: u64 = 32;

impl Shards {
    /// Frees pages, in at most `holds` holds of a lock. False if more is owed after that.
    #[inline(always)]
    pub fn pay(&self, Overdraft(owed): &mut Overdraft, mut holds: usize, now: Now) -> bool {
        while *owed > 0 && self.pool().balance() < 0 {
            if holds == 0 {
                return false;
            }
            let Some(freed) = self.reclaim(*owed, now) else { break };
            (*owed, holds) = (*owed - freed, holds - 1);
        }
        true
    }

    /// Has the shard with the least to lose free up to `wanted` pages, in one hold of its lock.
    /// Returns the pages freed, or `None` if no shard can do anything.
    #[cold]
    pub fn reclaim(&self, wanted: isize, now: Now) -> Option<isize> {
        let wanted = wanted.min(-self.pool().balance());
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_cached_key(|&number| self.coordinator().threshold_of(number));
        order.into_iter().find_map(|number| {
            self.with(number, now, |shard| {
                shard.free_pages(wanted, now).then(|| -shard.table_mut().settle())
            })
        })
    }

    /// Evicts a family's items until the debt is paid, or the family is within its cap.
    #[cold]
    pub fn trim(&self, Debt { family, mut bytes }: Debt, debtor: usize, now: Now) {
        let quotas = self.coordinator().quotas();
        let has_its_share = |shard: &Shard| {
            let own = shard.table().inventory().of_family(family);
            own.items >= ENOUGH_TO_CHOOSE_FROM
                && own.bytes * self.len() as u64 >= quotas.held(family) / 4 * 3
        };
        while let wanted @ 1.. = bytes.min(quotas.excess(family)) {
            let trim = |shard: &mut Shard| shard.trim(family, wanted, now);
            let freed = (self.with(debtor, now, |shard| has_its_share(shard).then(|| trim(shard))))
                .or_else(|| Some(self.with(self.with_idlest_victim(family, now)?, now, trim)));
            let Some(freed) = freed else { return };
            bytes = bytes.saturating_sub(freed);
        }
    }

    /// The shard whose next victim in a family was used longest ago, or that has yet to find one.
    fn with_idlest_victim(&self, family: FamilyId, now: Now) -> Option<usize> {
        let victims = self.each().enumerate().filter_map(|(number, mut shard)| {
            let table = shard.table_mut();
            (table.inventory().of_family(family).items > 0).then(|| {
                let victim =
                    table.next_victim_in(family, now).map(|head| table.item(head).header());
                (victim.map(|header| (header.accessed_seconds(), header.written_ms())), number)
            })
        });
        victims.min().map(|(_, number)| number)
    }
}
