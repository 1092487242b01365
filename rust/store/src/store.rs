//! The store as a whole: its shards, and how its memory is divided.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::config::{Config, ConfigError};
use crate::memory::{Layout, PAGE_BYTES, Pool, Slabs};
use crate::shard::{Departures, Readers, Shard, Weights};
use crate::time::Now;
use memglass_journal::{FindingGroup, History, Journal, MAX_KEY_LEN, Origin, Subscriber, Writers};

/// Each shard has a part-filled page for every class in use, so each needs this much to itself.
const BYTES_PER_SHARD: usize = 8 << 20;
/// Enough that threads seldom meet. More would only spread the shards' tables over more cache.
const SHARDS_PER_THREAD: usize = 8;
/// Bounds the work that is done for a whole shard under its lock.
const MAX_BYTES_PER_SHARD: usize = 128 << 20;

/// Whether an item is within the limit, counted as memcached counts it, so that the same values
/// fit in both.
pub fn fits(max_item_bytes: usize, key_len: usize, value_len: usize, flags: u32) -> bool {
    let overhead = if flags == 0 { 59 } else { 63 };
    value_len.saturating_add(key_len + overhead) <= max_item_bytes
}

/// A key of 1 to `MAX_KEY_LEN` bytes, with its hash.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    pub(crate) hash: u64,
    /// Only a hint, for `prefetch`.
    pub will_change: bool,
}

#[derive(Clone)]
pub(crate) struct KeyHasher(ahash::RandomState);

impl KeyHasher {
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        let mut hasher = self.0.build_hasher();
        hasher.write(key);
        hasher.finish()
    }
}

/// Where the memory limit goes.
#[derive(Clone, Copy)]
pub(crate) struct Shares {
    pub history_bytes_per_shard: usize,
    pub departure_bytes_per_shard: usize,
    /// For items and the index.
    pub pool_pages: usize,
}

impl Shares {
    fn of(memory_bytes: usize, shards: usize, config: &Config) -> Result<Self, ConfigError> {
        let per_shard = memory_bytes / shards;
        // Half of what handles can reach, since shards are not exactly even.
        if per_shard / PAGE_BYTES > Slabs::MAX_PAGES / 2 {
            return Err(ConfigError::TooMuchMemory);
        }
        let history = History::round_bytes(per_shard as f64 * config.history_percent / 100.0);
        let departures = Departures::round_bytes(per_shard / 64);
        let tables = shards * (history + departures + size_of::<Readers>() + size_of::<Shard>());
        let pool_pages = memory_bytes.saturating_sub(tables) / (PAGE_BYTES + Slabs::BYTES_PER_PAGE);
        let largest_item_pages = Layout::of(0, config.max_item_bytes).whole_pages + 4;
        if memory_bytes < (2 * config.max_item_bytes).max(2 << 20)
            || pool_pages < largest_item_pages + shards
        {
            return Err(ConfigError::TooLittleMemory);
        }
        Ok(Self {
            history_bytes_per_shard: history,
            departure_bytes_per_shard: departures,
            pool_pages,
        })
    }
}

/// Keeps each lock on cache lines of its own.
#[repr(align(128))]
pub(crate) struct ShardLock(pub Mutex<Shard>);

impl ShardLock {
    /// A panic under the lock may have left the shard half changed, so nobody gets it again.
    pub fn lock(&self) -> MutexGuard<'_, Shard> {
        self.0.lock().expect("another thread panicked")
    }
}

pub struct Store {
    pub(crate) shards: Box<[ShardLock]>,
    pub(crate) config: Config,
    pub(crate) hasher: KeyHasher,
    pub(crate) pool: Arc<Pool>,
    pub(crate) weights: Arc<Weights>,
    /// Held while pages are gathered, so that two large writes cannot each get half.
    pub(crate) gathering: Mutex<()>,
    /// When the pending flush fires.
    pub(crate) flush_due_ms: AtomicU64,
    pub(crate) flush_requester: Mutex<Origin>,
    /// Apart, so that a subscriber can outlive the store and still name them.
    pub writers: Arc<Writers>,
    memory_bytes: AtomicUsize,
}

