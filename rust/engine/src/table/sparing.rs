//! With flash, eviction passes over the items that have nowhere to go: stubs, and short values.
//! A value that moves loses no hit, and one of those would lose all.

use memglass_eviction::Quotas;

use super::config::TableConfig;
use crate::heap::{Handle, Heap, Item};
use crate::memory::PAGE_BYTES;

/// Once they take more than this part of memory, all items compete. Their index comes on top.
const MAX_SHARE: f32 = 0.75;
/// So they do if more than this part of the others is within a reserve, which would have to give way.
const MAX_RESERVED_SHARE: f32 = 15.0 / 16.0;

#[derive(Default)]
pub struct Sparing {
    is_on: bool,
    /// Shorter values are spared. `None` without flash.
    min_value_len: Option<usize>,
}

impl Sparing {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    #[inline(always)]
    pub fn covers(&self, item: Item) -> bool {
        item.is_on_flash() || Some(item.value_len()) < self.min_value_len
    }

    pub fn set_min_value_len(&mut self, len: usize) {
        self.min_value_len = Some(len);
    }

    /// Decides by a sample whether to spare until the next, and takes the spared out of it.
    pub fn review(
        &mut self,
        drawn: &mut Vec<(Handle, f32)>,
        heap: &Heap,
        quotas: &Quotas,
        config: &TableConfig,
    ) {
        if self.min_value_len.is_none() {
            return;
        }
        let (covered, others): (Vec<_>, Vec<_>) =
            drawn.iter().partition(|&&(head, _)| self.covers(heap.item(head)));
        let bytes_of =
            |&(head, count): &(Handle, f32)| count * heap.item(head).layout().footprint() as f32;
        let reserved =
            others.iter().filter(|&&(head, _)| quotas.protects(heap.item(head).header().family()));
        let other_bytes: f32 = others.iter().map(bytes_of).sum();
        let own_bytes = config.pool.usable() * PAGE_BYTES / config.tables;
        // A debt must be paid by something.
        self.is_on = covered.iter().map(bytes_of).sum::<f32>() < own_bytes as f32 * MAX_SHARE
            && reserved.map(bytes_of).sum::<f32>() <= other_bytes * MAX_RESERVED_SHARE
            && !(others.is_empty() && config.pool.balance() < 0);
        if self.is_on {
            *drawn = others;
        }
    }
}
