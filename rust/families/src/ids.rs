//! The byte that an item carries, and the rule for using one again.

use std::collections::VecDeque;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most families that can be given names.
pub const MAX_NAMED: usize = 128;
/// The most families that are learned, whatever keys arrive.
pub const MAX_LEARNED: usize = 100;

const _: () = assert!(MAX_NAMED + MAX_LEARNED < FamilyId::COUNT);

/// Stands for one family for as long as any item carries it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
)]
#[repr(transparent)]
pub struct FamilyId(u8);

impl FamilyId {
    /// The keys that belong to no family.
    pub const OTHER: Self = Self(0);
    /// The length of a table with a place for every id.
    pub const COUNT: usize = 256;

    /// This id's place in such a table.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The id for a place, which must be below [`Self::COUNT`].
    pub const fn from_index(index: usize) -> Self {
        debug_assert!(index < Self::COUNT);
        Self(index as u8)
    }
}

/// The ids that no family has.
pub(crate) struct Ids {
    /// The longest unused first, so that an id in an old record is unlikely to mislead.
    free: VecDeque<FamilyId>,
    /// Items may still carry these.
    retired: Vec<FamilyId>,
}

impl Ids {
    pub fn new() -> Self {
        Self { free: (1..FamilyId::COUNT).map(FamilyId::from_index).collect(), retired: Vec::new() }
    }

    pub fn take(&mut self) -> Option<FamilyId> {
        self.free.pop_front()
    }

    pub fn retire(&mut self, id: FamilyId) {
        self.retired.push(id);
    }

    /// Frees the retired ids that no item carries any more.
    pub fn reclaim(&mut self, items: impl Fn(FamilyId) -> u64) {
        self.free.extend(self.retired.extract_if(.., |id| items(*id) == 0));
    }
}
