//! The request path's side of the simulation: sampled requests go into one bounded buffer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use memglass_families::FamilyId;
use memglass_journal::{Facts, Op, Outcome, Record};
use memglass_sync::Mutex;

use super::event::{CoarseTime, Event, Kind, Outline, Rate};
use memglass_engine::Key;
use memglass_engine::Now;
use memglass_engine::{Item, Mark};
use memglass_sync::Signal;

const CAPACITY: usize = 4096;
/// So many events are worth waking the background thread for.
const BATCH: usize = 512;
/// How far back a repeat is looked for.
const REPEAT_WINDOW: usize = 4;

/// All shards share it, so that the simulation sees their events in order.
pub(super) struct EventQueue {
    rate: AtomicU32,
    events: Events,
    signal: Arc<Signal>,
}

/// Apart from the rate, which every request reads.
#[repr(align(128))]
struct Events(Mutex<Vec<Event>>);

impl EventQueue {
    pub fn new(signal: Arc<Signal>) -> Self {
        Self { rate: Rate::ALL.0.into(), events: Events(Self::buffer().into()), signal }
    }

    pub fn has_a_batch(&self) -> bool {
        self.events.0.lock().len() >= BATCH
    }

    pub(super) fn buffer() -> Vec<Event> {
        Vec::with_capacity(CAPACITY)
    }

    #[inline]
    pub(super) fn rate(&self) -> Rate {
        Rate(self.rate.load(Relaxed))
    }

    pub(super) fn set_rate(&self, rate: Rate) {
        self.rate.store(rate.0, Relaxed);
    }

    /// Exchanges the events for an empty buffer.
    pub(super) fn swap(&self, empty: &mut Vec<Event>) {
        std::mem::swap(&mut *self.events.0.lock(), empty);
    }

    #[cold]
    fn push(&self, hash: u64, kind: Kind, item: Outline, now: Now) {
        let event = Event { hash, kind, at: CoarseTime::at(now), item };
        let mut events = self.events.0.lock();
        // Or one hot key could use up the whole allowance of work. Each miss must count.
        let window = if kind == Kind::Flush { 1 } else { REPEAT_WINDOW };
        let latest = events.iter_mut().rev().take(window).find(|earlier| earlier.hash == hash);
        if let Some(earlier) = latest.filter(|it| it.kind == kind && kind != Kind::Miss) {
            *earlier = event;
            return;
        }
        if events.len() == CAPACITY {
            // Fewer keys with all of their events tell more than the same keys with gaps.
            let rate = self.rate().times(0.75);
            self.set_rate(rate);
            events.retain(|event| rate.includes(event.hash));
            events.truncate(CAPACITY - 1);
        }
        events.push(event);
        if events.len() == BATCH {
            self.signal.raise();
        }
    }
}

/// The requests that needed an item, of all keys, sampled or not.
#[derive(Clone, Copy, Default)]
pub struct ReadCounts {
    pub hits: u64,
    pub misses: u64,
}

/// One shard's way into the queue.
pub struct Sampler {
    queue: Arc<EventQueue>,
    reads: ReadCounts,
    /// Whether hits are passed on. They tell nothing while every size has room for all items.
    wants_hits: bool,
}

impl Sampler {
    pub(super) fn new(queue: Arc<EventQueue>) -> Self {
        Self { queue, reads: ReadCounts::default(), wants_hits: true }
    }

    #[inline]
    pub(crate) fn samples(&self, hash: u64) -> bool {
        self.queue.rate().includes(hash)
    }

    #[inline(always)]
    pub(crate) fn hit(&mut self, hash: u64, item: Item, now: Now) {
        self.reads.hits += 1;
        if self.wants_hits && self.samples(hash) {
            self.queue.push(hash, Kind::Hit, outline_of_item(item), now);
        }
    }

    #[inline]
    pub(crate) fn miss(&mut self, hash: u64, now: Now) {
        self.reads.misses += 1;
        self.note(hash, Kind::Miss, now);
    }

    /// The key's item was removed. It does not matter when.
    #[inline]
    pub(crate) fn loss(&self, hash: u64) {
        self.note(hash, Kind::Loss, Now { ms: 0, unix_us: 0 });
    }

    pub(crate) fn flush(&self, now: Now) {
        self.note(0, Kind::Flush, now);
    }

    /// The reads since the last call.
    pub(super) fn take_reads(&mut self, wants_hits: bool) -> ReadCounts {
        self.wants_hits = wants_hits;
        std::mem::take(&mut self.reads)
    }

    /// A change was attempted. `item` is what it stored or altered.
    #[inline]
    pub(crate) fn change(&self, key: Key, record: &Record, item: Option<Item>, now: Now) {
        if self.samples(key.hash()) {
            self.push_change(key, record, item, now);
        }
    }

    #[cold]
    fn push_change(&self, key: Key, record: &Record, item: Option<Item>, now: Now) {
        let outline = |family| {
            record.item().map_or(Outline::SMALLEST, |facts| outline_of_facts(key, facts, family))
        };
        let Some(item) = item else {
            if record.outcome == Outcome::NoMemory && matches!(record.op, Op::Set | Op::Add) {
                // A larger cache would have taken it.
                self.queue.push(key.hash(), Kind::Set, outline(FamilyId::OTHER), now);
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
        self.queue.push(key.hash(), kind, outline(item.header().family()), now);
    }

    #[inline]
    fn note(&self, hash: u64, kind: Kind, now: Now) {
        if self.samples(hash) {
            self.queue.push(hash, kind, Outline::SMALLEST, now);
        }
    }
}

/// Whether a change that left no item would have removed the key from a cache of any size.
fn would_remove(record: &Record) -> bool {
    let is_dropped_by_a_rule = record.outcome == Outcome::NotStored && record.enforced().is_some();
    is_dropped_by_a_rule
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
