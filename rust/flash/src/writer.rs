//! Appending records to the open region.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use memglass_engine::{Pieces, Prefix, Stub};

use crate::buffer::{BLOCK_BYTES, Buffer};
use crate::codec::LARGE_BYTES;
use crate::counters::Count;
use crate::flash::Flash;
use crate::packer::Packer;

/// About this much goes to the disk at a time. More would hold reads up for longer.
const WRITE_BYTES: usize = 512 << 10;

/// Why a value is written.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// It leaves memory.
    Demotion,
    /// Its region is being emptied. Only these may take the last free one.
    Rescue,
}

/// There is one at a time.
pub struct Writer<'a> {
    flash: &'a Flash,
    /// `None` if compression is off.
    packer: Option<Packer>,
    has_signed: bool,
    /// The records that have not been written yet, and a bit for each dictionary that they need.
    buffer: Buffer,
    filled: usize,
    dictionaries: u8,
    /// For each value since the last `finish`. So many are on the disk.
    stubs: Vec<Option<Stub>>,
    written: usize,
    has_failed: bool,
}

impl<'a> Writer<'a> {
    pub fn new(flash: &'a Flash, compresses: bool) -> Self {
        let (has_signed, buffer, filled, dictionaries, stubs, written, has_failed) =
            Default::default();
        let packer = compresses.then(Packer::new);
        Self { flash, packer, has_signed, buffer, filled, dictionaries, stubs, written, has_failed }
    }

    /// Whether a value that leaves memory would find a place.
    pub fn has_room(&self) -> bool {
        let space = self.flash.space.lock();
        space.free_regions() > 1 || space.room() > WRITE_BYTES as u64
    }

    /// Adds a value of at most `Flash::max_value_len`.
    pub fn push(&mut self, value: Pieces, purpose: Purpose) {
        if self.filled >= WRITE_BYTES {
            self.write_out();
        }
        let stub = (!self.has_failed).then(|| self.append(value, purpose)).flatten();
        self.stubs.push(stub);
    }

    /// A stub for each value that was pushed and is now on the disk, and whether a write has failed.
    pub fn finish(&mut self) -> (Vec<Option<Stub>>, bool) {
        self.write_out();
        if let Some(packer) = &mut self.packer {
            let needed = self.flash.space.lock().dictionaries();
            packer.train(&self.flash.codec, needed);
        }
        self.written = 0;
        (std::mem::take(&mut self.stubs), std::mem::take(&mut self.has_failed))
    }

    /// Between batches: drops the dictionaries that nothing needs any more.
    pub fn tidy(&mut self) {
        let in_use = self.packer.as_ref().map_or(0, Packer::dictionaries);
        self.flash.codec.retain_dictionaries(self.flash.space.lock().dictionaries() | in_use);
    }

    /// After a flush: keeps no piece of an earlier value in memory, and adds to no earlier region.
    pub fn forget_values(&mut self) {
        self.packer = self.packer.take().map(|_| Packer::new());
        self.buffer = Buffer::default();
        self.flash.space.lock().open = None;
    }

    fn append(&mut self, value: Pieces, purpose: Purpose) -> Option<Stub> {
        if value.len() >= LARGE_BYTES {
            self.pad_to(BLOCK_BYTES);
        }
        let (prefix, len) = self.encode(value);
        let footprint = len.next_multiple_of(Stub::ALIGNMENT);
        if (self.filled + footprint) as u64 > self.flash.space.lock().room() {
            let record = self.buffer[self.filled..][..len].to_vec();
            self.write_out();
            let reserve = usize::from(matches!(purpose, Purpose::Demotion));
            (!self.has_failed).then(|| self.flash.space.lock().open_next(reserve))??;
            self.flash.counters().add(Count::RegionsOpened, 1);
            self.buffer[..len].copy_from_slice(&record);
        }
        let (start, (region, offset)) = (self.filled, self.flash.space.lock().open?);
        if len < value.len() {
            self.dictionaries |= 1_u8.unbounded_shl(self.buffer[start].into());
        }
        self.filled += len;
        self.pad_to(Stub::ALIGNMENT);
        Some(Stub::new(prefix, region, offset + start as u64, len))
    }

    /// Puts a record after those in the buffer, and returns its length.
    fn encode(&mut self, value: Pieces) -> (Prefix, usize) {
        let needed = (self.filled + value.len()).next_multiple_of(BLOCK_BYTES);
        if self.buffer.len() < needed {
            let mut larger = Buffer::new(needed + WRITE_BYTES);
            larger[..self.filled].copy_from_slice(&self.buffer[..self.filled]);
            self.buffer = larger;
        }
        let bytes = &mut self.buffer[self.filled..][..value.len()];
        value.iter().fold(0, |start, piece| {
            bytes[start..][..piece.len()].copy_from_slice(piece);
            start + piece.len()
        });
        let prefix = Prefix::of(bytes, 0);
        let Some((slot, frame)) = self.packer.as_mut().and_then(|packer| packer.pack(bytes)) else {
            return (prefix, bytes.len());
        };
        bytes[0] = slot;
        bytes[1..=frame.len()].copy_from_slice(frame);
        (prefix, 1 + frame.len())
    }

    fn pad_to(&mut self, alignment: usize) {
        let end = self.filled.next_multiple_of(alignment);
        self.buffer[std::mem::replace(&mut self.filled, end)..end].fill(0);
    }

    fn write_out(&mut self) {
        self.pad_to(BLOCK_BYTES);
        let (flash, len) = (self.flash, std::mem::take(&mut self.filled));
        let Some((region, offset)) = flash.space.lock().open.filter(|_| len > 0) else { return };
        let pending = self.written..self.stubs.len();
        match self.sign().and_then(|()| flash.volume.write(region, offset, &self.buffer[..len])) {
            Ok(()) => {
                let stubs = self.stubs[pending].iter().flatten();
                let record_bytes = stubs.clone().map(|stub| stub.footprint()).sum();
                flash.space.lock().advance(len as u64, record_bytes, self.dictionaries);
                flash.wear.lock().add(len as u64);
                flash.counters().add(Count::Writes, stubs.count() as u64);
                flash.counters().add(Count::BytesWritten, len as u64);
            }
            Err(error) => {
                self.has_failed = true;
                self.stubs[pending].fill(None);
                flash.space.lock().give_up_open_region();
                flash.counters().add(Count::WriteErrors, 1);
                flash.counters().report(format_args!(
                    "a write to flash has failed: {error}; until one succeeds, memory evicts"
                ));
            }
        }
        (self.written, self.dictionaries) = (self.stubs.len(), 0);
    }

    /// Before the first write, after which no earlier snapshot describes the files.
    fn sign(&mut self) -> io::Result<()> {
        if !self.has_signed {
            // With the time, since forked processes share the hasher's keys.
            let run = RandomState::new().hash_one(SystemTime::now()) | 1;
            self.flash.volume.sign(run)?;
            self.flash.run.store(run, Relaxed);
            self.has_signed = true;
        }
        Ok(())
    }
}
