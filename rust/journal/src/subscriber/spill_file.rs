//! The file that holds spilled batches, one to a slot.
//!
//! The lowest free slot is used first, so the file grows only when every slot is taken, and its
//! end comes free as a backlog is delivered.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use memglass_sync::{Mutex, Signal};

use super::batch::BATCH_BYTES;

const SLOT_BYTES: u64 = BATCH_BYTES as u64;
/// Cutting off a gigabyte at once would keep the next write waiting for too long.
const SLOTS_PER_TRIM: u64 = 16;

/// Where one batch lies.
pub(super) struct Extent {
    slot: u64,
    len: usize,
}

#[derive(Default)]
struct Slots {
    /// The file's length.
    end: u64,
    free: BTreeSet<u64>,
}

/// Only the spill thread writes and trims. Any thread may read and release.
pub(super) struct SpillFile {
    file: File,
    max_slots: u64,
    slots: Mutex<Slots>,
    /// The latest failure to read, for the spill thread to log.
    pub read_error: Mutex<Option<io::Error>>,
    /// Notified when a queue outgrows its size, and when a slot comes free.
    pub wakeup: Signal,
}

impl SpillFile {
    pub fn new(file: File, max_bytes: u64) -> Self {
        Self {
            file,
            max_slots: max_bytes / SLOT_BYTES,
            slots: Mutex::default(),
            read_error: Mutex::default(),
            wakeup: Signal::default(),
        }
    }

    /// How many more batches fit, within the limit and without the last tenth of the disk.
    pub fn room(&self) -> io::Result<u64> {
        let disk = rustix::fs::fstatvfs(&self.file)?;
        let spare = spare_slots(disk.f_blocks, disk.f_bavail, disk.f_frsize);
        let slots = self.slots.lock();
        Ok(slots.free.len() as u64 + spare.min(self.max_slots - slots.end))
    }

    /// Whether it is the limit, and not the disk, that keeps the file from growing.
    pub fn is_at_limit(&self) -> bool {
        self.slots.lock().end == self.max_slots
    }

    /// The caller has seen that there is `room`.
    pub fn write(&self, bytes: &[u8]) -> io::Result<Extent> {
        let (free, end) = {
            let mut slots = self.slots.lock();
            (slots.free.pop_first(), slots.end)
        };
        let slot = free.unwrap_or(end);
        let written = self.file.write_all_at(bytes, slot * SLOT_BYTES);
        let mut slots = self.slots.lock();
        match written {
            Ok(()) => slots.end = end.max(slot + 1),
            Err(_) => slots.free.extend(free),
        }
        written.map(|()| Extent { slot, len: bytes.len() })
    }

    /// Reads a batch back and releases its slot. `None` if the disk has lost it.
    pub fn take(&self, extent: Extent) -> Option<Vec<u8>> {
        let mut bytes = vec![0; extent.len];
        let read = self.file.read_exact_at(&mut bytes, extent.slot * SLOT_BYTES);
        let bytes = read.map(|()| bytes).map_err(|error| *self.read_error.lock() = Some(error));
        self.release(extent);
        bytes.ok()
    }

    pub fn release(&self, extent: Extent) {
        self.slots.lock().free.insert(extent.slot);
        self.wakeup.raise();
    }

    /// Gives some of the file's free end back to the disk, and says whether there was any.
    pub fn trim(&self) -> io::Result<bool> {
        let mut slots = self.slots.lock();
        let old_end = slots.end;
        while old_end - slots.end < SLOTS_PER_TRIM
            && slots.free.last().is_some_and(|last| last + 1 == slots.end)
        {
            slots.free.pop_last();
            slots.end -= 1;
        }
        let end = slots.end;
        drop(slots);
        if end < old_end {
            self.file.set_len(end * SLOT_BYTES)?;
        }
        Ok(end < old_end)
    }
}

fn spare_slots(total_blocks: u64, available_blocks: u64, block_bytes: u64) -> u64 {
    // A tmpfs without a size, and some network file systems, report no blocks at all.
    if total_blocks == 0 {
        return u64::MAX;
    }
    available_blocks.saturating_sub(total_blocks.div_ceil(10)).saturating_mul(block_bytes)
        / SLOT_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_tenth_of_the_disk_is_left_alone() {
        let blocks_per_slot = SLOT_BYTES / 4096;
        assert_eq!(spare_slots(10_000, 1000 + 3 * blocks_per_slot, 4096), 3);
        assert_eq!(spare_slots(10_000, 1000 + blocks_per_slot - 1, 4096), 0);
        assert_eq!(spare_slots(10_000, 999, 4096), 0);
    }
}
