//! Finding the items to evict, without any list through them.
//!
//! A random sample sets the policy's threshold. Then a hand goes round the pages, and takes the
//! items that rank at or under it. It looks at the `newcomers` first.

use std::collections::VecDeque;

use crate::cohort::Resident;
use crate::newcomers::Newcomers;
use crate::policy::Policy;
use crate::sample::Sampled;
use crate::small_families::ByFamily;

/// The hand passes over a class of which a sample has this many items, and no victim.
const ENOUGH_TO_PASS: u8 = 32;
/// The most pages that it passes over in one step.
const PAGES_PER_STEP: usize = 64;
/// The most newcomers that it looks at for one victim.
const NEWCOMERS_PER_VICTIM: usize = 8;
/// It takes a step while it has no more candidates than this.
const LOOKAHEAD: usize = 1;
/// The steps that it takes after a sample even if that has found enough large victims, so that
/// small items beside them get their turn too.
const STEPS_PER_SAMPLE: usize = 4;
const MAX_CLASSES: usize = u64::BITS as usize;

/// What a hand goes round: items on numbered pages, each page with items of one of 64 classes.
pub trait Items {
    type Handle: Copy;
    /// Items of this size lie so far apart that the hand takes them straight from the sample.
    const LARGE_BYTES: usize;

    /// One more than the highest page number.
    fn pages(&self) -> usize;
    /// A page's class and how many items it has room for, if it has any.
    fn describe(&self, page: usize) -> Option<(usize, usize)>;
    fn class_of(&self, item: Self::Handle) -> usize;
    fn on_page(&self, page: usize) -> impl Iterator<Item = (Self::Handle, Resident)>;
    /// `None` if nothing lies there any more.
    fn get(&self, item: Self::Handle) -> Option<Resident>;
    /// A hint that `on_page` will soon come to so many places, from `first` on.
    fn prefetch(&self, _page: usize, _first: usize, _count: usize) {}
    /// A hint that `get` will soon be asked for it.
    fn prefetch_item(&self, _item: Self::Handle) {}
    /// A hint that an item will soon be evicted.
    fn prefetch_victim(&self, _item: Self::Handle) {}
}

pub struct Hand<H> {
    next_page: usize,
    /// Neighbouring pages often hold items of one age, so the hand goes round in long strides.
    stride: usize,
    /// Once this runs out, the hand has been all the way round under one threshold.
    pages_left: usize,
    /// A bit for each class that it passes over.
    passed_classes: u64,
    /// They may have been used, moved or removed since, so each is checked when its turn comes.
    candidates: VecDeque<H>,
    /// The next page's places are loaded a few with each victim. Asked for all at once, most would
    /// be dropped.
    places_loaded: usize,
    places_per_victim: usize,
    newcomers: Newcomers<H>,
}

impl<H: Copy> Default for Hand<H> {
    fn default() -> Self {
        let (next_page, pages_left, passed_classes, candidates) = Default::default();
        Self {
            next_page,
            stride: 1,
            pages_left,
            passed_classes,
            candidates,
            places_loaded: 0,
            places_per_victim: 0,
            newcomers: Newcomers::new(),
        }
    }
}

impl<H: Copy> Hand<H> {
    /// Has the policy set its threshold by some items, each with the number that it stands for.
    pub fn survey<I: Items<Handle = H>>(
        &mut self,
        items: &I,
        drawn: &[(H, f32)],
        held: &ByFamily,
        policy: &mut Policy,
    ) {
        let describe = |&(item, count): &(H, f32)| {
            Some(Sampled { item, resident: items.get(item)?, count, rank: 0 })
        };
        let mut sample: Vec<_> = drawn.iter().filter_map(describe).collect();
        let (kept, victims) = policy.set_threshold(&mut sample, held);

        let class_of = |sampled: &Sampled<H>| items.class_of(sampled.item);
        let mut counts = [0_u8; MAX_CLASSES];
        // Those say nothing about the other families in their class.
        let kept = kept.iter().filter(|sampled| !Policy::is_kept_by_family(sampled));
        kept.map(class_of).for_each(|class| counts[class] = counts[class].saturating_add(1));
        victims.iter().map(class_of).for_each(|class| counts[class] = 0);
        let passed = (0..MAX_CLASSES).filter(|&class| counts[class] >= ENOUGH_TO_PASS);
        self.passed_classes = passed.map(|class| 1 << class).sum();
        self.candidates.clear();
        let large =
            victims.iter().rev().filter(|sampled| sampled.resident.profile.bytes >= I::LARGE_BYTES);
        self.candidates.extend(large.map(|sampled| sampled.item));
        let pages = items.pages();
        self.pages_left = pages;
        self.stride = (pages * 5 / 8..).find(|&stride| gcd(stride, pages) == 1).unwrap_or(1);
        let large = self.candidates.len();
        if large > 0 {
            (0..STEPS_PER_SAMPLE).for_each(|_| self.step(items, policy));
            self.candidates.rotate_left(large);
        }
    }

