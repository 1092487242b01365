//! One shard's sight: the one way in for all that it is told.

use std::sync::Arc;

use memglass_engine::{Cause, Item, Key, Leaving, Lines, Now, Table};
use memglass_families::{FamilyId, Matcher};
use memglass_journal::{Reason, Record};

use crate::attempt::{Attempt, Intent};
use crate::client::{Call, Reading};
use crate::expected::Expected;
use crate::families::{Classifier, CountersByFamily, FamilyCounters};
use crate::finding_groups::FindingGroups;
use crate::races::{Races, Verdict};
use crate::recent::{Crowds, Stamp};
use crate::size::{CacheContents, Sampler};
use crate::{findings, uses};

/// The `blind` feature leaves out all that follows from seeing reads, so that a benchmark can tell
/// what that costs.
const SEES_READS: bool = !cfg!(feature = "blind");

/// What sight makes of a change before it is carried out.
pub struct Assessment {
    /// Whether it counts as a use of the old item.
    pub is_use: bool,
    /// What the new item's header keeps, for later changes to be judged by.
    pub is_fill: bool,
    pub renewals: u8,
    verdict: Verdict,
    stores: bool,
    carries_value: bool,
    shows_state: bool,
    /// If it is a fill that others have beaten to it, how many fills there have been.
    crowd: u32,
}

/// In this order, so that a hit touches few cache lines.
#[repr(C)]
pub struct Sight {
    families: CountersByFamily,
    sampler: Sampler,
    races: Races,
    classifier: Classifier,
    crowds: Crowds,
    findings: FindingGroups,
    expected: Arc<Expected>,
}

impl Sight {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize = CountersByFamily::BYTES + Races::BOXED_BYTES + Crowds::BYTES;
    /// The part of that which remembers who has read single keys.
    pub const READER_BYTES: usize = Races::READER_BYTES;

    pub fn new(classifier: Classifier, sampler: Sampler, expected: Arc<Expected>) -> Self {
        let (families, races, crowds, findings) = Default::default();
        Self { families, sampler, races, classifier, crowds, findings, expected }
    }

    // Reads. `latest` is always the stamp of the shard's latest event.

    /// Returns whether the read is a use of the item.
    #[inline(always)]
    pub fn hit(
        &mut self,
        key: Key,
        item: Item,
        reading: Reading,
        latest: Stamp,
        call: &mut Call,
    ) -> bool {
        if !SEES_READS {
            return reading.is_use;
        }
        let counters = self.families.of(item.header().family());
        if let Some(found) = reading.found {
            counters.bytes_sent += item.value_len() as u64;
            self.races.note_hit(key, item, call);
            if call.client.note_hit(key.hash(), found, latest, call.now) {
                return false;
            }
            counters.hits += 1;
        } else {
            counters.other_uses += u64::from(reading.is_use);
        }
        if reading.is_use {
            self.note_use(key, item, call.now);
        }
        reading.is_use
    }

    pub fn miss(
        &mut self,
        key: Key,
        reason: Reason,
        reading: Reading,
        latest: Stamp,
        call: &mut Call,
    ) {
        if SEES_READS && reading.found.is_some() {
            let family = self.classifier.classify(key.bytes);
            self.families.of(family).misses[reason as usize] += 1;
            self.races.note_absence(key, call);
            call.client.note_miss(key.hash(), latest, call.now);
        }
        if SEES_READS && reading.is_use {
            self.sampler.miss(key.hash(), call.now);
        }
    }

    #[inline(always)]
    fn note_use(&mut self, key: Key, item: Item, now: Now) {
        let family = item.header().family();
        if !item.header().was_used() {
            self.families.of(family).writes_read += 1;
        }
        self.classifier.note_use(key.bytes, family);
        self.sampler.hit(key.hash(), item, now);
    }

    // A change takes these four steps, in this order.

    /// Whether it races. It changes nothing, so that a rule can go by the verdict.
    #[inline]
    pub fn judge(&self, attempt: &Attempt, call: &Call) -> Verdict {
        self.races.judge(attempt, call)
    }

    /// Once its rule has had its say. Adds to `record` the mistakes that it shows beforehand.
    #[inline]
    pub fn assess(
        &mut self,
        attempt: &Attempt,
        verdict: Verdict,
        record: &mut Record,
        call: &Call,
    ) -> Assessment {
        let is_use = uses::needs_item(attempt);
        match attempt.old.filter(|_| is_use) {
            Some(old) if SEES_READS => {
                self.families.of(old.header().family()).other_uses += 1;
                self.note_use(attempt.key, old, call.now);
            }
            None if SEES_READS && is_use => self.sampler.miss(attempt.key.hash(), call.now),
            _ => {}
        }
        let (is_fill, renewals) =
            findings::examine_value(attempt, &verdict, &self.races, record, call);
        Assessment {
            is_use,
            is_fill,
            renewals,
            stores: matches!(attempt.intent, Intent::Store(_)),
            carries_value: attempt.sent.is_some(),
            shows_state: uses::shows_state(attempt, &verdict),
            crowd: findings::join_crowd(attempt, &verdict, &mut self.crowds),
            verdict,
        }
    }

