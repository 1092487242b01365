//! One shard's side of eviction: its clock, what it has to tell the model, and its threshold.

use std::sync::Arc;

use crate::cohort::{Age, Cohort, OCTAVE, Profile, Rank, Recency, Resident, log2};
use crate::coordinator::{Coordinator, EPOCHS_PER_TURNOVER};
use crate::model::{Lifetime, Model, OpenLifetime};
use crate::quotas::Quotas;
use crate::sample::{Sampled, VICTIM_SHARE, rank_at, with_ties};
use crate::small_families::{ByFamily, SmallFamilies};

/// The clock ticks this often while each item of a full shard is used once.
const TICKS_PER_ROUND: usize = 1024;
/// The size of an item, until there are some to go by.
const TYPICAL_ITEM_BYTES: usize = 1024;
const STAMP_MASK: u32 = (1 << Recency::STAMP_BITS) - 1;
/// A threshold is good for this many epochs, or until half of the bytes under it have gone.
const THRESHOLD_EPOCHS: u64 = 2;
/// Other shards go by it for longer, since a shard renews it only when it needs to evict.
const PUBLISHED_EPOCHS: u64 = 8;
/// A shard leaves the evicting to another whose items are worth this much less.
const RIVAL_MARGIN: Rank = OCTAVE;
/// Hits are divided by this power of the size. The full size would give a few more hits, but the
/// large values that it lets go are also the dearest to load again.
const SIZE_EXPONENT: (Rank, Rank) = (7, 8);
/// Lifts an item above all that are ranked on their merits alone.
const SPARED: Rank = 128 * OCTAVE;
/// Lifts the protected items of small families above those that are spared.
const PROTECTED: Rank = 3 * SPARED;
/// Lifts the items of a family that holds less than its reserve above all others.
const RESERVED: Rank = 8 * SPARED;
/// A shard whose other items hold less than this share has nothing else worth searching for.
const UNRESERVED_SHARE: f32 = 1.0 / 64.0;
/// Under every live item, yet apart from a threshold that has expired.
const DEAD: Rank = Rank::MIN + 1;
/// One item in so many is kept past its time, to find out whether hits come late.
const EXPLORER_ODDS: u64 = 128;
const EXPLORER_SHARE: f32 = 1.0 / 64.0;
/// Evidence counts half after so many turnovers of memory, or so many uses of each item.
const HALF_LIFE_TURNOVERS: f64 = 4.0;
const HALF_LIFE_USES: f64 = 256.0;
/// An item is not promising if it ranks among this share of a shard's bytes after so many ticks,
/// unless it expects so many hits.
const LEAVING_SHARE: f32 = 0.4;
const A_WHILE: u32 = TICKS_PER_ROUND as u32 / 4;
const PROMISING_HITS_PER_ROUND: f32 = 0.25;
/// Lifetimes go to the model this many at a time.
const LIFETIMES_PER_BATCH: usize = 256;
/// While memory would hold so many times what is in it, the model has long to learn, and hears of
/// only one lifetime in so many.
const ROOMY: usize = 4;
const ROOMY_WEIGHT: u8 = 16;

pub struct Policy {
    /// The low bits of `ticks`, which is all that an item keeps.
    clock: u32,
    uses_until_tick: usize,
    uses_per_tick: usize,
    items: usize,
    bytes: usize,
    /// `None` for LRU order.
    model: Option<Arc<Model>>,
    lifetimes: Vec<Lifetime>,
    /// One lifetime in so many is reported.
    lifetime_weight: u8,
    /// Epochs since the model last heard from this shard.
    unreported_epochs: u64,
    coordinator: Arc<Coordinator>,
    shard: usize,
    unreported_bytes: usize,
    epoch: u64,
    /// The clock at the start of this epoch, and of the one before.
    epoch_stamps: [u32; 2],
    explorer_age: u32,
    ticks: u64,
    small_families: SmallFamilies,
    threshold: Rank,
    /// An item that ranks above this will stay for a good while.
    staying_rank: Rank,
    /// How many more bytes may go, and until which epoch, before the threshold is found anew.
    allowance: usize,
    threshold_expires: u64,
    has_cheaper_rival: bool,
}

impl Policy {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize = SmallFamilies::BOXED_BYTES;

