//! The keys that clients have changed here, which another node must not overwrite or bring back.
//!
//! A predecessor needs none of this, since it gives each item away once and then has it no more.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use memglass_store::Key;
use memglass_sync::{Mutex, RwLock};

/// So many that threads seldom meet, and that no table takes long to grow.
const STRIPES: usize = 256;
/// A claim takes 10 to 20 bytes, so all of them take up to 4% of the memory limit.
const MEMORY_PER_CLAIM: usize = 512;
const MIN_CLAIMS_PER_STRIPE: usize = 512;
const MAX_PATTERNS: usize = 64;

/// What a client has done to a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// A write or a delete. Unless it has failed, the key no longer holds the source's copy.
    Attempted,
    /// A change, such as a touch, after which the item still looks like a copy.
    Changed,
}

/// The keys of a pattern, less those that rules keep its client from deleting.
pub type Selection = Box<dyn Fn(&[u8]) -> bool + Send + Sync>;

pub struct Claims {
    /// The keys' hashes, with the kind of claim in the lowest bit.
    stripes: Box<[Mutex<HashSet<u64>>]>,
    stripe_capacity: usize,
    deleted_patterns: RwLock<Vec<Selection>>,
    /// A claim has found no room, so every key counts as changed.
    is_full: AtomicBool,
}

impl Claims {
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            stripes: (0..STRIPES).map(|_| Mutex::default()).collect(),
            stripe_capacity: (memory_bytes / MEMORY_PER_CLAIM / STRIPES).max(MIN_CLAIMS_PER_STRIPE),
            deleted_patterns: RwLock::default(),
            is_full: false.into(),
        }
    }

    /// Before the change is made.
    pub fn add(&self, key: Key, claim: Claim) {
        let mut stripe = self.stripe(key).lock();
        if stripe.len() < self.stripe_capacity {
            stripe.insert(entry(key, claim));
        } else {
            self.is_full.store(true, SeqCst);
        }
    }

    /// Before the keys that match are deleted.
    pub fn add_pattern(&self, pattern: Selection) {
        let mut patterns = self.deleted_patterns.write();
        if patterns.len() < MAX_PATTERNS {
            patterns.push(pattern);
        } else {
            self.is_full.store(true, SeqCst);
        }
    }

    /// Runs `work` with the key's claim, and lets no client claim the key meanwhile.
    pub fn with<R>(&self, key: Key, work: impl FnOnce(Option<Claim>) -> R) -> R {
        let (patterns, stripe) = (self.deleted_patterns.read(), self.stripe(key).lock());
        let is_covered = self.is_full() || patterns.iter().any(|selects| selects(key.bytes));
        let holds = |&claim: &Claim| is_covered || stripe.contains(&entry(key, claim));
        work([Claim::Changed, Claim::Attempted].into_iter().find(holds))
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(SeqCst)
    }

    /// Frees the memory, once the source has gone.
    pub fn clear(&self) {
        self.stripes.iter().for_each(|stripe| *stripe.lock() = HashSet::new());
    }

    fn stripe(&self, key: Key) -> &Mutex<HashSet<u64>> {
        &self.stripes[key.hash() as usize % STRIPES]
    }
}

/// The stripe tells what the hash's own lowest bit was.
fn entry(key: Key, claim: Claim) -> u64 {
    key.hash() & !1 | claim as u64
}
