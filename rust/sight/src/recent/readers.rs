//! Which writers have lately read which keys, on any of their connections.
//!
//! It tells a blind overwrite from a look-aside fill. Only reads that could come before one are
//! noted: misses, and hits on what another writer has just stored.

use super::{MEMORY_SECONDS, SWEEP_SECONDS};
use memglass_engine::Lines;
use memglass_engine::Now;
use memglass_journal::WriterId;

const SLOTS: usize = 2048;
/// A cache line of them.
const NEAR: usize = 16;
/// Writers are told apart this far in `Readers::last_read`.
const WRITER_GROUPS: usize = 64;
const SECONDS_BITS: u32 = 13;
/// So many reads are no longer counted, and excuse every write until they are forgotten.
const MANY: u16 = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recall {
    Read,
    NotRead,
    /// Another read has taken the slot.
    Unsure,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    fingerprint: u16,
    /// Reads that no write has followed yet, above the time of the last.
    reads_and_seconds: u16,
}

impl Slot {
    fn reads(self) -> u16 {
        self.reads_and_seconds >> SECONDS_BITS
    }

    fn is_recent(self, now: Now) -> bool {
        // The extra second allows for a worker whose clock is just behind.
        let age =
            (now.seconds() + 1).wrapping_sub(self.reads_and_seconds.into()) % (1 << SECONDS_BITS);
        self.fingerprint != 0 && age <= MEMORY_SECONDS.into()
    }
}

#[repr(C, align(64))]
pub struct Readers {
    slots: [Slot; SLOTS],
    /// In seconds. However busy the slots are, a job that only writes is known not to have read.
    last_read: [u32; WRITER_GROUPS],
}

impl Default for Readers {
    fn default() -> Self {
        Self { slots: [Slot::default(); SLOTS], last_read: [0; WRITER_GROUPS] }
    }
}

impl Readers {
    #[inline(always)]
    pub fn line(&self, hash: u64) -> Lines {
        Lines::at(&self.slots[locate(hash, WriterId::NOBODY).0])
    }

    #[inline(always)]
    pub fn note(&mut self, hash: u64, writer: WriterId, now: Now) {
        // The writer's own last read is at hand, so only a new period costs a look at the others'.
        if now.seconds() / SWEEP_SECONDS
            > self.last_read[writer.index() % WRITER_GROUPS] / SWEEP_SECONDS
        {
            self.sweep_if_due(now);
        }
        let (number, fingerprint) = locate(hash, writer);
        let slot = &mut self.slots[number];
        let earlier =
            if slot.fingerprint == fingerprint && slot.is_recent(now) { slot.reads() } else { 0 };
        let seconds = (now.seconds() % (1 << SECONDS_BITS)) as u16;
        *slot = Slot {
            fingerprint,
            reads_and_seconds: (earlier + 1).min(MANY) << SECONDS_BITS | seconds,
        };
        self.last_read[writer.index() % WRITER_GROUPS] = now.seconds();
    }

    #[cold]
    fn sweep_if_due(&mut self, now: Now) {
        let latest = self.last_read.into_iter().max().unwrap_or(0);
        if now.seconds() / SWEEP_SECONDS > latest / SWEEP_SECONDS {
            let are_all_old = now.seconds() > latest + u32::from(MEMORY_SECONDS);
            for slot in self.slots.iter_mut().filter(|slot| are_all_old || !slot.is_recent(now)) {
                *slot = Slot::default();
            }
        }
    }

    #[inline(always)]
    pub fn recall(&self, hash: u64, writer: WriterId, now: Now) -> Recall {
        let (number, fingerprint) = locate(hash, writer);
        let reads_at_all = now.seconds()
            <= self.last_read[writer.index() % WRITER_GROUPS] + u32::from(MEMORY_SECONDS);
        match self.slots[number] {
            slot if !(reads_at_all && slot.is_recent(now)) => Recall::NotRead,
            slot if slot.fingerprint != fingerprint => Recall::Unsure,
            slot if slot.reads() == 0 => Recall::NotRead,
            _ => Recall::Read,
        }
    }

    /// Each read excuses one write. The slot stays taken, since it may have displaced another.
    #[inline(always)]
    pub fn note_write(&mut self, hash: u64, writer: WriterId) {
        let (number, fingerprint) = locate(hash, writer);
        let slot = &mut self.slots[number];
        if slot.fingerprint == fingerprint && (1..MANY).contains(&slot.reads()) {
            slot.reads_and_seconds -= 1 << SECONDS_BITS;
        }
    }
}

fn locate(hash: u64, writer: WriterId) -> (usize, u16) {
    let mixed = hash ^ (writer.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    // The writer only picks among near slots, so that they can be loaded without knowing it.
    let number = (hash >> 8) as usize % SLOTS / NEAR * NEAR + (mixed >> 8) as usize % NEAR;
    (number, ((mixed >> 48) as u16).max(1))
}
