//! Memory that begins at a block's boundary, as `O_DIRECT` needs it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use memglass_sync::Mutex;

/// The largest that devices ask for.
pub const BLOCK_BYTES: usize = 4096;
/// The allocator reuses smaller ones well. A new large one costs a fault for each of its pages.
const MIN_SPARE_BYTES: usize = 64 << 10;
const MAX_SPARE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn new(len: usize) -> Self {
        let bytes = vec![0; len + BLOCK_BYTES];
        Self { start: bytes.as_ptr().addr().wrapping_neg() % BLOCK_BYTES, bytes }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}

/// Large buffers that wait for their next use.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Buffer>>);

impl Spares {
    /// At least `len` bytes, and not many more, with any contents.
    pub fn lend(self: &Arc<Self>, len: usize) -> Loan {
        if len < MIN_SPARE_BYTES {
            return Loan { buffer: Buffer::new(len), lender: None };
        }
        let mut spares = self.0.lock();
        let fitting = spares.iter().rposition(|spare| (len..len + len / 2).contains(&spare.len()));
        let spare = fitting.map(|place| spares.remove(place));
        drop(spares);
        // A little more, so that it fits the next value of about this size.
        let buffer = spare.unwrap_or_else(|| Buffer::new(len + len / 8));
        Loan { buffer, lender: Some(self.clone()) }
    }

    fn take_back(&self, buffer: Buffer) {
        let mut spares = self.0.lock();
        spares.push(buffer);
        while spares.iter().map(|spare| spare.len()).sum::<usize>() > MAX_SPARE_BYTES {
            spares.remove(0);
        }
    }
}

pub struct Loan {
    pub buffer: Buffer,
    lender: Option<Arc<Spares>>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(lender) = &self.lender {
            lender.take_back(std::mem::take(&mut self.buffer));
        }
    }
}
