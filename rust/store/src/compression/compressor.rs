//! The round of compression, and what it has found out about each family.

use std::ops::RangeInclusive;

use memglass_families::FamilyId;

use super::library::Library;
use crate::codec::Encoder;
use crate::memory::Value;
use crate::shards::Shards;
use crate::stats::LibraryStats;
use crate::table::{Candidate, Form};
use crate::time::Now;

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
struct Record {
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
    records: Vec<Record>,
    next_shard: usize,
    /// How many flushes it has seen.
    flushes: u64,
}

impl Compressor {
    pub fn new() -> Self {
        let records = vec![Record::default(); FamilyId::COUNT];
        Self { library: Library::default(), encoder: None, records, next_shard: 0, flushes: 0 }
    }

    pub fn stats(&self) -> LibraryStats {
        self.library.stats()
    }

    /// Forgets a family that has gone, since its id will stand for other keys.
    pub fn forget(&mut self, family: FamilyId, shards: &Shards) {
        self.library.forget(family);
        if std::mem::take(&mut self.records[family.index()]).probe_epoch.is_some() {
            set_wanted(shards, family, true);
        }
    }

    /// Compresses the cold values of one page, if memory is short. False if there was no work.
    pub fn step(&mut self, shards: &Shards, now: Now) -> bool {
        self.discard_if_flushed(shards);
        if !shards.pool.is_nearly_full() {
            return false;
        }
        let (numbers, to_free) = ((self.next_shard..).take(shards.len()), self.library.to_free);
        let mut batches = numbers.map(|number| number % shards.len()).filter_map(|number| {
            Some((
                number,
                shards.with(number, now, |shard| shard.table.take_candidates(to_free, now))?,
            ))
        });
        let Some((number, batch)) = batches.next() else {
            self.start_probes(shards);
            return false;
        };
        self.next_shard = number + 1;
        // The batch may be from after a flush, and must then not meet a dictionary from before it.
        self.discard_if_flushed(shards);
        let packed: Vec<_> =
            batch.iter().map(|candidate| self.pack(candidate, shards, now)).collect();
        shards.operate_on(number, now, |shard| {
            for (candidate, packed) in batch.iter().zip(&packed) {
                let new = packed.as_ref().and_then(|(bytes, form)| {
                    Some((Value::copy_of(bytes, 0, &shards.pool)?, form))
                });
                let key = candidate.key();
                if let Some(head) = shard.table.find_unchanged(key, &candidate.value) {
                    match new {
                        Some((value, form)) => shard.table.convert(head, key, value, form),
                        None => shard.table.give_up_on(head),
                    }
                }
            }
            shard.counters.compressions += batch.len() as u64;
            (0..COMPACTIONS_PER_BATCH).take_while(|_| shard.table.compact()).count();
        });
        self.start_probes(shards);
        true
    }

    /// The value's new form, unless it should stay as it is.
    fn pack(
        &mut self,
        candidate: &Candidate,
        shards: &Shards,
        now: Now,
    ) -> Option<(Vec<u8>, Form)> {
        if self.encoder.is_none() {
            self.encoder = Encoder::new();
        }
        let family = candidate.family;
        if self.records[family.index()].windows_until_training.is_none() {
            self.train(family, shards, now);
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
        let record = &mut self.records[family.index()];
        record.values += 1;
        record.plain += plain.len();
        record.packed += packed.len().min(plain.len());
        if record.values >= WINDOW.0 || record.plain >= WINDOW.1 {
            self.judge(family, candidate.written_ms, shards, now);
        }
        result
    }

    /// Ends a family's window, whose last value was written at `written_ms`.
    fn judge(&mut self, family: FamilyId, written_ms: u64, shards: &Shards, now: Now) {
        let has_dictionary = self.library.dictionary_for(family).is_some();
        let record = &mut self.records[family.index()];
        let share = record.packed as f64 / record.plain as f64;
        (record.values, record.plain, record.packed) = (0, 0, 0);
        let is_poor = share > WORTHWHILE;
        if !is_poor && record.failed_probes > 0 {
            // Its values are of a new kind, so what failed before says nothing.
            let windows_until_training = Some(*WINDOWS_BETWEEN_TRAININGS.start());
            *record = Record {
                windows_until_training,
                drifted_ms: Some(written_ms),
                ..Record::default()
            };
        }
        let expected = *record.expected.get_or_insert(share);
        if is_poor || share > expected * DRIFT {
            record.drifted_ms.get_or_insert(written_ms);
        } else if has_dictionary {
            record.drifted_ms = None;
        }
        let windows = record.windows_until_training.unwrap_or(0).saturating_sub(1);
        record.windows_until_training = Some(windows);
        let wants_training = record.drifted_ms.is_some() || !has_dictionary;
        // A probe is rare already, so it need not wait.
        if wants_training
            && (windows == 0 || record.failed_probes > 0)
            && self.train(family, shards, now)
        {
            return;
        }
        let record = &mut self.records[family.index()];
        if is_poor && record.probe_epoch.is_none() {
            let epochs = doubled(&EPOCHS_BETWEEN_PROBES, record.failed_probes);
            record.probe_epoch = Some(shards.market.epoch() + epochs);
            record.failed_probes += 1;
            set_wanted(shards, family, false);
        }
    }

    fn train(&mut self, family: FamilyId, shards: &Shards, now: Now) -> bool {
        let record = &mut self.records[family.index()];
        let since_ms = record.drifted_ms.unwrap_or(0);
        let trained = (self.encoder.as_mut())
            .is_some_and(|encoder| self.library.train(family, since_ms, encoder, shards, now));
        if trained {
            *record = Record { probe_epoch: record.probe_epoch, ..Record::default() };
        } else {
            record.failed_trainings += 1;
        }
        record.windows_until_training =
            Some(doubled(&WINDOWS_BETWEEN_TRAININGS, record.failed_trainings));
        trained
    }

    fn start_probes(&mut self, shards: &Shards) {
        let epoch = shards.market.epoch();
        for (index, record) in self.records.iter_mut().enumerate() {
            if record.probe_epoch.take_if(|due| *due <= epoch).is_some() {
                record.drifted_ms = None;
                set_wanted(shards, FamilyId::from_index(index), true);
            }
        }
    }

    /// A dictionary holds pieces of values, so it goes when they do.
    fn discard_if_flushed(&mut self, shards: &Shards) {
        if std::mem::replace(&mut self.flushes, shards.flush_count()) != self.flushes {
            self.library.forget_all();
            self.encoder = None;
            (0..FamilyId::COUNT).for_each(|index| self.forget(FamilyId::from_index(index), shards));
        }
    }
}

fn set_wanted(shards: &Shards, family: FamilyId, wanted: bool) {
    shards.each().for_each(|mut shard| shard.table.set_worth_compressing(family, wanted));
}

/// The least of `range`, doubled so many times, but within it.
fn doubled(range: &RangeInclusive<u64>, times: u32) -> u64 {
    (range.start() << times.min(32)).min(*range.end())
}
