//! Telling a login by its key, and its cookie from the rest of the key.

use std::ops::Range;

use super::token::{is_joiner, is_plain, runs, span};
use super::words::{begins_with, begins_word};

/// These mark a login wherever they stand, as in `MWSession` and `PHPSESSID`.
const MARKS: [&[u8]; 3] = [b"sessionid", b"session", b"sessid"];
/// These mark one at the start of a word. The last two are Symfony's.
const WORDS: [&[u8]; 4] = [b"sess", b"login", b"sf_s", b"sf2s"];
/// What Django and PHP put between that word and the cookie.
const QUALIFIERS: [&[u8]; 5] = [b"s.cached_db", b"s.cache", b".key.lock.", b".key.", b".lock."];

/// A login, which is meant to live for as long as it is used.
pub fn is_login(key: &[u8]) -> bool {
    login_word(key).is_some()
}

/// The parts of a login's key that could be its cookie, or `None` if it is no login. One is before
/// the word that marks it and one is after, and either can be empty.
pub fn login_secrets(key: &[u8]) -> Option<[Range<usize>; 2]> {
    let word = login_word(key)?;
    let after = word.end + name_length(&key[word.end..])..key.len();
    let prefix = &key[..word.start];
    let segments = || runs(prefix, |byte| !is_separator(byte));
    let mut before = span(segments().filter(|segment| !is_name(&prefix[segment.clone()])));
    // The cookie is somewhere, whatever it looks like. In a pattern, a star stands for it.
    if before.is_none() && after.is_empty() && !prefix.contains(&b'*') {
        before = segments().last();
    }
    let mut before = before.unwrap_or_default();
    if before.end == word.start && prefix.last().is_some_and(|&byte| is_joiner(byte)) {
        before.end -= 1;
    }
    Some([before, after])
}

fn login_word(key: &[u8]) -> Option<Range<usize>> {
    let mut starts = (0..key.len()).filter(|&at| matches!(key[at], b's' | b'S' | b'l' | b'L'));
    starts.find_map(|at| {
        let words = if begins_word(key, at) { &WORDS[..] } else { &[] };
        let word = MARKS.iter().chain(words).find(|word| begins_with(&key[at..], word))?;
        Some(at..at + word.len())
    })
}

/// How much of what follows the word is still the key's name, like `_id:` in `_session_id:`.
fn name_length(rest: &[u8]) -> usize {
    if let Some(qualifier) = QUALIFIERS.iter().find(|qualifier| rest.starts_with(qualifier)) {
        return qualifier.len();
    }
    match (rest.iter().position(|&byte| is_separator(byte)), rest) {
        (Some(end), _) if is_name(&rest[..end]) => end + 1,
        (_, [b's']) => 1,
        (_, [b's', next, ..]) if is_joiner(*next) => 2,
        (_, [next, ..]) if is_joiner(*next) => 1,
        _ => 0,
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b':' | b'.' | b'/' | b'|')
}

fn is_name(segment: &[u8]) -> bool {
    segment.split(|&byte| is_joiner(byte)).all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::login_secrets;

    #[test]
    fn the_cookie_is_told_from_the_name() {
        for marked in [
            ":1:django.contrib.sessions.cached_db<k3w9x2m5>",
            "shop:2:django.contrib.sessions.cache<k3w9x2m5>",
            "memc.sess.key.lock.<abc>",
            "_session_id:<2::9e107d9d>",
            "wiki:MWSession:<abc>",
            "sf2s<abc>",
            "sess:<-Xk3_abc>",
            "AIOHTTP_SESSION_<9e107d9d372bb682>",
            "PHPSESSID_<9e107d9d>",
            "ci_session:<10.0.0.1:abc>",
            "sessions_<abc>",
            "<9e107d9d-372b>_session",
            "shop:<abc>_session",
            "user:<4711>:last_login",
            "app:<9e107d9d>:session:<cart>",
            "login_attempts:<ann@example.org>",
            "user:*:last_login",
            "logins",
        ] {
            let key = marked.replace(['<', '>'], "");
            let mut found = key.clone();
            for secret in login_secrets(key.as_bytes()).unwrap().iter().rev() {
                if !secret.is_empty() {
                    found.insert(secret.end, '>');
                    found.insert(secret.start, '<');
                }
            }
            assert_eq!(found, marked);
        }
        assert_eq!(login_secrets(b"assessment:blogindex:7"), None);
    }

    #[test]
    fn the_parts_of_any_key_are_in_order() {
        let pieces = ["sess", "Session", "login", "s", "_", "-", ":", ".", "*", "7", "a", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let key: String =
                (0..random.usize(..7)).filter_map(|_| random.choice(pieces)).collect();
            if let Some([before, after]) = login_secrets(key.as_bytes()) {
                let bounds = [before.start, before.end, after.start, after.end, key.len()];
                assert!(bounds.is_sorted(), "{key}");
            }
        }
    }
}
