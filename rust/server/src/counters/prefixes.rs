//! `stats detail`: requests by key prefix. Each thread gathers its own counts, and adds them to
//! the total when it has many prefixes or when someone asks.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memglass_sync::{Mutex, Striped};

/// Later prefixes go uncounted until a reset.
const MAX_PREFIXES: usize = 4096;
const PREFIXES_PER_STRIPE: usize = 256;
const STRIPES: usize = 64;

/// For each prefix, by `PrefixCount`.
type Counts = BTreeMap<Box<[u8]>, [u64; 4]>;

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
    stripes: Box<Striped<Mutex<Counts>, STRIPES>>,
    total: Mutex<Counts>,
}

impl Prefixes {
    /// A key's prefix ends before its first `delimiter`.
    pub fn new(enabled: bool, delimiter: u8) -> Self {
        Self {
            enabled: enabled.into(),
            delimiter,
            stripes: Box::default(),
            total: Mutex::default(),
        }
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
        let mut own = self.stripes.own().lock();
        if let Some(counts) = own.get_mut(&key[..end]) {
            counts[count as usize] += 1;
            return;
        }
        if own.len() == PREFIXES_PER_STRIPE {
            self.add_to_total(&mut own);
        }
        own.entry(key[..end].into()).or_default()[count as usize] = 1;
    }

    fn add_to_total(&self, stripe: &mut Counts) {
        let mut total = self.total.lock();
        for (prefix, counts) in std::mem::take(stripe) {
            if total.len() < MAX_PREFIXES || total.contains_key(&prefix) {
                let sums = total.entry(prefix).or_default();
                sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
        }
    }

    /// The body of `stats detail dump`.
    pub fn lines(&self) -> String {
        self.stripes.iter().for_each(|stripe| self.add_to_total(&mut stripe.lock()));
        let all = self.total.lock().clone();
        let line = |(prefix, [hits, misses, sets, deletes]): (Box<[u8]>, [u64; 4])| {
            let (prefix, gets) = (prefix.escape_ascii(), hits + misses);
            format!("PREFIX {prefix} get {gets} hit {hits} set {sets} del {deletes}\r\n")
        };
        all.into_iter().map(line).collect()
    }

    /// Forgets every prefix.
    pub fn clear(&self) {
        self.stripes.iter().for_each(|stripe| stripe.lock().clear());
        self.total.lock().clear();
    }
}
