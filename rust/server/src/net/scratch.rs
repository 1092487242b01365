//! A worker's buffers, lent to connections for their turns, so that an idle one holds none.

use super::tls::MAX_PENDING_BYTES;
use crate::budget::SCRATCH_BYTES;
use crate::session::Replies;

/// Connections read one after another into one buffer, until they have taken this much.
const SHARED_BYTES: usize = 16 << 10;

/// One worker's buffers.
pub struct Scratch {
    pub input: Input,
    pub replies: Replies,
    /// Short replies of several connections, until all have run.
    pub held: Vec<u8>,
    /// TLS records to send.
    pub records: Vec<u8>,
}

/// What a group of connections has read in this turn.
pub struct Input {
    received: Box<[u8]>,
    used: usize,
    decrypted: Vec<u8>,
}

/// Where the result of one read lies.
#[derive(Clone, Copy)]
pub enum Fresh {
    Received { start: usize, len: usize },
    Decrypted,
}

impl Fresh {
    /// For a turn without a read.
    pub const NOTHING: Self = Self::Received { start: 0, len: 0 };
}

impl Scratch {
    /// Allocates the buffer for input. The others grow as they are used.
    pub fn new() -> Self {
        let received = vec![0; SHARED_BYTES + MAX_PENDING_BYTES + SCRATCH_BYTES].into();
        let input = Input { received, used: 0, decrypted: Vec::new() };
        Self { input, replies: Replies::default(), held: Vec::new(), records: Vec::new() }
    }
}

impl Input {
    /// Forgets what the last group read.
    pub fn clear(&mut self) {
        self.used = 0;
    }

    /// Whether a read of the largest size still fits.
    pub fn has_room_for_a_read(&self) -> bool {
        self.used <= SHARED_BYTES
    }

    /// Where the next read goes.
    pub fn free_space(&mut self) -> &mut [u8] {
        &mut self.received[self.used..]
    }

    /// The first `len` bytes of the free space.
    pub fn keep(&mut self, len: usize) -> Fresh {
        self.used += len;
        Fresh::Received { start: self.used - len, len }
    }

    /// The free space, and an empty buffer for what it decrypts to.
    pub fn for_decrypting(&mut self) -> (&mut [u8], &mut Vec<u8>) {
        self.decrypted.clear();
        (&mut self.received[self.used..], &mut self.decrypted)
    }

    /// The result of a read.
    pub fn bytes(&self, fresh: Fresh) -> &[u8] {
        match fresh {
            Fresh::Received { start, len } => &self.received[start..][..len],
            Fresh::Decrypted => &self.decrypted,
        }
    }
}
