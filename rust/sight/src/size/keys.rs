//! The sampled keys, with what is the same about them at every size.

use memglass_families::FamilyId;

use super::event::{BANDS, Band, Outline};
use super::slots::{SLOTS, SlotSet};

/// Ends a chain.
const NO_SLOT: u16 = u16::MAX;

const _: () = assert!(SLOTS <= NO_SLOT as usize);

#[derive(Clone, Copy)]
pub struct SampledKey {
    pub hash: u64,
    pub bytes: u32,
    pub family: FamilyId,
    pub band: Band,
    next: u16,
}

/// A hash table of a fixed size, in which a key keeps its slot.
pub struct Keys {
    slots: Vec<SampledKey>,
    chains: Box<[u16]>,
    free: u16,
    len: usize,
    /// Those that the real cache has.
    held: SlotSet,
    held_by_band: [u32; BANDS],
}

impl Keys {
    pub fn new() -> Self {
        let (slots, chains) = (Vec::with_capacity(SLOTS), vec![NO_SLOT; SLOTS].into());
        Self { slots, chains, free: NO_SLOT, len: 0, held: SlotSet::new(), held_by_band: [0; _] }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn held_by_band(&self) -> &[u32; BANDS] {
        &self.held_by_band
    }

    pub fn get(&self, slot: usize) -> &SampledKey {
        &self.slots[slot]
    }

    pub fn find(&self, hash: u64) -> Option<usize> {
        let mut slot = usize::from(self.chains[chain_of(hash)]);
        while self.slots.get(slot)?.hash != hash {
            slot = self.slots[slot].next.into();
        }
        Some(slot)
    }

    /// Adds a key that is absent, to a table that is not full.
    pub fn insert(&mut self, hash: u64) -> usize {
        let chain = &mut self.chains[chain_of(hash)];
        let Outline { bytes, family, band, .. } = Outline::SMALLEST;
        let key = SampledKey { hash, bytes, family, band, next: *chain };
        if let Some(free) = self.slots.get_mut(usize::from(self.free)) {
            *chain = std::mem::replace(&mut self.free, free.next);
            *free = key;
        } else {
            *chain = self.slots.len() as u16;
            self.slots.push(key);
        }
        self.len += 1;
        usize::from(*chain)
    }

    /// The real cache has an item for this key.
    pub fn hold(&mut self, slot: usize, Outline { bytes, family, band, .. }: Outline) {
        self.lose(slot);
        self.slots[slot] = SampledKey { bytes, family, band, ..self.slots[slot] };
        self.held.insert(slot);
        self.held_by_band[band.index()] += 1;
    }

    /// The real cache has none.
    pub fn lose(&mut self, slot: usize) {
        if self.held.contains(slot) {
            self.held.remove(slot);
            self.held_by_band[self.slots[slot].band.index()] -= 1;
        }
    }

    pub fn lose_all(&mut self) {
        (self.held, self.held_by_band) = (SlotSet::new(), [0; _]);
    }

    /// Keeps the keys for which `keep` is true. It gets the slot, the key and whether it is held.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, &SampledKey, bool) -> bool) {
        for chain in 0..self.chains.len() {
            let mut slot = std::mem::replace(&mut self.chains[chain], NO_SLOT);
            while let Some(&key) = self.slots.get(usize::from(slot)) {
                let list = if keep(slot.into(), &key, self.held.contains(slot.into())) {
                    &mut self.chains[chain]
                } else {
                    self.lose(slot.into());
                    self.len -= 1;
                    &mut self.free
                };
                self.slots[usize::from(slot)].next = std::mem::replace(list, slot);
                slot = key.next;
            }
        }
    }
}

/// By the bits that sampling does not use.
fn chain_of(hash: u64) -> usize {
    (hash >> 40) as usize % SLOTS
}
