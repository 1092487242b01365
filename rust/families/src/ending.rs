//! How a key ends. A star takes anything, so a family that was learned from `:1:<hash>` would
//! otherwise take `:1:site_settings` too.

use crate::shape::{self, STAR};

/// No name has so many letters and digits in a row, with a digit among them.
const HASH_BYTES: usize = 16;
/// So many of the letters a to f are a number, and no word.
const HEX_BYTES: usize = 6;
/// What follows the last hyphen of a UUID.
const UUID_END_BYTES: usize = 12;
/// So many keys with a looser ending are no exceptions.
const MANY: usize = 128;
/// Nor are so many that are as long as the others, like random tokens that chance left without a digit.
const ALIKE: usize = 3;

/// From the loosest to the strictest. Each includes those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Any,
    Identifier,
    Hash,
}

impl Ending {
    /// Whether a key, or the keys of a shape or a glob, can end so. It reads only the last few bytes.
    #[inline]
    pub fn fits(self, key: &[u8]) -> bool {
        let fits = match self {
            Self::Any => true,
            Self::Identifier => ends_in_a_number(key) || ends_in_a_hash(key),
            Self::Hash => ends_in_a_hash(key),
        };
        fits || matches!(key.last(), Some(&(STAR | b'*')))
    }

    /// The strictest that the keys of a shape have, but for a few exceptions.
    pub fn of(shape: &[u8], keys: &[&[u8]]) -> Self {
        // Numbers grow and shrink, however long these are.
        let are_numbers = keys.iter().all(|key| last_word(key).all(u8::is_ascii_digit));
        let strictest = [Self::Hash, Self::Identifier].into_iter().skip(are_numbers.into());
        let mut possible = strictest.filter(|_| shape.last() == Some(&STAR));
        possible.find(|ending| ending.is_usual(shape, keys)).unwrap_or(Self::Any)
    }

    fn is_usual(self, shape: &[u8], keys: &[&[u8]]) -> bool {
        let (usual, odd): (Vec<&[u8]>, Vec<_>) = keys.iter().partition(|key| self.fits(key));
        let alike = odd.iter().filter(|key| usual.iter().any(|it| it.len() == key.len()));
        odd.len() < MANY.min(usual.len())
            && alike.count() < ALIKE
            && odd.iter().all(|key| shape::of(key) != shape)
    }
}

/// From its end.
#[inline]
fn last_word(key: &[u8]) -> impl Iterator<Item = &u8> {
    key.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric())
}

#[inline]
fn ends_in_a_number(key: &[u8]) -> bool {
    last_word(key).any(u8::is_ascii_digit)
        || key.last_chunk::<HEX_BYTES>().is_some_and(|end| end.iter().all(u8::is_ascii_hexdigit))
}

#[inline]
fn ends_in_a_hash(key: &[u8]) -> bool {
    let Some(end) = key.last_chunk::<HASH_BYTES>() else { return false };
    // Folds, which the compiler makes vector instructions of.
    let is_word =
        |bytes: &[u8]| bytes.iter().fold(true, |all, it| all & it.is_ascii_alphanumeric());
    if is_word(end) {
        end.iter().fold(false, |any, byte| any | byte.is_ascii_digit())
            || key.last_chunk::<{ 2 * HASH_BYTES }>().is_some_and(|longer| is_word(longer))
    } else {
        let (before, last) = end.split_at(HASH_BYTES - UUID_END_BYTES);
        before.ends_with(b"-") && last.iter().all(u8::is_ascii_hexdigit)
    }
}
