//! From a stub to its value.

use std::io::{self, ErrorKind};
use std::time::Instant;

use memglass_engine::{PAGE_BYTES, Stub, Upload, Value};

use crate::buffer::{BLOCK_BYTES, Loan};
use crate::codec::{Fault, LARGE_BYTES, Loaded};
use crate::flash::Flash;

/// Records that lie closer than this are read in one go, up to the larger size.
const MAX_GAP_BYTES: u64 = 32 << 10;
const MAX_SPAN_BYTES: u64 = 1 << 20;

impl Flash {
    /// Does the reads that are asked for, until it is closed. Any number of threads may.
    pub fn serve_reads(&self) {
        self.reads.serve(|stub, asked| {
            let loaded = self.load(stub);
            self.counters().count_read(blocks_of(stub, stub).1, asked.elapsed());
            loaded
        });
    }

    /// A value that is not large, if the system has it in its page cache. It never waits.
    pub fn load_at_once(&self, stub: Stub) -> Option<Loaded> {
        (self.volume.is_cached() && stub.prefix().plain_len() < LARGE_BYTES).then_some(())?;
        let (asked, len) = (Instant::now(), stub.record_len());
        let mut loan = self.codec.spares.lend(len);
        self.volume.read_at_once(stub.region(), stub.offset(), &mut loan.buffer[..len])?;
        let loaded = self.codec.unpack(stub, loan, 0).ok()?;
        self.counters().count_read(len, asked.elapsed());
        Some(loaded)
    }

    /// Reads values of one region, which are in the order of their offsets, on the caller's thread.
    pub fn load_each(&self, mut stubs: &[Stub], mut take: impl FnMut(Result<Loaded, Fault>)) {
        while let [first, ..] = *stubs {
            let is_near = |pair: &&[Stub]| {
                pair[1].offset() <= end_of(pair[0]) + MAX_GAP_BYTES
                    && end_of(pair[1]) <= first.offset() + MAX_SPAN_BYTES
            };
            let neighbours;
            (neighbours, stubs) = stubs.split_at(1 + stubs.windows(2).take_while(is_near).count());
            let last = neighbours.iter().copied().max_by_key(|&it| end_of(it)).unwrap_or(first);
            let span = self.read_span(first, last);
            for &stub in neighbours {
                take(span.as_ref().map_err(Fault::clone).and_then(|(span, start)| {
                    let record = &span.buffer[start + (stub.offset() - first.offset()) as usize..];
                    let mut own = self.codec.spares.lend(stub.record_len());
                    own.buffer[..stub.record_len()].copy_from_slice(&record[..stub.record_len()]);
                    self.codec.unpack(stub, own, 0)
                }));
            }
        }
    }

    fn load(&self, stub: Stub) -> Result<Loaded, Fault> {
        let len = stub.prefix().plain_len();
        if len >= LARGE_BYTES && stub.record_len() == len {
            return self.read_into_pages(stub)?.checked(stub);
        }
        let (loan, start) = self.read_span(stub, stub)?;
        let loaded = self.codec.unpack(stub, loan, start)?;
        Ok(if len >= LARGE_BYTES { self.copy_into_pages(&loaded)? } else { loaded })
    }

    /// The blocks from one record to another, and where the first begins in them.
    fn read_span(&self, first: Stub, last: Stub) -> Result<(Loan, usize), Fault> {
        let (offset, len) = blocks_of(first, last);
        let mut loan = self.codec.spares.lend(len);
        self.volume.read(first.region(), offset, &mut loan.buffer[..len])?;
        Ok((loan, (first.offset() - offset) as usize))
    }

    fn read_into_pages(&self, stub: Stub) -> io::Result<Loaded> {
        let (len, mut done) = (stub.record_len(), 0);
        let (mut upload, mut loan) =
            (Upload::new(len, &self.pool), self.codec.spares.lend(PAGE_BYTES));
        while done < len {
            let (offset, left) = (stub.offset() + done as u64, len - done);
            let limit = left.next_multiple_of(BLOCK_BYTES).min(Upload::MAX_READ_BYTES);
            upload.read(limit, &mut loan.buffer, |runs| {
                self.volume.scatter(stub.region(), offset, runs)
            })?;
            done += limit;
        }
        Ok(Loaded { pages: upload.into_pages(), loan, range: 0..len % PAGE_BYTES })
    }

    fn copy_into_pages(&self, loaded: &Loaded) -> io::Result<Loaded> {
        let value = Value::of(loaded.pieces(), 0, &self.pool);
        let Value { pages, tail, .. } = value.ok_or(ErrorKind::OutOfMemory)?;
        let mut loan = self.codec.spares.lend(tail.len());
        loan.buffer[..tail.len()].copy_from_slice(tail);
        Ok(Loaded { pages, loan, range: 0..tail.len() })
    }
}

/// The offset and the length of the blocks from one record to another.
fn blocks_of(first: Stub, last: Stub) -> (u64, usize) {
    let offset = first.offset() - first.offset() % BLOCK_BYTES as u64;
    (offset, ((end_of(last) - offset) as usize).next_multiple_of(BLOCK_BYTES))
}

fn end_of(stub: Stub) -> u64 {
    stub.offset() + stub.record_len() as u64
}
