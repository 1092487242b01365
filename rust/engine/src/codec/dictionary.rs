//! A dictionary, as far as reading needs it. It lives for as long as any item uses it.
//!
//! It holds pieces of users' values, so nothing gives access to its bytes.

use std::sync::Arc;

use zstd::zstd_safe::DDict;

use crate::memory::{PAGE_BYTES, Pool};

/// Memory outside the pool's pages that counts against its limit until this is dropped.
pub struct Charge {
    pages: usize,
    pool: Arc<Pool>,
}

impl Charge {
    pub fn new(bytes: usize, pool: &Arc<Pool>) -> Self {
        let pages = bytes.div_ceil(PAGE_BYTES);
        pool.charge(pages as isize);
        Self { pages, pool: pool.clone() }
    }

    pub fn bytes(&self) -> usize {
        self.pages * PAGE_BYTES
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.pool.charge(-(self.pages as isize));
    }
}

pub struct Dictionary {
    /// From 1 up. No two live dictionaries have the same.
    pub id: u8,
    pub(super) tables: DDict<'static>,
    pub charge: Charge,
}
