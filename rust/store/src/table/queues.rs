//! The eviction order: one for all sizes, in two queues with a moving boundary.
//!
//! New items start on probation. A hit only bumps a counter in the header; when an item comes up
//! for eviction, that counter buys it a place in the protected queue, or another round there.

use super::handle::Handle;
use super::header::{Header, Mark};
use super::heap::Heap;
use super::layout::Layout;

/// After this many an eviction settles for the coldest of them, to bound its time.
const MAX_REPRIEVES: usize = 512;
/// Neither queue is squeezed below this share, or nothing could show that it deserves more.
const MIN_SHARE: f64 = 0.05;
/// The eviction clock ticks this often while the shard's whole contents are evicted.
const TICKS_PER_TURNOVER: usize = 32;
/// The most that a return from the quieter queue outweighs one from the other.
const MAX_WEIGHT: f64 = 64.0;
/// A return moves the boundary by this many times the item's size, before weighting.
const STEP: f64 = 2.0;
/// The protected queue goes round at least once in this many turnovers of the shard, or an item
/// that was read once would stay for as long as nothing else is read.
const TURNOVERS_PER_ROUND: f64 = 6.0;
pub const CLOCK_BITS: u32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Probation,
    Protected,
}

#[derive(Default)]
struct List {
    newest: Handle,
    oldest: Handle,
    bytes: usize,
    /// Its share of recent evictions.
    evicting: f64,
}

pub struct Queues {
    lists: [List; 2],
    /// How much of the shard probation should have.
    probation_share: f64,
    /// How far the protected queue is behind that pace, in bytes.
    unexamined: f64,
    pub eviction_clock: u16,
    evicted_since_tick: usize,
}

impl Default for Queues {
    fn default() -> Self {
        Self {
            lists: Default::default(),
            probation_share: 0.5,
            unexamined: 0.0,
            eviction_clock: 0,
            evicted_since_tick: 0,
        }
    }
}

impl Queue {
    fn of(heap: &Heap, head: Handle) -> Self {
        if heap.slabs.header(head).is(Mark::Protected) { Self::Protected } else { Self::Probation }
    }
}

impl Queues {
    /// The oldest item of each queue.
    pub fn oldest(&self) -> impl Iterator<Item = Handle> + use<> {
        [self.lists[0].oldest, self.lists[1].oldest].into_iter().filter_map(Handle::some)
    }

    pub fn bytes(&self) -> usize {
        self.lists[0].bytes + self.lists[1].bytes
    }

    pub fn push_newest(&mut self, heap: &mut Heap, head: Handle) {
        let older = self.lists[Queue::of(heap, head) as usize].newest;
        self.insert(heap, head, Handle::NONE, older);
    }

    fn insert(&mut self, heap: &mut Heap, head: Handle, newer: Handle, older: Handle) {
        let header = heap.slabs.header_mut(head);
        (header.newer, header.older) = (newer, older);
        self.lists[Queue::of(heap, head) as usize].bytes += heap.item(head).layout().footprint();
        self.relink(heap, head);
    }

    /// Points an item's neighbours at it, as they must after it has moved.
    pub fn relink(&mut self, heap: &mut Heap, head: Handle) {
        let header = *heap.slabs.header(head);
        let list = &mut self.lists[Queue::of(heap, head) as usize];
        list.join(heap, header.newer, head);
        list.join(heap, head, header.older);
    }

    pub fn unlink(&mut self, heap: &mut Heap, head: Handle) {
        let header = *heap.slabs.header(head);
        let list = &mut self.lists[Queue::of(heap, head) as usize];
        list.bytes -= heap.item(head).layout().footprint();
        list.join(heap, header.newer, header.older);
    }

