//! The item that a request carries.

use memglass_journal::Facts;

use crate::memory::Pieces;
use crate::time::{Deadline, Now};

/// The item in a request.
#[derive(Clone, Copy, Default)]
pub struct Sent<'a> {
    pub flags: u32,
    pub exptime: i64,
    pub size: usize,
    /// Empty if the request was refused before its value was read.
    pub value: Pieces<'a>,
    pub has_cas: bool,
}

impl Sent<'_> {
    pub fn facts(&self, now: Now) -> Facts {
        let ttl = Deadline::from_exptime(self.exptime, now).event_ttl(now);
        Facts { flags: self.flags, ttl, size: self.size as u32, cas: 0 }
    }

    /// Whether the value is a whole number, as a count is stored.
    pub fn is_number(&self) -> bool {
        let start = self.value.start();
        let digits = start.strip_prefix(b"-").unwrap_or(start);
        (1..=20).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit)
    }
}
