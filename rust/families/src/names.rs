//! What a key's name suggests that it is for. It is only a hint: an application can name anything
//! anyhow.

/// A login, which is meant to live for as long as it is used. Django, PHP, Rails, Rack, Flask and
/// Express name it by the first two words, and Symfony by the last two.
pub fn is_login(key: &[u8]) -> bool {
    contains(key, b"session") || has_word(key, &[b"sess", b"login", b"sf_s", b"sf2s"])
}

/// A lock, whose holders store and delete it in turn.
pub fn is_lock(key: &[u8]) -> bool {
    has_word(key, &[b"lock", b"mutex"])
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
    let mut starts = (0..key.len()).filter(|&at| at == 0 || !key[at - 1].is_ascii_alphabetic());
    starts.any(|at| {
        let begins = |word: &&[u8]| {
            key.get(at..at + word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        words.iter().any(begins)
    })
}
