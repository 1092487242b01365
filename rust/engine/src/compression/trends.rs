//! How each family has been compressing, and so when to train for it, and when to pass it over.

use std::ops::RangeInclusive;

use memglass_families::FamilyId;

use super::library::Library;
use super::tables::Tables;
use crate::codec::Encoder;
use crate::table::Candidate;

/// A value is stored compressed if that leaves no more than this share of it.
pub const WORTHWHILE: f64 = 0.875;
/// A family is judged after so many values, or so many bytes.
const WINDOW: (u32, usize) = (128, 1 << 20);
/// Its data has drifted if it takes this much more room than it did.
const DRIFT: f64 = 1.25;
/// After each attempt at training that fails, the next waits for twice as many windows.
const WINDOWS_BETWEEN_TRAININGS: RangeInclusive<u64> = 4..=1024;
/// A family that does not shrink is tried again after so many of eviction's epochs.
const EPOCHS_BETWEEN_PROBES: RangeInclusive<u64> = 8..=128;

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

pub struct Trends {
    library: Library,
    trends: Vec<Trend>,
}

impl Default for Trends {
    fn default() -> Self {
        Self { library: Library::default(), trends: vec![Trend::default(); FamilyId::COUNT] }
    }
}

impl Trends {
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Forgets a family that has gone, since its id will stand for other keys.
    pub fn forget(&mut self, family: FamilyId, tables: &impl Tables) {
        self.library.forget(family);
        if std::mem::take(&mut self.trends[family.index()]).probe_epoch.is_some() {
            set_wanted(tables, family, true);
        }
    }

    pub fn forget_all(&mut self, tables: &impl Tables) {
        (0..FamilyId::COUNT).for_each(|index| self.forget(FamilyId::from_index(index), tables));
    }

    /// Comes before any of a family's values is compressed.
    pub fn prepare(&mut self, family: FamilyId, encoder: &mut Encoder, tables: &impl Tables) {
        if self.trends[family.index()].windows_until_training.is_none() {
            self.train(family, encoder, tables);
        }
    }

    /// A plain value has been tried, and came to `packed_len`.
    pub fn count(
        &mut self,
        candidate: &Candidate,
        packed_len: usize,
        encoder: &mut Encoder,
        tables: &impl Tables,
    ) {
        let (trend, plain_len) =
            (&mut self.trends[candidate.family.index()], candidate.value.plain_len());
        trend.values += 1;
        trend.plain += plain_len;
        trend.packed += packed_len.min(plain_len);
        if trend.values >= WINDOW.0 || trend.plain >= WINDOW.1 {
            self.judge(candidate.family, candidate.written_ms, encoder, tables);
        }
    }

    /// Ends a family's window, whose last value was written at `written_ms`.
    fn judge(
        &mut self,
        family: FamilyId,
        written_ms: u64,
        encoder: &mut Encoder,
        tables: &impl Tables,
    ) {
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
        if wants_training
            && (windows == 0 || trend.failed_probes > 0)
            && self.train(family, encoder, tables)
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

    fn train(&mut self, family: FamilyId, encoder: &mut Encoder, tables: &impl Tables) -> bool {
        let trend = &mut self.trends[family.index()];
        let since_ms = trend.drifted_ms.unwrap_or(0);
        let trained = self.library.train(family, since_ms, encoder, tables);
        if trained {
            *trend = Trend { probe_epoch: trend.probe_epoch, ..Trend::default() };
        } else {
            trend.failed_trainings += 1;
        }
        trend.windows_until_training =
            Some(doubled(&WINDOWS_BETWEEN_TRAININGS, trend.failed_trainings));
        trained
    }

    /// Has the families that were passed over tried again, when that is due.
    pub fn start_probes(&mut self, tables: &impl Tables) {
        let epoch = tables.epoch();
        for (index, trend) in self.trends.iter_mut().enumerate() {
            if trend.probe_epoch.take_if(|due| *due <= epoch).is_some() {
                trend.drifted_ms = None;
                set_wanted(tables, FamilyId::from_index(index), true);
            }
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
