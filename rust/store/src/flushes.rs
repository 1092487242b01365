//! The latest flushes, so that who flushed is known after the history has turned over.

use std::collections::VecDeque;

use memglass_journal::Record;

use crate::time::Now;

const REMEMBERED: usize = 256;

/// Each flush's event and monotonic millisecond, oldest first.
#[derive(Default)]
pub struct Flushes(VecDeque<(u64, Record)>);

impl Flushes {
    pub fn note(&mut self, record: Record, now: Now) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((now.ms, record));
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.0.iter().map(|(_, record)| record)
    }

    /// The flush in the second that begins at this Unix millisecond, which is all that the table of
    /// departures tells. If several writers flushed in it, none is blamed.
    pub fn in_second(&self, unix_ms: u64, now: Now) -> Option<Record> {
        let second = unix_ms..unix_ms + 1000;
        let within = self.0.iter().filter(|(ms, _)| second.contains(&now.to_unix_ms(*ms)));
        let mut flushes = within.map(|&(_, record)| record);
        let first = flushes.next()?;
        let writer = first.origin.writer;
        flushes.all(|other| writer == { other.origin.writer }).then_some(first)
    }
}
