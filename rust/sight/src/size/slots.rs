//! The places that sampled keys have in every table of the simulation.

use memglass_journal::set_bits;

/// The most keys that are followed at once. Each takes 66 bytes in all.
pub const SLOTS: usize = 16 << 10;

pub struct SlotSet(Box<[u64]>);

impl SlotSet {
    /// The slots of one word count as a page.
    pub const PAGES: usize = SLOTS / 64;

    pub fn new() -> Self {
        Self(vec![0; SLOTS / 64].into())
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }

    pub fn insert(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    pub fn remove(&mut self, slot: usize) {
        self.0[slot / 64] &= !(1 << (slot % 64));
    }

    pub fn on_page(&self, page: usize) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.0[page]).map(move |bit| page * 64 + bit)
    }

    /// The first member at or after `slot`.
    pub fn next_from(&self, slot: usize) -> Option<usize> {
        let (mut index, mut word) = (slot / 64, self.0.get(slot / 64)? & u64::MAX << (slot % 64));
        while word == 0 {
            index += 1;
            word = *self.0.get(index)?;
        }
        Some(index * 64 + word.trailing_zeros() as usize)
    }
}
