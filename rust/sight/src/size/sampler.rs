//! The request path's side of the simulation: each shard buffers its sampled requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use memglass_engine::{Item, Key, Mark, Now};
use memglass_families::FamilyId;
use memglass_journal::{Facts, Op, Outcome, Record};
use memglass_sync::Signal;

use super::event::{CoarseTime, Event, Kind, Outline, Rate};

/// The events that all shards together have room for, and that each has at least.
const CAPACITY: usize = 8192;
const MIN_CAPACITY_PER_SHARD: usize = 256;
/// A buffer is worth waking the background thread for once one part in so many is full.
const BATCH_SHARE: usize = 8;
/// How far back a repeat is looked for.
const REPEAT_WINDOW: usize = 4;

/// What the samplers and the simulation share.
pub(super) struct Sampling {
    rate: AtomicU32,
    progress: Progress,
    signal: Arc<Signal>,
}

/// Apart from the rate, which every request reads.
#[derive(Default)]
#[repr(align(128))]
struct Progress {
    /// Numbers the events, so that those of all shards can be played in order.
    events: AtomicU64,
    has_a_batch: AtomicBool,
}

impl Sampling {
    pub fn new(signal: Arc<Signal>) -> Self {
        Self { rate: Rate::ALL.0.into(), progress: Progress::default(), signal }
    }

    /// Whether a shard has had a batch since the last call.
    pub fn take_batch_notice(&self) -> bool {
        self.progress.has_a_batch.swap(false, Relaxed)
    }

    #[inline]
    pub fn rate(&self) -> Rate {
        Rate(self.rate.load(Relaxed))
    }

    pub fn set_rate(&self, rate: Rate) {
        self.rate.store(rate.0, Relaxed);
    }
}

/// The requests that needed an item, of all keys, sampled or not.
#[derive(Clone, Copy, Default)]
pub struct ReadCounts {
    pub hits: u64,
    pub misses: u64,
}

/// One shard's sampled requests, until the simulation takes them.
pub struct Sampler {
    sampling: Arc<Sampling>,
    reads: ReadCounts,
    /// Whether hits are passed on. They tell nothing while every size has room for all items.
    wants_hits: bool,
    events: Vec<Event>,
}

impl Sampler {
    pub(super) fn new(sampling: Arc<Sampling>, shards: usize) -> Self {
        let events = Vec::with_capacity((CAPACITY / shards).max(MIN_CAPACITY_PER_SHARD));
        Self { sampling, reads: ReadCounts::default(), wants_hits: true, events }
    }

    #[inline]
    pub(crate) fn samples(&self, hash: u64) -> bool {
        self.sampling.rate().includes(hash)
    }

    #[inline(always)]
    pub(crate) fn hit(&mut self, hash: u64, item: Item, now: Now) {
        self.reads.hits += 1;
        if self.wants_hits && self.samples(hash) {
            self.push(hash, Kind::Hit, outline_of_item(item), now);
        }
    }

    #[inline]
    pub(crate) fn miss(&mut self, hash: u64, now: Now) {
        self.reads.misses += 1;
        self.note(hash, Kind::Miss, now);
    }

    /// The key's item was removed. It does not matter when.
    #[inline]
    pub(crate) fn loss(&mut self, hash: u64) {
        self.note(hash, Kind::Loss, Now { ms: 0, unix_us: 0 });
    }

    pub(crate) fn flush(&mut self, now: Now) {
        self.note(0, Kind::Flush, now);
    }

    /// The reads since the last call.
    pub(super) fn take_reads(&mut self, wants_hits: bool) -> ReadCounts {
        self.wants_hits = wants_hits;
        std::mem::take(&mut self.reads)
    }

    pub(super) fn take_events(&mut self) -> impl Iterator<Item = Event> {
        self.events.drain(..)
    }

    /// A change was attempted. `item` is what it stored or altered.
    #[inline]
    pub(crate) fn change(&mut self, key: Key, record: &Record, item: Option<Item>, now: Now) {
        if self.samples(key.hash()) {
            self.push_change(key, record, item, now);
        }
    }

