//! Lines for the embedding program to fetch, so that no server thread waits on a log's I/O.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use memglass_sync::Mutex;
use serde::{Deserialize, Serialize};

const MAX_LINES: usize = 1000;
const THROTTLE_PERIOD: Duration = Duration::from_secs(10);

/// How much a line matters.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Level {
    /// A normal event.
    Info,
    /// Something that an operator should look into.
    Warning,
}

/// The lines that have not been fetched yet.
pub struct Log {
    pub verbosity: AtomicU32,
    pub failed_logins: Throttle,
    pub flushes: Throttle,
    pub uid_errors: Throttle,
    pub flash_errors: Throttle,
    /// The lines, and how many found no room.
    pending: Mutex<(Vec<(Level, String)>, u64)>,
}

impl Log {
    /// An empty log.
    pub fn new(verbosity: u32) -> Self {
        Self {
            verbosity: verbosity.into(),
            failed_logins: Throttle::new(5),
            flushes: Throttle::new(10),
            uid_errors: Throttle::default(),
            flash_errors: Throttle::new(3),
            pending: Mutex::default(),
        }
    }

    /// Adds a line, or counts it as dropped if too many are waiting.
    pub fn write(&self, level: Level, line: Arguments) {
        let (lines, dropped) = &mut *self.pending.lock();
        if lines.len() < MAX_LINES {
            lines.push((level, line.to_string()));
        } else {
            *dropped += 1;
        }
    }

    /// Adds a line unless too many of its kind have come lately.
    pub fn throttled(&self, throttle: &Throttle, level: Level, line: Arguments) {
        if throttle.allows() {
            self.write(level, line);
        }
    }

    /// What a client can cause at will is logged only on request.
    pub fn verbose(&self, verbosity: u32, line: Arguments) {
        if self.verbosity.load(Relaxed) >= verbosity {
            self.write(Level::Info, line);
        }
    }

    /// Removes and returns the lines so far.
    pub fn take(&self) -> Vec<(Level, String)> {
        let (mut lines, dropped) = std::mem::take(&mut *self.pending.lock());
        if dropped > 0 {
            lines.push((Level::Warning, format!("{dropped} log lines were dropped")));
        }
        lines
    }
}

/// Keeps a recurring warning from filling the log. By default it allows one line in each period.
pub struct Throttle {
    lines_per_period: u32,
    /// When the period began, and the lines that it has had.
    period: Mutex<(Instant, u32)>,
}

impl Throttle {
    fn new(lines_per_period: u32) -> Self {
        Self { lines_per_period, period: Mutex::new((Instant::now(), 0)) }
    }

    /// Whether another line may be written. If so, it is counted.
    pub fn allows(&self) -> bool {
        let (began, lines) = &mut *self.period.lock();
        if *lines == 0 || began.elapsed() >= THROTTLE_PERIOD {
            (*began, *lines) = (Instant::now(), 0);
        }
        *lines = lines.saturating_add(1);
        *lines <= self.lines_per_period
    }
}

impl Default for Throttle {
    fn default() -> Self {
        Self::new(1)
    }
}
