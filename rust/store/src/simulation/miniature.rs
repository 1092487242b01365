//! One simulated cache: which sampled keys it holds, under the store's own eviction policy.

use std::sync::Arc;

use memglass_families::FamilyId;

use super::event::{BANDS, Eighths};
use super::keys::{Keys, SampledKey};
use super::slots::{SLOTS, SlotSet};
use crate::config::Eviction;
use crate::eviction::{EPOCHS_PER_TURNOVER, Market, Model, Policy, Profile, Recency, Sampled};

/// The most cohorts that its model follows. A sample could not teach it many more.
const COHORTS: usize = 128;
/// Items that a threshold is found from.
const SURVEY: usize = 96;
/// A threshold serves for so many evictions at least, or a small sample would cost as much as a
/// large one.
const EVICTIONS_PER_SURVEY: u32 = 32;
/// The work of a survey, apart from its pass over the items, counted in items looked at.
const SURVEY_WORK: u64 = 800;

/// What one cache knows of a key, packed as `| was used: 1 | uses: 3 | stamp or epoch |`.
#[derive(Clone, Copy, Default)]
struct Entry {
    usage: u32,
    deadline: Eighths,
}

impl Entry {
    const WAS_USED: u32 = 1 << 31;
    const STAMP_MASK: u32 = (1 << Recency::STAMP_BITS) - 1;

    fn recency(self) -> Recency {
        let uses = (self.usage >> Recency::STAMP_BITS) as u8 & Recency::MAX_USES;
        Recency { stamp: self.usage & Self::STAMP_MASK, uses }
    }

    fn set_recency(&mut self, Recency { stamp, uses }: Recency) {
        self.usage = self.usage & Self::WAS_USED
            | u32::from(uses) << Recency::STAMP_BITS
            | stamp & Self::STAMP_MASK;
    }
}

pub struct Miniature {
    capacity: usize,
    /// The uncompressed bytes held, and what each of them counts for.
    bytes: [usize; BANDS],
    prices: [f32; BANDS],
    /// By slot. That of a key that has left keeps its uses, and the epoch in place of the stamp.
    entries: Box<[Entry]>,
    present: SlotSet,
    departed: SlotSet,
    policy: Policy,
    market: Arc<Market>,
    hand: usize,
    evictions_until_survey: u32,
    /// Items looked at in search of victims, since it was last taken.
    pub work: u64,
}

impl Miniature {
    pub fn new(eviction: Eviction, capacity: usize) -> Self {
        let model = match eviction {
            Eviction::Learned => Some(Arc::new(Model::following(COHORTS))),
            Eviction::Lru => None,
        };
        let market = Arc::new(Market::new(1, capacity));
        Self {
            capacity,
            bytes: [0; _],
            prices: [1.0; _],
            entries: vec![Entry::default(); SLOTS].into(),
            present: SlotSet::new(),
            departed: SlotSet::new(),
            policy: Policy::new(0, model, market.clone()),
            market,
            hand: 0,
            evictions_until_survey: 0,
            work: 0,
        }
    }

    /// After a cut, the next `insert` evicts.
    pub fn set_capacity(&mut self, bytes: usize, prices: [f32; BANDS]) {
        (self.capacity, self.prices) = (bytes, prices);
        // The policy counts uncompressed bytes.
        let stretch = (self.policy.bytes() + 1) as f32 / (self.load() + 1.0);
        let plain_bytes = (bytes as f32 * stretch) as usize;
        self.market.set_memory_bytes(plain_bytes.max(EPOCHS_PER_TURNOVER as usize));
    }

    /// Whether it has a live item for the key. One that has expired is removed.
    pub fn has(&mut self, slot: usize, key: &SampledKey, now: Eighths) -> bool {
        if self.present.contains(slot) && self.entries[slot].deadline <= now {
            self.remove(slot, key);
        }
        self.present.contains(slot)
    }

    /// A present item is needed.
    pub fn note_use(&mut self, slot: usize, key: &SampledKey) {
        let profile = self.profile(slot, key);
        let entry = &mut self.entries[slot];
        if !(profile.was_used && self.policy.is_current(profile.recency)) {
            entry.set_recency(self.policy.hit(&profile));
        }
        entry.usage |= Entry::WAS_USED;
    }

    pub fn set_deadline(&mut self, slot: usize, deadline: Eighths) {
        self.entries[slot].deadline = deadline;
    }

    pub fn deadline(&self, slot: usize) -> Eighths {
        self.entries[slot].deadline
    }

    /// Writes over a present item with one of the same size.
    pub fn overwrite(&mut self, slot: usize, key: &SampledKey, deadline: Eighths) {
        let profile = self.profile(slot, key);
        self.entries[slot] = Entry { usage: 0, deadline };
        self.entries[slot]
            .set_recency(Recency { stamp: self.policy.renew(&profile), ..profile.recency });
    }

