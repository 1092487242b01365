//! What a client is told of each outcome. It is decided here once, for all three protocols.

use memglass_journal::Outcome;

use crate::error::{self, Error};

/// The answers to a change that are not errors. Each protocol has a word or a status for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Stored,
    Deleted,
    NotStored,
    Exists,
    NotFound,
}

impl Answer {
    /// For a write, a delete or a counter. memcached words the lack of memory by command.
    #[inline]
    pub fn to(outcome: Outcome, no_memory: &'static Error) -> Result<Self, &'static Error> {
        match outcome {
            Outcome::Stored => Ok(Self::Stored),
            Outcome::Deleted => Ok(Self::Deleted),
            // Only an append is found too large this late, and memcached calls that not stored.
            Outcome::NotStored | Outcome::TooLarge => Ok(Self::NotStored),
            Outcome::Exists => Ok(Self::Exists),
            Outcome::NotFound => Ok(Self::NotFound),
            Outcome::NoMemory => Err(no_memory),
            Outcome::NonNumeric => Err(error::NON_NUMERIC),
            // These belong to touches, flushes, removals and requests that the parser or a rule refuses.
            Outcome::Touched
            | Outcome::Flushed
            | Outcome::Scheduled
            | Outcome::Evicted
            | Outcome::Expired
            | Outcome::BadLength
            | Outcome::Malformed
            | Outcome::Forbidden
            | Outcome::Refused
            | Outcome::Hit
            | Outcome::Miss => Err(error::UNEXPECTED_OUTCOME),
        }
    }
}
