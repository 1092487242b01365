//! Lines for the embedding program to fetch, so that no server thread waits on a log's I/O.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MAX_LINES: usize = 1000;
const REPEAT_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Level {
    Info,
    Warning,
}

pub struct Log {
    pub verbosity: AtomicU32,
    /// The lines, and how many found no room.
    pending: Mutex<(Vec<(Level, String)>, u64)>,
}

impl Log {
    pub fn new(verbosity: u32) -> Self {
        Self { verbosity: verbosity.into(), pending: Mutex::default() }
    }

    pub fn write(&self, level: Level, line: Arguments) {
        let (lines, dropped) = &mut *self.pending.lock();
        if lines.len() < MAX_LINES {
            lines.push((level, line.to_string()));
        } else {
            *dropped += 1;
        }
    }

    /// What a client can cause at will is logged only on request.
    pub fn verbose(&self, verbosity: u32, line: Arguments) {
        if self.verbosity.load(Relaxed) >= verbosity {
            self.write(Level::Info, line);
        }
    }

    pub fn take(&self) -> Vec<(Level, String)> {
        let (mut lines, dropped) = std::mem::take(&mut *self.pending.lock());
        if dropped > 0 {
            lines.push((Level::Warning, format!("{dropped} log lines were dropped")));
        }
        lines
    }
}

/// Keeps a recurring warning from filling the log.
#[derive(Default)]
pub struct Throttle(Option<Instant>);

impl Throttle {
    pub fn allows(&mut self) -> bool {
        let due = self.0.is_none_or(|last| last.elapsed() >= REPEAT_AFTER);
        if due {
            self.0 = Some(Instant::now());
        }
        due
    }
}
