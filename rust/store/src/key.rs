//! Keys and their hashes.

use std::hash::{BuildHasher, Hasher};

/// A key of 1 to 250 bytes, with its hash.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// The key itself.
    pub bytes: &'a [u8],
    pub(crate) hash: u64,
    /// Only a hint, for `prefetch`.
    pub will_change: bool,
}

#[derive(Clone)]
pub struct KeyHasher(ahash::RandomState);

impl KeyHasher {
    /// Without a seed it is random, so that no client can aim keys at one bucket.
    pub fn new(seed: Option<u64>) -> Self {
        let seeded = |seed| ahash::RandomState::with_seeds(seed, 0, 0, 0);
        Self(seed.map_or_else(ahash::RandomState::new, seeded))
    }

    #[inline]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        let mut hasher = self.0.build_hasher();
        hasher.write(bytes);
        Key { bytes, hash: hasher.finish(), will_change: false }
    }
}
