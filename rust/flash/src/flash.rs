//! The parts that all threads share.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;

use memglass_engine::{FlashHolding, Pool, Stub};
use memglass_sync::Mutex;

use crate::codec::Codec;
use crate::counters::{Count, Counters};
use crate::reads::{Reads, Ticket};
use crate::space::{RegionStats, Space, Victim};
use crate::volume::Volume;
use crate::wear::{Allowance, Wear};

/// Some files, and the values in them. None of its locks is held during I/O.
pub struct Flash {
    pub(crate) volume: Volume,
    pub(crate) codec: Codec,
    pub(crate) space: Mutex<Space>,
    pub(crate) wear: Mutex<Wear>,
    /// The number that the files are signed with, or 0 if they hold nothing of ours.
    pub(crate) run: AtomicU64,
    pub(crate) pool: Arc<Pool>,
    pub(crate) reads: Arc<Reads>,
    counters: Counters,
}

impl Flash {
    /// An empty one. Values on their way to clients may take `read_bytes` of memory, which
    /// the large ones borrow from `pool`.
    pub fn new(files: Vec<File>, pool: Arc<Pool>, read_bytes: usize) -> io::Result<Self> {
        let volume = Volume::new(files)?;
        let space = Space::new(volume.region_sizes()).into();
        let (codec, wear, run, counters) = Default::default();
        Ok(Self {
            volume,
            codec,
            space,
            wear,
            run,
            pool,
            reads: Reads::new(read_bytes).into(),
            counters,
        })
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    pub fn regions(&self) -> Vec<RegionStats> {
        self.space.lock().regions.clone()
    }

    /// The length of the longest value that every region has room for.
    pub fn max_value_len(&self) -> usize {
        let smallest = self.volume.region_sizes().min().unwrap_or(0) as usize;
        smallest.min(Stub::MAX_VALUE_LEN)
    }

    // Reading

    /// Has the first of `stubs` read, and as many more as is fair. `waker` is woken once all are done.
    pub fn ask(&self, stubs: impl Iterator<Item = Stub>, waker: &Waker) -> Ticket {
        self.reads.ask(stubs, waker)
    }

    pub fn set_closed(&self, is_closed: bool) {
        self.reads.set_closed(is_closed);
    }

    /// The reads that wait, and the memory that the others hold.
    pub fn read_queue(&self) -> (usize, usize) {
        (self.reads.backlog(), self.reads.held_bytes())
    }

    // Space

    pub fn is_short_of_space(&self) -> bool {
        self.space.lock().is_short()
    }

    /// Frees the regions in which nothing lives. If that is not enough, returns one to empty.
    pub fn review(&self, live: &[FlashHolding]) -> Option<Victim> {
        let mut space = self.space.lock();
        self.counters.add(Count::RegionsFreed, space.free_the_empty(live) as u64);
        space.is_short().then(|| space.victim(live))?
    }

    pub fn allowance(&self, daily_bytes: Option<u64>, unix_ms: u64) -> Allowance {
        self.wear.lock().allowance(daily_bytes, unix_ms)
    }

    pub fn bytes_in_last_day(&self, unix_ms: u64) -> u64 {
        self.wear.lock().in_last_day(unix_ms)
    }
}
