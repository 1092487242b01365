//! What a table holds, counted as each item enters or leaves. Flushed items do not count.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use memglass_families::FamilyId;

use crate::heap::Item;
use crate::heap::{CLASS_COUNT, Class};
use memglass_eviction::ByFamily;

/// The width of a bar in `stats sizes`.
const SIZE_STEP: usize = 32;

/// Some items, counted.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Holding {
    pub items: u64,
    /// The memory that their headers, keys and values take.
    pub bytes: u64,
    pub compressed_items: u64,
    /// How much more they would take if none were compressed.
    pub saved_bytes: u64,
}

impl AddAssign for Holding {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.bytes += other.bytes;
        self.compressed_items += other.compressed_items;
        self.saved_bytes += other.saved_bytes;
    }
}

impl Holding {
    #[inline(always)]
    fn count(&mut self, bytes: usize, saved_bytes: Option<usize>, change: i64) {
        let add =
            |total: &mut u64, each: usize| *total = total.wrapping_add_signed(change * each as i64);
        add(&mut self.items, 1);
        add(&mut self.bytes, bytes);
        if let Some(saved_bytes) = saved_bytes {
            add(&mut self.compressed_items, 1);
            add(&mut self.saved_bytes, saved_bytes);
        }
    }
}

#[derive(PartialEq)]
pub struct Inventory {
    by_class: Box<[Holding; CLASS_COUNT]>,
    by_family: Box<[Holding; FamilyId::COUNT]>,
    by_size: Option<BTreeMap<usize, u64>>,
}

impl Inventory {
    /// What it holds beside its own fields.
    pub const BOXED_BYTES: usize = (CLASS_COUNT + FamilyId::COUNT) * size_of::<Holding>();

    pub fn new(track_sizes: bool) -> Self {
        Self {
            by_class: Box::new([Holding::default(); _]),
            by_family: Box::new([Holding::default(); _]),
            by_size: track_sizes.then(BTreeMap::new),
        }
    }

    pub fn of_class(&self, class: Class) -> Holding {
        self.by_class[class.index()]
    }

    pub fn of_family(&self, family: FamilyId) -> Holding {
        self.by_family[family.index()]
    }

    /// Items by size, if sizes are tracked.
    pub fn by_size(&self) -> Option<&BTreeMap<usize, u64>> {
        self.by_size.as_ref()
    }

    /// What the items would take if none were compressed.
    pub fn plain_bytes(&self) -> u64 {
        self.by_class.iter().map(|held| held.bytes + held.saved_bytes).sum()
    }

    pub fn bytes_by_family(&self) -> ByFamily {
        self.by_family.map(|held| held.bytes)
    }

    /// Counts an item in (`change` 1) or out (-1).
    #[inline(always)]
    pub(crate) fn count(&mut self, item: Item, change: i64) {
        let (bytes, plain_bytes) = (item.stored_bytes(), item.total_bytes());
        let is_compressed = item.is_compressed() && !item.is_on_flash();
        let saved_bytes = is_compressed.then(|| plain_bytes.saturating_sub(bytes));
        self.by_class[Class::counting(plain_bytes).index()].count(bytes, saved_bytes, change);
        self.by_family[item.header().family().index()].count(bytes, saved_bytes, change);
        if let Some(sizes) = &mut self.by_size {
            count_size(sizes, plain_bytes.next_multiple_of(SIZE_STEP), change);
        }
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new(self.by_size.is_some());
    }
}

#[cold]
fn count_size(sizes: &mut BTreeMap<usize, u64>, size: usize, change: i64) {
    let count = sizes.entry(size).or_default();
    *count = count.wrapping_add_signed(change);
    if *count == 0 {
        sizes.remove(&size);
    }
}
