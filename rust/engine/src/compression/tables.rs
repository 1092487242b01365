//! What the compressor needs of the store, which owns the tables and their locks.

use std::sync::Arc;

use crate::memory::Pool;
use crate::table::Table;
use crate::time::Now;

/// All tables of a store, at one time.
pub trait Tables {
    fn count(&self) -> usize;
    fn now(&self) -> Now;
    fn pool(&self) -> &Arc<Pool>;
    /// Eviction's epoch.
    fn epoch(&self) -> u64;
    /// How many flushes have fired.
    fn flush_count(&self) -> u64;
    /// Runs work on a table under its lock, and then pays for what that has overdrawn.
    fn with<R>(&self, number: usize, work: impl FnOnce(&mut Table) -> R) -> R;

    fn each<R>(&self, work: impl Fn(&mut Table) -> R) -> Vec<R> {
        (0..self.count()).map(|number| self.with(number, &work)).collect()
    }
}
