//! One shard's sight: the one way in for all that it is told.

use std::sync::Arc;

use memglass_engine::{Cause, Deadline, Item, Key, Leaving, Lines, Now, Table};
use memglass_families::{FamilyId, Matcher};
use memglass_journal::{Reason, Record};

use crate::attempt::{Attempt, Intent};
use crate::client::{Call, Reading};
use crate::doubt::{self, Guard};
use crate::expected::Expected;
use crate::families::{Classifier, CountersByFamily, FamilyCounters, FamilyStats};
use crate::fills::{Answer, Crowd, Fills, Load, Loads, Paces, Phase, Rival};
use crate::finding_groups::FindingGroups;
use crate::habits::{ExpiredRuns, Habits};
use crate::races::{Races, Verdict};
use crate::recent::{Found, Stamp};
use crate::size::{CacheContents, Sampler};
use crate::{filling, findings, roles, uses};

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
    guard: Guard,
    /// It is a fill that another has beaten to it.
    is_needless: bool,
    /// Once it has ended, the stampede that it is part of.
    crowd: Option<Crowd>,
}

/// In this order, so that a hit touches few cache lines.
#[repr(C)]
pub struct Sight {
    families: CountersByFamily,
    sampler: Sampler,
    races: Races,
    fills: Fills,
    classifier: Classifier,
    habits: Habits,
    findings: FindingGroups,
    expected: Arc<Expected>,
    /// What all fills have taken. The sum over families can fall, since they come and go.
    fill_ms: u64,
}

impl Sight {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize =
        CountersByFamily::BYTES + Races::BOXED_BYTES + Fills::BOXED_BYTES;
    /// The part of that which remembers who has read single keys.
    pub const READER_BYTES: usize = Races::READER_BYTES;

