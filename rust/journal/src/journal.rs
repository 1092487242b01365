//! One shard's end of the journal.

use std::sync::Arc;

use crate::event::Record;
use crate::history::History;
use crate::subscriber::Subscriber;

/// Numbers a shard's events and passes them on. The shard's lock keeps them in order.
#[repr(C)]
pub struct Journal {
    /// The source of CAS tokens and event numbers. Its low bits are the shard's number, so no two
    /// shards give the same token, and yet they share no counter. It comes first, beside what
    /// else a hit reads of its shard.
    last_number: u64,
    value_bytes: usize,
    /// Every shard has its own list, so that publishing takes no lock but the queues' own.
    subscribers: Vec<Arc<Subscriber>>,
    history: History,
}

impl Journal {
    /// How many journals can give out numbers without giving the same one twice.
    pub const MAX_SHARDS: usize = 128;

    /// The journal of shard number `shard`, whose events carry `value_bytes` of a written value.
    pub fn new(shard: usize, history: History, value_bytes: usize) -> Self {
        Self { last_number: shard as u64, value_bytes, subscribers: Vec::new(), history }
    }

    /// A number that no shard has given before, and greater than this shard's last.
    pub fn next_number(&mut self) -> u64 {
        self.last_number += Self::MAX_SHARDS as u64;
        self.last_number
    }

    /// The greatest number that it has given.
    #[inline]
    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    /// The shard's recent events.
    #[inline]
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Changes the size of the history.
    pub fn resize_history(&mut self, bytes: usize) {
        self.history.resize(bytes);
    }

    /// Puts an event about all keys in the history. Another shard may have numbered it.
    pub fn adopt(&mut self, record: &Record) {
        self.skip_numbers_through(record.seq);
        self.history.push(record, &[], &[]);
    }

    /// Makes every later number greater than `number`.
    pub fn skip_numbers_through(&mut self, number: u64) {
        let step = Self::MAX_SHARDS as u64;
        self.last_number = self.last_number.max(number / step * step + self.last_number % step);
    }

    /// Gives every later event to `subscriber`.
    pub fn subscribe(&mut self, subscriber: &Arc<Subscriber>) {
        self.subscribers.push(subscriber.clone());
    }

    /// Undoes [`Self::subscribe`].
    pub fn unsubscribe(&mut self, subscriber: &Arc<Subscriber>) {
        self.subscribers.retain(|other| !Arc::ptr_eq(other, subscriber));
    }

    /// Those that every event is offered to.
    pub fn subscribers(&self) -> &[Arc<Subscriber>] {
        &self.subscribers
    }

    /// Whether an event without findings would go anywhere.
    pub fn is_observed(&self) -> bool {
        self.history.is_on() || !self.subscribers.is_empty()
    }

    /// Numbers an event about one key, and passes it on.
    #[inline]
    pub fn publish(&mut self, record: &mut Record, key: &[u8], value: &[u8]) {
        let value = &value[..value.len().min(self.value_bytes)];
        self.keep(record, key, value);
        self.broadcast(record, key, value);
    }

    /// Numbers an event about one key, and puts it in the history alone.
    #[inline(always)]
    pub fn keep(&mut self, record: &mut Record, key: &[u8], value: &[u8]) {
        record.seq = self.next_number();
        record.set_lengths(key, value, self.value_bytes > 0);
        if self.history.covers(key) {
            self.history.push(record, key, value);
        }
    }

    /// Passes a numbered event to the subscribers.
    #[inline]
    pub fn broadcast(&mut self, record: &Record, key: &[u8], value: &[u8]) {
        for subscriber in &self.subscribers {
            subscriber.push(record, key, value);
        }
    }
}