impl Store {
    pub fn new(config: Config, now: Now) -> Result<Self, ConfigError> {
        if !(1 << 10..=1 << 30).contains(&config.max_item_bytes) {
            return Err(ConfigError::ItemSize);
        }
        if !(0.0..=25.0).contains(&config.history_percent) {
            return Err(ConfigError::HistorySize);
        }
        if config.value_bytes > History::MAX_VALUE_BYTES {
            return Err(ConfigError::ValueBytes);
        }
        let wanted = (SHARDS_PER_THREAD * config.threads.max(2))
            .max(config.memory_bytes / MAX_BYTES_PER_SHARD);
        let affordable =
            1 << (config.memory_bytes / BYTES_PER_SHARD).clamp(1, Journal::MAX_SHARDS).ilog2();
        let count = wanted.next_power_of_two().min(affordable);
        let shares = Shares::of(config.memory_bytes, count, &config)?;
        let mut store = Self {
            shards: Box::default(),
            hasher: KeyHasher(config.hash_seed.map_or_else(ahash::RandomState::new, |seed| {
                ahash::RandomState::with_seeds(seed, 0, 0, 0)
            })),
            pool: Arc::new(Pool::new(shares.pool_pages)),
            weights: Arc::new(Weights::new(count)),
            gathering: Mutex::default(),
            flush_due_ms: AtomicU64::new(u64::MAX),
            flush_requester: Mutex::new(Origin::NOBODY),
            writers: Arc::default(),
            memory_bytes: AtomicUsize::new(config.memory_bytes),
            config,
        };
        let shards: Option<_> = (0..count)
            .map(|number| Some(ShardLock(Mutex::new(Shard::new(&store, number, shares, now)?))))
            .collect();
        store.shards = shards.ok_or(ConfigError::NoMemory)?;
        Ok(store)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes.load(Relaxed)
    }

    /// After a cut, `shrink` gives the surplus back.
    pub fn set_memory_bytes(&self, memory_bytes: usize, now: Now) -> Result<(), ConfigError> {
        let mut shares = Shares::of(memory_bytes, self.shards.len(), &self.config)?;
        let _one_at_a_time = self.gathering.lock().expect("another thread panicked");
        let mut table_bytes = 0;
        for shard in &self.shards {
            let mut shard = shard.lock();
            shard.journal.history.resize(shares.history_bytes_per_shard);
            table_bytes = shard.departures.shrink(shares.departure_bytes_per_shard, now);
        }
        // The table of departures cannot grow, so items get what it leaves.
        let unclaimed = shares.departure_bytes_per_shard.saturating_sub(table_bytes);
        shares.pool_pages += unclaimed * self.shards.len() / (PAGE_BYTES + Slabs::BYTES_PER_PAGE);
        self.pool.set_limit(shares.pool_pages);
        self.memory_bytes.store(memory_bytes, Relaxed);
        Ok(())
    }

    /// Memory that items and the index hold, free chunks included.
    pub fn allocated_bytes(&self) -> usize {
        self.pool.pages_in_use() * PAGE_BYTES
    }

    #[inline]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        debug_assert!(bytes.len() <= MAX_KEY_LEN);
        Key { bytes, hash: self.hasher.hash(bytes), will_change: false }
    }

    pub fn subscribe(&self, subscriber: &Arc<Subscriber>) {
        self.shards.iter().for_each(|shard| shard.lock().journal.subscribe(subscriber));
    }

    pub fn unsubscribe(&self, subscriber: &Arc<Subscriber>) {
        subscriber.close();
        self.shards.iter().for_each(|shard| shard.lock().journal.unsubscribe(subscriber));
    }

    /// Every shard's groups of findings.
    pub fn findings(&self, now: Now) -> Vec<FindingGroup> {
        let mut groups = Vec::new();
        self.for_each_shard(now, |shard| groups.extend_from_slice(shard.journal.tally.groups()));
        groups
    }

    pub(crate) fn shard_number(&self, key: &Key) -> usize {
        key.hash as usize & (self.shards.len() - 1)
    }

    /// The one way in to a shard for an operation.
    #[inline]
    pub(crate) fn with_shard<R>(
        &self,
        number: usize,
        now: Now,
        operation: impl FnOnce(&mut Shard) -> R,
    ) -> R {
        self.fire_due_flush(now);
        let mut shard = self.shards[number].lock();
        let result = operation(&mut shard);
        shard.return_spare_pages();
        result
    }

    pub(crate) fn for_each_shard(&self, now: Now, mut operation: impl FnMut(&mut Shard)) {
        (0..self.shards.len()).for_each(|number| self.with_shard(number, now, &mut operation));
    }
}