    pub fn new(
        classifier: Classifier,
        sampler: Sampler,
        paces: Arc<Paces>,
        expired_runs: Arc<ExpiredRuns>,
        expected: Arc<Expected>,
    ) -> Self {
        let (families, races, findings) = Default::default();
        let (fills, habits) = (Fills::new(paces), Habits::new(expired_runs));
        Self { families, sampler, races, fills, classifier, habits, findings, expected, fill_ms: 0 }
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
            // It has won the right to recompute the value.
            if found == Found::Nothing {
                self.races.note_absence(key, call);
                self.fills.begin(key.hash(), item.header().family(), Phase::Missed, call);
            }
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

    #[inline]
    pub fn miss(
        &mut self,
        key: Key,
        reason: Reason,
        reading: Reading,
        latest: Stamp,
        call: &mut Call,
    ) {
        self.begin_load(key, (reason, Phase::Missed), reading, latest, call);
    }

    fn begin_load(
        &mut self,
        key: Key,
        (reason, phase): (Reason, Phase),
        reading: Reading,
        latest: Stamp,
        call: &mut Call,
    ) {
        if SEES_READS && reading.found.is_some() {
            let family = self.classifier.classify(key.bytes);
            self.families.of(family).misses[reason as usize] += 1;
            if !call.client.is_read_only() {
                self.races.note_absence(key, call);
                self.fills.begin(key.hash(), family, phase, call);
                call.client.note_miss(key.hash(), latest, call.now);
            }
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

    // What the rules about reads go by

    /// The load that is going to fill an absent key.
    pub fn load(&self, key: Key, now: Now) -> Option<Load> {
        self.fills.load(key.hash(), now)
    }

    /// A reader has waited for that load in vain, and missed.
    pub fn note_overdue(&mut self, key: Key, now: Now) {
        self.fills.change(key.hash(), now, |loads| loads.set_phase(Phase::Overdue, now));
    }

    /// Whether there is only just time to load the item again, and nobody has begun to.
    #[inline]
    pub fn is_due(&self, key: Key, item: Item, now: Now) -> bool {
        let (header, Some(end_ms)) = (item.header(), item.deadline().ms()) else { return false };
        let ttl_ms = end_ms.saturating_sub(header.written_ms());
        let lead_ms = self.fills.paces().lead_ms(header.family(), ttl_ms);
        let has_begun = |loads: &Loads| loads.began_after(header.written_ms(), now);
        lead_ms.is_some_and(|lead_ms| end_ms <= now.ms + lead_ms)
            && !self.fills.of(key.hash(), now).is_some_and(has_begun)
    }

    /// A rule gives a reader a miss on an item that is due.
    pub fn refresh(&mut self, key: Key, reading: Reading, latest: Stamp, call: &mut Call) {
        self.begin_load(key, (Reason::Expired, Phase::Refreshing), reading, latest, call);
    }

    /// In report mode, it would have.
    pub fn rehearse_refresh(&mut self, key: Key, family: FamilyId, call: &Call) {
        self.fills.begin(key.hash(), family, Phase::Rehearsed, call);
    }

    /// Whether a reader was told that the key is absent, and has yet to fill it.
    pub fn is_refreshing(&self, key: Key, now: Now) -> bool {
        let loads = self.fills.of(key.hash(), now);
        loads.is_some_and(|it| it.phase() == Phase::Refreshing && it.are_unanswered())
    }

    /// If a change leaves an item that could be a stale fill, when that must expire.
    pub fn doubt(&self, attempt: &Attempt, verdict: &Verdict, now: Now) -> Option<Deadline> {
        doubt::limit(attempt, verdict, self.family_of(attempt.key, attempt.old), &self.fills, now)
    }

    #[inline]
    fn family_of(&self, key: Key, item: Option<Item>) -> FamilyId {
        let classify = || self.classifier.matcher().classify(key.bytes);
        item.map_or_else(classify, |item| item.header().family())
    }

    // A change takes these four steps, in this order.

    /// Whether it races. It changes nothing, so that a rule can go by the verdict.
    #[inline]
    pub fn judge(&self, attempt: &Attempt, call: &Call) -> Verdict {
        self.races.judge(attempt, &self.fills, call)
    }

    /// Once its rule has had its say. Adds to `record` the mistakes that it shows beforehand.
    #[inline]
    pub fn assess(
        &mut self,
        attempt: &Attempt,
        (mut verdict, guard): (Verdict, Guard),
        record: &mut Record,
        call: &mut Call,
    ) -> Assessment {
        // The rule has seen to it.
        verdict.race.take_if(|_| matches!(guard, Guard::Limited(_)));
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
        self.habits.examine(attempt, verdict.is_fill(), &mut self.classifier, record, call);
        Assessment {
            is_use,
            is_fill,
            renewals,
            stores: matches!(attempt.intent, Intent::Store(_)),
            carries_value: attempt.sent.is_some(),
            shows_state: uses::shows_state(attempt, &verdict)
                && !roles::may_be_a_late_fill(attempt, self.fills.paces(), call.now),
            is_needless: verdict.is_fill()
                && !verdict.may_be_update
                && findings::is_needless(attempt),
            crowd: None,
            guard,
            verdict,
        }
    }

    /// Once it has ended, with `item` as what it stored or altered. Adds the mistakes that show in that.
    #[inline]
    pub fn conclude(
        &mut self,
        key: Key,
        item: Option<Item>,
        assessment: &mut Assessment,
        record: &mut Record,
        call: &mut Call,
    ) {
        let &mut Assessment { ref verdict, is_needless, .. } = assessment;
        if verdict.is_fill()
            && let Some(Answer { family, took_ms, crowd }) =
                filling::answer(&mut self.fills, key.hash(), verdict, is_needless, record, call)
        {
            self.count_fill(self.family_of(key, item), took_ms);
            // The key may have got a family of its own since, but its other loads go by this one.
            self.fill_ms += u64::from(took_ms);
            self.fills.paces().allow_for(family, took_ms);
            assessment.crowd = crowd;
        }
        findings::examine_outcome(record, item, assessment.crowd, call);
        self.races.note_outcome(key, record, assessment.stores && assessment.carries_value, call);
        if !SEES_READS {
            return;
        }
        self.sampler.change(key, record, item, call.now);
        let Some(item) = item else { return };
        if assessment.stores {
            self.families.count_write(item);
            self.habits.expired_runs.end(item.header().family());
        }
        if assessment.shows_state {
            self.classifier.note_state(key.bytes, item.header().family());
        }
    }

    #[inline]
    fn count_fill(&mut self, family: FamilyId, took_ms: u32) {
        self.families.count_fill(family, took_ms);
        self.fills.paces().allow_for(family, took_ms);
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
        if !SEES_READS {
            return;
        }
        let (hash, &Assessment { ref verdict, guard, .. }) = (key.hash(), assessment);
        let Self { races, fills, classifier, .. } = self;
        let family = || classifier.matcher().classify(key.bytes);
        let mut took_ms = None;
        if let Some(rival) = races.remember(key, record, verdict, call) {
            if guard != Guard::Off && rival != Rival::Store {
                fills.open(hash, family(), call.now);
            }
            took_ms = filling::outdate(fills, hash, rival, record, call);
        }
        filling::note_item(fills, hash, (verdict, record.outcome), guard, family, call);
        took_ms.inspect(|&ms| self.count_fill(self.family_of(key, None), ms));
    }

    /// Counts a published event's findings for `stats` and `doctor`, unless they are expected.
    #[inline]
    pub fn count_findings(
        &mut self,
        key: &[u8],
        record: &Record,
        value: &[u8],
        crowd: Option<Crowd>,
    ) {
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
    pub fn outdate_fills(&mut self, at: Stamp, now: Now) {
        self.races.outdate_fills(at);
        self.fills.outdate_all(now);
    }

    /// For how long a load that is under way now may go on.
    pub fn fill_horizon_ms(&self, now: Now) -> u32 {
        self.fills.horizon_ms(now)
    }

    /// For so long, any write may follow a read that has been forgotten.
    pub fn note_forgotten_reads(&mut self, for_ms: u32, now: Now) {
        self.fills.note_forgotten(for_ms, now);
    }

    /// The lines that a miss or a change will read.
    #[inline(always)]
    pub fn lines(&self, key: &Key) -> impl Iterator<Item = Lines> {
        self.races.lines(key).chain([self.fills.line(key.hash())])
    }

    // For background work and reports

    pub fn classifier(&mut self) -> &mut Classifier {
        &mut self.classifier
    }

    pub fn counters_of(&mut self, family: FamilyId) -> &mut FamilyCounters {
        self.families.of(family)
    }

    /// Sets the paces of all shards by what they have counted together.
    pub fn update_paces(&self, families: &[FamilyStats]) {
        families.iter().for_each(|it| self.fills.paces().update(it.id, &it.counters.fill_times));
    }

    pub fn fill_ms(&self) -> u64 {
        self.fill_ms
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
        (self.families, self.findings, self.fill_ms) = Default::default();
    }
}
