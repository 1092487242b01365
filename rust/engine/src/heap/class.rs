//! The chunk sizes that pages are cut into.

use super::header::Header;
use crate::memory::PAGE_BYTES;

/// Less than a sixth apart, and each near a divisor of the page. The last two are the bodies and the
/// whole pages of chained values. They hold no headers, so a page's class tells what its chunks are.
#[rustfmt::skip]
const SIZES: [u16; CLASS_COUNT] = [
    40, 48, 56, 60, 64, 68, 72, 76, 80, 84, 88, 96, 104, 112, 120, 128, 140, 152, 164, 176, 192, 208,
    224, 240, 264, 296, 332, 364, 396, 428, 468, 512, 564, 628, 712, 780, 860, 960, 1092, 1260,
    1364, 1488, 1636, 1820, 2048, 2048, PAGE_BYTES as u16,
];
/// How many classes there are.
pub const CLASS_COUNT: usize = 47;

/// The smallest class that fits, by size in units of 4 bytes.
const FITTING: [u8; Class::MAX_HEAD_BYTES / 4 + 1] = {
    let mut table = [0; Class::MAX_HEAD_BYTES / 4 + 1];
    let (mut units, mut class) = (0, 0);
    while units < table.len() {
        if (SIZES[class] as usize) < units * 4 {
            class += 1;
        }
        table[units] = class as u8;
        units += 1;
    }
    table
};

/// A size of chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    pub(crate) const SMALLEST: Self = Self(0);
    pub(crate) const MAX_HEAD_BYTES: usize = 2048;
    pub(crate) const BODY: Self = Self(CLASS_COUNT as u8 - 2);
    /// Also the class under which statistics count every chained item.
    pub(crate) const PAGE: Self = Self(CLASS_COUNT as u8 - 1);

    pub(crate) fn fitting(bytes: usize) -> Self {
        Self(FITTING[bytes.div_ceil(4)])
    }

    /// The class that such an item is counted under.
    #[inline]
    pub fn of_item(key_len: usize, value_len: usize) -> Self {
        Self::counting(Header::BYTES + key_len + value_len)
    }

    /// The same, by the size of its header, key and value.
    #[inline]
    pub(crate) fn counting(bytes: usize) -> Self {
        if bytes <= Self::MAX_HEAD_BYTES { Self::fitting(bytes) } else { Self::PAGE }
    }

    pub fn at(index: usize) -> Self {
        Self(index as u8)
    }

    /// Every class, smallest first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CLASS_COUNT).map(Self::at)
    }

    /// Its place in that order.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The number that memcached's tools know a class by.
    pub fn id(self) -> u8 {
        self.0 + 1
    }

    /// The size itself.
    pub const fn chunk_bytes(self) -> usize {
        SIZES[self.0 as usize] as usize
    }

    /// How many chunks a page is cut into.
    pub fn chunks_per_page(self) -> usize {
        const COUNTS: [u16; CLASS_COUNT] = {
            let (mut counts, mut class) = (SIZES, 0);
            while class < CLASS_COUNT {
                counts[class] = PAGE_BYTES as u16 / SIZES[class];
                class += 1;
            }
            counts
        };
        COUNTS[self.index()].into()
    }

    pub(crate) fn holds_heads(self) -> bool {
        self.0 < Self::BODY.0
    }
}
