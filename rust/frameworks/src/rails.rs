//! Rails's `race_condition_ttl`, by which a load begins with a write and not with a miss.
//!
//! Such an entry carries its own expiry, and is stored for five minutes longer. The first reader to
//! find it expired writes it back with a short TTL, and then loads the new value.

use crate::values::unwrapped;

/// How much longer than its `expires_in` the entry is stored.
const GRACE_MS: u64 = 5 * 60 * 1000;
/// Rails rounds `expires_in` down to whole seconds for the server.
const ROUNDING_MS: u64 = 1000;

/// Whether a value that begins so is an `ActiveSupport::Cache::Entry`.
#[inline]
pub fn is_entry(start: &[u8]) -> bool {
    match unwrapped(start) {
        // Up to 6.1, 7.0 plain and deflated, and from 7.1 on.
        [4, 8, b'o', b':', _, class @ ..] => class.starts_with(b"ActiveSupport::Cache::Entry"),
        [0, 4, 8, b'[', ..] | [1, 0x78, ..] | [0, 0x11, ..] => true,
        _ => false,
    }
}

/// Whether these are the TTLs of a write-back: the one that the old item was given, what is left of
/// that, and the new one.
pub fn is_write_back(old_ttl_ms: u64, left_ms: u64, new_ttl_ms: u64) -> bool {
    old_ttl_ms > GRACE_MS && left_ms <= GRACE_MS + ROUNDING_MS && new_ttl_ms != old_ttl_ms && {
        // It is twice `race_condition_ttl`, to which later versions add the five minutes again.
        let expired_for_ms = GRACE_MS.saturating_sub(left_ms);
        let race_ttl_ms =
            if new_ttl_ms > GRACE_MS { new_ttl_ms - GRACE_MS } else { new_ttl_ms } / 2;
        race_ttl_ms < GRACE_MS / 2 && expired_for_ms <= race_ttl_ms + ROUNDING_MS
    }
}
