//! Whether the cache is still filling. Until it has stopped, its traffic says little of what it needs.

use memglass_engine::Now;

/// Growth and evictions count for this long.
const SETTLING_MS: u64 = 15 * 60 * 1000;
/// It has grown once it holds one part in so many more.
const GROWTH: u64 = 20;

/// How the cache stands to its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fullness {
    /// It has started or grown lately, and has room left.
    Filling,
    /// It has stopped growing, with room left.
    Settled,
    /// It has lately had to turn items away, so it has compressed all that it can.
    Full,
}

/// What has been seen of the cache's growth.
pub struct Growth {
    /// What it held when it last grew, and when that was.
    bytes: u64,
    grown_ms: u64,
    turned_away: u64,
    full_ms: Option<u64>,
}

impl Growth {
    pub fn new(now: Now) -> Self {
        Self { bytes: 0, grown_ms: now.ms, turned_away: 0, full_ms: None }
    }

    /// `bytes` are uncompressed, and `turned_away` counts evictions and writes that found no room.
    pub fn observe(
        &mut self,
        bytes: u64,
        turned_away: u64,
        is_nearly_full: bool,
        now: Now,
    ) -> Fullness {
        let has_turned_away = turned_away > std::mem::replace(&mut self.turned_away, turned_away);
        // A cap evicts too, however much room there is.
        if has_turned_away && is_nearly_full {
            (self.bytes, self.full_ms) = (bytes, Some(now.ms));
        } else if bytes < self.bytes / 2 || bytes > self.bytes + self.bytes / GROWTH {
            // After a flush, or with a higher limit, it fills again.
            (self.bytes, self.grown_ms) = (bytes, now.ms);
            self.full_ms = self.full_ms.filter(|_| is_nearly_full);
        }
        let is_recent = |ms: u64| now.ms < ms + SETTLING_MS;
        if self.full_ms.is_some_and(is_recent) {
            Fullness::Full
        } else if is_recent(self.grown_ms) {
            Fullness::Filling
        } else {
            Fullness::Settled
        }
    }
}