    #[cold]
    fn push_change(&mut self, key: Key, record: &Record, item: Option<Item>, now: Now) {
        let outline = |family| {
            record.item().map_or(Outline::SMALLEST, |facts| outline_of_facts(key, facts, family))
        };
        let Some(item) = item else {
            if record.outcome == Outcome::NoMemory && matches!(record.op, Op::Set | Op::Add) {
                // A larger cache would have taken it.
                self.push(key.hash(), Kind::Set, outline(FamilyId::OTHER), now);
                self.loss(key.hash());
            } else if would_remove(record) {
                self.note(key.hash(), Kind::Delete, now);
            }
            return;
        };
        let is_new = record.previous().is_none();
        let kind = match record.op {
            Op::Touch | Op::Invalidate => Kind::Touch,
            Op::Set if is_new && item.header().is(Mark::Filled) => Kind::Fill,
            Op::Add => Kind::Fill,
            Op::Set | Op::Replace | Op::Append | Op::Prepend | Op::Cas | Op::Incr | Op::Decr => {
                Kind::Set
            }
            Op::Delete | Op::FlushAll | Op::Evict | Op::Expire | Op::Get => return,
        };
        self.push(key.hash(), kind, outline(item.header().family()), now);
    }

    #[inline]
    fn note(&mut self, hash: u64, kind: Kind, now: Now) {
        if self.samples(hash) {
            self.push(hash, kind, Outline::SMALLEST, now);
        }
    }

    #[cold]
    fn push(&mut self, hash: u64, kind: Kind, item: Outline, now: Now) {
        let Sampling { progress, signal, .. } = &*self.sampling;
        let number = progress.events.fetch_add(1, Relaxed);
        let event = Event { number, hash, kind, at: CoarseTime::at(now), item };
        if self.events.len() + 1 == self.events.capacity() / BATCH_SHARE {
            progress.has_a_batch.store(true, Relaxed);
            signal.raise();
        }
        // Or one hot key could use up the whole allowance of work. Each miss must count.
        let window = if kind == Kind::Flush { 1 } else { REPEAT_WINDOW };
        let latest = self.events.iter_mut().rev().take(window).find(|it| it.hash == hash);
        if let Some(earlier) = latest.filter(|it| it.kind == kind && kind != Kind::Miss) {
            *earlier = event;
            return;
        }
        if self.events.len() == self.events.capacity() {
            self.make_room();
        }
        self.events.push(event);
    }

    /// Fewer keys with all of their events tell more than the same keys with gaps.
    fn make_room(&mut self) {
        let mut rate = self.sampling.rate();
        // Another shard may have lowered it already.
        if self.events.iter().all(|event| rate.includes(event.hash)) {
            rate = rate.times(0.75);
            self.sampling.set_rate(rate);
        }
        self.events.retain(|event| rate.includes(event.hash));
        self.events.truncate(self.events.capacity() - 1);
    }
}

/// Whether a change that left no item would have removed the key from a cache of any size.
fn would_remove(record: &Record) -> bool {
    record.was_dropped()
        || matches!(
            (record.op, record.outcome),
            (Op::Delete, Outcome::Deleted | Outcome::NotFound)
                | (Op::Set, Outcome::TooLarge)
                | (Op::Set | Op::Replace | Op::Cas, Outcome::Stored)
        )
}

#[inline(always)]
fn outline_of_item(item: Item) -> Outline {
    let ttl_ms = item.deadline().ms().map(|end| end.saturating_sub(item.header().written_ms()));
    let ttl = ttl_ms.map_or(CoarseTime::FOREVER, CoarseTime::of_ms);
    Outline::of(item.key().len(), item.flags(), item.value_len(), ttl, item.header().family())
}

fn outline_of_facts(key: Key, facts: Facts, family: FamilyId) -> Outline {
    let ttl = match facts.ttl {
        0 => CoarseTime::FOREVER,
        seconds => CoarseTime::of_ms(seconds.max(0).unsigned_abs().saturating_mul(1000)),
    };
    Outline::of(key.bytes.len(), facts.flags, facts.size as usize, ttl, family)
}
