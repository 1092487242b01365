//! The thread that writes to flash. It keeps some memory free, so that no request has to evict.
//!
//! It copies victims out, writes them with no lock held, and leaves a stub in each item that has not
//! changed meanwhile. So a value is either in memory or wholly on the disk.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use memglass_engine::{Candidate, Item, Now, PAGE_BYTES, Victim};
use memglass_eviction::OCTAVE;
use memglass_families::FamilyId;
use memglass_flash::{Allowance, Purpose, Writer};

use super::reclaim::Reclaim;
use super::tier::Tier;
use crate::config::Config;
use crate::families::family_stats;
use crate::shards::Shards;
use crate::stats::held_by_region;

/// About this much is moved in one step, and copied in one hold of a lock.
const BATCH_BYTES: usize = 2 << 20;
const HOLD_BYTES: usize = 64 << 10;
const STUBS_PER_HOLD: usize = 32;
/// A threshold may turn out to have nothing left under it, and is then set anew.
const TRIES: usize = 3;
/// How often it frees empty regions and looks for unread families, and how long it rests after an error.
const REVIEW_MS: u64 = 1000;
/// Without a call, it still looks this often.
const IDLE_POLL: Duration = Duration::from_millis(200);
/// The search for idle values reads so many pages in a step, and rests so many times as long as it took.
const IDLE_PAGES_PER_STEP: usize = 256;
const IDLE_REST: u64 = 10;
/// A family is unread if fewer than one in so many of its writes have been read.
const UNREAD_ODDS: u64 = 20;
/// A stub would save nothing of a shorter value.
const MIN_VALUE_BYTES: usize = 32;

/// Which values are worth a place on flash.
struct Admission {
    lengths: RangeInclusive<usize>,
    /// The families that the write budget leaves out.
    is_unread: [bool; FamilyId::COUNT],
}

impl Admission {
    fn admits(&self, item: Item) -> bool {
        self.lengths.contains(&item.value_len())
            && (item.header().was_used() || !self.is_unread[item.header().family().index()])
    }
}

/// How far the search for idle values has come.
#[derive(Default)]
struct IdleSearch {
    shard: usize,
    page: usize,
    starts_ms: u64,
    busy_ms: u64,
}

/// Its state between steps.
pub struct Mover<'a> {
    shards: &'a Shards,
    tier: &'a Tier,
    daily_bytes: Option<u64>,
    writer: Writer<'a>,
    admission: Admission,
    reclaim: Option<Reclaim>,
    idle_search: IdleSearch,
    /// How many flushes it has seen.
    flushes: u64,
    next_review_ms: u64,
    rests_until_ms: u64,
    /// Whether it could write in its latest step.
    may_write: bool,
}

impl<'a> Mover<'a> {
    pub(crate) fn new(shards: &'a Shards, tier: &'a Tier, config: &Config) -> Self {
        Self {
            shards,
            tier,
            daily_bytes: config.flash.daily_writes,
            writer: Writer::new(tier.flash(), config.compression),
            admission: Admission { lengths: 0..=0, is_unread: [false; _] },
            reclaim: None,
            idle_search: IdleSearch::default(),
            flushes: shards.flushes().count(),
            next_review_ms: 0,
            rests_until_ms: 0,
            may_write: true,
        }
    }

    /// Does a little of its work. False if there was none. Unless the store `has_all_stubs`, some
    /// are yet to come from another process, and so no region can be taken for empty.
    pub fn step(&mut self, clock: impl Fn() -> Now, has_all_stubs: bool) -> bool {
        let (now, pool, flash) = (clock(), self.shards.pool(), self.tier.flash());
        pool.set_headroom(self.tier.headroom(pool));
        self.admission.lengths =
            (self.tier.item_size() as usize).max(MIN_VALUE_BYTES)..=flash.max_value_len();
        let flushes = self.shards.flushes().count();
        if std::mem::replace(&mut self.flushes, flushes) != flushes {
            self.writer.forget_values();
            self.next_review_ms = 0;
        }
        let allowance = flash.allowance(self.daily_bytes, now.unix_ms());
        if now.ms >= self.next_review_ms {
            self.review(allowance, has_all_stubs, now);
        }
        let may_write = allowance != Allowance::Spent && now.ms >= self.rests_until_ms;
        if std::mem::replace(&mut self.may_write, may_write) && !may_write {
            self.shards.for_each(now, |shard| shard.table_mut().spare_only_stubs());
        }
        let reclaimed = may_write && has_all_stubs && self.reclaim(now);
        let has_room = may_write && self.writer.has_room();
        let is_needed = pool.spare() < 0;
        let moved = has_room
            && if is_needed {
                (0..TRIES).any(|_| self.make_room(now))
            } else {
                self.move_idle_values(&clock)
            };
        let goes_on = reclaimed || moved || (has_room && !is_needed);
        self.tier.end_step(goes_on.then(|| clock().ms - now.ms));
        reclaimed || moved
    }

    /// Returns when there may be work.
    pub fn wait_for_work(&self) {
        self.shards.shortage().wait(IDLE_POLL);
    }

    fn review(&mut self, allowance: Allowance, has_all_stubs: bool, now: Now) {
        self.next_review_ms = now.ms + REVIEW_MS;
        // The region that is being emptied must not be opened again before that is over.
        if has_all_stubs && self.reclaim.is_none() {
            self.tier.flash().review(&held_by_region(self.shards));
            self.writer.tidy();
        }
        self.admission.is_unread.fill(false);
        if allowance == Allowance::Tight {
            for family in family_stats(self.shards, now) {
                self.admission.is_unread[family.id.index()] =
                    family.counters.writes_read < family.counters.writes / UNREAD_ODDS;
            }
        }
    }

