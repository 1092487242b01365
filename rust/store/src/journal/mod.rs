//! The record of every change: who tried what, and what came of it.

mod doctor;
mod event;
pub mod findings;
mod history;
mod json;
mod names;
mod pattern;
mod subscriber;
mod subscribers;
mod writers;

use std::sync::Arc;

pub use doctor::{Doctor, FindingGroup};
pub use event::{Address, Event, Facts, Origin, Previous, Record};
pub use history::History;
pub use json::Json;
pub use names::{Finding, Op, Outcome, Reason};
pub use pattern::{Filter, Pattern};
pub use subscriber::{Batch, Overflow, QueueStats, Subscriber};
pub use subscribers::{Load, Subscribers};
pub use writers::{WriterId, Writers};

use crate::store::{Config, MAX_SHARDS};
use crate::time::Now;

/// One shard's end of the journal.
pub struct Journal {
    /// The source of CAS tokens and event numbers. Its low bits are the shard's number, so no two
    /// shards give the same token, and yet they share no counter.
    last_number: u64,
    value_bytes: usize,
    /// Every shard has its own list, so that publishing takes no lock but the queues' own.
    subscribers: Vec<Arc<Subscriber>>,
    pub history: History,
    pub doctor: Doctor,
    /// Who asked for the pending flush. Only the first shard's is used.
    pub flush_requester: Origin,
}

impl Journal {
    pub fn new(config: &Config, shard: usize, history_bytes: usize, now: Now) -> Self {
        Self {
            last_number: shard as u64,
            value_bytes: config.value_bytes,
            subscribers: Vec::new(),
            history: History::new(history_bytes, config.history_keys.clone(), now),
            doctor: Doctor::default(),
            flush_requester: Origin::NOBODY,
        }
    }

    pub fn next_number(&mut self) -> u64 {
        self.last_number += MAX_SHARDS as u64;
        self.last_number
    }

    /// Makes every later number greater than `number`.
    pub fn skip_numbers_through(&mut self, number: u64) {
        let step = MAX_SHARDS as u64;
        self.last_number = self.last_number.max(number / step * step + self.last_number % step);
    }

    pub fn has_audience(&self) -> bool {
        self.history.is_on() || !self.subscribers.is_empty()
    }

    #[inline]
    pub fn publish(&mut self, record: &mut Record, key: &[u8], value: &[u8]) {
        let value = &value[..value.len().min(self.value_bytes)];
        record.seq = self.next_number();
        record.set_lengths(key, value, self.value_bytes > 0);
        if self.history.covers(key) {
            self.history.push(record, key, value);
        }
        self.broadcast(record, key, value);
    }

    /// To everyone but the history.
    #[inline]
    pub fn broadcast(&mut self, record: &Record, key: &[u8], value: &[u8]) {
        for finding in record.findings() {
            self.doctor.note(finding, record, key, value);
        }
        for subscriber in &self.subscribers {
            subscriber.offer(record, key, value);
        }
    }
}
