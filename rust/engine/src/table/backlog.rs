//! The pages that may hold values worth compressing, oldest first.

use std::collections::VecDeque;

use memglass_families::FamilyId;

use crate::heap::Handle;
use crate::heap::Item;
use crate::heap::Mark;
use memglass_eviction::Policy;

pub struct Backlog {
    /// Whether each family is worth trying.
    wanted: [bool; FamilyId::COUNT],
    /// Whether hot values are wanted too, and those of every family.
    insists: bool,
    /// For each page number, whether it is in one of the lists.
    listed: Vec<bool>,
    due: VecDeque<u32>,
    /// Pages with items that were too hot, and the clock when these last became due.
    postponed: Vec<u32>,
    postponed_since: u32,
}

impl Backlog {
    pub fn new(enabled: bool) -> Self {
        Self {
            wanted: [enabled; _],
            insists: false,
            listed: Vec::new(),
            due: VecDeque::new(),
            postponed: Vec::new(),
            postponed_since: 0,
        }
    }

    /// Whether an item should be compressed once it is cold.
    #[inline(always)]
    pub fn wants(&self, item: Item) -> bool {
        (self.wanted[item.header().family().index()] || self.insists)
            && !item.header().is(Mark::Compressed)
            && !item.header().is(Mark::Incompressible)
            && item.is_of_compressible_size()
    }

    #[inline(always)]
    pub fn consider(&mut self, item: Item, head: Handle) {
        if self.wants(item) {
            self.add(head.page());
        }
    }

    pub fn set_wanted(&mut self, family: FamilyId, wanted: bool) {
        self.wanted[family.index()] = wanted;
    }

    pub fn insists(&self) -> bool {
        self.insists
    }

    pub fn insist(&mut self, on: bool) {
        self.insists = on;
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    #[inline]
    pub fn add(&mut self, page: usize) {
        if self.list(page) {
            self.due.push_back(page as u32);
        }
    }

    pub fn postpone(&mut self, page: usize) {
        if self.list(page) {
            self.postponed.push(page as u32);
        }
    }

    pub fn take(&mut self, policy: &Policy) -> Option<usize> {
        if self.insists || policy.may_have_cooled_since(self.postponed_since) {
            self.due.extend(self.postponed.drain(..));
            self.postponed_since = policy.stamp_at_age(0);
        }
        let page = self.due.pop_front()? as usize;
        self.listed[page] = false;
        Some(page)
    }

    /// False if it was listed already.
    #[inline]
    fn list(&mut self, page: usize) -> bool {
        if page >= self.listed.len() {
            self.listed.resize(page + 1, false);
        }
        !std::mem::replace(&mut self.listed[page], true)
    }
}
