//! Locks, cached pages, and keys that hold state.

use super::login::is_login;
use super::token::tokens;
use super::words::{contains, has_word};

/// A lock, whose holders store and delete it in turn.
pub fn is_lock(key: &[u8]) -> bool {
    has_word(key, &[b"lock", b"mutex"])
}

/// A key whose value no miss could rebuild: a login, a lock, a token, or a mark that something is done.
pub fn suggests_state(key: &[u8]) -> bool {
    const WORDS: [&[u8]; 11] = [
        b"cooldown",
        b"csrf",
        b"dedup",
        b"heartbeat",
        b"idem",
        b"leader",
        b"nonce",
        b"otp",
        b"ratelimit",
        b"throttle",
        b"token",
    ];
    is_login(key) || is_lock(key) || has_word(key, &WORDS) || tokens(key).next().is_some()
}

/// An entry of Django's `cache_page`. A miss on either of a page's two keys makes it store both, so
/// each write is a fill, whatever was read.
pub fn is_cached_page(key: &[u8]) -> bool {
    contains(key, b"views.decorators.cache.cache_")
}