    pub fn new(shard: usize, model: Option<Arc<Model>>, coordinator: Arc<Coordinator>) -> Self {
        Self {
            clock: 0,
            uses_until_tick: 0,
            uses_per_tick: coordinator.items_per_shard(shard, TYPICAL_ITEM_BYTES) / TICKS_PER_ROUND
                + 1,
            items: 0,
            bytes: 0,
            model,
            lifetimes: Vec::with_capacity(2 * LIFETIMES_PER_BATCH),
            lifetime_weight: 1,
            unreported_epochs: 0,
            coordinator,
            shard,
            unreported_bytes: 0,
            epoch: 0,
            epoch_stamps: [0; 2],
            explorer_age: 0,
            ticks: 0,
            small_families: SmallFamilies::new(),
            threshold: Rank::MIN,
            staying_rank: Rank::MIN,
            allowance: 0,
            threshold_expires: 0,
            has_cheaper_rival: false,
        }
    }

    // What happens to items

    /// An item of `bytes` enters.
    #[inline(always)]
    pub fn admit(&mut self, bytes: usize) {
        debug_assert!(bytes > 0, "ranks and samples divide by an item's size");
        self.items += 1;
        self.bytes += bytes;
        self.unreported_bytes += bytes;
        if self.unreported_bytes * 4 * self.coordinator.shards() >= self.coordinator.epoch_bytes() {
            self.coordinator.note_written(std::mem::take(&mut self.unreported_bytes));
            // It may soon be the cheapest memory anywhere.
            if bytes * self.coordinator.shards() > self.coordinator.epoch_bytes() {
                self.coordinator.expire_by(self.shard, self.coordinator.epoch() + 2);
            }
        }
        self.follow_epoch();
        self.stamp();
    }

    /// An item leaves, for whatever reason.
    #[inline(always)]
    pub fn release(&mut self, item: &Profile) {
        self.disown(item);
        self.end_lifetime(item, false);
    }

    /// An item is no longer followed, which says nothing about its hits.
    #[inline(always)]
    pub fn disown(&mut self, item: &Profile) {
        self.items -= 1;
        self.bytes -= item.bytes;
    }

    /// An item is replaced where it lies. Returns the new one's stamp.
    #[inline]
    pub fn renew(&mut self, old: &Profile) -> u32 {
        self.end_lifetime(old, false);
        self.stamp()
    }

    /// An item has been compressed, or the reverse.
    pub fn resize(&mut self, old_bytes: usize, new_bytes: usize) {
        self.bytes = self.bytes + new_bytes - old_bytes;
    }

    /// Whether a use of an item would tell nothing new. Uses within one tick count as one.
    #[inline]
    pub fn is_current(&self, recency: Recency) -> bool {
        recency.stamp == self.clock
    }

    /// An item is used.
    #[inline(always)]
    pub fn hit(&mut self, item: &Profile) -> Recency {
        self.end_lifetime(item, true);
        Recency { uses: self.one_more_use(item.recency.uses), stamp: self.stamp() }
    }

    /// A use count after one more use. The higher counts stand for several uses each, so they are reached by chance.
    #[inline]
    pub fn one_more_use(&self, uses: u8) -> u8 {
        const ODDS: [u64; Cohort::USE_COUNTS] = [0, 0, 0, 0, 1, 3, 7, u64::MAX];
        let random = mix(self.moment());
        (uses + u8::from(random & ODDS[usize::from(uses)] == 0)).min(Recency::MAX_USES)
    }

    /// Ticks since an item was last used. An age past the clock's range wraps, and is then nearly
    /// always still a great age.
    #[inline]
    pub fn age(&self, stamp: u32) -> u32 {
        self.clock.wrapping_sub(stamp) & STAMP_MASK
    }

    /// The stamp of an item last used so many ticks ago.
    pub fn stamp_at_age(&self, ticks: u32) -> u32 {
        self.clock.wrapping_sub(ticks.min(STAMP_MASK / 2)) & STAMP_MASK
    }

