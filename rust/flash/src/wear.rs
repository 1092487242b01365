//! The daily budget of writes, which protects the device.

const HOUR_MS: u64 = 3_600_000;
/// The current hour, and the whole day before it.
pub const HOURS: usize = 25;

/// How much may be written now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    Ample,
    /// Half of the budget is spent, so only what is likely to be read should go to flash.
    Tight,
    Spent,
}

/// The bytes written in each of the latest hours.
#[derive(Default)]
pub struct Wear {
    /// In Unix time.
    pub hour: u64,
    /// The latest first.
    pub bytes: [u64; HOURS],
}

impl Wear {
    pub fn add(&mut self, bytes: u64) {
        self.bytes[0] = self.bytes[0].saturating_add(bytes);
    }

    pub fn in_last_day(&mut self, unix_ms: u64) -> u64 {
        let passed = (unix_ms / HOUR_MS).saturating_sub(self.hour).min(HOURS as u64) as usize;
        self.hour = unix_ms / HOUR_MS;
        self.bytes.rotate_right(passed);
        self.bytes[..passed].fill(0);
        self.bytes.iter().fold(0, |sum, &bytes| sum.saturating_add(bytes))
    }

    pub fn allowance(&mut self, budget: Option<u64>, unix_ms: u64) -> Allowance {
        let written = self.in_last_day(unix_ms);
        match budget {
            Some(budget) if written >= budget => Allowance::Spent,
            Some(budget) if written >= budget / 2 => Allowance::Tight,
            _ => Allowance::Ample,
        }
    }
}
