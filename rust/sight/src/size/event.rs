//! What the simulation hears of a request, and which keys it hears of.

use memglass_families::FamilyId;

use memglass_engine::Now;
use memglass_engine::{Class, Header, Layout};

/// The share of all keys that is sampled. A lower rate picks some of the same keys.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(pub u32);

impl Rate {
    pub const ALL: Self = Self(u32::MAX);

    /// The hash's lowest bits choose the shard, so they are left out.
    #[inline]
    pub fn includes(self, hash: u64) -> bool {
        (hash >> 8) as u32 <= self.0
    }

    pub fn share(self) -> f64 {
        (f64::from(self.0) + 1.0) / (f64::from(u32::MAX) + 1.0)
    }

    pub fn times(self, factor: f64) -> Self {
        Self((f64::from(self.0) * factor).max(1.0) as u32)
    }
}

/// A time or a duration in eighths of a second, so that 32 bits last for 17 years.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CoarseTime(u32);

impl CoarseTime {
    pub const FOREVER: Self = Self(u32::MAX);

    pub fn at(now: Now) -> Self {
        Self::of_ms(now.ms.saturating_sub(Now::START_MS))
    }

    pub fn of_ms(ms: u64) -> Self {
        Self((ms / 125).try_into().unwrap_or(u32::MAX))
    }

    pub fn after(self, start: Self) -> Self {
        Self(self.0.saturating_add(start.0))
    }
}

/// What became of a key in the real cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A request needed it, as a read or an `incr` does, and found it.
    Hit,
    Miss,
    /// It was stored because it was absent. A cache that had it would not have got this write.
    Fill,
    Set,
    Touch,
    Delete,
    /// The real cache does not hold it, for reasons that another size need not share.
    Loss,
    Flush,
}

pub const BANDS: usize = 10;

/// Items whose uncompressed sizes are about the same.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Band(u8);

impl Band {
    pub fn of(class: Class) -> Self {
        Self(((class.chunk_bytes() / 32).max(1).ilog2() as usize).min(BANDS - 1) as u8)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// An item without its key and value.
#[derive(Clone, Copy)]
pub struct Outline {
    /// The memory that it takes uncompressed, with its part of the index.
    pub bytes: u32,
    pub ttl: CoarseTime,
    pub family: FamilyId,
    pub band: Band,
}

impl Outline {
    /// Where nothing is known of an item. No item is smaller, and none takes no memory.
    pub const SMALLEST: Self = Self {
        bytes: Header::BYTES as u32,
        ttl: CoarseTime::FOREVER,
        family: FamilyId::OTHER,
        band: Band(0),
    };
    /// What the index takes for an item, on average.
    const INDEX_BYTES: usize = 8;

    pub fn of(
        key_len: usize,
        flags: u32,
        value_len: usize,
        ttl: CoarseTime,
        family: FamilyId,
    ) -> Self {
        let bytes = Layout::of(key_len, flags, value_len).footprint() + Self::INDEX_BYTES;
        Self {
            bytes: bytes as u32,
            ttl,
            family,
            band: Band::of(Class::of_item(key_len, value_len)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Event {
    /// Its place among the events of all shards.
    pub number: u64,
    /// 0 for a flush, which every rate includes.
    pub hash: u64,
    pub kind: Kind,
    pub at: CoarseTime,
    pub item: Outline,
}
