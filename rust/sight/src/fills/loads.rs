//! One key's loads: the misses that no write has answered yet, and what has befallen the key since.

use memglass_engine::{Deadline, Now};
use memglass_families::FamilyId;

use super::moment::Moment;
use crate::connection::Connection;

/// Loads are remembered for long enough for a slow query.
const MEMORY_MS: u32 = 60_000;
/// A stampede is at least so many needless loads of one key, which together waste so much time.
const STAMPEDE_LOADS: u32 = 2;
const STAMPEDE_MS: u32 = 900;
/// However quick a load is, it takes a worker and a connection to the database.
const LEAST_WASTE_MS: u32 = 100;

/// What another client has done, which a write would undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    Delete,
    Store,
    /// A flush, a change whose trace may have been lost, or one after the load seemed given up.
    Presumed,
    /// A delete that its connection sent right after a rule dropped its `set` of the key. Django
    /// answers every NOT_STORED so, but it may also be a real invalidation, so the fill must go.
    /// If it got NOT_STORED too, its own cleanup would condemn the next fills, and a busy key would
    /// never be filled. So it is told STORED, as if it had been evicted at once.
    Cleanup,
}

/// How the latest loads began, or how they have fared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// With a miss.
    Missed,
    /// A rule gave one reader a miss, although the key has its item still.
    Refreshing,
    /// In report mode, it would have. Nobody is loading.
    Rehearsed,
    /// Rails wrote the old value back, for others to use meanwhile.
    WrittenBack,
    /// The key was stored with the bytes that it had, which may be the same or may be nothing.
    Suspected,
    /// The key has been filled, and those that are left may be mere polls for that fill.
    Polled,
    /// A reader has waited for them in vain.
    Overdue,
    /// A fill could not be stored, and the next is likely to fare the same.
    Failed,
    /// A rule has just dropped the last of them.
    Dropped,
}

/// What a fill shows.
#[derive(Clone, Copy)]
pub struct Answer {
    /// The key's, as it was at the miss.
    pub family: FamilyId,
    pub took_ms: u32,
    /// If it is part of a stampede.
    pub crowd: Option<Crowd>,
}

/// The fills of a stampede so far.
#[derive(Clone, Copy)]
pub struct Crowd {
    pub size: u32,
    /// What the latest of them took.
    pub took_ms: u32,
    /// It has only now become a stampede.
    pub is_new: bool,
}

/// Nothing tells whose miss a write answers, so misses are only counted. Those from before the
/// latest invalidation are *outdated*, and the rest are *fresh*.
#[derive(Clone, Copy)]
pub struct Loads {
    pub(super) key: u32,
    /// The first of the latest run of misses, and how much later its last one came.
    began: Moment,
    spread_ms: u16,
    /// Until then, a load from before the latest invalidation may yet be stored.
    doubt_ends: Moment,
    /// It made the latest miss or invalidation.
    connection: Connection,
    fresh: u16,
    outdated: u16,
    /// The writes that have answered the latest run.
    answered: u16,
    /// What has outdated them.
    rival: Rival,
    family: FamilyId,
    phase: Phase,
    /// Fresh and outdated loads have overlapped, so no write can be told for either.
    is_mixed: bool,
    is_stampede: bool,
    /// The key's item is in doubt, and a rule has had it expire at `doubt_ends`.
    is_limited: bool,
}

impl Loads {
    #[inline(always)]
    pub(super) fn new(key: u32, family: FamilyId, now: Now) -> Self {
        Self {
            key,
            began: Moment::before(now),
            spread_ms: 0,
            doubt_ends: Moment::before(now),
            connection: Connection::default(),
            fresh: 0,
            outdated: 0,
            answered: 0,
            rival: Rival::Presumed,
            family,
            phase: Phase::Missed,
            is_mixed: false,
            is_stampede: false,
            is_limited: false,
        }
    }

