//! What a key's name suggests that it is for. It is only a hint: an application can name anything
//! anyhow.

mod login;
mod token;

pub use login::{is_login, login_secrets};
pub use token::tokens;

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

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part))
}

/// Whether a word of the key begins with one of these.
fn has_word(key: &[u8], words: &[&[u8]]) -> bool {
    let mut starts = (0..key.len()).filter(|&at| begins_word(key, at));
    starts.any(|at| words.iter().any(|word| begins_with(&key[at..], word)))
}

fn begins_word(key: &[u8], at: usize) -> bool {
    at == 0 || !key[at - 1].is_ascii_alphabetic()
}

fn begins_with(bytes: &[u8], part: &[u8]) -> bool {
    bytes.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part))
}