    /// Stores an absent key. One that left lately gets its uses back, as in the store.
    pub fn insert(
        &mut self,
        slot: usize,
        keys: &Keys,
        deadline: Eighths,
        is_fill: bool,
        now: Eighths,
    ) {
        let (bytes, band) = (keys.get(slot).bytes as usize, keys.get(slot).band.index());
        debug_assert!(bytes > 0, "a survey steps through the bytes held");
        self.bytes[band] += bytes;
        while self.policy.items() > 0 && self.load() > self.capacity as f32 {
            self.evict(keys, now);
        }
        let Recency { stamp: left, uses } = self.entries[slot].recency();
        let epochs_away = (self.policy.epoch() as u32).wrapping_sub(left) & Entry::STAMP_MASK;
        let is_back = self.departed.contains(slot) && u64::from(epochs_away) <= EPOCHS_PER_TURNOVER;
        let uses = match (is_back, is_fill) {
            (true, true) => self.policy.one_more_use(uses),
            (true, false) => uses,
            (false, _) => 0,
        };
        self.policy.admit(bytes);
        self.entries[slot] = Entry { usage: 0, deadline };
        self.entries[slot].set_recency(Recency { stamp: self.policy.stamp_at_age(0), uses });
        self.present.insert(slot);
    }

    /// Removes the key's item, if it has one.
    pub fn remove(&mut self, slot: usize, key: &SampledKey) {
        if let Some(profile) = self.take_out(slot, key) {
            self.policy.release(&profile);
            self.entries[slot]
                .set_recency(Recency { stamp: self.policy.epoch() as u32, ..profile.recency });
            self.departed.insert(slot);
        }
    }

    /// The slot is about to stand for another key. The model must not hear of it, or a smaller
    /// sample would teach it that such items leave without a hit.
    pub fn forget(&mut self, slot: usize, key: &SampledKey) {
        if let Some(profile) = self.take_out(slot, key) {
            self.policy.disown(&profile);
        }
        self.departed.remove(slot);
    }

    pub fn flush(&mut self, keys: &Keys) {
        let mut from = 0;
        while let Some(slot) = self.present.next_from(from) {
            self.remove(slot, keys.get(slot));
            from = slot;
        }
    }

    /// The key's item, if it had one. The caller tells the policy.
    fn take_out(&mut self, slot: usize, key: &SampledKey) -> Option<Profile> {
        let profile = self.present.contains(slot).then(|| self.profile(slot, key))?;
        self.bytes[key.band.index()] -= profile.bytes;
        self.present.remove(slot);
        Some(profile)
    }

    fn load(&self) -> f32 {
        self.bytes.iter().zip(self.prices).map(|(&bytes, price)| bytes as f32 * price).sum()
    }

    /// Removes an item or more, or finds that the threshold must be set anew.
    fn evict(&mut self, keys: &Keys, now: Eighths) {
        if self.evictions_until_survey > 0 {
            self.evictions_until_survey -= 1;
        } else if self.policy.needs_threshold() {
            self.evictions_until_survey = EVICTIONS_PER_SURVEY;
            if self.survey(keys, now) {
                return;
            }
        }
        for _ in 0..self.policy.items() {
            let next = self.present.next_from(self.hand + 1).or_else(|| self.present.next_from(0));
            let Some(slot) = next else { break };
            (self.hand, self.work) = (slot, self.work + 1);
            let profile = self.profile(slot, keys.get(slot));
            let is_dead = self.entries[slot].deadline <= now;
            if is_dead || self.policy.is_under_threshold(&profile) {
                self.policy.note_victim(&profile, is_dead);
                return self.remove(slot, keys.get(slot));
            }
        }
        self.policy.discard_threshold();
        self.evictions_until_survey = 0;
    }

    /// Sets the threshold from items at even steps through the bytes held. On the way it removes
    /// those that have expired, as the store's sweep would have. True if there were any.
    fn survey(&mut self, keys: &Keys, now: Eighths) -> bool {
        let (items, step) = (self.policy.items(), self.policy.bytes().div_ceil(SURVEY));
        let (mut sample, mut held) = (Vec::with_capacity(SURVEY + 1), [0; FamilyId::COUNT]);
        let (mut from, mut passed) = (0, self.hand * step / SLOTS);
        while let Some(slot) = self.present.next_from(from) {
            from = slot + 1;
            let key = keys.get(slot);
            if self.has(slot, key, now) {
                held[key.family.index()] += u64::from(key.bytes);
                passed += key.bytes as usize;
                if passed >= step {
                    let count = (passed - passed % step) as f32 / key.bytes as f32;
                    let profile = self.profile(slot, key);
                    sample.push(Sampled { item: (), profile, count, is_dead: false, rank: 0 });
                    passed %= step;
                }
            }
        }
        self.work += items as u64 / 2 + SURVEY_WORK;
        if !sample.is_empty() {
            self.policy.set_threshold(&mut sample, &held);
        }
        self.policy.items() < items
    }

    #[inline]
    fn profile(&self, slot: usize, key: &SampledKey) -> Profile {
        let entry = self.entries[slot];
        Profile {
            family: key.family,
            recency: entry.recency(),
            bytes: key.bytes as usize,
            size: key.bytes as usize,
            was_used: entry.usage & Entry::WAS_USED != 0,
            serial: key.hash,
        }
    }
}
