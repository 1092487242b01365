//! One simulated cache: which sampled keys it holds, under the store's own eviction policy.

use std::cell::Cell;
use std::sync::Arc;

use memglass_families::FamilyId;

use super::event::{BANDS, CoarseTime};
use super::keys::{Keys, SampledKey};
use super::slots::{SLOTS, SlotSet};
use memglass_eviction::Eviction;
use memglass_eviction::{
    Coordinator, EPOCHS_PER_TURNOVER, Hand, Items, Model, Policy, Profile, Recency, Resident,
    Weights,
};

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
    deadline: CoarseTime,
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

    #[inline]
    fn profile(self, key: &SampledKey) -> Profile {
        let (bytes, was_used) = (key.bytes as usize, self.usage & Self::WAS_USED != 0);
        Profile {
            family: key.family,
            recency: self.recency(),
            bytes,
            size: bytes,
            was_used,
            serial: key.hash,
        }
    }
}

pub struct Miniature {
    capacity: usize,
    /// The uncompressed bytes held, and what each of them counts for.
    bytes: [usize; BANDS],
    weights: [f32; BANDS],
    /// By slot. That of a key that has left keeps its uses, and the epoch in place of the stamp.
    entries: Box<[Entry]>,
    present: SlotSet,
    departed: SlotSet,
    policy: Policy,
    coordinator: Arc<Coordinator>,
    hand: Hand<usize>,
    evictions_until_survey: u32,
    work: Cell<u64>,
}

impl Miniature {
    pub fn new(eviction: Eviction, weights: &Arc<Weights>, capacity: usize) -> Self {
        let coordinator = Arc::new(Coordinator::new(1, capacity));
        Self {
            capacity,
            bytes: [0; _],
            weights: [1.0; _],
            entries: vec![Entry::default(); SLOTS].into(),
            present: SlotSet::new(),
            departed: SlotSet::new(),
            policy: Policy::new(
                0,
                Model::for_order(eviction, COHORTS, weights),
                coordinator.clone(),
            ),
            coordinator,
            hand: Hand::default(),
            evictions_until_survey: 0,
            work: Cell::default(),
        }
    }

    /// The items looked at in search of victims, since the last call.
    pub fn take_work(&mut self) -> u64 {
        self.work.take()
    }

    /// After a cut, the next `insert` evicts.
    pub fn set_capacity(&mut self, bytes: usize, weights: [f32; BANDS]) {
        (self.capacity, self.weights) = (bytes, weights);
        // The policy counts uncompressed bytes.
        let stretch = (self.policy.bytes() + 1) as f32 / (self.load() + 1.0);
        let plain_bytes = (bytes as f32 * stretch) as usize;
        self.coordinator.set_memory_bytes(plain_bytes);
    }

    /// Whether it has a live item for the key. One that has expired is removed.
    pub fn has(&mut self, slot: usize, key: &SampledKey, now: CoarseTime) -> bool {
        if self.present.contains(slot) && self.entries[slot].deadline <= now {
            self.remove(slot, key);
        }
        self.present.contains(slot)
    }

    /// A present item is needed.
    pub fn note_use(&mut self, slot: usize, key: &SampledKey) {
        let profile = self.entries[slot].profile(key);
        let entry = &mut self.entries[slot];
        if !(profile.was_used && self.policy.is_current(profile.recency)) {
            entry.set_recency(self.policy.hit(&profile));
        }
        entry.usage |= Entry::WAS_USED;
    }

    pub fn set_deadline(&mut self, slot: usize, deadline: CoarseTime) {
        self.entries[slot].deadline = deadline;
    }

    pub fn deadline(&self, slot: usize) -> CoarseTime {
        self.entries[slot].deadline
    }

    /// Writes over a present item with one of the same size.
    pub fn overwrite(&mut self, slot: usize, key: &SampledKey, deadline: CoarseTime) {
        let profile = self.entries[slot].profile(key);
        self.entries[slot] = Entry { usage: 0, deadline };
        self.entries[slot]
            .set_recency(Recency { stamp: self.policy.renew(&profile), ..profile.recency });
    }

