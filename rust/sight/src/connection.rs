//! Telling connections apart, and the pooled from those that have one caller.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

/// One fill of another's miss outweighs so many of the connection's own, up to a limit.
const STRAY_WEIGHT: u8 = 8;
const MAX_WEIGHT: u8 = 64;

static LATEST: AtomicU16 = AtomicU16::new(0);

/// A connection's number. Another has it too once the numbers have come round.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Connection(u16);

impl Connection {
    /// The default is the first.
    pub const LAST: Self = Self(u16::MAX);

    pub(crate) fn next() -> Self {
        Self(LATEST.fetch_add(1, Relaxed).wrapping_add(1))
    }
}

/// The evidence that a connection is a pool's or a proxy's: it fills keys that it has not missed.
#[derive(Clone, Copy, Default)]
pub struct Sharing(u8);

impl Sharing {
    #[inline]
    pub fn note_fill(&mut self, is_own: bool) {
        self.0 =
            if is_own { self.0.saturating_sub(1) } else { MAX_WEIGHT.min(self.0 + STRAY_WEIGHT) };
    }

    #[inline]
    pub fn is_likely(self) -> bool {
        self.0 > 0
    }
}