    /// Once it has ended, with `item` as what it stored or altered. Adds the mistakes that show in that.
    #[inline]
    pub fn conclude(
        &mut self,
        key: Key,
        item: Option<Item>,
        assessment: &Assessment,
        record: &mut Record,
        call: &Call,
    ) {
        findings::examine_outcome(record, assessment.crowd, call);
        self.races.note_outcome(key, record, assessment.stores && assessment.carries_value, call);
        if !SEES_READS {
            return;
        }
        self.sampler.change(key, record, item, call.now);
        let Some(item) = item else { return };
        if assessment.stores {
            self.families.count_write(item);
        }
        if assessment.shows_state {
            self.classifier.note_state(key.bytes, item.header().family());
        }
    }

    /// Once its event has been published, with the start of its value.
    #[inline]
    pub fn remember(
        &mut self,
        key: Key,
        record: &Record,
        value: &[u8],
        assessment: &Assessment,
        call: &mut Call,
    ) {
        self.count_findings(key.bytes, record, value, assessment.crowd);
        if SEES_READS {
            self.races.remember(key, record, &assessment.verdict, call);
        }
    }

    /// Counts a published event's findings for `stats` and `doctor`, unless they are expected.
    #[inline]
    pub fn count_findings(&mut self, key: &[u8], record: &Record, value: &[u8], crowd: u32) {
        for finding in record.findings().filter(|&it| !self.expected.covers(it, key)) {
            let case = findings::case(finding, self.classifier.group_of(key), crowd);
            self.findings.note(case, record, key, value);
        }
    }

    // What befalls items

    /// The family of a key that is about to be stored.
    #[inline]
    pub fn classify(&mut self, key: &[u8]) -> FamilyId {
        self.classifier.classify(key)
    }

    /// A fill has stored an item under a key that had none.
    #[inline]
    pub fn filled(&mut self, family: FamilyId) {
        self.families.of(family).fills += 1;
    }

    #[inline(always)]
    pub fn leaving(&mut self, &Leaving { item, hash, cause, at, .. }: &Leaving) {
        match cause {
            Cause::Evicted | Cause::OverCap => self.families.count_eviction(item, at),
            Cause::Expired => self.families.count_expiry(item),
            Cause::Deleted | Cause::Superseded | Cause::Flushed => {}
        }
        if SEES_READS {
            self.sampler.loss(hash);
        }
    }

    /// The family that a stored item belongs to now, if that is another. Its counts go with it.
    pub fn reclassify(&mut self, item: Item) -> Option<FamilyId> {
        let family = Some(self.classify(item.key())).filter(|&it| it != item.header().family())?;
        self.families.move_write(item, family);
        Some(family)
    }

    pub fn flushed(&mut self, now: Now) {
        self.sampler.flush(now);
    }

    /// From now on, a fill of any key that was missed before counts as a race.
    pub fn outdate_fills(&mut self, at: Stamp) {
        self.races.outdate_fills(at);
    }

    /// The lines that a miss or a change will read.
    #[inline(always)]
    pub fn lines(&self, key: &Key) -> impl Iterator<Item = Lines> {
        self.races.lines(key)
    }

    // For background work and reports

    pub fn classifier(&mut self) -> &mut Classifier {
        &mut self.classifier
    }

    pub fn counters_of(&mut self, family: FamilyId) -> &mut FamilyCounters {
        self.families.of(family)
    }

    pub fn findings(&self) -> &FindingGroups {
        &self.findings
    }

    pub fn matcher(&self) -> Arc<Matcher> {
        self.classifier.matcher().clone()
    }

    pub fn expected(&self) -> Arc<Expected> {
        self.expected.clone()
    }

    pub fn set_expected(&mut self, expected: Arc<Expected>) {
        self.expected = expected;
    }

    /// Adds this shard, and its reads since the last time.
    pub fn describe(&mut self, table: &Table, contents: &mut CacheContents) {
        contents.add_shard(&mut self.sampler, table);
    }

    /// Forgets the counts and the findings.
    pub fn reset(&mut self) {
        (self.families, self.findings) = Default::default();
    }
}
