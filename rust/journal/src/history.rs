//! A shard's recent events, in a ring of blocks that forgets the oldest.

use std::collections::VecDeque;

use crate::event::{Event, MAX_KEY_LEN, Record};
use crate::names::Op;
use crate::pattern::Pattern;

const BLOCK_BYTES: usize = 8 << 10;
const _: () = assert!(Record::BYTES + MAX_KEY_LEN + History::MAX_VALUE_BYTES <= BLOCK_BYTES);

/// A shard's recent events.
pub struct History {
    /// The block being filled. It has no capacity while the history is off or unused.
    current: Vec<u8>,
    max_blocks: usize,
    patterns: Vec<Pattern>,
    /// Each with the time that it begins at, since it will have left the processor's cache by the
    /// time that this is needed.
    full: VecDeque<(Vec<u8>, Option<u64>)>,
    /// Blocks are numbered as they are filled, so that a search can let go of the lock.
    forgotten_blocks: u64,
    complete_since_us: u64,
}

impl History {
    /// The most of a value that an event can carry.
    pub const MAX_VALUE_BYTES: usize = 4096;

    /// Whole blocks, and two at least, so that forgetting one never empties the history.
    pub fn round_bytes(bytes: f64) -> usize {
        if bytes == 0.0 { 0 } else { (bytes as usize / BLOCK_BYTES).max(2) * BLOCK_BYTES }
    }

    /// An empty history of `bytes`, for the keys that match `patterns`, or all if there are none.
    pub fn new(bytes: usize, patterns: Vec<Pattern>, unix_us: u64) -> Self {
        Self {
            current: Vec::new(),
            max_blocks: bytes / BLOCK_BYTES,
            patterns,
            full: VecDeque::new(),
            forgotten_blocks: 0,
            complete_since_us: unix_us,
        }
    }

    /// Whether it records anything.
    pub fn is_on(&self) -> bool {
        self.max_blocks > 0
    }

    /// Whether it records this key's events.
    pub fn covers(&self, key: &[u8]) -> bool {
        self.is_on() && Pattern::any_or_none(&self.patterns, key)
    }

    /// From this Unix microsecond on, it has every event that it covers.
    pub fn complete_since_us(&self) -> u64 {
        self.complete_since_us
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.full.len() * BLOCK_BYTES + self.current.capacity()
    }

    /// Records an event, whatever its key.
    #[inline]
    pub fn push(&mut self, record: &Record, key: &[u8], value: &[u8]) {
        if record.encoded_len() > self.current.capacity() - self.current.len() {
            if !self.is_on() {
                return;
            }
            self.start_block();
        }
        record.encode(key, value, &mut self.current);
    }

    /// Where the next event will be written, for the caller to load ahead of time.
    #[inline]
    pub fn next_address(&self) -> *const u8 {
        self.current.as_ptr_range().end
    }

    /// Changes the size, and forgets what no longer fits.
    pub fn resize(&mut self, bytes: usize) {
        self.max_blocks = bytes / BLOCK_BYTES;
        while self.full.len() >= self.max_blocks && self.forget_block().is_some() {}
    }

    /// The number of the block being filled.
    pub fn newest_block(&self) -> u64 {
        self.forgotten_blocks + self.full.len() as u64
    }

    /// A block's encoded events, unless it has been forgotten.
    pub fn block(&self, number: u64) -> Option<&[u8]> {
        let position = number.checked_sub(self.forgotten_blocks)? as usize;
        Some(self.full.get(position).map_or(&self.current, |(block, _)| block))
    }

    #[cold]
    fn start_block(&mut self) {
        if !self.current.is_empty() {
            let start_us = start_of(&self.current);
            self.full.push_back((std::mem::take(&mut self.current), start_us));
        }
        let reused = if self.full.len() >= self.max_blocks { self.forget_block() } else { None };
        self.current = reused.unwrap_or_else(|| Vec::with_capacity(BLOCK_BYTES));
        self.current.clear();
    }

    fn forget_block(&mut self) -> Option<Vec<u8>> {
        let (block, _) = self.full.pop_front()?;
        self.forgotten_blocks += 1;
        let oldest_us = self.full.front().map_or_else(|| start_of(&self.current), |&(_, us)| us);
        self.complete_since_us = oldest_us.unwrap_or(self.complete_since_us);
        Some(block)
    }
}

/// When a block was begun. Expiries are passed over, since each is dated by its item's deadline.
fn start_of(block: &[u8]) -> Option<u64> {
    Event::all(block).find(|event| event.record.op != Op::Expire).map(|event| event.record.unix_us)
}
