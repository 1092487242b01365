//! Hiding the secret part of a key, such as a login cookie.

use memglass_journal::{Event, Pattern};
use ring::digest::{SHA256, digest};

/// 64 bits keep millions of logins apart, and are too few to stand in for the secret.
const DIGEST_BYTES: usize = 8;
const HEX: &[u8; 16] = b"0123456789abcdef";

/// Patterns whose stars stand for secrets. The first that matches a key applies.
///
/// A digest depends on the secret alone, so it is the same on every server and after a restart.
#[derive(Clone, Default)]
pub struct Redaction {
    patterns: Vec<Pattern>,
}

impl Redaction {
    /// With no patterns, nothing is hidden.
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self { patterns }
    }

    /// The key with `#` and a digest in place of what each star matched, or `None` if no pattern
    /// matches. A star that matched nothing leaves nothing.
    pub fn key(&self, key: &[u8]) -> Option<Vec<u8>> {
        let stars = self.patterns.iter().find_map(|pattern| pattern.stars(key))?;
        let (mut redacted, mut copied) = (Vec::with_capacity(key.len() + 2 * DIGEST_BYTES), 0);
        for star in stars.into_iter().filter(|star| !star.is_empty()) {
            redacted.extend_from_slice(&key[copied..star.start]);
            copied = star.end;
            redacted.push(b'#');
            for byte in &digest(&SHA256, &key[star]).as_ref()[..DIGEST_BYTES] {
                redacted.extend([HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            }
        }
        redacted.extend_from_slice(&key[copied..]);
        Some(redacted)
    }

    /// Shows an event as it is or, if its key matches, with the key redacted and no value.
    pub fn apply<T>(&self, event: Event, show: impl FnOnce(&Event) -> T) -> T {
        match self.key(event.key) {
            Some(key) => show(&Event { key: &key, value: None, ..event }),
            None => show(&event),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start of the SHA-256 of `abc`, as FIPS 180 gives it.
    const ABC: &str = "#ba7816bf8f01cfea";

    fn redact(globs: &[&str], key: &str) -> Option<String> {
        let patterns = globs.iter().map(|glob| Pattern::new(glob.as_bytes())).collect();
        Redaction::new(patterns).key(key.as_bytes()).map(|key| String::from_utf8(key).unwrap())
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
