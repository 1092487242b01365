//! Which of a table's items are on flash, and where their stubs lie. It takes no memory until
//! there is one.

use std::ops::AddAssign;

use memglass_families::FamilyId;

use crate::heap::{Handle, Item, Stub};

/// Some items on flash, counted.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FlashHolding {
    pub items: u64,
    /// What their records take on flash.
    pub bytes: u64,
    /// The length of their values.
    pub value_bytes: u64,
}

impl AddAssign for FlashHolding {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.bytes += other.bytes;
        self.value_bytes += other.value_bytes;
    }
}

impl FlashHolding {
    fn count(&mut self, stub: Stub, change: i64) {
        let add =
            |total: &mut u64, each: u64| *total = total.wrapping_add_signed(change * each as i64);
        add(&mut self.items, 1);
        add(&mut self.bytes, stub.footprint());
        add(&mut self.value_bytes, stub.prefix().plain_len() as u64);
    }
}

#[derive(Clone, Copy, Default)]
struct OnPage {
    stubs: u16,
    /// A bit for each region that a stub here has pointed to. `forget` takes one off.
    regions: u128,
}

#[derive(Default)]
pub struct Stubs {
    items: usize,
    by_region: Vec<FlashHolding>,
    by_family: Vec<FlashHolding>,
    by_page: Vec<OnPage>,
}

impl Stubs {
    #[inline]
    pub fn items(&self) -> usize {
        self.items
    }

    /// By the number of a region. It is empty if there has been no stub.
    pub fn by_region(&self) -> &[FlashHolding] {
        &self.by_region
    }

    pub fn of_family(&self, family: FamilyId) -> FlashHolding {
        self.by_family.get(family.index()).copied().unwrap_or_default()
    }

    pub(crate) fn count_on(&self, page: usize) -> usize {
        self.by_page.get(page).map_or(0, |page| page.stubs.into())
    }

    /// The first page from `first` on that may have a stub into a region.
    pub(crate) fn next_page(&self, region: usize, first: usize) -> Option<usize> {
        (first..self.by_page.len()).find(|&page| self.by_page[page].regions >> region & 1 == 1)
    }

    /// A page has turned out to have no stub into a region.
    pub(crate) fn forget(&mut self, region: usize, page: usize) {
        self.by_page[page].regions &= !(1 << region);
    }

    /// Counts an item that is on flash in (`change` 1) or out (-1).
    #[inline(never)]
    pub(crate) fn count(&mut self, item: Item, head: Handle, change: i16) {
        let stub = item.stub().expect("it is on flash");
        self.by_region.resize(Stub::MAX_REGIONS, FlashHolding::default());
        self.by_family.resize(FamilyId::COUNT, FlashHolding::default());
        self.by_page.resize(self.by_page.len().max(head.page() + 1), OnPage::default());

        self.items = self.items.wrapping_add_signed(change.into());
        self.by_region[stub.region()].count(stub, change.into());
        self.by_family[item.header().family().index()].count(stub, change.into());
        let page = &mut self.by_page[head.page()];
        page.stubs = page.stubs.wrapping_add_signed(change);
        page.regions = if page.stubs == 0 { 0 } else { page.regions | 1 << stub.region() };
    }
}
