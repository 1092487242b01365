//! Keys and their hashes.

use std::hash::{BuildHasher, RandomState};

use rapidhash::v3::{RapidSecrets, rapidhash_v3_nano_inline};

/// A key of 1 to 250 bytes, with its hash.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// The key itself.
    pub bytes: &'a [u8],
    pub(crate) hash: u64,
    /// Only a hint, for `prefetch`.
    pub will_change: bool,
    /// Whether the thread that hashed it had a replica of its item then.
    pub is_replicated: bool,
}

impl<'a> Key<'a> {
    #[inline]
    pub(crate) fn hashed(bytes: &'a [u8], hash: u64) -> Self {
        Self { bytes, hash, will_change: false, is_replicated: false }
    }
}

#[derive(Clone)]
pub struct KeyHasher(RapidSecrets);

impl KeyHasher {
    /// Without a seed it is random, so that no client can aim keys at one bucket.
    pub fn new(seed: Option<u64>) -> Self {
        Self(RapidSecrets::seed(seed.unwrap_or_else(|| RandomState::new().hash_one(()))))
    }

    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        Key::hashed(bytes, rapidhash_v3_nano_inline::<true, false>(bytes, &self.0))
    }
}
