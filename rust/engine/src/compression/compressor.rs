//! The round of compression. Any number of threads may take steps at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, MutexGuard};

use memglass_families::FamilyId;
use memglass_sync::Mutex;

use super::library::LibraryStats;
use super::tables::Tables;
use super::trends::{Trends, WORTHWHILE};
use crate::codec::{Encoder, Prepared};
use crate::memory::Value;
use crate::table::{Candidate, Form, Table};

#[derive(Default)]
pub struct Compressor {
    state: Mutex<State>,
    next_table: AtomicUsize,
}

/// It holds pieces of values, so it goes when they are flushed.
#[derive(Default)]
struct State {
    trends: Trends,
    idle_encoders: Vec<Encoder>,
    /// How many flushes it has seen.
    flushes: u64,
}

/// A candidate after compression.
struct Packed {
    bytes: Vec<u8>,
    form: Form,
}

impl Compressor {
    pub fn stats(&self) -> LibraryStats {
        self.state.lock().trends.library().stats()
    }

    /// Forgets a family that has gone, since its id will stand for other keys.
    pub fn forget(&self, family: FamilyId, tables: &impl Tables) {
        self.state.lock().trends.forget(family, tables);
    }

    /// Compresses a few values of one table, if memory is short. Returns how many it tried, or
    /// `None` if there was no work.
    pub fn step(&self, tables: &impl Tables) -> Option<usize> {
        let to_free = {
            let mut state = self.state_since_flush(tables);
            state.trends.start_probes(tables);
            state.trends.library().to_free()
        };
        if !tables.pool().is_nearly_full() {
            return None;
        }
        let (number, batch) = (0..tables.count()).find_map(|_| {
            let number = self.next_table.fetch_add(1, Relaxed) % tables.count();
            Some((
                number,
                tables.with(number, |table| table.take_candidates(to_free, tables.now()))?,
            ))
        })?;
        if !batch.is_empty() {
            let packed = self.pack(&batch, tables);
            tables
                .with(number, |table| put_back(table, &batch, packed.unwrap_or_default(), tables));
        }
        Some(batch.len())
    }

    /// No lock is held while it compresses. `None` if the system has no memory.
    fn pack(&self, batch: &[Candidate], tables: &impl Tables) -> Option<Vec<Packed>> {
        // The batch may be from after a flush, and must then not meet a dictionary from before it.
        let mut state = self.state_since_flush(tables);
        let (mut encoder, flushes) =
            (state.idle_encoders.pop().or_else(Encoder::new)?, state.flushes);
        batch.iter().for_each(|it| state.trends.prepare(it.family, &mut encoder, tables));
        let dictionaries: Vec<Option<Arc<Prepared>>> = batch
            .iter()
            .map(|it| state.trends.library().dictionary_for(it.family).cloned())
            .collect();
        drop(state);

        let pack = |(candidate, dictionary): (&Candidate, Option<Arc<Prepared>>)| {
            let bytes = encoder.pack(&candidate.value.plain(), dictionary.as_deref())?.to_vec();
            Some(Packed {
                bytes,
                form: Form::Compressed(dictionary.map(|it| it.dictionary.clone())),
            })
        };
        let packed: Vec<_> = batch.iter().zip(dictionaries).map(pack).collect::<Option<_>>()?;

        let mut state = self.state_since_flush(tables);
        if state.flushes == flushes {
            // One that is only being taken off an old dictionary says nothing of new values.
            for (candidate, packed) in
                batch.iter().zip(&packed).filter(|(it, _)| !it.value.is_compressed())
            {
                state.trends.count(candidate, packed.bytes.len(), &mut encoder, tables);
            }
            state.idle_encoders.push(encoder);
        }
        Some(packed)
    }

    fn state_since_flush(&self, tables: &impl Tables) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let flushes = tables.flush_count();
        if std::mem::replace(&mut state.flushes, flushes) != flushes {
            state.trends.forget_all(tables);
            state.idle_encoders.clear();
        }
        state
    }
}

/// Converts the items that have not changed meanwhile.
fn put_back(table: &mut Table, batch: &[Candidate], packed: Vec<Packed>, tables: &impl Tables) {
    for (candidate, Packed { bytes, form }) in batch.iter().zip(packed) {
        let (key, old) = (candidate.key(), &candidate.value);
        let Some(head) = table.find_unchanged(key, old) else { continue };
        let pays = old.is_compressed() || bytes.len() as f64 <= old.plain_len() as f64 * WORTHWHILE;
        match pays.then(|| Value::copy_of(&bytes, 0, tables.pool())).flatten() {
            Some(value) => _ = table.convert(head, key, value, &form),
            None => table.give_up_on(head),
        }
    }
    table.compact_after_batch();
}
