//! What a table holds, counted as each item enters or leaves. Flushed items do not count.

use std::collections::BTreeMap;

use memglass_families::FamilyId;

use super::class::CLASS_COUNT;
use super::item::Item;

/// The width of a bar in `stats sizes`.
const SIZE_STEP: usize = 32;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Holding {
    pub items: u64,
    pub bytes: u64,
}

impl Holding {
    fn change(&mut self, items: i64, bytes_each: usize) {
        self.items = self.items.wrapping_add_signed(items);
        self.bytes = self.bytes.wrapping_add_signed(items * bytes_each as i64);
    }
}

#[derive(PartialEq)]
pub struct Inventory {
    pub by_class: [Holding; CLASS_COUNT],
    pub by_family: [Holding; FamilyId::COUNT],
    /// Items by size, if sizes are tracked.
    pub by_size: Option<BTreeMap<usize, u64>>,
}

impl Inventory {
    pub fn new(track_sizes: bool) -> Self {
        Self {
            by_class: [Holding::default(); _],
            by_family: [Holding::default(); _],
            by_size: track_sizes.then(BTreeMap::new),
        }
    }

    /// Counts an item in (`change` 1) or out (-1).
    #[inline]
    pub(super) fn count(&mut self, item: Item, change: i64) {
        self.by_class[item.class().index()].change(change, item.total_bytes());
        self.by_family[item.header.family().index()].change(change, item.total_bytes());
        if let Some(sizes) = &mut self.by_size {
            let size = item.total_bytes().next_multiple_of(SIZE_STEP);
            let count = sizes.entry(size).or_default();
            *count = count.wrapping_add_signed(change);
            if *count == 0 {
                sizes.remove(&size);
            }
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.by_size.is_some());
    }
}