    /// Whether it has taken all that there was under the threshold.
    pub fn has_been_round(&self) -> bool {
        self.candidates.is_empty() && self.pages_left == 0
    }

    /// An item that the caller must remove, if one is known or the next page has one.
    #[inline]
    pub fn next_victim(
        &mut self,
        items: &impl Items<Handle = H>,
        policy: &mut Policy,
    ) -> Option<H> {
        if self.has_been_round() {
            policy.discard_threshold();
        }
        // Ahead of need, so that what the next evictions touch can be loaded meanwhile.
        self.review_newcomers(items, policy);
        if self.candidates.len() <= LOOKAHEAD {
            self.step(items, policy);
        }
        items.prefetch(self.next_page, self.places_loaded, self.places_per_victim);
        self.places_loaded += self.places_per_victim;
        let still_may_go = |item| Some((item, items.get(item).filter(|it| policy.lets_go(it))?));
        let (victim, resident) =
            std::iter::from_fn(|| self.candidates.pop_front()).find_map(still_may_go)?;
        policy.note_victim(&resident);
        Some(victim)
    }

    /// An item of so many bytes has been written.
    #[inline]
    pub fn note_newcomer(&mut self, item: H, bytes: usize, policy: &Policy) {
        self.newcomers.note(item, bytes, policy);
    }

    /// Where the next victim most likely lies.
    pub fn next_candidate(&self) -> Option<H> {
        self.candidates.front().copied()
    }

    #[inline]
    fn review_newcomers(&mut self, items: &impl Items<Handle = H>, policy: &Policy) {
        for _ in 0..NEWCOMERS_PER_VICTIM {
            let has_enough = self.candidates.len() > LOOKAHEAD;
            let Some(item) = (!has_enough).then(|| self.newcomers.take_due(policy)).flatten()
            else {
                return;
            };
            self.newcomers.upcoming().inspect(|&later| items.prefetch_item(later));
            if items.get(item).is_some_and(|resident| policy.lets_go(&resident)) {
                items.prefetch_victim(item);
                self.candidates.push_back(item);
            }
        }
    }

    /// Takes the candidates from the next page that is worth reading, if there is one near.
    #[inline(never)]
    fn step(&mut self, items: &impl Items<Handle = H>, policy: &Policy) {
        for _ in 0..PAGES_PER_STEP.min(self.pages_left) {
            let page = self.next_page;
            self.next_page = (page + self.stride) % items.pages();
            self.pages_left -= 1;
            if self.places_to_read(items, page) > 0 {
                for (item, resident) in items.on_page(page) {
                    if policy.lets_go(&resident) {
                        items.prefetch_victim(item);
                        self.candidates.push_back(item);
                    }
                }
                let victims_until_then = self.candidates.len().saturating_sub(LOOKAHEAD).max(1);
                self.places_per_victim =
                    self.places_to_read(items, self.next_page).div_ceil(victims_until_then);
                self.places_loaded = 0;
                return;
            }
        }
    }

    /// It is 0 for a page that is not worth reading.
    fn places_to_read(&self, items: &impl Items, page: usize) -> usize {
        let is_read = |(class, _): &(usize, usize)| self.passed_classes >> class & 1 == 0;
        items.describe(page).filter(is_read).map_or(0, |(_, places)| places)
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
