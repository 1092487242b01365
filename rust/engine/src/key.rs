//! Keys and their hashes.

use std::hash::{BuildHasher, RandomState};

use memglass_journal::MAX_KEY_LEN;
use rapidhash::v3::{RapidSecrets, rapidhash_v3_nano_inline};

/// A key of 1 to 250 bytes, with its hash.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// The key itself.
    pub bytes: &'a [u8],
    hash: u64,
    /// Only a hint, for prefetching.
    pub will_change: bool,
}

impl<'a> Key<'a> {
    /// `hash` is what the store's `KeyHasher` has given these bytes.
    #[inline]
    pub fn hashed(bytes: &'a [u8], hash: u64) -> Self {
        debug_assert!(bytes.len() <= MAX_KEY_LEN, "a header has one byte for the length");
        Self { bytes, hash, will_change: false }
    }

    #[inline(always)]
    pub fn hash(&self) -> u64 {
        self.hash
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