    // What it is told. `window_ms` is always the family's fill window.

    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        phase: Phase,
        family: FamilyId,
        by: Connection,
        window_ms: u32,
        now: Now,
    ) {
        let are_given_up = self.quiet_ms(now) > window_ms || self.phase == Phase::Suspected;
        if are_given_up {
            self.fresh = 0;
        }
        if self.fresh == 0 || self.answered > 0 {
            (self.began, self.answered, self.is_stampede) = (Moment::of(now.ms), 0, false);
            if are_given_up || self.phase != Phase::Failed {
                self.phase = phase;
            }
        }
        if self.doubt_ends.age_ms(now) > MEMORY_MS {
            (self.outdated, self.is_mixed) = (0, false);
        }
        self.spread_ms = self.age_ms(now).min(u16::MAX.into()) as u16;
        self.fresh = self.fresh.saturating_add(u16::from(phase != Phase::Rehearsed));
        self.is_mixed |= self.outdated > 0;
        (self.family, self.connection) = (family, by);
    }

    /// A write has answered one of them. Unless its connection has shown it to be outdated, it is
    /// counted as fresh, so that the doubt lasts until the very last has come.
    #[inline]
    pub fn answer(&mut self, is_outdated: bool, is_needless: bool, now: Now) -> Answer {
        // Loads are taken to end in the order in which they began, at even intervals.
        let (answered, fresh) = (u32::from(self.answered), u32::from(self.fresh));
        let start_ms = match self.spread_ms {
            0 => 0,
            spread => u32::from(spread) * answered / (answered + fresh).saturating_sub(1).max(1),
        };
        let took_ms = self.age_ms(now).saturating_sub(start_ms);
        let is_fresh = self.fresh > 0 && !(is_outdated && self.outdated > 0);
        let wasted_ms = answered.saturating_mul(took_ms.max(LEAST_WASTE_MS));
        let is_stampede = is_fresh
            && is_needless
            && answered >= STAMPEDE_LOADS
            && (self.is_stampede || wasted_ms >= STAMPEDE_MS);
        let crowd =
            is_stampede.then_some(Crowd { size: answered + 1, took_ms, is_new: !self.is_stampede });
        self.is_stampede |= is_stampede;
        if is_fresh || self.fresh == 0 {
            self.answered = self.answered.saturating_add(1);
        }
        if is_fresh {
            self.fresh -= 1;
        } else {
            self.outdated = self.outdated.saturating_sub(1);
        }
        self.is_mixed &= self.are_under_way();
        Answer { family: self.family, took_ms, crowd }
    }

    /// The key was deleted, or stored by anything but a fill.
    pub(super) fn outdate(&mut self, rival: Rival, by: Connection, window_ms: u32, now: Now) {
        let were_recent = self.doubt_ends.ms_left(now) > 0;
        if self.fresh > 0 || rival != Rival::Store {
            if self.fresh > 0 {
                let earlier = if were_recent { self.outdated } else { 0 };
                let is_sure = self.quiet_ms(now) <= window_ms && self.phase != Phase::Suspected;
                self.outdated = earlier.saturating_add(std::mem::take(&mut self.fresh));
                self.rival = if is_sure { rival } else { Rival::Presumed };
            } else if !were_recent {
                self.rival = Rival::Presumed;
            }
            self.doubt_ends = Moment::of(now.ms).plus(window_ms);
            (self.connection, self.is_mixed, self.is_limited) = (by, false, false);
        } else if !were_recent {
            // It may be a straggler's fill, or else every later update would be taken for that.
            self.outdated = self.outdated.saturating_sub(1);
        }
        if rival == Rival::Store || !matches!(self.phase, Phase::Overdue | Phase::Failed) {
            self.phase = Phase::Missed;
        }
    }

    pub fn set_phase(&mut self, phase: Phase, now: Now) {
        if phase == Phase::Dropped {
            (self.began, self.spread_ms) = (Moment::of(now.ms), 0);
        }
        self.phase = phase;
    }

    /// The key has a new value, which may be in doubt until a deadline.
    #[inline]
    pub fn note_stored(&mut self, doubt: Option<Deadline>) {
        if let Some(ms) = doubt.and_then(Deadline::ms) {
            self.doubt_ends = Moment::of(ms);
        }
        self.is_limited = doubt.is_some();
        if matches!(self.phase, Phase::Overdue | Phase::Failed) {
            self.phase = Phase::Missed;
        }
    }

    // What it knows

    pub fn family(&self) -> FamilyId {
        self.family
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Since the latest run of misses began.
    #[inline]
    pub fn age_ms(&self, now: Now) -> u32 {
        self.began.age_ms(now)
    }

    /// Whether a load, or the rehearsal of one, has begun since this time and not ended.
    pub fn began_after(&self, ms: u64, now: Now) -> bool {
        (self.are_unanswered() || self.phase == Phase::Rehearsed)
            && u64::from(self.age_ms(now)) <= now.ms.saturating_sub(ms)
    }

    /// Since the latest miss.
    #[inline]
    pub fn quiet_ms(&self, now: Now) -> u32 {
        self.age_ms(now).saturating_sub(self.spread_ms.into())
    }

    #[inline]
    pub fn are_under_way(&self) -> bool {
        self.any_fresh() || self.any_outdated()
    }

    #[inline]
    pub fn any_fresh(&self) -> bool {
        self.fresh > 0 && self.phase != Phase::Suspected
    }

    #[inline]
    pub fn any_outdated(&self) -> bool {
        self.outdated > 0
    }

    pub fn are_mixed(&self) -> bool {
        self.is_mixed
    }

    /// Whether no write has come since the latest run of misses began.
    pub fn are_unanswered(&self) -> bool {
        self.answered == 0 && self.are_under_way()
    }

    /// Whether the latest miss or invalidation was this connection's, and no write has followed.
    #[inline]
    pub fn are_last_from(&self, connection: Connection) -> bool {
        self.connection == connection && self.answered == 0
    }

    /// What has lately outdated every load that is left.
    pub fn rival(&self, now: Now) -> Option<Rival> {
        let is_sure = self.rival != Rival::Presumed && self.doubt_ends(now).is_some();
        (is_sure && self.any_outdated() && !self.any_fresh()).then_some(self.rival)
    }

    /// If that is yet to come.
    pub fn doubt_ends(&self, now: Now) -> Option<Deadline> {
        self.doubt_ends.ahead(now)
    }

    /// When the key's item must expire, if it is in doubt.
    pub fn limit(&self, now: Now) -> Option<Deadline> {
        self.doubt_ends(now).filter(|_| self.is_limited)
    }

    /// Whether there is nothing left to remember.
    #[inline]
    pub(super) fn are_over(&self, now: Now) -> bool {
        (self.fresh, self.outdated) == (0, 0)
            && self.doubt_ends.ms_left(now) == 0
            && !matches!(self.phase, Phase::Rehearsed | Phase::Failed | Phase::Dropped)
    }

    /// Since they were last of any account.
    #[inline]
    pub(super) fn idle_ms(&self, now: Now) -> u32 {
        self.quiet_ms(now).min(self.doubt_ends.age_ms(now))
    }

    #[inline]
    pub(super) fn are_remembered(&self, now: Now) -> bool {
        self.idle_ms(now) <= MEMORY_MS
    }

    /// For how much longer one of them could be stored without being thought given up.
    pub(super) fn matter_for_ms(&self, window_ms: u32, now: Now) -> u32 {
        let loading = if self.fresh > 0 { window_ms.saturating_sub(self.quiet_ms(now)) } else { 0 };
        loading.max(self.doubt_ends.ms_left(now))
    }
}
