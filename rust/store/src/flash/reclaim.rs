//! Emptying a region: each stub that points into it is given a new record, or evicted.
//!
//! The stubs are found in memory, so what the disk returns decides nothing, and only the values that
//! stay are read.

use memglass_engine::{Key, Now, Stub};
use memglass_eviction::Rank;
use memglass_flash::{Count, Flash, Purpose, Victim, Writer};

use crate::shard::Shard;
use crate::shards::Shards;

/// One step reads so many pages of stubs at most, and rewrites about so many bytes of values.
const PAGES_PER_STEP: usize = 64;
const BYTES_PER_STEP: usize = 2 << 20;
/// A full file gains at least this part of each region, however much its items are worth.
const FREED_SHARE: u64 = 4;

/// An item that is to be written again.
struct Survivor {
    key: Box<[u8]>,
    hash: u64,
    stub: Stub,
}

/// A region, and how far it has been emptied.
pub struct Reclaim {
    victim: Victim,
    shard: usize,
    page: usize,
    /// That shard's, once it is known.
    threshold: Option<Rank>,
    rescued_bytes: u64,
    has_evicted: bool,
}

impl Reclaim {
    pub fn of(victim: Victim) -> Self {
        Self { victim, shard: 0, page: 0, threshold: None, rescued_bytes: 0, has_evicted: false }
    }

    pub fn is_over(&self, shards: &Shards) -> bool {
        self.shard == shards.len()
    }

    /// Does a little of it. True if a write has failed.
    pub fn step(&mut self, shards: &Shards, flash: &Flash, writer: &mut Writer, now: Now) -> bool {
        let mut survivors = Vec::new();
        for _ in 0..PAGES_PER_STEP {
            shards.yield_to_requests();
            let (number, count) = (self.shard, shards.len());
            let sift = |shard: &mut Shard| self.sift(shard, count, flash, &mut survivors, now);
            if number == count || !shards.with(number, now, sift) {
                break;
            }
        }
        let has_failed = self.rescue(survivors, shards, flash, writer, now);
        if self.is_over(shards) {
            flash.counters().add(Count::RegionsEvicted, self.has_evicted.into());
        }
        has_failed
    }

    /// Evicts the items of one page that are not to stay, and adds the others to `survivors`. False
    /// if those must be written before it goes on.
    fn sift(
        &mut self,
        shard: &mut Shard,
        shards: usize,
        flash: &Flash,
        survivors: &mut Vec<Survivor>,
        now: Now,
    ) -> bool {
        let Some((page, heads)) = shard.table_mut().stubs_into(self.victim.region, self.page)
        else {
            (self.shard, self.page, self.threshold) = (self.shard + 1, 0, None);
            return true;
        };
        // It has been round, and would meet the survivors again.
        if page < self.page && !survivors.is_empty() {
            return false;
        }
        let share = self.victim.capacity - self.victim.capacity / FREED_SHARE;
        let most = share * (self.shard as u64 + 1) / shards as u64;
        let mut bytes: usize = survivors.iter().map(|it| it.stub.prefix().plain_len()).sum();
        self.page = page;
        for head in heads {
            if bytes >= BYTES_PER_STEP {
                return false;
            }
            let stays = self.victim.keeps_all
                || self.rescued_bytes < most
                    && *self.threshold.get_or_insert_with(|| shard.table_mut().flash_threshold())
                        < shard.table().flash_worth(head);
            let (table, item) = (shard.table(), shard.table().item(head));
            let stub = item.stub().expect("it points into the region");
            if table.is_dead(head, now) {
                shard.evict(head, now);
            } else if stays {
                survivors.push(Survivor {
                    key: item.key().into(),
                    hash: table.hash_of(head),
                    stub,
                });
                self.rescued_bytes += stub.footprint();
                bytes += stub.prefix().plain_len();
            } else {
                shard.evict(head, now);
                self.count_eviction(stub, flash);
            }
        }
        self.page = page + 1;
        true
    }

    fn rescue(
        &mut self,
        mut survivors: Vec<Survivor>,
        shards: &Shards,
        flash: &Flash,
        writer: &mut Writer,
        now: Now,
    ) -> bool {
        survivors.sort_unstable_by_key(|survivor| survivor.stub.offset());
        let stubs: Vec<_> = survivors.iter().map(|survivor| survivor.stub).collect();
        let mut faults = Vec::new();
        flash.load_each(&stubs, |loaded| {
            faults.push(loaded.map(|it| writer.push(it.pieces(), Purpose::Rescue)).err());
        });
        let (written, has_failed) = writer.finish();
        let mut written = written.into_iter();
        for (Survivor { key, hash, stub, .. }, fault) in survivors.into_iter().zip(faults) {
            let key = Key::hashed(&key, hash);
            let new = fault.is_none().then(|| written.next().flatten()).flatten();
            shards.with(shards.number_of(&key), now, |shard| match (new, &fault) {
                (Some(new), _) => {
                    shard.table_mut().replace_stub(key, stub, new);
                    flash.counters().add(Count::Rescues, 1);
                }
                _ if !shard.evict_stub(key, stub, now) => {}
                (None, Some(fault)) => flash.counters().count_loss(fault),
                (None, None) => self.count_eviction(stub, flash),
            });
        }
        has_failed
    }

    fn count_eviction(&mut self, stub: Stub, flash: &Flash) {
        self.has_evicted = true;
        flash.counters().add(Count::Evictions, 1);
        flash.counters().add(Count::BytesEvicted, stub.footprint());
    }
}
