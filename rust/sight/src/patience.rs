//! What one connection waits for, and what others may be waiting for it to fill.
//!
//! The read gate says "not yet" and does nothing else. The caller, who knows what else the
//! connection has to do, makes an [`Offer`] and reads again.

use std::task::Waker;

use arrayvec::ArrayVec;
use memglass_families::FamilyId;

/// The caller's answer to "not yet".
pub enum Offer {
    /// It can wait until this time, and be woken so.
    Wait(u64, Waker),
    /// It has waited for as long as it may.
    TimedOut,
    /// Requests behind this one must not be held up.
    Decline,
}

/// A read that is waiting.
#[derive(Clone, Copy)]
pub struct Wait {
    pub hash: u64,
    pub family: FamilyId,
    /// It was the first to wait for this load, and so its fate speaks for all.
    pub is_first: bool,
}

/// A key that the connection was the first to miss, and that others may wait for until a time.
pub struct Lease {
    pub hash: u64,
    pub since_ms: u64,
    pub until_ms: u64,
    /// How often it has missed the key again.
    pub rereads: u8,
}

#[derive(Default)]
pub struct Patience {
    pub offer: Option<Offer>,
    pub wait: Option<Wait>,
    pub leases: ArrayVec<Lease, 4>,
}
