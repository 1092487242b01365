//! Times in four bytes.

use memglass_engine::{Deadline, Now};

/// No moment is set further ahead than this.
const MAX_AHEAD_MS: u32 = 1 << 16;
/// More than the workers' clocks differ by.
const SKEW_MS: u64 = 1000;

/// The low bits of a time. They come round in 49 days, when an old one looks recent for a minute.
#[derive(Clone, Copy)]
pub struct Moment(u32);

impl Moment {
    #[inline(always)]
    pub fn of(ms: u64) -> Self {
        Self(ms as u32)
    }

    /// One that has passed for every worker.
    #[inline(always)]
    pub fn before(now: Now) -> Self {
        Self::of(now.ms - SKEW_MS)
    }

    #[inline(always)]
    pub fn plus(self, ms: u32) -> Self {
        Self(self.0.wrapping_add(ms))
    }

    /// 0 if it is yet to come.
    #[inline(always)]
    pub fn age_ms(self, now: Now) -> u32 {
        if self.ms_left(now) > 0 { 0 } else { (now.ms as u32).wrapping_sub(self.0) }
    }

    /// 0 if it has come.
    #[inline(always)]
    pub fn ms_left(self, now: Now) -> u32 {
        Some(self.0.wrapping_sub(now.ms as u32)).filter(|&ms| ms <= MAX_AHEAD_MS).unwrap_or(0)
    }

    /// Itself, if it is yet to come.
    pub fn ahead(self, now: Now) -> Option<Deadline> {
        let left = self.ms_left(now);
        (left > 0).then(|| Deadline::at(now.ms + u64::from(left)))
    }
}
