//! The settings that the store takes, deserialized by name from Python's model, which holds the
//! defaults. docs/configuration.md describes each.

use std::ops::RangeInclusive;
use std::sync::Arc;

use memglass_eviction::Eviction;
use memglass_journal::{History, Pattern};
use memglass_sight::Expected;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_bytes::ByteBuf;

use crate::rules::Rule;

/// What a store is built with.
#[derive(Clone, Deserialize)]
pub struct Config {
    /// The limit on items, index and history together.
    #[serde(rename = "memory")]
    pub memory_bytes: usize,
    /// The limit on one item, counted as memcached counts it.
    #[serde(rename = "max_item_size")]
    pub max_item_bytes: usize,
    /// How many will use it at once.
    pub threads: usize,
    /// Without them, a write to a full cache fails.
    pub evictions: bool,
    /// Which items go first.
    pub eviction: Eviction,
    /// Whether cold values are compressed once memory is full.
    pub compression: bool,
    /// It counts only once files are attached.
    pub flash: FlashConfig,
    /// The families that have names, in order, each with its patterns.
    #[serde(deserialize_with = "named_patterns")]
    pub families: Vec<(String, Vec<Pattern>)>,
    /// The rules, in order.
    pub rules: Vec<Rule>,
    /// Without it, every token shows as 0 and matches nothing.
    pub cas: bool,
    /// Whether to keep `stats sizes`.
    pub track_sizes: bool,
    /// The history's share of memory; 0 turns it off.
    #[serde(rename = "history.percent")]
    pub history_percent: f64,
    /// Empty for every key.
    #[serde(rename = "history.keys", deserialize_with = "patterns")]
    pub history_keys: Vec<Pattern>,
    /// How much of a written value its event carries.
    #[serde(rename = "audit.value_bytes")]
    pub value_bytes: usize,
    /// The findings that are not counted.
    #[serde(rename = "doctor.expected", deserialize_with = "expected")]
    pub expected: Arc<Expected>,
    /// Tests fix it. Otherwise it is random, so that no client can aim keys at one bucket.
    #[serde(skip)]
    pub hash_seed: Option<u64>,
}

/// The table `flash`.
#[derive(Clone, Deserialize)]
pub struct FlashConfig {
    /// How many read at once.
    pub threads: usize,
    /// Shorter values stay in memory.
    pub item_size: u32,
    /// Values that are idle for so many seconds move even while memory has room.
    pub item_age: Option<u32>,
    /// Whether values that are read often return to memory.
    pub recache: bool,
    /// The most bytes that are written in a day.
    pub daily_writes: Option<u64>,
    /// The longest that a write waits for room, in seconds.
    pub write_wait: f64,
    /// Whether the files were opened for the system to cache them.
    pub page_cache: bool,
}

/// The limits, against which Python's model checks the user's values.
impl Config {
    /// The range of `memory_bytes`. A little beyond it, 32-bit handles run out.
    pub const MEMORY_BYTES: RangeInclusive<usize> = 2 << 20..=2000 << 30;
    /// The range of `max_item_bytes`.
    pub const ITEM_BYTES: RangeInclusive<usize> = 1 << 10..=1 << 30;
    /// The most that `history_percent` can be.
    pub const MAX_HISTORY_PERCENT: u8 = 25;
    /// The most entries that `families` can have.
    pub const MAX_FAMILIES: usize = memglass_families::MAX_NAMED;
    /// The most that `value_bytes` can be.
    pub const MAX_VALUE_BYTES: usize = History::MAX_VALUE_BYTES;

    /// Compression stands in for eviction. Without that, it would make writes to a full cache
    /// succeed or fail by how far the background thread had come.
    pub fn compresses(&self) -> bool {
        self.compression && self.evictions
    }
}

fn patterns<'de, D: Deserializer<'de>>(given: D) -> Result<Vec<Pattern>, D::Error> {
    Vec::deserialize(given).map(compile)
}

fn expected<'de, D: Deserializer<'de>>(given: D) -> Result<Arc<Expected>, D::Error> {
    let expected = Expected::parse(Vec::<ByteBuf>::deserialize(given)?);
    expected.map(Arc::new).ok_or_else(|| D::Error::custom("an unknown finding"))
}

fn named_patterns<'de, D: Deserializer<'de>>(
    given: D,
) -> Result<Vec<(String, Vec<Pattern>)>, D::Error> {
    let entries = Vec::<(String, _)>::deserialize(given)?;
    Ok(entries.into_iter().map(|(name, globs)| (name, compile(globs))).collect())
}

fn compile(globs: Vec<ByteBuf>) -> Vec<Pattern> {
    globs.iter().map(|glob| Pattern::new(glob)).collect()
}

/// What tests start from. No server uses these values.
impl Default for Config {
    fn default() -> Self {
        Self {
            memory_bytes: 64 << 20,
            max_item_bytes: 1 << 20,
            threads: 4,
            evictions: true,
            eviction: Eviction::Learned,
            compression: true,
            flash: FlashConfig {
                threads: 1,
                item_size: 128,
                item_age: None,
                recache: true,
                daily_writes: None,
                write_wait: 0.0,
                page_cache: true,
            },
            families: Vec::new(),
            rules: Vec::new(),
            cas: true,
            track_sizes: false,
            history_percent: 3.0,
            history_keys: Vec::new(),
            value_bytes: 0,
            expected: Arc::default(),
            hash_seed: None,
        }
    }
}

/// Why a store cannot be built, or cannot take a new limit.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// The limit leaves no room for the largest item, or for what cannot be evicted.
    #[error("the memory limit must be at least 2 MiB, and twice the largest item")]
    TooLittleMemory,
    /// A shard would have more pages than its handles can number.
    #[error("the memory limit is more than this server can address")]
    TooMuchMemory,
    /// The first pages could not be mapped.
    #[error("the system has no memory to give")]
    NoMemory,
}
