//! One shard's fills: the table, and the paces that it is judged by.

use std::sync::Arc;

use memglass_engine::{Deadline, Lines, Now};
use memglass_families::FamilyId;

use super::loads::{Loads, Phase, Rival};
use super::paces::Paces;
use super::table::LoadTable;
use crate::client::Call;
use crate::connection::{Connection, Sharing};

/// Time for the client whose fill was dropped to clean up, which would outdate the next load.
const CLEANUP_MS: u32 = 10;

/// A load that a reader could wait for.
#[derive(Clone, Copy)]
pub struct Load {
    pub family: FamilyId,
    pub age_ms: u32,
    /// The key was invalidated after it began.
    pub is_outdated: bool,
    /// A reader has waited for it in vain.
    pub is_overdue: bool,
    /// It has just been dropped, and the next had better not begin for so long.
    pub pause_ms: Option<u32>,
}

pub struct Fills {
    table: LoadTable,
    paces: Arc<Paces>,
    /// Of all connections together. One in a large pool fills too seldom to show what it is.
    pub sharing: Sharing,
    /// Until then, a write may follow a read that a live restart has made the server forget.
    forgotten_until_ms: u64,
}

impl Fills {
    pub const BOXED_BYTES: usize = LoadTable::BYTES;

    pub fn new(paces: Arc<Paces>) -> Self {
        Self {
            table: LoadTable::default(),
            paces,
            sharing: Sharing::default(),
            forgotten_until_ms: 0,
        }
    }

    #[inline(always)]
    pub fn line(&self, hash: u64) -> Lines {
        self.table.line(hash)
    }

    #[inline(always)]
    pub fn of(&self, hash: u64, now: Now) -> Option<&Loads> {
        self.table.get(hash, now)
    }

    /// Until then, a key without loads may only have lost them.
    pub fn unsure_until(&self, hash: u64, now: Now) -> Option<Deadline> {
        self.table.unsure_until(hash, now)
    }

    /// Any key may have loads that are unknown here, and that go on for so long.
    pub fn note_forgotten(&mut self, for_ms: u32, now: Now) {
        self.forgotten_until_ms = now.ms + u64::from(for_ms);
    }

    /// When those will have ended, if that is yet to come.
    pub fn forgotten_until(&self, now: Now) -> Option<Deadline> {
        (now.ms < self.forgotten_until_ms).then(|| Deadline::at(self.forgotten_until_ms))
    }

    /// For how long a load that is under way now, of any family, may go on.
    pub fn horizon_ms(&self, now: Now) -> u32 {
        self.paces.longest_window_ms().max(self.forgotten_until_ms.saturating_sub(now.ms) as u32)
    }

    #[inline]
    pub fn paces(&self) -> &Paces {
        &self.paces
    }

    /// The load that is going to fill an absent key.
    pub fn load(&self, hash: u64, now: Now) -> Option<Load> {
        let loads = self.of(hash, now)?;
        let (age_ms, phase) = (loads.age_ms(now), loads.phase());
        let pause_ms =
            (phase == Phase::Dropped && age_ms < CLEANUP_MS).then(|| CLEANUP_MS - age_ms);
        (pause_ms.is_some() || (loads.are_unanswered() && phase != Phase::Failed)).then_some(Load {
            family: loads.family(),
            age_ms,
            is_outdated: !loads.any_fresh(),
            is_overdue: phase == Phase::Overdue,
            pause_ms,
        })
    }

    #[inline(always)]
    pub fn begin(&mut self, hash: u64, family: FamilyId, phase: Phase, call: &Call) {
        let (window_ms, by) = (self.paces.window_ms(family), call.client.connection());
        self.open(hash, family, call.now).begin(phase, family, by, window_ms, call.now);
    }

    /// The key's loads, which begin empty if it has none.
    #[inline(always)]
    pub fn open(&mut self, hash: u64, family: FamilyId, now: Now) -> &mut Loads {
        self.table.open(hash, family, &self.paces, now)
    }

    #[inline(always)]
    pub fn change<R>(
        &mut self,
        hash: u64,
        now: Now,
        change: impl FnOnce(&mut Loads) -> R,
    ) -> Option<R> {
        self.table.change(hash, now, change)
    }

    #[inline]
    pub fn outdate(&mut self, hash: u64, rival: Rival, call: &Call) {
        self.table.change(hash, call.now, |loads| {
            let window_ms = self.paces.window_ms(loads.family());
            loads.outdate(rival, call.client.connection(), window_ms, call.now);
        });
    }

    pub fn outdate_all(&mut self, now: Now) {
        for loads in self.table.all(now) {
            let window_ms = self.paces.window_ms(loads.family());
            loads.outdate(Rival::Presumed, Connection::default(), window_ms, now);
        }
    }
}
