//! The dictionaries: which family uses which, and the memory that they may take.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use memglass_families::FamilyId;

use super::sampling;
use super::tables::Tables;
use crate::codec::{Dictionary, Encoder, Prepared, Samples};
use crate::heap::Item;
use crate::memory::PAGE_BYTES;

const DICTIONARY_BYTES: usize = 32 << 10;
/// About what a dictionary of that size takes once it is prepared.
const PREPARED_BYTES: usize = 192 << 10;
/// Dictionaries take at most this part of memory, though there is always room for two.
const MEMORY_PER_DICTIONARY_BYTE: usize = 8;
/// A family with less than this shares a dictionary with the other small ones.
const BYTES_FOR_OWN_DICTIONARY: u64 = 4 * PREPARED_BYTES as u64;
const MIN_SAMPLES: usize = 16;
/// How much of the samples shows whether they have anything in common.
const TRIAL_BYTES: usize = 64 << 10;
/// A new dictionary must do this much better than the old one, or than none, to be taken.
const MIN_GAIN: f64 = 0.9;
/// The id that the shared dictionary is kept under.
const SHARED: FamilyId = FamilyId::OTHER;

/// What the dictionaries cost.
#[derive(Clone, Copy, Default)]
pub struct LibraryStats {
    pub dictionaries: usize,
    pub bytes: usize,
    pub trainings: u64,
}

#[derive(Default)]
pub struct Library {
    in_use: HashMap<usize, Prepared>,
    /// Every dictionary, oldest first. One that has been replaced lasts as long as its items.
    all: Vec<Weak<Dictionary>>,
    to_free: Option<u8>,
    trainings: u64,
}

impl Library {
    pub fn dictionary_for(&self, family: FamilyId) -> Option<&Prepared> {
        self.in_use.get(&family.index()).or_else(|| self.in_use.get(&SHARED.index()))
    }

    /// The id of a replaced dictionary whose items should be compressed anew, to free it.
    pub fn to_free(&self) -> Option<u8> {
        self.to_free
    }

    /// Gives up a family's own dictionary.
    pub fn forget(&mut self, family: FamilyId) {
        self.in_use.remove(&family.index());
    }

    pub fn forget_all(&mut self) {
        self.in_use.clear();
    }

    pub fn stats(&self) -> LibraryStats {
        let reading: Vec<_> = self.live().map(|dictionary| dictionary.charge.bytes()).collect();
        let writing = self.in_use.values().map(|prepared| prepared.charge.bytes());
        LibraryStats {
            dictionaries: reading.len(),
            bytes: writing.chain(reading).sum(),
            trainings: self.trainings,
        }
    }

    /// Tries to find a better dictionary for a family, from its values written since `since_ms`.
    pub fn train(
        &mut self,
        family: FamilyId,
        since_ms: u64,
        encoder: &mut Encoder,
        tables: &impl Tables,
    ) -> bool {
        let budget = (tables.pool().limit() * PAGE_BYTES / MEMORY_PER_DICTIONARY_BYTE)
            .max(2 * PREPARED_BYTES);
        let held: u64 = tables.each(|table| table.inventory().of_family(family).bytes).iter().sum();
        // A third of the budget is left for the shared dictionary and for those that were replaced.
        let earns_its_own = held >= BYTES_FOR_OWN_DICTIONARY
            && (self.in_use.len() + 1) * PREPARED_BYTES <= budget * 2 / 3;
        let owner = if earns_its_own || self.in_use.contains_key(&family.index()) {
            family
        } else {
            SHARED
        };
        let Some(id) = self.unused_id().filter(|_| self.stats().bytes + PREPARED_BYTES <= budget)
        else {
            self.free_oldest(tables);
            return false;
        };
        let is_served = |item: Item| match item.header().family() {
            own if own == family => item.header().written_ms() >= since_ms,
            other => {
                owner == SHARED && (other == SHARED || !self.in_use.contains_key(&other.index()))
            }
        };
        let samples =
            sampling::sample(tables, |item| item.is_of_compressible_size() && is_served(item));
        let Some(new) = self.improve_on(self.dictionary_for(family), samples, id, encoder, tables)
        else {
            return false;
        };
        self.all.retain(|dictionary| dictionary.strong_count() > 0);
        self.all.push(Arc::downgrade(&new.dictionary));
        self.in_use.insert(owner.index(), new);
        self.to_free.take_if(|freed| *freed == id);
        self.trainings += 1;
        true
    }

    fn improve_on(
        &self,
        old: Option<&Prepared>,
        mut samples: Samples,
        id: u8,
        encoder: &mut Encoder,
        tables: &impl Tables,
    ) -> Option<Prepared> {
        // Training costs a hundred times as much as finding out that it would be of no use.
        let trial = &samples.joined()[..samples.joined().len().min(TRIAL_BYTES)];
        if samples.len() < MIN_SAMPLES
            || encoder.pack(trial, None)?.len() as f64 > trial.len() as f64 * MIN_GAIN
        {
            return None;
        }
        // A dictionary would flatter itself on its own samples, so some are kept apart to judge it.
        let tests = samples.set_aside();
        let content = samples.train(DICTIONARY_BYTES.min(samples.joined().len() / 4))?;
        let new = Prepared::new(id, &content, tables.pool())?;
        let mut packed_bytes = |dictionary| -> Option<usize> {
            tests.iter().map(|test| encoder.pack(test, dictionary).map(<[u8]>::len)).sum()
        };
        ((packed_bytes(Some(&new))? as f64) < packed_bytes(old)? as f64 * MIN_GAIN).then_some(new)
    }

    /// Has the compressor go over every page, and take items off the oldest replaced dictionary.
    fn free_oldest(&mut self, tables: &impl Tables) {
        let is_replaced = |id: &u8| self.in_use.values().all(|it| it.dictionary.id != *id);
        let oldest = self.live().map(|dictionary| dictionary.id).find(is_replaced);
        if oldest.is_some() && std::mem::replace(&mut self.to_free, oldest) != oldest {
            tables.each(|table| table.review_every_page());
        }
    }

    fn live(&self) -> impl Iterator<Item = Arc<Dictionary>> {
        self.all.iter().filter_map(Weak::upgrade)
    }

    fn unused_id(&self) -> Option<u8> {
        let used: Vec<_> = self.live().map(|dictionary| dictionary.id).collect();
        (1..=u8::MAX).find(|id| !used.contains(id))
    }
}
