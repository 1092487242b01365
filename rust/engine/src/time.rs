//! Instants and deadlines. Deadlines are monotonic, so a jump of the wall clock moves none.

/// One instant, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Monotonic milliseconds, from `Now::START_MS` to `Now::MAX_MS`.
    pub ms: u64,
    /// The wall clock, in Unix microseconds.
    pub unix_us: u64,
}

impl Now {
    /// About a year, which leaves room below for the write times of a snapshot's items.
    pub const START_MS: u64 = 1 << 35;
    /// About 34 years: an item's header has 40 bits for a time.
    pub const MAX_MS: u64 = (1 << 40) - 2;

    /// The instant at another monotonic time.
    pub fn at(self, ms: u64) -> Self {
        Self { ms, unix_us: (self.unix_us + ms * 1000).saturating_sub(self.ms * 1000) }
    }

    /// Monotonic seconds.
    pub fn seconds(self) -> u32 {
        (self.ms / 1000) as u32
    }

    /// The wall clock, in Unix milliseconds.
    pub fn unix_ms(self) -> u64 {
        self.unix_us / 1000
    }

    /// What the wall clock, as it is set now, shows at a monotonic time.
    pub fn to_unix_ms(self, ms: u64) -> u64 {
        (self.unix_ms() + ms).saturating_sub(self.ms)
    }

    pub fn to_monotonic_ms(self, unix_ms: u64) -> u64 {
        self.ms.saturating_add(unix_ms).saturating_sub(self.unix_ms())
    }
}

/// The last millisecond of an item's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(u64);

impl Deadline {
    /// The deadline of an item without a TTL.
    pub const NEVER: Self = Self(u64::MAX);
    /// An exptime above thirty days is a Unix time.
    pub const MAX_RELATIVE_EXPTIME: i64 = 30 * 24 * 60 * 60;
    pub(crate) const PAST: Self = Self(0);
    /// It has passed too, by over a year. So its client surely meant a duration, and got a date.
    pub const LONG_PAST: Self = Self(1);
    const YEAR_SECONDS: i64 = 365 * 24 * 60 * 60;

    /// Set in a packed deadline that counts in steps, being too far off for milliseconds.
    const COARSE: u64 = 1 << 39;
    /// Within the lateness that is promised, and still reaching for centuries.
    const STEP_MS: u64 = 50;
    const PACKED_NEVER: u64 = (1 << 40) - 1;

    /// Reads an exptime as memcached's protocols define it.
    pub fn from_exptime(exptime: i64, now: Now) -> Self {
        match exptime {
            0 => Self::NEVER,
            ..0 => Self::PAST,
            1..=Self::MAX_RELATIVE_EXPTIME => Self(now.ms + exptime as u64 * 1000),
            _ if exptime < (now.unix_ms() / 1000) as i64 - Self::YEAR_SECONDS => Self::LONG_PAST,
            _ => Self::from_unix_ms((exptime as u64).saturating_mul(1000), now),
        }
    }

    /// The deadline at a monotonic time.
    pub fn at(ms: u64) -> Self {
        Self(ms)
    }

    pub fn from_unix_ms(unix_ms: u64, now: Now) -> Self {
        if unix_ms <= now.unix_ms() {
            return Self::PAST;
        }
        Self(now.to_monotonic_ms(unix_ms).min((Self::COARSE - 2) * Self::STEP_MS))
    }

    /// Whether an item with this deadline has expired.
    pub fn has_passed(self, now: Now) -> bool {
        now.ms > self.0
    }

    /// Monotonic milliseconds, or `None` for never.
    pub fn ms(self) -> Option<u64> {
        (self != Self::NEVER).then_some(self.0)
    }

    /// Seconds left, rounded up: 0 once it has passed, and `None` for never.
    pub fn ttl(self, now: Now) -> Option<u64> {
        let left_ms = self.ms()?.checked_sub(now.ms);
        Some(left_ms.map_or(0, |ms| ms.div_ceil(1000).max(1)))
    }

    /// The TTL as events give it: 0 is never, and -1 is already expired.
    pub fn event_ttl(self, now: Now) -> i64 {
        match self.ttl(now) {
            None => 0,
            Some(0) => -1,
            Some(seconds) => seconds as i64,
        }
    }

    /// In 40 bits. Beyond 16 years it rounds up, so that nothing expires early.
    pub(crate) fn pack(self) -> u64 {
        match self.0 {
            u64::MAX => Self::PACKED_NEVER,
            ms @ ..Self::COARSE => ms,
            ms => Self::COARSE | ms.div_ceil(Self::STEP_MS),
        }
    }

    pub(crate) fn unpack(packed: u64) -> Self {
        match packed {
            Self::PACKED_NEVER => Self::NEVER,
            ..Self::COARSE => Self(packed),
            _ => Self((packed - Self::COARSE) * Self::STEP_MS),
        }
    }
}
