//! Plays sampled events to a miniature of each size, and keeps the sample within its bounds.

use std::cmp::Ordering;
use std::sync::Arc;

use super::event::{CoarseTime, Event, Kind, Outline, Rate};
use super::keys::Keys;
use super::miniature::Miniature;
use super::misses::{FACTORS, Misses, SizeCurve};
use super::sampler::{ReadCounts, Sampler, Sampling};
use super::scale::{CacheContents, Scale};
use super::slots::SLOTS;
use memglass_engine::Now;
use memglass_eviction::{Eviction, Weights};
use memglass_sync::Signal;

/// Without a whole batch of events, it still catches up this often.
const MAX_LAG_MS: u64 = 1000;
/// Work is counted in items looked at in search of victims. This is about 1% of a core.
const WORK_PER_MS: u64 = 400;
/// So much of the allowance can be saved up for a burst.
const BURST_WORK: u64 = 8000 * WORK_PER_MS;
/// What a lower rate gets, to show whether it is low enough.
const TRIAL_WORK: u64 = 200 * WORK_PER_MS;

/// Counts halve in this time, and also once each key has been read so many times on average.
const HALF_LIFE_MS: f64 = 15.0 * 60_000.0;
const HALF_LIFE_READS_PER_KEY: f64 = 16.0;
const MIN_HALF_LIFE_READS: f64 = 50_000.0;
/// Keys that join the sample take a while to settle in, so the rate rises this often at most.
const MS_PER_RISE: u64 = 60_000;

pub struct Simulator {
    sampling: Arc<Sampling>,
    keys: Keys,
    miniatures: [Miniature; FACTORS.len()],
    misses: Misses,
    /// The samplers' rate, as far as `keys` has followed it.
    rate: Rate,
    scale: Scale,
    latest_ms: u64,
    saved_work: u64,
    /// When a higher rate was last considered, and the work done since.
    period_start_ms: u64,
    period_work: u64,
}

impl Simulator {
    /// `signal` is raised when there are events to play.
    pub fn new(
        signal: Arc<Signal>,
        eviction: Eviction,
        weights: &Arc<Weights>,
        memory_bytes: usize,
        now: Now,
    ) -> Self {
        let sampling = Arc::new(Sampling::new(signal));
        let miniature =
            |factor| Miniature::new(eviction, weights, (memory_bytes as f64 * factor) as usize);
        Self {
            rate: sampling.rate(),
            sampling,
            keys: Keys::new(),
            miniatures: FACTORS.map(miniature),
            misses: Misses::default(),
            scale: Scale::new(memory_bytes),
            latest_ms: now.ms,
            saved_work: BURST_WORK,
            period_start_ms: now.ms,
            period_work: 0,
        }
    }

    /// For one of so many shards to tell it of its requests.
    pub fn sampler(&self, shards: usize) -> Sampler {
        Sampler::new(self.sampling.clone(), shards)
    }

    /// Whether it is time to `catch_up`.
    pub fn is_due(&self, now: Now) -> bool {
        self.sampling.take_batch_notice() || now.ms >= self.latest_ms + MAX_LAG_MS
    }

    pub fn curve(&self, memory_bytes: usize) -> SizeCurve {
        self.misses.curve(memory_bytes, self.rate.share())
    }

    /// Forgets the reads so far. The miniatures stay warm.
    pub fn reset(&mut self) {
        self.misses = Misses::default();
    }

    /// Plays the events that the shards have handed over.
    pub fn catch_up(&mut self, now: Now, mut contents: CacheContents) {
        let events = contents.take_events();
        let elapsed_ms = now.ms.saturating_sub(self.latest_ms);
        self.latest_ms += elapsed_ms;
        self.fade(contents.reads(), elapsed_ms);
        self.misses.count_real(contents.reads(), self.rate.share());

        // A buffer that overflowed has lowered it.
        let start = events.first().map_or(CoarseTime::at(now), |event| event.at);
        self.set_rate(self.sampling.rate(), start);
        let mut work = 0;
        for event in events {
            if self.keys.len() == SLOTS {
                self.make_room(event.at);
            }
            if self.rate.includes(event.hash) {
                self.play(&event);
                work += work_of(event.kind);
            }
        }
        self.scale.calibrate(&contents, self.keys.held_by_band(), self.rate);
        work += self.miniatures.iter_mut().map(|it| it.take_work()).sum::<u64>();
        self.pace(work, elapsed_ms, now);
    }

