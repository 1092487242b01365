//! How many connections have filled a key that they all missed together.

use super::stamp::{Span, Stamp, fingerprint};

const SLOTS: usize = 64;

#[derive(Clone, Copy, Default)]
struct Crowd {
    key: u32,
    /// When the second of them filled it.
    formed: Stamp,
    size: u32,
}

pub struct Crowds(Box<[Crowd; SLOTS]>);

impl Default for Crowds {
    fn default() -> Self {
        Self(Box::new([Crowd::default(); _]))
    }
}

impl Crowds {
    pub const BYTES: usize = SLOTS * size_of::<Crowd>();

    /// Counts a fill that found the key filled already, and whose own event ends `since_miss`.
    /// Returns the fills so far, the first included.
    pub fn join(&mut self, hash: u64, since_miss: Span) -> u32 {
        let (crowd, key) = (&mut self.0[(hash >> 32) as usize % SLOTS], fingerprint(hash));
        // Whoever missed after a crowd had formed has missed a later item.
        if crowd.key != key || !since_miss.contains(crowd.formed) {
            *crowd = Crowd { key, formed: since_miss.through, size: 1 };
        }
        crowd.size += 1;
        crowd.size
    }
}
