//! The round of compression, and what it has found out about each family.

use std::ops::RangeInclusive;

use memglass_families::FamilyId;

use super::library::{Library, LibraryStats};
use super::tables::Tables;
use crate::codec::Encoder;
use crate::memory::Value;
use crate::table::{Candidate, Form};

/// A value is stored compressed if that leaves no more than this share of it.
const WORTHWHILE: f64 = 0.875;
/// A family is judged after so many values, or so many bytes.
const WINDOW: (u32, usize) = (128, 1 << 20);
/// Its data has drifted if it takes this much more room than it did.
const DRIFT: f64 = 1.25;
/// After each attempt at training that fails, the next waits for twice as many windows.
const WINDOWS_BETWEEN_TRAININGS: RangeInclusive<u64> = 4..=1024;
/// A family that does not shrink is tried again after so many of eviction's epochs.
const EPOCHS_BETWEEN_PROBES: RangeInclusive<u64> = 8..=128;
/// The most pages that are freed by compaction after one batch.
const COMPACTIONS_PER_BATCH: usize = 4;

/// How one family has been compressing.
#[derive(Clone, Default)]
struct Trend {
    /// The current window: its values, and their plain and packed bytes.
    values: u32,
    plain: usize,
    packed: usize,
    /// The share that was left of its values just after the last attempt at training.
    expected: Option<f64>,
    /// When its values changed, as seen by their taking much more room than that.
    drifted_ms: Option<u64>,
    failed_trainings: u32,
    /// `None` until the first attempt at training.
    windows_until_training: Option<u64>,
    failed_probes: u32,
    /// While it is passed over: the epoch of its next probe.
    probe_epoch: Option<u64>,
}

pub struct Compressor {
    library: Library,
    /// Made when it is first needed.
    encoder: Option<Encoder>,
    trends: Vec<Trend>,
    next_shard: usize,
    /// How many flushes it has seen.
    flushes: u64,
}

impl Default for Compressor {
    fn default() -> Self {
        let trends = vec![Trend::default(); FamilyId::COUNT];
        Self { library: Library::default(), encoder: None, trends, next_shard: 0, flushes: 0 }
    }
}

impl Compressor {
    pub fn stats(&self) -> LibraryStats {
        self.library.stats()
    }

    /// Forgets a family that has gone, since its id will stand for other keys.
    pub fn forget(&mut self, family: FamilyId, tables: &impl Tables) {
        self.library.forget(family);
        if std::mem::take(&mut self.trends[family.index()]).probe_epoch.is_some() {
            set_wanted(tables, family, true);
        }
    }

    /// Compresses the cold values of one page, if memory is short. Returns how many it tried, or
    /// `None` if there was no work.
    pub fn step(&mut self, tables: &impl Tables) -> Option<usize> {
        self.discard_if_flushed(tables);
        if !tables.pool().is_nearly_full() {
            return None;
        }
        let (numbers, to_free) = ((self.next_shard..).take(tables.count()), self.library.to_free());
        let mut batches = numbers.map(|number| number % tables.count()).filter_map(|number| {
            Some((
                number,
                tables.with(number, |table| table.take_candidates(to_free, tables.now()))?,
            ))
        });
        let Some((number, batch)) = batches.next() else {
            self.start_probes(tables);
            return None;
        };
        self.next_shard = number + 1;
        // The batch may be from after a flush, and must then not meet a dictionary from before it.
        self.discard_if_flushed(tables);
        let packed: Vec<_> = batch.iter().map(|candidate| self.pack(candidate, tables)).collect();
        tables.with(number, |table| {
            for (candidate, packed) in batch.iter().zip(&packed) {
                let new = packed.as_ref().and_then(|(bytes, form)| {
                    Some((Value::copy_of(bytes, 0, tables.pool())?, form))
                });
                let key = candidate.key();
                if let Some(head) = table.find_unchanged(key, &candidate.value) {
                    match new {
                        Some((value, form)) => table.convert(head, key, value, form),
                        None => table.give_up_on(head),
                    }
                }
            }
            (0..COMPACTIONS_PER_BATCH).take_while(|_| table.compact()).count();
        });
        self.start_probes(tables);
        Some(batch.len())
    }