    fn fade(&mut self, reads: ReadCounts, elapsed_ms: u64) {
        let all_keys = self.keys.len() as f64 / self.rate.share();
        let half_life_reads = (all_keys * HALF_LIFE_READS_PER_KEY).max(MIN_HALF_LIFE_READS);
        let by_reads = (reads.hits + reads.misses) as f64 / half_life_reads;
        self.misses.fade(by_reads + elapsed_ms as f64 / HALF_LIFE_MS);
    }

    // What requests do

    fn play(&mut self, event: &Event) {
        let slot = self.keys.find(event.hash);
        match (event.kind, slot) {
            (Kind::Miss, _) => self.miss(slot, event.at),
            (Kind::Hit, Some(slot)) => {
                self.describe(slot, event);
                self.hit(slot, event);
            }
            (Kind::Touch, Some(slot)) => self.touch(slot, event),
            // A key from before it joined the sample says nothing of how it would have fared.
            (Kind::Hit | Kind::Fill | Kind::Set, _) => {
                let slot = slot.unwrap_or_else(|| self.keys.insert(event.hash));
                self.write(slot, event);
            }
            (Kind::Delete, Some(slot)) => {
                self.miniatures.iter_mut().for_each(|it| it.remove(slot, self.keys.get(slot)));
                self.keys.lose(slot);
            }
            (Kind::Loss, Some(slot)) => self.keys.lose(slot),
            (Kind::Touch | Kind::Delete | Kind::Loss, None) => {}
            (Kind::Flush, _) => {
                self.miniatures.iter_mut().for_each(|it| it.flush(&self.keys));
                self.keys.lose_all();
            }
        }
    }

    /// Where the key is absent, the client would have loaded it and stored it afresh.
    fn hit(&mut self, slot: usize, event: &Event) {
        let (weight, key) = (self.scale.weight(event.item.band, self.rate), self.keys.get(slot));
        for (size, miniature) in self.miniatures.iter_mut().enumerate() {
            if miniature.has(slot, key, event.at) {
                miniature.note_use(slot, key);
            } else {
                self.misses.count_simulated(size, weight);
                miniature.insert(slot, &self.keys, event.item.ttl.after(event.at), true, event.at);
            }
        }
    }

    /// If the client loads the value, a `Fill` follows.
    fn miss(&mut self, slot: Option<usize>, now: CoarseTime) {
        let band = slot.map(|slot| self.keys.get(slot).band).unwrap_or_default();
        let weight = self.scale.weight(band, self.rate);
        self.misses.count_sampled(weight);
        for (size, miniature) in self.miniatures.iter_mut().enumerate() {
            match slot.filter(|&slot| miniature.has(slot, self.keys.get(slot), now)) {
                Some(slot) => miniature.note_use(slot, self.keys.get(slot)),
                None => self.misses.count_simulated(size, weight),
            }
        }
    }

    /// Where the key is absent, the `Hit` that follows counts the miss.
    fn touch(&mut self, slot: usize, &Event { at, item, .. }: &Event) {
        for miniature in &mut self.miniatures {
            if miniature.has(slot, self.keys.get(slot), at) {
                miniature.set_deadline(slot, item.ttl.after(at));
            }
        }
    }

    fn write(&mut self, slot: usize, event: &Event) {
        let &Event { kind, at, item, .. } = event;
        self.describe(slot, event);
        let (key, deadline) = (self.keys.get(slot), item.ttl.after(at));
        for miniature in &mut self.miniatures {
            if !miniature.has(slot, key, at) {
                miniature.insert(slot, &self.keys, deadline, kind != Kind::Set, at);
            } else if kind != Kind::Fill {
                miniature.overwrite(slot, key, deadline);
            }
        }
    }