    /// The item to evict, which is never `pinned`. A dead one is returned as soon as it is met.
    pub fn choose_victim(
        &mut self,
        heap: &mut Heap,
        pinned: Handle,
        is_dead: impl Fn(&Header) -> bool,
    ) -> Option<Handle> {
        let mut coldest = None;
        for _ in 0..MAX_REPRIEVES {
            let (head, queue) = self.candidate(heap, pinned)?;
            let hits = heap.slabs.header(head).hits();
            if queue == Queue::Protected {
                let bytes = heap.item(head).layout().footprint();
                self.unexamined = (self.unexamined - bytes as f64).max(0.0);
            }
            if hits == 0 || is_dead(heap.slabs.header(head)) {
                return Some(head);
            }
            self.unlink(heap, head);
            let header = heap.slabs.header_mut(head);
            let warmth = (hits, header.accessed_seconds);
            coldest = coldest.filter(|&(_, least)| least <= warmth).or(Some((head, warmth)));
            header.set_hits(hits - 1);
            header.set(Mark::Protected, true);
            self.push_newest(heap, head);
        }
        coldest.map(|(head, _)| head)
    }

    fn candidate(&self, heap: &Heap, pinned: Handle) -> Option<(Handle, Queue)> {
        let oldest = |queue: Queue| {
            let head = self.lists[queue as usize].oldest.some()?;
            Some((if head == pinned { heap.slabs.header(head).newer.some()? } else { head }, queue))
        };
        // Not counting the candidate itself, or a large item could leave as soon as it had come.
        let overdue = oldest(Queue::Probation).filter(|&(head, _)| {
            let others = self.lists[0].bytes - heap.item(head).layout().footprint();
            others as f64 >= self.probation_share * self.bytes() as f64
        });
        let is_behind =
            |&(head, _): &_| self.unexamined >= heap.item(head).layout().footprint() as f64;
        let protected = oldest(Queue::Protected);
        protected.filter(is_behind).or(overdue).or(protected).or_else(|| oldest(Queue::Probation))
    }

    pub fn note_eviction(&mut self, heap: &Heap, victim: Handle) -> Queue {
        let (queue, bytes) = (Queue::of(heap, victim), heap.item(victim).layout().footprint());
        let turnovers = bytes as f64 / self.bytes() as f64;
        let protected_bytes = self.lists[1].bytes as f64;
        // Never more than one round, or an item would lose all its hits with no time to gain any.
        self.unexamined = (self.unexamined + turnovers * protected_bytes / TURNOVERS_PER_ROUND)
            .min(protected_bytes);
        self.lists
            .iter_mut()
            .for_each(|list| list.evicting = (list.evicting * (1.0 - turnovers)).max(1e-6));
        self.lists[queue as usize].evicting += turnovers;

        let tick_bytes = self.bytes() / TICKS_PER_TURNOVER + 1;
        self.evicted_since_tick += bytes;
        if self.evicted_since_tick >= tick_bytes {
            let ticks = self.evicted_since_tick / tick_bytes;
            self.eviction_clock = self.eviction_clock.wrapping_add(ticks as u16);
            self.evicted_since_tick %= tick_bytes;
        }
        queue
    }

    /// A key that is back within one turnover has shown reuse. It skips probation, and the queue
    /// that lost it grows. Returns whether this is such a key.
    pub fn note_return(&mut self, queue: Queue, clock: u16, layout: Layout) -> bool {
        let ticks = self.eviction_clock.wrapping_sub(clock) % (1 << CLOCK_BITS);
        if usize::from(ticks) > TICKS_PER_TURNOVER {
            return false;
        }
        // As in ARC, what counts is the share of a queue's victims that return, not their number.
        let (own, other) = (&self.lists[queue as usize], &self.lists[1 - queue as usize]);
        let weight = (other.evicting / own.evicting).clamp(1.0, MAX_WEIGHT);
        let size = layout.footprint() as f64 / (self.bytes() + layout.footprint()) as f64;
        let step = if queue == Queue::Probation { STEP } else { -STEP } * weight * size;
        self.probation_share = (self.probation_share + step).clamp(MIN_SHARE, 1.0 - MIN_SHARE);
        true
    }
}

impl List {
    fn join(&mut self, heap: &mut Heap, newer: Handle, older: Handle) {
        match newer.some() {
            Some(newer) => heap.slabs.header_mut(newer).older = older,
            None => self.newest = older,
        }
        match older.some() {
            Some(older) => heap.slabs.header_mut(older).newer = newer,
            None => self.oldest = newer,
        }
    }
}
