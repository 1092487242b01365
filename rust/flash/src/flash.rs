//! The parts that all threads share.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;

use memglass_engine::{FlashHolding, Stub};
use memglass_sync::Mutex;

use crate::buffer::{BLOCK_BYTES, Loan};
use crate::codec::{Codec, Fault, Loaded};
use crate::counters::{Count, Counters};
use crate::reads::{Reads, Ticket};
use crate::space::{RegionStats, Space, Victim};
use crate::volume::Volume;
use crate::wear::{Allowance, Wear};

/// Records that lie closer than this are read in one go, up to the larger size.
const MAX_GAP_BYTES: u64 = 32 << 10;
const MAX_SPAN_BYTES: u64 = 1 << 20;

/// Some files, and the values in them. None of its locks is held during I/O.
pub struct Flash {
    pub(crate) volume: Volume,
    pub(crate) codec: Codec,
    pub(crate) space: Mutex<Space>,
    pub(crate) wear: Mutex<Wear>,
    /// The number that the files are signed with, or 0 if they hold nothing of ours.
    pub(crate) run: AtomicU64,
    reads: Arc<Reads>,
    counters: Counters,
}

impl Flash {
    /// An empty one. Values on their way to clients may take `read_bytes` of memory.
    pub fn new(files: Vec<File>, read_bytes: usize) -> io::Result<Self> {
        let volume = Volume::new(files)?;
        let space = Space::new(volume.region_sizes()).into();
        let (codec, wear, run, counters) = Default::default();
        Ok(Self { volume, codec, space, wear, run, reads: Reads::new(read_bytes).into(), counters })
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
        (smallest - Stub::ALIGNMENT).min(Stub::MAX_VALUE_LEN)
    }

    // Reading

    /// Has the first of `stubs` read, and as many more as is fair. `waker` is woken once all are done.
    pub fn ask(&self, stubs: impl Iterator<Item = Stub>, waker: &Waker) -> Ticket {
        self.reads.ask(stubs, waker)
    }

    /// Does the reads that are asked for, until it is closed. Any number of threads may.
    pub fn serve_reads(&self) {
        self.reads.serve(|stub, asked| {
            let read = self.read_span(stub, stub);
            let loaded = read.and_then(|(loan, start)| self.codec.unpack(stub, loan, start));
            self.counters.count_read(stub.record_len(), asked.elapsed());
            loaded
        });
    }

    pub fn set_closed(&self, is_closed: bool) {
        self.reads.set_closed(is_closed);
    }

    /// The reads that wait, and the memory that the others hold.
    pub fn read_queue(&self) -> (usize, usize) {
        (self.reads.backlog(), self.reads.held_bytes())
    }

    /// Reads values of one region, which are in the order of their offsets, on the caller's thread.
    pub fn read_each(&self, mut stubs: &[Stub], mut take: impl FnMut(Result<Loaded, Fault>)) {
        while let [first, ..] = *stubs {
            let is_near = |pair: &[Stub]| {
                pair[1].offset() <= end_of(pair[0]) + MAX_GAP_BYTES
                    && end_of(pair[1]) <= first.offset() + MAX_SPAN_BYTES
            };
            let neighbours;
            (neighbours, stubs) =
                stubs.split_at(1 + stubs.windows(2).take_while(|it| is_near(it)).count());
            let last = neighbours.iter().copied().max_by_key(|&it| end_of(it)).unwrap_or(first);
            let span = self.read_span(first, last);
            for &stub in neighbours {
                take(span.as_ref().map_err(Fault::clone).and_then(|(span, start)| {
                    let (start, len) =
                        (start + (stub.offset() - first.offset()) as usize, stub.record_len());
                    let mut own = self.codec.spares.lend(len);
                    own.buffer[..len].copy_from_slice(&span.buffer[start..][..len]);
                    self.codec.unpack(stub, own, 0)
                }));
            }
        }
    }

    /// The blocks from one record to another, and where the first begins in them.
    fn read_span(&self, first: Stub, last: Stub) -> Result<(Loan, usize), Fault> {
        let start = first.offset() as usize % BLOCK_BYTES;
        let offset = first.offset() - start as u64;
        let len = ((end_of(last) - offset) as usize).next_multiple_of(BLOCK_BYTES);
        let mut loan = self.codec.spares.lend(len);
        let read = self.volume.read(first.region(), offset, &mut loan.buffer[..len]);
        read.map(|()| (loan, start)).map_err(|error| Fault::Unreadable(error.into()))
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

fn end_of(stub: Stub) -> u64 {
    stub.offset() + stub.record_len() as u64
}
