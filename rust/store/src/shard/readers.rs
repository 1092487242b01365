//! Which writers have lately read which keys, on any of their connections.
//!
//! It tells a blind overwrite from a look-aside fill. Only reads that could come before one are
//! noted: misses, and hits on what another writer has just stored.

use crate::journal::WriterId;
use crate::memory::Lines;
use crate::time::Now;

const SLOTS: usize = 2048;
/// A cache line of them.
const NEAR: usize = 16;
/// Long enough for a slow query between a miss and its fill.
const MEMORY_SECONDS: u32 = 60;
/// An entry is a fingerprint above this many bits of time.
const SECONDS_BITS: u32 = 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recall {
    Read,
    NotRead,
    /// Another read has taken the slot.
    Unsure,
}

#[repr(align(64))]
struct Slots([u32; SLOTS]);

pub struct Readers(Box<Slots>);

impl Readers {
    pub const BYTES: usize = SLOTS * size_of::<u32>();

    pub fn new() -> Self {
        Self(Box::new(Slots([0; SLOTS])))
    }

    pub fn line(&self, hash: u64) -> Lines {
        Lines::at(&self.0.0[locate(hash, WriterId::NOBODY).0])
    }

    pub fn note(&mut self, hash: u64, writer: WriterId, now: Now) {
        let (slot, fingerprint) = locate(hash, writer);
        self.0.0[slot] = fingerprint << SECONDS_BITS | (now.seconds() % (1 << SECONDS_BITS));
    }

    pub fn recall(&self, hash: u64, writer: WriterId, now: Now) -> Recall {
        let (slot, fingerprint) = locate(hash, writer);
        let entry = self.0.0[slot];
        // The extra second allows for a worker whose clock is just behind.
        let age = (now.seconds() + 1).wrapping_sub(entry) % (1 << SECONDS_BITS);
        match entry >> SECONDS_BITS {
            0 => Recall::NotRead,
            _ if age > MEMORY_SECONDS => Recall::NotRead,
            found if found == fingerprint => Recall::Read,
            _ => Recall::Unsure,
        }
    }

    /// A read excuses one write.
    pub fn forget(&mut self, hash: u64, writer: WriterId) {
        let (slot, fingerprint) = locate(hash, writer);
        if self.0.0[slot] >> SECONDS_BITS == fingerprint {
            self.0.0[slot] = 0;
        }
    }
}

fn locate(hash: u64, writer: WriterId) -> (usize, u32) {
    let mixed = hash ^ (writer.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    // The writer only picks among near slots, so that they can be loaded without knowing it.
    let slot = (hash >> 8) as usize % SLOTS / NEAR * NEAR + (mixed >> 8) as usize % NEAR;
    (slot, ((mixed >> (32 + SECONDS_BITS)) as u32).max(1))
}
