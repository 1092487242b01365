//! The dictionaries: which family uses which, and the memory that they may take.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use memglass_eviction::ByFamily;
use memglass_families::FamilyId;

use super::sampling;
use super::tables::Tables;
use crate::codec::{Dictionary, Encoder, Prepared, Samples};
use crate::memory::PAGE_BYTES;

/// How large a dictionary is, and how hard it is searched.
#[derive(Clone, Copy)]
struct Grade {
    bytes: usize,
    level: i32,
    /// About what it takes once it is prepared.
    prepared_bytes: usize,
}

const SMALL: Grade = Grade { bytes: 32 << 10, level: 1, prepared_bytes: 192 << 10 };
/// It leaves about a sixth less of a value, which is then also quicker to decompress.
const LARGE: Grade = Grade { bytes: 112 << 10, level: 3, prepared_bytes: 672 << 10 };
/// Items that take this much save more by a large dictionary than it costs.
const BYTES_FOR_LARGE: u64 = 24 * LARGE.prepared_bytes as u64;
/// Dictionaries take at most this part of memory, though there is always room for two.
const MEMORY_PER_DICTIONARY_BYTE: usize = 8;
/// A family with less than this shares a dictionary with the other small ones.
const BYTES_FOR_OWN_DICTIONARY: u64 = 4 * SMALL.prepared_bytes as u64;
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
    in_use: HashMap<usize, Arc<Prepared>>,
    /// Every dictionary, oldest first. One that has been replaced lasts as long as its items.
    all: Vec<Weak<Dictionary>>,
    to_free: Option<u8>,
    trainings: u64,
}

impl Library {
    pub fn dictionary_for(&self, family: FamilyId) -> Option<&Arc<Prepared>> {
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
    /// The shared one comes first: reads are quicker with few dictionaries, so a family gets its
    /// own only if that does clearly better.
    pub fn train(
        &mut self,
        family: FamilyId,
        since_ms: u64,
        encoder: &mut Encoder,
        tables: &impl Tables,
    ) -> bool {
        let (held, budget) = (bytes_by_family(tables), budget(tables));
        // A third of the budget is left for the shared dictionary and for those that were replaced.
        let earns_its_own = held[family.index()] >= BYTES_FOR_OWN_DICTIONARY
            && (self.in_use.len() + 1) * SMALL.prepared_bytes <= budget * 2 / 3;
        if !(earns_its_own || self.in_use.contains_key(&family.index())) {
            return self.train_for(SHARED, (family, since_ms), encoder, tables);
        }
        let is_first =
            self.in_use.is_empty() && self.train_for(SHARED, (family, since_ms), encoder, tables);
        self.train_for(family, (family, since_ms), encoder, tables) || is_first
    }

    /// `owner` is the family itself, or `SHARED`.
    fn train_for(
        &mut self,
        owner: FamilyId,
        (family, since_ms): (FamilyId, u64),
        encoder: &mut Encoder,
        tables: &impl Tables,
    ) -> bool {
        let room = budget(tables).saturating_sub(self.stats().bytes);
        let Some(id) = self.unused_id().filter(|_| room >= SMALL.prepared_bytes) else {
            self.free_oldest(tables);
            return false;
        };
        let serves = |other: usize| {
            other == owner.index() || (owner == SHARED && !self.in_use.contains_key(&other))
        };
        let held = bytes_by_family(tables);
        let served: u64 = (0..held.len()).filter(|&it| serves(it)).map(|it| held[it]).sum();
        let is_large = served >= BYTES_FOR_LARGE && room >= 2 * LARGE.prepared_bytes;
        let grade = if is_large { LARGE } else { SMALL };
        let samples = sampling::sample(tables, grade.bytes, |item| {
            let (of, written_ms) = (item.header().family(), item.header().written_ms());
            item.is_of_compressible_size()
                && serves(of.index())
                && (of != family || written_ms >= since_ms)
        });
        let old = self.dictionary_for(family).map(|it| &**it);
        let Some(new) = improve_on(old, samples, (id, grade), encoder, tables) else {
            return false;
        };
        self.all.retain(|dictionary| dictionary.strong_count() > 0);
        self.all.push(Arc::downgrade(&new.dictionary));
        self.in_use.insert(owner.index(), Arc::new(new));
        self.to_free.take_if(|freed| *freed == id);
        self.trainings += 1;
        true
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

fn improve_on(
    old: Option<&Prepared>,
    mut samples: Samples,
    (id, grade): (u8, Grade),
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
    let content = samples.train(grade.bytes.min(samples.joined().len() / 4))?;
    let new = Prepared::new(id, &content, grade.level, tables.pool())?;
    let mut packed_bytes = |dictionary| -> Option<usize> {
        tests.iter().map(|test| encoder.pack(test, dictionary).map(<[u8]>::len)).sum()
    };
    ((packed_bytes(Some(&new))? as f64) < packed_bytes(old)? as f64 * MIN_GAIN).then_some(new)
}

fn budget(tables: &impl Tables) -> usize {
    (tables.pool().limit() * PAGE_BYTES / MEMORY_PER_DICTIONARY_BYTE).max(2 * SMALL.prepared_bytes)
}

fn bytes_by_family(tables: &impl Tables) -> ByFamily {
    let each = tables.each(|table| table.inventory().bytes_by_family());
    std::array::from_fn(|family| each.iter().map(|held| held[family]).sum())
}
