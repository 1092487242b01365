//! Which values are worth compressing, and the pages that may hold some, oldest first.

use std::collections::VecDeque;

use memglass_eviction::{Policy, Profile, Recency};
use memglass_families::FamilyId;

use crate::heap::{Handle, Item, Mark};

/// An item with this use count is stored plain from a use that comes within the shorter time,
/// until it has been idle for the longer. The gap keeps it from going to and fro.
const HOT_USES: u8 = 4;
const HOT_TICKS: [u32; 2] = [16, 256];
/// A value is expected to shrink by this factor.
const SHRINKAGE: usize = 4;

/// For an item that is being used now.
pub fn is_getting_hot(before: Recency, policy: &Policy) -> bool {
    before.uses >= HOT_USES && policy.age(before.stamp) < HOT_TICKS[0]
}

pub struct Backlog {
    /// Whether each family is worth trying.
    wanted: [bool; FamilyId::COUNT],
    /// Whether hot values are wanted too, and those of every family.
    insists: bool,
    due: PageQueue,
    /// Pages with items that were too hot, and the clock when these last became due.
    postponed: PageQueue,
    postponed_since: u32,
}

impl Backlog {
    pub fn new(enabled: bool) -> Self {
        Self {
            wanted: [enabled; _],
            insists: false,
            due: PageQueue::default(),
            postponed: PageQueue::default(),
            postponed_since: 0,
        }
    }

    /// Whether an item should be compressed once it is cold.
    #[inline(always)]
    pub fn wants(&self, item: Item, policy: &Policy) -> bool {
        (self.wanted[item.header().family().index()] || self.insists)
            && !item.header().is(Mark::Compressed)
            && !item.header().is(Mark::Incompressible)
            && item.is_of_compressible_size()
            && (self.insists || repays(item, policy))
    }

    /// Whether it is read too often to be compressed yet.
    #[inline(always)]
    pub fn is_hot(&self, item: Item, policy: &Policy) -> bool {
        let Recency { uses, stamp } = item.header().recency();
        uses >= HOT_USES && policy.age(stamp) < HOT_TICKS[1] && !self.insists
    }

    #[inline(always)]
    pub fn consider(&mut self, item: Item, head: Handle, policy: &Policy) {
        if self.wants(item, policy) {
            self.add(head.page());
        }
    }

    /// After a use, which may have made it worth the work.
    #[inline(always)]
    pub fn reconsider(&mut self, item: Item, head: Handle, policy: &Policy) {
        // The page of one that is used more often has been listed already.
        if item.header().recency().uses <= HOT_USES {
            self.consider(item, head, policy);
        }
    }

    pub fn set_wanted(&mut self, family: FamilyId, wanted: bool) {
        self.wanted[family.index()] = wanted;
    }

    pub fn insist(&mut self, on: bool) {
        self.insists = on;
    }

    pub fn is_empty(&self) -> bool {
        self.due.pages.is_empty()
    }

    #[inline]
    pub fn add(&mut self, page: usize) {
        self.due.push(page);
    }

    pub fn postpone(&mut self, page: usize) {
        self.postponed.push(page);
    }

    pub fn take(&mut self, policy: &Policy) -> Option<usize> {
        if self.insists || policy.age(self.postponed_since) >= HOT_TICKS[1] {
            std::iter::from_fn(|| self.postponed.pop()).for_each(|page| self.due.push(page));
            self.postponed_since = policy.stamp_at_age(0);
        }
        self.due.pop()
    }
}

/// Page numbers, each at most once.
#[derive(Default)]
struct PageQueue {
    pages: VecDeque<u32>,
    is_queued: Vec<bool>,
}

impl PageQueue {
    #[inline]
    fn push(&mut self, page: usize) {
        if page >= self.is_queued.len() {
            self.is_queued.resize(page + 1, false);
        }
        if !std::mem::replace(&mut self.is_queued[page], true) {
            self.pages.push_back(page as u32);
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.pages
            .pop_front()
            .map(|page| page as usize)
            .inspect(|&page| self.is_queued[page] = false)
    }
}

/// A value that a miss has brought in can be brought in again, and most such values are evicted
/// without a hit. So it has to promise some. Any other may be the only copy.
fn repays(item: Item, policy: &Policy) -> bool {
    let bytes = item.total_bytes() - item.value_len() + item.value_len() / SHRINKAGE;
    // As if used, since being new spares it only for a moment.
    !item.header().is(Mark::Filled)
        || policy.is_promising(&Profile { bytes, was_used: true, ..item.profile() })
}
