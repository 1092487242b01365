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
    /// The memory that their headers, keys and values take.
    pub bytes: u64,
    pub compressed_items: u64,
    /// How much more they would take if none were compressed.
    pub saved_bytes: u64,
}

impl Holding {
    #[inline]
    fn count(&mut self, item: Item, change: i64) {
        let add =
            |total: &mut u64, each: usize| *total = total.wrapping_add_signed(change * each as i64);
        add(&mut self.items, 1);
        add(&mut self.bytes, item.stored_bytes());
        if item.is_compressed() {
            add(&mut self.compressed_items, 1);
            add(&mut self.saved_bytes, item.total_bytes().saturating_sub(item.stored_bytes()));
        }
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
        self.by_class[item.class().index()].count(item, change);
        self.by_family[item.header.family().index()].count(item, change);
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
