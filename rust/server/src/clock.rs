//! The one place where the cache's time is read.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use memglass_store::Now;

/// 32 years, which leaves one to run in.
const MAX_ADVANCE: Duration = Duration::from_millis(Now::MAX_MS - 2 * Now::START_MS);

/// Monotonic time since the start, which tests can move forward.
pub struct Clock {
    started: Instant,
    advanced_ms: AtomicU64,
}

impl Clock {
    /// A clock that starts now.
    pub fn new() -> Self {
        Self { started: Instant::now(), advanced_ms: AtomicU64::new(0) }
    }

    /// The cache's time and the Unix time.
    #[inline]
    pub fn now(&self) -> Now {
        let advanced_ms = self.advanced_ms.load(Relaxed);
        let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Now {
            ms: Now::START_MS + self.started.elapsed().as_millis() as u64 + advanced_ms,
            unix_us: unix.as_micros() as u64 + advanced_ms * 1000,
        }
    }

    /// False, and nothing moves, if the total would be more than an item's header can count.
    pub fn advance(&self, by: Duration) -> bool {
        // An item lives through its last millisecond, and advancing by its TTL should end it.
        let ms = by.min(MAX_ADVANCE).as_millis() as u64 + u64::from(!by.is_zero());
        let within = |total: &u64| Duration::from_millis(*total) < MAX_ADVANCE;
        self.advanced_ms.fetch_update(Relaxed, Relaxed, |old| Some(old + ms).filter(within)).is_ok()
    }
}
