//! The settings that the store takes. docs/configuration.md describes each.

use memglass_journal::{History, Pattern};

#[derive(Clone)]
pub struct Config {
    pub memory_bytes: usize,
    pub max_item_bytes: usize,
    /// How many will use it at once.
    pub threads: usize,
    pub evictions: bool,
    /// Without it, every token shows as 0 and matches nothing.
    pub cas: bool,
    pub track_sizes: bool,
    pub history_percent: f64,
    /// Empty for every key.
    pub history_keys: Vec<Pattern>,
    /// How much of a written value its event carries.
    pub value_bytes: usize,
    /// Tests fix it. Otherwise it is random, so that no client can aim keys at one bucket.
    pub hash_seed: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            memory_bytes: 64 << 20,
            max_item_bytes: 1 << 20,
            threads: 4,
            evictions: true,
            cas: true,
            track_sizes: false,
            history_percent: 3.0,
            history_keys: Vec::new(),
            value_bytes: 0,
            hash_seed: None,
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("the memory limit must be at least 2 MiB, and twice the largest item")]
    TooLittleMemory,
    #[error("the memory limit is more than this server can address")]
    TooMuchMemory,
    #[error("the largest item must be from 1 KiB to 1 GiB")]
    ItemSize,
    #[error("the history must take from 0 to 25 percent of memory")]
    HistorySize,
    #[error("an event can carry at most {} bytes of a value", History::MAX_VALUE_BYTES)]
    ValueBytes,
    #[error("the system has no memory to give")]
    NoMemory,
}
