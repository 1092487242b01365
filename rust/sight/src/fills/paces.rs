//! The spans of time that follow from how slowly each family is filled.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use memglass_families::FamilyId;

use super::times::FillTimes;

/// The fill window is so many slow fills long, within these limits.
const FILLS_PER_WINDOW: u32 = 4;
const WINDOW_MS: (u32, u32) = (1000, 30_000);
/// An early refresh leaves time for so many slow fills.
const FILLS_PER_LEAD: u64 = 2;
/// However quick the fills, it leaves a tenth of the TTL or this long for a reader to come.
const AMPLE_LEAD_MS: u64 = 1000;
/// No client can ask for less. Such an item expires at a fixed date, which no refresh would put
/// off.
const LEAST_TTL_MS: u64 = 1000;

/// Each family's slowest usual fill, in milliseconds. 0 is unknown. All shards share it, since one
/// sees too few of a family's fills, and it seldom changes.
pub struct Paces([AtomicU16; FamilyId::COUNT]);

impl Default for Paces {
    fn default() -> Self {
        Self([const { AtomicU16::new(0) }; _])
    }
}

impl Paces {
    /// Sets a family's from the times of all shards together.
    pub fn update(&self, family: FamilyId, times: &FillTimes) {
        if let Some(ms) = times.slow_ms() {
            self.0[family.index()].store((ms.ceil() as u16).max(1), Relaxed);
        }
    }

    /// Until the next update, a fill that was this slow counts as usual.
    #[inline]
    pub(crate) fn allow_for(&self, family: FamilyId, ms: u32) {
        let (pace, ms) = (&self.0[family.index()], ms.clamp(1, u16::MAX.into()) as u16);
        if pace.load(Relaxed) < ms {
            pace.store(ms, Relaxed);
        }
    }

    /// A load that has taken longer than this is presumed to have been given up.
    #[inline]
    pub(crate) fn window_ms(&self, family: FamilyId) -> u32 {
        window_for(self.slow_ms(family).unwrap_or(0))
    }

    pub(crate) fn longest_window_ms(&self) -> u32 {
        window_for(self.0.iter().map(|pace| pace.load(Relaxed)).max().unwrap_or(0).into())
    }

    /// How long before it expires an item with this TTL is refreshed. `None` without fills to go
    /// by.
    pub(crate) fn lead_ms(&self, family: FamilyId, ttl_ms: u64) -> Option<u64> {
        let slow_ms = self.slow_ms(family).filter(|_| ttl_ms >= LEAST_TTL_MS)?;
        let for_the_fill = FILLS_PER_LEAD * u64::from(slow_ms);
        Some(for_the_fill.max((ttl_ms / 10).min(AMPLE_LEAD_MS)).min(ttl_ms / 2))
    }

    /// A family's first fills come before it is learned, and so count among the other keys.
    #[inline]
    pub(crate) fn slow_ms(&self, family: FamilyId) -> Option<u32> {
        let known =
            |it: FamilyId| Some(self.0[it.index()].load(Relaxed).into()).filter(|&ms| ms > 0);
        known(family).or_else(|| known(FamilyId::OTHER))
    }
}

#[inline]
fn window_for(slow_ms: u32) -> u32 {
    (FILLS_PER_WINDOW * slow_ms).clamp(WINDOW_MS.0, WINDOW_MS.1)
}