    /// The value's new form, unless it should stay as it is.
    fn pack(&mut self, candidate: &Candidate, tables: &impl Tables) -> Option<(Vec<u8>, Form)> {
        if self.encoder.is_none() {
            self.encoder = Encoder::new();
        }
        let family = candidate.family;
        if self.trends[family.index()].windows_until_training.is_none() {
            self.train(family, tables);
        }
        let (plain, dictionary) = (candidate.value.plain(), self.library.dictionary_for(family));
        let packed = self.encoder.as_mut()?.pack(&plain, dictionary)?;
        let shrinks = packed.len() as f64 <= plain.len() as f64 * WORTHWHILE;
        let form = Form::Compressed(dictionary.map(|it| it.dictionary.clone()));
        if candidate.value.prefix.is_some() {
            // It is only being taken off an old dictionary, and says nothing of new values.
            return Some((packed.to_vec(), form));
        }
        let result = shrinks.then(|| (packed.to_vec(), form));
        let trend = &mut self.trends[family.index()];
        trend.values += 1;
        trend.plain += plain.len();
        trend.packed += packed.len().min(plain.len());
        if trend.values >= WINDOW.0 || trend.plain >= WINDOW.1 {
            self.judge(family, candidate.written_ms, tables);
        }
        result
    }

    /// Ends a family's window, whose last value was written at `written_ms`.
    fn judge(&mut self, family: FamilyId, written_ms: u64, tables: &impl Tables) {
        let has_dictionary = self.library.dictionary_for(family).is_some();
        let trend = &mut self.trends[family.index()];
        let share = trend.packed as f64 / trend.plain as f64;
        (trend.values, trend.plain, trend.packed) = (0, 0, 0);
        let is_poor = share > WORTHWHILE;
        if !is_poor && trend.failed_probes > 0 {
            // Its values are of a new kind, so what failed before says nothing.
            let windows_until_training = Some(*WINDOWS_BETWEEN_TRAININGS.start());
            *trend =
                Trend { windows_until_training, drifted_ms: Some(written_ms), ..Trend::default() };
        }
        let expected = *trend.expected.get_or_insert(share);
        if is_poor || share > expected * DRIFT {
            trend.drifted_ms.get_or_insert(written_ms);
        } else if has_dictionary {
            trend.drifted_ms = None;
        }
        let windows = trend.windows_until_training.unwrap_or(0).saturating_sub(1);
        trend.windows_until_training = Some(windows);
        let wants_training = trend.drifted_ms.is_some() || !has_dictionary;
        // A probe is rare already, so it need not wait.
        if wants_training && (windows == 0 || trend.failed_probes > 0) && self.train(family, tables)
        {
            return;
        }
        let trend = &mut self.trends[family.index()];
        if is_poor && trend.probe_epoch.is_none() {
            let epochs = doubled(&EPOCHS_BETWEEN_PROBES, trend.failed_probes);
            trend.probe_epoch = Some(tables.epoch() + epochs);
            trend.failed_probes += 1;
            set_wanted(tables, family, false);
        }
    }

    fn train(&mut self, family: FamilyId, tables: &impl Tables) -> bool {
        let trend = &mut self.trends[family.index()];
        let since_ms = trend.drifted_ms.unwrap_or(0);
        let trained = (self.encoder.as_mut())
            .is_some_and(|encoder| self.library.train(family, since_ms, encoder, tables));
        if trained {
            *trend = Trend { probe_epoch: trend.probe_epoch, ..Trend::default() };
        } else {
            trend.failed_trainings += 1;
        }
        trend.windows_until_training =
            Some(doubled(&WINDOWS_BETWEEN_TRAININGS, trend.failed_trainings));
        trained
    }

    fn start_probes(&mut self, tables: &impl Tables) {
        let epoch = tables.epoch();
        for (index, trend) in self.trends.iter_mut().enumerate() {
            if trend.probe_epoch.take_if(|due| *due <= epoch).is_some() {
                trend.drifted_ms = None;
                set_wanted(tables, FamilyId::from_index(index), true);
            }
        }
    }

    /// A dictionary holds pieces of values, so it goes when they do.
    fn discard_if_flushed(&mut self, tables: &impl Tables) {
        if std::mem::replace(&mut self.flushes, tables.flush_count()) != self.flushes {
            self.library.forget_all();
            self.encoder = None;
            (0..FamilyId::COUNT).for_each(|index| self.forget(FamilyId::from_index(index), tables));
        }
    }
}

fn set_wanted(tables: &impl Tables, family: FamilyId, wanted: bool) {
    tables.each(|table| table.set_worth_compressing(family, wanted));
}

/// The least of `range`, doubled so many times, but within it.
fn doubled(range: &RangeInclusive<u64>, times: u32) -> u64 {
    (range.start() << times.min(32)).min(*range.end())
}