    /// Stores an absent key. One that left lately gets its uses back, as in the store.
    pub fn insert(
        &mut self,
        slot: usize,
        keys: &Keys,
        deadline: CoarseTime,
        is_fill: bool,
        now: CoarseTime,
    ) {
        let (bytes, band) = (keys.get(slot).bytes as usize, keys.get(slot).band.index());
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
        let profile = self.present.contains(slot).then(|| self.entries[slot].profile(key))?;
        self.bytes[key.band.index()] -= profile.bytes;
        self.present.remove(slot);
        Some(profile)
    }

    fn load(&self) -> f32 {
        self.bytes.iter().zip(self.weights).map(|(&bytes, weight)| bytes as f32 * weight).sum()
    }

    /// Removes an item or more, or gets on with the search for one.
    fn evict(&mut self, keys: &Keys, now: CoarseTime) {
        let may_survey = self.evictions_until_survey == 0 || self.hand.has_been_round();
        if may_survey && self.policy.needs_threshold() {
            self.evictions_until_survey = EVICTIONS_PER_SURVEY;
            return self.survey(keys, now);
        }
        let Self { entries, present, work, hand, policy, .. } = self;
        if let Some(slot) = hand.next_victim(&Slots { entries, present, keys, now, work }, policy) {
            self.evictions_until_survey = self.evictions_until_survey.saturating_sub(1);
            self.remove(slot, keys.get(slot));
        }
    }

    /// Sets the threshold from items at even steps through the bytes held. On the way it removes
    /// those that have expired, as the store's sweep would have.
    fn survey(&mut self, keys: &Keys, now: CoarseTime) {
        *self.work.get_mut() += self.policy.items() as u64 / 2 + SURVEY_WORK;
        let step = self.policy.bytes().div_ceil(SURVEY);
        let (mut drawn, mut held) = (Vec::with_capacity(SURVEY + 1), [0; FamilyId::COUNT]);
        let (mut from, mut passed) =
            (0, self.policy.stamp_at_age(0) as usize % SURVEY * step / SURVEY);
        while let Some(slot) = self.present.next_from(from) {
            from = slot + 1;
            let key = keys.get(slot);
            if self.has(slot, key, now) {
                held[key.family.index()] += u64::from(key.bytes);
                passed += key.bytes as usize;
                if passed >= step {
                    drawn.push((slot, (passed - passed % step) as f32 / key.bytes as f32));
                    passed %= step;
                }
            }
        }
        let Self { entries, present, work, hand, policy, .. } = self;
        hand.survey(&Slots { entries, present, keys, now, work }, &drawn, &held, policy);
    }
}

/// A miniature's items as the hand sees them at one time. They are all of one class.
struct Slots<'a> {
    entries: &'a [Entry],
    present: &'a SlotSet,
    keys: &'a Keys,
    now: CoarseTime,
    work: &'a Cell<u64>,
}

impl Items for Slots<'_> {
    type Handle = usize;
    const LARGE_BYTES: usize = usize::MAX;

    fn pages(&self) -> usize {
        SlotSet::PAGES
    }

    fn describe(&self, page: usize) -> Option<(usize, usize)> {
        self.present.on_page(page).next().map(|_| (0, 1))
    }

    fn class_of(&self, _slot: usize) -> usize {
        0
    }

    fn on_page(&self, page: usize) -> impl Iterator<Item = (usize, Resident)> {
        self.present.on_page(page).filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    fn get(&self, slot: usize) -> Option<Resident> {
        self.work.update(|work| work + 1);
        let entry = self.present.contains(slot).then(|| self.entries[slot])?;
        Some(Resident {
            profile: entry.profile(self.keys.get(slot)),
            is_dead: entry.deadline <= self.now,
        })
    }
}