    fn reclaim(&mut self, now: Now) -> bool {
        let (shards, flash) = (self.shards, self.tier.flash());
        if self.reclaim.is_none() && flash.is_short_of_space() {
            self.reclaim = flash.review(&held_by_region(shards)).map(Reclaim::of);
        }
        let Some(reclaim) = &mut self.reclaim else { return false };
        if reclaim.step(shards, flash, &mut self.writer, now) {
            self.rests_until_ms = now.ms + REVIEW_MS;
        }
        self.reclaim.take_if(|reclaim| reclaim.is_over(shards));
        true
    }

    /// Takes victims from the shards that have the least to lose. False if it could do nothing.
    fn make_room(&mut self, now: Now) -> bool {
        let (shards, pool) = (self.shards, self.shards.pool());
        let mut has_compacted = false;
        shards.for_each(now, |shard| {
            has_compacted |= shard.table_mut().compact();
            shard.table_mut().review_threshold(*self.admission.lengths.start(), now);
        });
        if pool.spare() >= 0 {
            return true;
        }
        let threshold_of = |number| (shards.coordinator().threshold_of(number), number);
        let mut order: Vec<_> = (0..shards.len()).map(threshold_of).collect();
        order.sort_unstable();

        let wanted = (self.tier.headroom(pool) * PAGE_BYTES / 2).clamp(PAGE_BYTES, BATCH_BYTES);
        let (mut batch, mut taken, mut bytes) = (Vec::new(), HashSet::new(), 0);
        for &(threshold, number) in &order {
            if bytes > 0 && threshold > order[0].0.saturating_add(OCTAVE) {
                break;
            }
            while bytes < wanted {
                let enough = wanted.min(bytes + HOLD_BYTES);
                let take = |victim: Victim| {
                    match victim {
                        Victim::Evicted(freed) => bytes += freed,
                        Victim::Copied(copy) if taken.insert(copy.key().hash()) => {
                            bytes += copy.value.plain_len();
                            batch.push(copy);
                        }
                        Victim::Copied(_) => {}
                    }
                    bytes < enough
                };
                shards.yield_to_requests();
                let admits = |item: Item| self.admission.admits(item);
                if !shards.with(number, now, |shard| shard.offer_victims(admits, take, now)) {
                    break;
                }
            }
        }
        let has_evicted = bytes > batch.iter().map(|copy| copy.value.plain_len()).sum();
        self.write(&batch, now) || has_evicted || has_compacted
    }

    fn move_idle_values(&mut self, clock: impl Fn() -> Now) -> bool {
        let (now, Self { shards, tier, admission, idle_search: search, .. }) =
            (clock(), &mut *self);
        let Some(age) = tier.item_age().filter(|_| now.ms >= search.starts_ms) else {
            return false;
        };
        let is_wanted = |item: Item| item.idle_seconds(now) >= age && admission.admits(item);
        let (mut batch, mut bytes, start) = (Vec::new(), 0, (search.shard, search.page));
        for _ in 0..IDLE_PAGES_PER_STEP {
            shards.yield_to_requests();
            let pages = shards.with(search.shard, now, |shard| {
                for copy in shard.table().candidates_on(search.page, is_wanted, now) {
                    bytes += copy.value.plain_len();
                    batch.push(copy);
                    if bytes >= BATCH_BYTES {
                        return None;
                    }
                }
                Some(shard.table().page_numbers())
            });
            let Some(pages) = pages else { break };
            search.page += 1;
            if search.page >= pages {
                (search.shard, search.page) = ((search.shard + 1) % shards.len(), 0);
            }
            if (search.shard, search.page) == (0, 0) {
                let rest_ms = std::mem::take(&mut search.busy_ms) * IDLE_REST;
                search.starts_ms = now.ms + rest_ms.max(IDLE_POLL.as_millis() as u64);
                break;
            }
        }
        search.busy_ms += clock().ms - now.ms;
        let has_advanced = start != (search.shard, search.page);
        self.write(&batch, now) || has_advanced
    }

    /// Writes values, and leaves their stubs. False if none was written.
    fn write(&mut self, batch: &[Candidate], now: Now) -> bool {
        for Candidate { value, .. } in batch {
            let plain = value.is_compressed().then(|| value.plain());
            let pieces = plain.as_deref().map_or(value.pieces(), Into::into);
            self.writer.push(pieces, Purpose::Demotion);
        }
        let (stubs, has_failed) = self.writer.finish();
        if has_failed {
            self.rests_until_ms = now.ms + REVIEW_MS;
        }
        let shard_of = |copy: &Candidate| self.shards.number_of(&copy.key());
        let written: Vec<_> =
            batch.iter().zip(stubs).filter_map(|(copy, stub)| Some((copy, stub?))).collect();
        let by_shard = written.chunk_by(|a, b| shard_of(a.0) == shard_of(b.0));
        for hold in by_shard.flat_map(|run| run.chunks(STUBS_PER_HOLD)) {
            self.shards.yield_to_requests();
            self.shards.with(shard_of(hold[0].0), now, |shard| {
                let table = shard.table_mut();
                hold.iter().for_each(|&(copy, stub)| table.leave_stub(copy, stub));
                table.compact_after_batch();
            });
        }
        !written.is_empty()
    }
}

/// No write may wait for a mover that has gone.
impl Drop for Mover<'_> {
    fn drop(&mut self) {
        self.tier.end_step(None);
    }
}