    /// Takes note of the real cache's item. One of another size replaces the miniatures' copies.
    fn describe(&mut self, slot: usize, event: &Event) {
        let old = *self.keys.get(slot);
        // Or a value that is small beside the real cache could empty a whole miniature.
        let most = (self.scale.usable_bytes() / 16).max(event.item.bytes as usize) as f64;
        let most = ((most * self.rate.share()) as u32).min(1 << 31).next_power_of_two();
        let item = Outline { bytes: event.item.bytes.min(most), ..event.item };
        self.keys.hold(slot, item);
        let has_changed = (item.bytes, item.band) != (old.bytes, old.band);
        for miniature in self.miniatures.iter_mut().filter(|_| has_changed) {
            if miniature.has(slot, &old, event.at) {
                miniature.remove(slot, &old);
                miniature.insert(slot, &self.keys, miniature.deadline(slot), false, event.at);
            }
        }
    }

    // The size of the sample

    /// Frees an eighth of the slots, at a lower rate if need be.
    fn make_room(&mut self, now: CoarseTime) {
        self.prune(now);
        while self.keys.len() > SLOTS / 8 * 7 {
            self.set_rate(self.rate.times(0.875), now);
        }
    }

    /// Lowers the rate if the work is more than is allowed, and raises it if there is room to spare.
    fn pace(&mut self, work: u64, elapsed_ms: u64, now: Now) {
        let allowed = (self.saved_work + elapsed_ms * WORK_PER_MS).min(BURST_WORK);
        self.saved_work = allowed.checked_sub(work).unwrap_or(TRIAL_WORK);
        self.period_work += work;
        let (period_ms, mut rate) = (now.ms.saturating_sub(self.period_start_ms), self.rate);
        if work > allowed {
            rate = rate.times(0.75);
        } else if period_ms >= MS_PER_RISE {
            self.prune(CoarseTime::at(now));
            if self.keys.len() < SLOTS / 4 && self.period_work < period_ms * WORK_PER_MS / 4 {
                rate = rate.times(2.0);
            }
            (self.period_start_ms, self.period_work) = (now.ms, 0);
        }
        self.set_rate(rate, CoarseTime::at(now));
    }

    fn set_rate(&mut self, rate: Rate, now: CoarseTime) {
        match rate.cmp(&std::mem::replace(&mut self.rate, rate)) {
            Ordering::Less => {
                self.sampling.set_rate(rate.min(self.sampling.rate()));
                self.prune(now);
            }
            Ordering::Greater => self.sampling.set_rate(rate),
            Ordering::Equal => {}
        }
        let capacity = self.scale.usable_bytes() as f64 * self.rate.share();
        for (miniature, factor) in self.miniatures.iter_mut().zip(FACTORS) {
            miniature.set_capacity((capacity * factor) as usize, self.scale.weights());
        }
    }

    /// Forgets the keys that are no longer sampled, and those that no cache has.
    fn prune(&mut self, now: CoarseTime) {
        let Self { keys, miniatures, rate, .. } = self;
        keys.retain(|slot, key, is_held| {
            let keep = rate.includes(key.hash)
                && (is_held || miniatures.iter_mut().rev().any(|it| it.has(slot, key, now)));
            if !keep {
                miniatures.iter_mut().for_each(|miniature| miniature.forget(slot, key));
            }
            keep
        });
    }
}

/// What an event costs, apart from evictions.
fn work_of(kind: Kind) -> u64 {
    match kind {
        // It reaches a cold entry, and the model, of every miniature.
        Kind::Hit => 56,
        Kind::Miss | Kind::Fill | Kind::Set | Kind::Touch | Kind::Delete | Kind::Flush => 24,
        Kind::Loss => 4,
    }
}
