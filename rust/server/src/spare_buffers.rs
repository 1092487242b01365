//! Buffers for long replies, which the workers share.
//!
//! A value is decompressed into its reply. If each worker kept a buffer that had grown for one, a
//! server with many threads would hold a megabyte for each.

use memglass_sync::Mutex;

use crate::budget::SCRATCH_BYTES;

const KEPT_BUFFERS: usize = 4;
/// A buffer is kept up to this size, which fits the longest value that is decompressed into it.
const KEPT_BYTES: usize = 5 * SCRATCH_BYTES;

/// Those that no worker is using.
#[derive(Default)]
pub struct SpareBuffers(Mutex<Vec<Vec<u8>>>);

impl SpareBuffers {
    /// An empty buffer.
    pub fn take(&self) -> Vec<u8> {
        self.0.lock().pop().unwrap_or_default()
    }

    /// Keeps a buffer, unless there are enough.
    pub fn give_back(&self, mut buffer: Vec<u8>) {
        recycle(&mut buffer);
        let mut spares = self.0.lock();
        if spares.len() < KEPT_BUFFERS {
            spares.push(buffer);
        }
    }

    /// Frees them all.
    pub fn clear(&self) {
        let _freed_without_the_lock = std::mem::take(&mut *self.0.lock());
    }
}

/// Empties a buffer, and frees it if it has grown large.
#[inline]
pub fn recycle(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > KEPT_BYTES {
        *buffer = Vec::new();
    }
}
