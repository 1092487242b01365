//! Hiding the secret part of a key, such as a login cookie.

use std::ops::Range;

use memglass_frameworks::names;
use memglass_journal::{Event, Pattern};
use ring::digest::{SHA256, digest};

/// 64 bits keep millions of logins apart, and are too few to stand in for the secret.
const DIGEST_BYTES: usize = 8;
const HEX: &[u8; 16] = b"0123456789abcdef";

/// Hides the cookies of logins, random tokens, and what the stars of some patterns stand for.
///
/// A digest depends on the secret alone, so it is the same on every server and after a restart.
#[derive(Clone)]
pub struct Redaction {
    patterns: Vec<Pattern>,
    is_on: bool,
}

impl Redaction {
    /// As `audit.redact` has it: patterns add to what is hidden, but an empty list hides nothing.
    pub fn new(patterns: Option<Vec<Pattern>>) -> Self {
        let is_on = patterns.as_ref().is_none_or(|patterns| !patterns.is_empty());
        Self { patterns: patterns.unwrap_or_default(), is_on }
    }

    /// The key with `#` and a digest in place of each secret, or `None` if it need not be hidden.
    pub fn key(&self, key: &[u8]) -> Option<Vec<u8>> {
        let secrets = self.secrets(key)?;
        let (mut redacted, mut copied) = (Vec::with_capacity(key.len() + 2 * DIGEST_BYTES), 0);
        for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
            redacted.extend_from_slice(&key[copied..secret.start]);
            copied = secret.end;
            redacted.push(b'#');
            for byte in &digest(&SHA256, &key[secret]).as_ref()[..DIGEST_BYTES] {
                redacted.extend([HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            }
        }
        redacted.extend_from_slice(&key[copied..]);
        Some(redacted)
    }

    /// Shows an event as it is or, if its key is to be hidden, with the key redacted and no value.
    pub fn apply<T>(&self, event: Event, show: impl FnOnce(&Event) -> T) -> T {
        match self.key(event.key) {
            Some(key) => show(&Event { key: &key, value: None, ..event }),
            None => show(&event),
        }
    }

    /// The first test that applies is enough: a pattern leaves only its own text to be seen, and a
    /// login only its name.
    fn secrets(&self, key: &[u8]) -> Option<Vec<Range<usize>>> {
        if !self.is_on {
            return None;
        }
        let stars = self.patterns.iter().find_map(|pattern| pattern.stars(key));
        stars.or_else(|| names::login_secrets(key).map(Vec::from)).or_else(|| {
            let tokens: Vec<_> = names::tokens(key).collect();
            (!tokens.is_empty()).then_some(tokens)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start of the SHA-256 of `abc`, as FIPS 180 gives it.
    const ABC: &str = "#ba7816bf8f01cfea";

    fn redact(globs: &[&str], key: &str) -> Option<String> {
        let patterns = globs.iter().map(|glob| Pattern::new(glob.as_bytes())).collect();
        Redaction::new(Some(patterns))
            .key(key.as_bytes())
            .map(|key| String::from_utf8(key).unwrap())
    }

    #[test]
    fn each_star_that_matched_something_becomes_a_digest() {
        assert_eq!(redact(&["s:*"], "s:abc"), Some(format!("s:{ABC}")));
        assert_eq!(redact(&["*:?:*:x"], "abc:1:abc:x"), Some(format!("{ABC}:1:{ABC}:x")));
        assert_eq!(redact(&["*s:**"], "s:abc"), Some(format!("s:{ABC}")));
        assert_eq!(redact(&["s:*"], "t:abc"), None);
    }

    #[test]
    fn the_first_pattern_that_matches_applies() {
        assert_eq!(redact(&["s.lock.*", "s.*"], "s.lock.abc"), Some(format!("s.lock.{ABC}")));
    }
}
