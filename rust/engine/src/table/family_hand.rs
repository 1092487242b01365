//! Finding the items to evict from one family, however few and scattered they are.
//!
//! The hand knows the pages that the family has items on. It reads a few of those at random, and
//! takes the worst of the items that it finds.

use std::cmp::Reverse;

use fastrand::Rng;
use memglass_families::FamilyId;

use crate::heap::Handle;
use crate::heap::Heap;
use crate::heap::Item;
use crate::time::Now;
use memglass_eviction::{Policy, Recency};

/// A sample has this many items if it can. The items of a page are much alike, so it also has
/// several pages.
const SAMPLE: usize = 64;
const MIN_PAGES: usize = 8;
/// The most pages that it reads in one step.
const MAX_PAGES: usize = 32;
/// One in so many of a sample goes, but none of the newest, which have had no time to be read.
const VICTIM_ODDS: usize = 8;
const NEWEST_ODDS: usize = 4;

/// An item as it was when it was chosen. If it has been used or replaced since, it stays.
#[derive(PartialEq)]
struct Victim {
    head: Handle,
    cas: u64,
    recency: Recency,
}

impl Victim {
    fn at(head: Handle, heap: &Heap) -> Self {
        let header = heap.slabs().header(head);
        Self { head, cas: header.cas(), recency: header.recency() }
    }
}

pub struct FamilyHand {
    family: FamilyId,
    /// Every page that the family has an item on. One that has none left goes when it is drawn.
    pages: Vec<u32>,
    /// A bit for each of `pages`.
    listed: Vec<u64>,
    /// The worst last.
    victims: Vec<Victim>,
    random: Rng,
}

impl FamilyHand {
    pub fn new(family: FamilyId) -> Self {
        let (pages, listed, victims) = Default::default();
        Self { family, pages, listed, victims, random: Rng::with_seed(family.index() as u64) }
    }

    /// One of the family's items has come to this page.
    #[inline]
    pub fn note(&mut self, page: usize) {
        if self.listed.len() <= page / 64 {
            self.listed.resize(page / 64 + 1, 0);
        }
        if self.listed[page / 64] >> (page % 64) & 1 == 0 {
            self.listed[page / 64] |= 1 << (page % 64);
            self.pages.push(page as u32);
        }
    }

    /// The item to evict next, if one step finds any. It is the same until that item changes.
    pub fn next_victim(
        &mut self,
        heap: &Heap,
        policy: &Policy,
        flushed_through_ms: u64,
        now: Now,
    ) -> Option<Handle> {
        let family = self.family;
        let is_member = |item: Item| {
            item.header().family() == family && item.header().written_ms() > flushed_through_ms
        };
        let is_spared = |victim: &mut Victim| {
            let head = victim.head;
            !(heap.slabs().is_head(head)
                && is_member(heap.item(head))
                && Victim::at(head, heap) == *victim)
        };
        while self.victims.pop_if(is_spared).is_some() {}
        if self.victims.is_empty() {
            let sample = self.sample(heap, is_member);
            self.victims = worst_of(sample, heap, policy, now);
        }
        self.victims.last().map(|victim| victim.head)
    }

    fn sample(&mut self, heap: &Heap, is_member: impl Fn(Item) -> bool) -> Vec<Handle> {
        // The pages that have been drawn are moved to the front.
        let (mut sample, mut drawn) = (Vec::new(), 0);
        for _ in 0..MAX_PAGES {
            if drawn == self.pages.len() || (drawn >= MIN_PAGES && sample.len() >= SAMPLE) {
                break;
            }
            let place = self.random.usize(drawn..self.pages.len());
            self.pages.swap(drawn, place);
            let (page, found) = (self.pages[drawn] as usize, sample.len());
            sample.extend(heap.slabs().heads_on(page).filter(|&head| is_member(heap.item(head))));
            if sample.len() > found {
                drawn += 1;
            } else {
                self.pages.swap_remove(drawn);
                self.listed[page / 64] &= !(1 << (page % 64));
            }
        }
        sample
    }
}

fn worst_of(mut sample: Vec<Handle>, heap: &Heap, policy: &Policy, now: Now) -> Vec<Victim> {
    let count = sample.len().div_ceil(VICTIM_ODDS);
    let newest = sample.len().div_ceil(NEWEST_ODDS).min(sample.len() - count);
    sample.sort_by_cached_key(|&head| {
        let header = heap.slabs().header(head);
        (header.written_ms(), header.cas())
    });
    sample.truncate(sample.len() - newest);
    // The sort is stable, so the oldest of equals is the worst.
    sample.reverse();
    sample.sort_by_cached_key(|&head| {
        let item = heap.item(head);
        Reverse((!item.deadline().has_passed(now), policy.merit(&item.profile())))
    });
    sample[sample.len() - count..].iter().map(|&head| Victim::at(head, heap)).collect()
}
