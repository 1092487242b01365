//! What the families of rules hold in all shards together, and what they may hold.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memglass_families::FamilyId;

/// On a cache line of its own, since every write to its family changes it.
#[repr(align(64))]
struct Account {
    held: AtomicU64,
    cap: AtomicU64,
    reserve: AtomicU64,
}

/// Bytes, counted as `Inventory` counts them. Other families hold 0 here, and have no limits.
pub struct Quotas(Box<[Account; FamilyId::COUNT]>);

/// What a write has to evict from its own family, if that is over its cap.
#[derive(Clone, Copy)]
pub struct Debt {
    pub family: FamilyId,
    pub bytes: u64,
}

impl Default for Quotas {
    fn default() -> Self {
        let unlimited = |_| Account { held: 0.into(), cap: u64::MAX.into(), reserve: 0.into() };
        Self(Box::new(std::array::from_fn(unlimited)))
    }
}

impl Quotas {
    pub fn set_limits(&self, family: FamilyId, cap: Option<u64>, reserve: Option<u64>) {
        let account = &self.0[family.index()];
        account.cap.store(cap.unwrap_or(u64::MAX), Relaxed);
        account.reserve.store(reserve.unwrap_or(0), Relaxed);
    }

    #[inline]
    pub fn add(&self, family: FamilyId, bytes: i64) {
        self.0[family.index()].held.fetch_add(bytes as u64, Relaxed);
    }

    #[inline]
    pub fn held(&self, family: FamilyId) -> u64 {
        self.0[family.index()].held.load(Relaxed)
    }

    /// How far the family is over its cap.
    #[inline]
    pub fn excess(&self, family: FamilyId) -> u64 {
        self.held(family).saturating_sub(self.0[family.index()].cap.load(Relaxed))
    }

    /// Whether the family's cap allows it so many more bytes.
    pub fn has_room(&self, family: FamilyId, bytes: u64) -> bool {
        self.held(family) + bytes <= self.0[family.index()].cap.load(Relaxed)
    }

    /// Whether the family holds less than its reserve.
    #[inline]
    pub fn protects(&self, family: FamilyId) -> bool {
        self.held(family) < self.0[family.index()].reserve.load(Relaxed)
    }
}
