//! What eviction knows of an item, and the scales that it measures on.

use memglass_families::FamilyId;

/// The logarithm of an item's expected hits for each byte and tick. The lowest goes first.
pub type Rank = i32;

/// A factor of two in rank.
pub const OCTAVE: Rank = 256;
/// Ages fall into buckets half an octave wide.
pub const AGE_BUCKETS: usize = 2 * Recency::STAMP_BITS as usize;
/// Sizes fall into bands a factor of four wide, from under 256 bytes to a megabyte and over.
const SIZE_BANDS: usize = 8;

/// The part of an item's header that eviction keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recency {
    /// The shard's clock when the item was last used, modulo its range.
    pub stamp: u32,
    /// How often its key has been used: 0 to 3 times, then about 4, 6, 10, and 20 or more.
    pub uses: u8,
}

impl Recency {
    pub const STAMP_BITS: u32 = 22;
    pub const MAX_USES: u8 = 7;
}

/// All that an item's rank depends on.
#[derive(Clone, Copy)]
pub struct Profile {
    pub family: FamilyId,
    pub recency: Recency,
    /// The memory that it takes.
    pub bytes: usize,
    /// The length of its key and value, which compression does not change.
    pub size: usize,
    /// Whether anybody has needed it since it was written.
    pub was_used: bool,
    /// Any number that is fixed for the item and differs between items.
    pub serial: u64,
}

/// The items of one family, size band and use count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cohort(u16);

impl Cohort {
    pub const USE_COUNTS: usize = Recency::MAX_USES as usize + 1;
    pub const COUNT: usize = FamilyId::COUNT * SIZE_BANDS * Self::USE_COUNTS;

    #[inline]
    pub fn of(item: &Profile) -> Self {
        let band = ((item.size >> 6 | 1).ilog2() as usize / 2).min(SIZE_BANDS - 1);
        let kind = item.family.index() * SIZE_BANDS + band;
        Self((kind * Self::USE_COUNTS) as u16 + u16::from(item.recency.uses))
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn uses(self) -> usize {
        self.index() % Self::USE_COUNTS
    }

    pub fn family(self) -> FamilyId {
        FamilyId::from_index(self.index() / (SIZE_BANDS * Self::USE_COUNTS))
    }
}

/// Ticks since an item was last used, on a logarithmic scale.
#[derive(Clone, Copy)]
pub struct Age(Rank);

impl Age {
    const BUCKET: Rank = OCTAVE / 2;

    #[inline]
    pub fn of(ticks: u32) -> Self {
        // From 2 on, no bucket is narrower than a tick.
        Self(log2((ticks + 2) as f32) - OCTAVE)
    }

    pub fn as_rank(self) -> Rank {
        self.0
    }

    #[inline]
    pub fn bucket(self) -> usize {
        self.0.cast_unsigned() as usize / Self::BUCKET as usize
    }

    /// Between the ranks at the start of its bucket and of the next.
    #[inline]
    pub fn interpolate(self, start: Rank, end: Rank) -> Rank {
        start + (((end - start) * (self.0 & (Self::BUCKET - 1))) >> Self::BUCKET.ilog2())
    }

    pub fn ticks_in_bucket(bucket: usize) -> f32 {
        (1_u32 << (bucket / 2)) as f32
    }
}

/// A float's bits are its logarithm, to within a tenth of an octave.
#[inline]
pub fn log2(number: f32) -> Rank {
    (number.to_bits() as i32 - 1_f32.to_bits() as i32) >> (23 - OCTAVE.ilog2())
}

/// An item as the hand finds it.
#[derive(Clone, Copy)]
pub struct Resident {
    pub profile: Profile,
    pub is_dead: bool,
}
