//! Finding the items to evict, without any list through them.
//!
//! A random sample of the heap sets the policy's threshold. Then a hand goes round the pages, and
//! takes the items that rank at or under it.

use fastrand::Rng;

use super::class::{CLASS_COUNT, Class};
use super::handle::Handle;
use super::heap::Heap;
use super::item::Item;
use crate::eviction::{Policy, Sampled};
use crate::memory::PAGE_BYTES;

/// Items in a sample.
const SAMPLE: usize = 256;
/// The hand passes over a class of which a sample has this many items, and no victim.
const ENOUGH_TO_PASS: u8 = 32;
/// The most pages that it passes over in one step.
const PAGES_PER_STEP: usize = 64;

/// The steps that it takes after a sample even if that has found enough large victims, so that
/// small items beside them get their turn too.
const STEPS_PER_SAMPLE: usize = 4;

const _: () = assert!(CLASS_COUNT <= u64::BITS as usize);

pub struct Hand {
    page: usize,
    /// Neighbouring pages often hold items of one age, so the hand goes round in long strides.
    stride: usize,
    /// Once this runs out, the hand has been all the way round under one threshold.
    pages_left: usize,
    /// A bit for each class that it passes over.
    passed_classes: u64,
    /// They may have been used, moved or removed since, so each is checked when its turn comes.
    candidates: Vec<Handle>,
    random: Rng,
}

impl Hand {
    pub fn new(seed: u64) -> Self {
        Self {
            page: 0,
            stride: 1,
            pages_left: 0,
            passed_classes: 0,
            candidates: Vec::new(),
            random: Rng::with_seed(seed),
        }
    }

    /// Takes a new sample, for the policy to set its threshold by.
    pub fn survey(&mut self, heap: &Heap, policy: &mut Policy, is_dead: impl Fn(Item) -> bool) {
        let drawn = heap.sample(SAMPLE, policy.items(), &mut self.random);
        let describe = |(head, count)| {
            let item = heap.item(head);
            Sampled { item: head, profile: item.profile(), count, is_dead: is_dead(item), rank: 0 }
        };
        let mut sample: Vec<_> = drawn.into_iter().map(describe).collect();
        policy.set_threshold(&mut sample);

        let (kept, victims) =
            sample.split_at(sample.partition_point(|it| it.rank > policy.threshold()));
        let class_of = |sampled: &Sampled<Handle>| heap.slabs.class_of(sampled.item).index();
        let mut counts = [0_u8; CLASS_COUNT];
        // Reserved items say nothing about the others of their class.
        let kept = kept.iter().filter(|sampled| !sampled.is_reserved());
        kept.map(class_of).for_each(|class| counts[class] = counts[class].saturating_add(1));
        victims.iter().map(class_of).for_each(|class| counts[class] = 0);
        let passed =
            |class: &Class| !class.holds_heads() || counts[class.index()] >= ENOUGH_TO_PASS;
        self.passed_classes = Class::all().filter(passed).map(|class| 1 << class.index()).sum();
        self.candidates.clear();
        // The hand could go far between the few heads of large items.
        let large = victims.iter().filter(|sampled| sampled.profile.bytes >= PAGE_BYTES);
        self.candidates.extend(large.map(|sampled| sampled.item));
        let pages = heap.slabs.page_numbers();
        self.pages_left = pages;
        self.stride = (pages * 5 / 8..).find(|&stride| gcd(stride, pages) == 1).unwrap_or(1);
        if !self.candidates.is_empty() {
            (0..STEPS_PER_SAMPLE).for_each(|_| self.step(heap, policy, &is_dead));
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
        if self.candidates.is_empty() {
            if self.pages_left == 0 {
                policy.discard_threshold();
            }
            self.step(heap, policy, &is_dead);
        }
        let still_may_go =
            |&head: &Handle| heap.slabs.is_head(head) && may_go(heap.item(head), policy, &is_dead);
        std::iter::from_fn(|| self.candidates.pop()).find(still_may_go)
    }

    /// The item that will most likely go next.
    pub fn next_candidate(&self, heap: &Heap) -> Option<Handle> {
        self.candidates.last().copied().filter(|&head| heap.slabs.is_head(head))
    }

    /// Takes the candidates from the next page that is worth reading, if there is one near.
    fn step(&mut self, heap: &Heap, policy: &Policy, is_dead: &impl Fn(Item) -> bool) {
        let slabs = &heap.slabs;
        for _ in 0..PAGES_PER_STEP.min(self.pages_left) {
            self.page = (self.page + self.stride) % slabs.page_numbers();
            self.pages_left -= 1;
            if slabs
                .class_on(self.page)
                .is_some_and(|class| self.passed_classes >> class.index() & 1 == 0)
            {
                slabs.prefetch_headers(self.page);
                let heads = slabs.heads_on(self.page);
                return self
                    .candidates
                    .extend(heads.filter(|&head| may_go(heap.item(head), policy, is_dead)));
            }
        }
    }
}

#[inline(always)]
fn may_go(item: Item, policy: &Policy, is_dead: &impl Fn(Item) -> bool) -> bool {
    policy.rank(&item.profile()) <= policy.threshold() || is_dead(item)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
