//! What all tables of a store are built with.

use std::sync::Arc;

use memglass_sync::Signal;

use crate::key::KeyHasher;
use crate::memory::Pool;

#[derive(Clone)]
pub struct TableConfig {
    pub pool: Arc<Pool>,
    pub hasher: KeyHasher,
    /// Raised when there are values to compress.
    pub signal: Arc<Signal>,
    pub departure_bytes: usize,
    /// How many tables share the pool.
    pub tables: usize,
    /// Without them, a write to a full table fails.
    pub evictions: bool,
    pub compression: bool,
    pub track_sizes: bool,
}