    pub fn items(&self) -> usize {
        self.items
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn quotas(&self) -> &Arc<Quotas> {
        self.coordinator.quotas()
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether an item would repay some work on it: left alone for a while, it would still rank
    /// well, or expect a hit soon.
    pub fn is_promising(&self, item: &Profile) -> bool {
        let Some(model) = &self.model else { return true };
        let age = self.age(item.recency.stamp).max(A_WHILE);
        let later = &Profile {
            recency: Recency { stamp: self.stamp_at_age(age), ..item.recency },
            ..*item
        };
        self.merit(later) + self.bonus(later) >= self.staying_rank
            || model.worth(later, Age::of(age))
                >= log2(PROMISING_HITS_PER_ROUND / TICKS_PER_ROUND as f32)
    }

    // Choosing victims

    /// Whether a sampled item stays for its family's sake.
    pub(crate) fn is_kept_by_family<T>(sampled: &Sampled<T>) -> bool {
        sampled.rank > PROTECTED - SPARED / 2
    }

    /// Whether an item may go.
    #[inline(always)]
    pub(crate) fn lets_go(&self, Resident { profile, is_dead }: &Resident) -> bool {
        // Most items stay on their merit alone.
        let merit = self.merit(profile);
        (merit <= self.threshold && merit + self.bonus(profile) <= self.threshold) || *is_dead
    }

    #[inline(always)]
    fn bonus(&self, item: &Profile) -> Rank {
        let reserved = Rank::from(self.coordinator.quotas().protects(item.family));
        self.spared(item) + reserved * RESERVED
    }

    /// An item's rank by its expected hits alone.
    #[inline(always)]
    pub fn merit(&self, item: &Profile) -> Rank {
        let age = Age::of(self.age(item.recency.stamp));
        let Some(model) = &self.model else { return -age.as_rank() };
        let room = log2(item.bytes as f32) * SIZE_EXPONENT.0 / SIZE_EXPONENT.1;
        model.worth(item, age) - room
    }

    #[inline(always)]
    fn spared(&self, item: &Profile) -> Rank {
        if self.model.is_none() {
            return 0;
        }
        if self.small_families.protects(item.family, self.last_used(item)) {
            return PROTECTED;
        }
        // A value that was just stored must still be there when its writer comes to read it.
        let is_new =
            !item.was_used && self.age(item.recency.stamp) <= self.age(self.epoch_stamps[1]);
        SPARED * if is_new { 2 } else { Rank::from(self.is_exploring(item)) }
    }

    /// The tick of an item's last use, unless that was before the first, as in a snapshot.
    #[inline]
    fn last_used(&self, item: &Profile) -> Option<u64> {
        self.ticks.checked_sub(self.age(item.recency.stamp).into())
    }

    /// Whether a survey must come before the next eviction.
    #[inline(always)]
    pub fn needs_threshold(&mut self) -> bool {
        self.follow_epoch();
        self.allowance == 0
            || self.epoch >= self.threshold_expires
            || self.coordinator.threshold_of(self.shard) == Rank::MIN
    }

    /// An item that may go is about to.
    #[inline]
    pub(crate) fn note_victim(&mut self, Resident { profile: item, is_dead }: &Resident) {
        self.allowance = self.allowance.saturating_sub(item.bytes);
        if !is_dead {
            self.small_families.note_eviction(item, self.last_used(item));
        }
    }

    pub(crate) fn discard_threshold(&mut self) {
        self.allowance = 0;
    }

    /// Whether another shard had much less to lose, when the threshold was set.
    #[inline]
    pub fn has_cheaper_rival(&self) -> bool {
        self.has_cheaper_rival
    }

    /// Ranks a sample of the items, sorts it from the highest down, and finds the threshold.
    /// Returns the items that stay, and those that may go.
    pub(crate) fn set_threshold<'a, T>(
        &mut self,
        sample: &'a mut [Sampled<T>],
        held: &ByFamily,
    ) -> (&'a [Sampled<T>], &'a [Sampled<T>]) {
        let total: f32 = sample.iter().map(Sampled::bytes).sum();
        self.report_lifetimes();
        if let Some(model) = &self.model {
            model.survey(sample.iter().map(|sampled| OpenLifetime {
                cohort: Cohort::of(&sampled.resident.profile),
                bucket: Age::of(self.age(sampled.resident.profile.recency.stamp)).bucket(),
                items: sampled.count * self.coordinator.shards() as f32,
                share_of_memory: sampled.bytes() / total,
            }));
            let (totals, memory_bytes) =
                (self.coordinator.totals(), self.coordinator.memory_bytes() as u64);
            self.small_families.review(held, totals, memory_bytes, self.ticks);
        }
        self.pace_explorers(sample, total);
        for sampled in sample.iter_mut() {
            let Resident { profile, is_dead } = &sampled.resident;
            sampled.rank = if *is_dead { DEAD } else { self.merit(profile) + self.bonus(profile) };
        }
        sample.sort_unstable_by_key(|sampled| std::cmp::Reverse(sampled.rank));
        let unreserved = &sample[sample.partition_point(|it| it.rank > RESERVED / 2)..];
        let unreserved_bytes: f32 = unreserved.iter().map(Sampled::bytes).sum();
        let (eligible, eligible_bytes) = if unreserved_bytes < total * UNRESERVED_SHARE {
            (&*sample, total)
        } else {
            (unreserved, unreserved_bytes)
        };
        // A quarter at most, where reserves leave little, so that the best of the rest still stay.
        let wanted = (total * VICTIM_SHARE).min(eligible_bytes / 4.0);
        let (threshold, victim_bytes) = match (rank_at(eligible, wanted), &self.model) {
            (None, _) => (Rank::MAX, wanted),
            (Some(rank), None) => (rank, wanted),
            (Some(rank), Some(_)) => with_ties(eligible, (rank, wanted), eligible_bytes),
        };
        self.threshold = threshold;
        self.staying_rank = rank_at(eligible, eligible_bytes * LEAVING_SHARE)
            .map_or(Rank::MIN, |it| it.min(SPARED / 2));
        self.allowance = (victim_bytes / 2.0) as usize + 1;
        self.threshold_expires = self.epoch + THRESHOLD_EPOCHS;
        let new: f32 =
            sample.iter().filter(|sampled| sampled.rank > SPARED).map(Sampled::bytes).sum();
        let epochs = if new > total * VICTIM_SHARE { THRESHOLD_EPOCHS } else { PUBLISHED_EPOCHS };
        self.coordinator.publish(self.shard, self.threshold, self.coordinator.epoch() + epochs);
        self.has_cheaper_rival =
            self.coordinator.lowest_threshold() < self.threshold.saturating_sub(RIVAL_MARGIN);
        sample.split_at(sample.partition_point(|sampled| sampled.rank > threshold))
    }

    #[inline]
    fn is_exploring(&self, item: &Profile) -> bool {
        mix(item.serial).is_multiple_of(EXPLORER_ODDS)
            && self.age(item.recency.stamp) < self.explorer_age
    }

    /// Lets explorers grow as old as their share of memory allows.
    fn pace_explorers<T>(&mut self, sample: &[Sampled<T>], total: f32) {
        let exploring =
            sample.iter().filter(|sampled| self.is_exploring(&sampled.resident.profile));
        let age = self.explorer_age.max(TICKS_PER_ROUND as u32 / 16);
        self.explorer_age = if exploring.map(Sampled::bytes).sum::<f32>() > total * EXPLORER_SHARE {
            age - age / 8
        } else {
            (age + age / 16).min(STAMP_MASK / 2)
        };
    }

    #[inline]
    fn stamp(&mut self) -> u32 {
        if self.uses_until_tick == 0 {
            self.tick();
        }
        self.uses_until_tick -= 1;
        self.clock
    }

    /// A number that differs from one use to the next.
    #[inline(always)]
    fn moment(&self) -> u64 {
        u64::from(self.clock) << 32 | self.uses_until_tick as u64
    }

    fn tick(&mut self) {
        let is_roomy =
            self.bytes * ROOMY * self.coordinator.shards() < self.coordinator.memory_bytes();
        self.lifetime_weight = if is_roomy { ROOMY_WEIGHT } else { 1 };
        self.ticks += 1;
        self.clock = self.ticks as u32 & STAMP_MASK;
        self.uses_until_tick = self.uses_per_tick;
    }

    #[inline(always)]
    fn follow_epoch(&mut self) {
        let passed = self.coordinator.epoch() - self.epoch;
        if passed > 0 {
            let item_bytes = self.bytes.checked_div(self.items).unwrap_or(0);
            self.uses_per_tick =
                self.coordinator.items_per_shard(self.shard, item_bytes) / TICKS_PER_ROUND + 1;
            self.tick();
            self.epoch_stamps =
                [self.clock, if passed == 1 { self.epoch_stamps[0] } else { self.clock }];
            self.epoch += passed;
            self.unreported_epochs += passed;
        }
    }

    #[inline(always)]
    fn end_lifetime(&mut self, item: &Profile, hit: bool) {
        let weight = self.lifetime_weight;
        if mix(self.moment() ^ item.serial) & u64::from(weight - 1) != 0 {
            return;
        }
        let bucket = Age::of(self.age(item.recency.stamp)).bucket() as u8;
        self.lifetimes.push(Lifetime { cohort: Cohort::of(item), bucket, hit, weight });
        if self.lifetimes.len().is_multiple_of(LIFETIMES_PER_BATCH) {
            self.report_lifetimes();
        }
    }

    #[cold]
    fn report_lifetimes(&mut self) {
        let turnovers = self.unreported_epochs as f64 / EPOCHS_PER_TURNOVER as f64;
        let lifetimes = self.lifetimes.len() * usize::from(self.lifetime_weight);
        let uses = lifetimes as f64 / (self.items + TICKS_PER_ROUND) as f64;
        let half_lives = (turnovers / HALF_LIFE_TURNOVERS + uses / HALF_LIFE_USES)
            / self.coordinator.shards() as f64;
        let learned =
            self.model.as_ref().is_none_or(|model| model.learn(&self.lifetimes, half_lives));
        if learned || self.lifetimes.len() == self.lifetimes.capacity() {
            self.lifetimes.clear();
            self.unreported_epochs = 0;
        }
    }
}

/// Spreads a counter's few changing bits over the low ones.
#[inline]
fn mix(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
}
