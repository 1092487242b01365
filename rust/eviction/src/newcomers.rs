//! The large items that were lately written, in their order.
//!
//! Most victims are such items, as soon as they may go. Looking at each once, at that time, spares
//! the hand most of its search.

use std::collections::VecDeque;

use crate::policy::Policy;

/// A new item is spared for up to so many epochs.
const EPOCHS_UNTIL_DUE: u32 = 2;
/// After so many, the shard is evicting too little to get to it.
const EPOCHS_UNTIL_DROPPED: u32 = 5;
const CAPACITY: usize = 8192;

/// Each item, with the epoch that it came in.
pub struct Newcomers<H>(VecDeque<(H, u32)>);

impl<H: Copy> Newcomers<H> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Keeps an item if it is clearly larger than the shard's mean.
    #[inline]
    pub fn note(&mut self, item: H, bytes: usize, policy: &Policy) {
        if bytes * policy.items() > policy.bytes() + policy.bytes() / 8 {
            self.take_if_waited(EPOCHS_UNTIL_DROPPED, policy);
            if self.0.len() < CAPACITY {
                self.0.push_back((item, policy.epoch() as u32));
            }
        }
    }

    #[inline]
    pub fn take_due(&mut self, policy: &Policy) -> Option<H> {
        self.take_if_waited(EPOCHS_UNTIL_DUE, policy)
    }

    /// One that comes up soon, for prefetching.
    #[inline]
    pub fn upcoming(&self) -> Option<H> {
        self.0.get(2).map(|&(item, _)| item)
    }

    #[inline]
    fn take_if_waited(&mut self, epochs: u32, policy: &Policy) -> Option<H> {
        self.0.front().filter(|(_, came)| (policy.epoch() as u32).wrapping_sub(*came) >= epochs)?;
        self.0.pop_front().map(|(item, _)| item)
    }
}
