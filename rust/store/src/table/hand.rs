//! Finding the items to evict, without any list through them.
//!
//! A random sample of the heap sets the policy's threshold. Then a hand goes round the pages, and
//! takes the items that rank at or under it.

use std::collections::VecDeque;

use fastrand::Rng;

use super::class::{CLASS_COUNT, Class};
use super::handle::Handle;
use super::heap::Heap;
use super::item::Item;
use crate::eviction::{ByFamily, Policy, Sampled};
use crate::memory::{PAGE_BYTES, prefetch};

/// Items in a sample.
const SAMPLE: usize = 256;
/// The hand passes over a class of which a sample has this many items, and no victim.
const ENOUGH_TO_PASS: u8 = 32;
/// The most pages that it passes over in one step.
const PAGES_PER_STEP: usize = 64;
/// It takes a step while it has no more candidates than this.
const LOOKAHEAD: usize = 1;

/// The steps that it takes after a sample even if that has found enough large victims, so that
/// small items beside them get their turn too.
const STEPS_PER_SAMPLE: usize = 4;

const _: () = assert!(CLASS_COUNT <= u64::BITS as usize);

pub struct Hand {
    next_page: usize,
    /// Neighbouring pages often hold items of one age, so the hand goes round in long strides.
    stride: usize,
    /// Once this runs out, the hand has been all the way round under one threshold.
    pages_left: usize,
    /// A bit for each class that it passes over.
    passed_classes: u64,
    /// They may have been used, moved or removed since, so each is checked when its turn comes.
    candidates: VecDeque<Handle>,
    /// The next page's headers are loaded a few with each victim. Asked for all at once, most would
    /// be dropped.
    headers_loaded: usize,
    headers_per_victim: usize,
    random: Rng,
}

impl Hand {
    pub fn new(seed: u64) -> Self {
        Self {
            next_page: 0,
            stride: 1,
            pages_left: 0,
            passed_classes: 0,
            candidates: VecDeque::new(),
            headers_loaded: 0,
            headers_per_victim: 0,
            random: Rng::with_seed(seed),
        }
    }

    /// Takes a new sample, for the policy to set its threshold by.
    pub fn survey(
        &mut self,
        heap: &Heap,
        held: &ByFamily,
        policy: &mut Policy,
        is_dead: impl Fn(Item) -> bool,
    ) {
        let drawn = heap.sample(SAMPLE, policy.items(), &mut self.random);
        let describe = |(head, count)| {
            let item = heap.item(head);
            Sampled { item: head, profile: item.profile(), count, is_dead: is_dead(item), rank: 0 }
        };
        let mut sample: Vec<_> = drawn.into_iter().map(describe).collect();
        policy.set_threshold(&mut sample, held);

        let (kept, victims) =
            sample.split_at(sample.partition_point(|it| it.rank > policy.threshold()));
        let class_of = |sampled: &Sampled<Handle>| heap.slabs.class_of(sampled.item).index();
        let mut counts = [0_u8; CLASS_COUNT];
        // Those say nothing about the other families in their class.
        let kept = kept.iter().filter(|sampled| !sampled.is_kept_by_family());
        kept.map(class_of).for_each(|class| counts[class] = counts[class].saturating_add(1));
        victims.iter().map(class_of).for_each(|class| counts[class] = 0);
        let passed =
            |class: &Class| !class.holds_heads() || counts[class.index()] >= ENOUGH_TO_PASS;
        self.passed_classes = Class::all().filter(passed).map(|class| 1 << class.index()).sum();
        self.candidates.clear();
        // The hand could go far between the few heads of large items.
        let large = victims.iter().rev().filter(|sampled| sampled.profile.bytes >= PAGE_BYTES);
        self.candidates.extend(large.map(|sampled| sampled.item));
        let pages = heap.slabs.page_numbers();
        self.pages_left = pages;
        self.stride = (pages * 5 / 8..).find(|&stride| gcd(stride, pages) == 1).unwrap_or(1);
        let large = self.candidates.len();
        if large > 0 {
            (0..STEPS_PER_SAMPLE).for_each(|_| self.step(heap, policy, &is_dead));
            self.candidates.rotate_left(large);
        }
    }

    /// An item to evict, if one is known or the next page has one.
    #[inline]
    pub fn next_victim(
        &mut self,
        heap: &Heap,
        policy: &mut Policy,
        is_dead: impl Fn(Item) -> bool,
    ) -> Option<Handle> {
        if self.candidates.is_empty() && self.pages_left == 0 {
            policy.discard_threshold();
        }
        // Ahead of need, so that what the next evictions touch can be loaded meanwhile.
        if self.candidates.len() <= LOOKAHEAD {
            self.step(heap, policy, &is_dead);
        }
        heap.slabs.prefetch_headers(self.next_page, self.headers_loaded, self.headers_per_victim);
        self.headers_loaded += self.headers_per_victim;
        let still_may_go =
            |&head: &Handle| heap.slabs.is_head(head) && may_go(heap.item(head), policy, &is_dead);
        std::iter::from_fn(|| self.candidates.pop_front()).find(still_may_go)
    }

    /// The item that will most likely go next.
    pub fn next_candidate(&self, heap: &Heap) -> Option<Handle> {
        self.candidates.front().copied().filter(|&head| heap.slabs.is_head(head))
    }

    /// Takes the candidates from the next page that is worth reading, if there is one near.
    #[inline(never)]
    fn step(&mut self, heap: &Heap, policy: &Policy, is_dead: &impl Fn(Item) -> bool) {
        for _ in 0..PAGES_PER_STEP.min(self.pages_left) {
            let page = self.next_page;
            self.next_page = (page + self.stride) % heap.slabs.page_numbers();
            self.pages_left -= 1;
            if self.headers_to_read(heap, page) > 0 {
                for (head, item) in heap.items_on(page) {
                    if may_go(item, policy, is_dead) {
                        prefetch(item.key().as_ptr_range().end);
                        self.candidates.push_back(head);
                    }
                }
                let victims_until_then = self.candidates.len().saturating_sub(LOOKAHEAD).max(1);
                let headers = self.headers_to_read(heap, self.next_page);
                self.headers_per_victim = headers.div_ceil(victims_until_then);
                self.headers_loaded = 0;
                return;
            }
        }
    }

    /// It is 0 for a page that is not worth reading.
    fn headers_to_read(&self, heap: &Heap, page: usize) -> usize {
        let is_read = |class: &Class| self.passed_classes >> class.index() & 1 == 0;
        heap.slabs.class_on(page).filter(is_read).map_or(0, Class::chunks_per_page)
    }
}

#[inline(always)]
fn may_go(item: Item, policy: &Policy, is_dead: &impl Fn(Item) -> bool) -> bool {
    policy.is_under_threshold(&item.profile()) || is_dead(item)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
