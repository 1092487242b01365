//! `stats detail`: requests by key prefix. While it is on, every request takes its one lock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memglass_sync::Mutex;

/// Later prefixes go uncounted until a reset.
const MAX_PREFIXES: usize = 4096;

/// What is counted for each prefix.
#[derive(Clone, Copy)]
pub enum PrefixCount {
    Hits,
    Misses,
    Sets,
    Deletes,
}

/// The counts by prefix.
pub struct Prefixes {
    pub enabled: AtomicBool,
    delimiter: u8,
    counts: Mutex<BTreeMap<Box<[u8]>, [u64; 4]>>,
}

impl Prefixes {
    /// A key's prefix ends before its first `delimiter`.
    pub fn new(enabled: bool, delimiter: u8) -> Self {
        Self { enabled: enabled.into(), delimiter, counts: Mutex::default() }
    }

    /// Adds one for the key's prefix, if counting is on.
    #[inline]
    pub fn count(&self, key: &[u8], count: PrefixCount) {
        if self.enabled.load(Relaxed) {
            self.record(key, count);
        }
    }

    #[cold]
    fn record(&self, key: &[u8], count: PrefixCount) {
        let Some(end) = memchr::memchr(self.delimiter, key) else { return };
        let mut all = self.counts.lock();
        if let Some(counts) = all.get_mut(&key[..end]) {
            counts[count as usize] += 1;
        } else if all.len() < MAX_PREFIXES {
            all.entry(key[..end].into()).or_default()[count as usize] = 1;
        }
    }

    /// The body of `stats detail dump`.
    pub fn lines(&self) -> String {
        let all = self.counts.lock().clone();
        let line = |(prefix, [hits, misses, sets, deletes]): (Box<[u8]>, [u64; 4])| {
            let (prefix, gets) = (prefix.escape_ascii(), hits + misses);
            format!("PREFIX {prefix} get {gets} hit {hits} set {sets} del {deletes}\r\n")
        };
        all.into_iter().map(line).collect()
    }

    /// Forgets every prefix.
    pub fn clear(&self) {
        self.counts.lock().clear();
    }
}
