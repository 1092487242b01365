//! With flash, eviction passes over the items that have nowhere to go: stubs, and short values.
//! A value that moves loses no hit, and one of those would lose all.

use super::config::TableConfig;
use crate::heap::{Handle, Heap, Item};
use crate::memory::PAGE_BYTES;

/// Once they take more than this part of memory, all items compete. Their index comes on top.
const MAX_SHARE: f32 = 0.75;

#[derive(Default)]
pub struct Sparing {
    is_on: bool,
    /// The shortest value that can move, or 0 without flash.
    min_value_len: usize,
}

impl Sparing {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    #[inline(always)]
    pub fn covers(&self, item: Item) -> bool {
        item.is_on_flash() || item.value_len() < self.min_value_len
    }

    pub fn set_min_value_len(&mut self, len: usize) {
        self.min_value_len = len;
    }

    /// Decides by a sample whether to spare until the next, and takes the spared out of it.
    pub fn review(&mut self, drawn: &mut Vec<(Handle, f32)>, heap: &Heap, config: &TableConfig) {
        if self.min_value_len == 0 {
            return;
        }
        let (covered, others): (Vec<_>, Vec<_>) =
            drawn.iter().partition(|&&(head, _)| self.covers(heap.item(head)));
        let bytes_of = |(head, count)| count * heap.item(head).layout().footprint() as f32;
        let own_bytes = config.pool.usable() * PAGE_BYTES / config.tables;
        // A debt must be paid by something.
        self.is_on = covered.into_iter().map(bytes_of).sum::<f32>() < own_bytes as f32 * MAX_SHARE
            && !(others.is_empty() && config.pool.balance() < 0);
        if self.is_on {
            *drawn = others;
        }
    }
}
