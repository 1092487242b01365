//! The words and numbers of a line.

/// The words of a line, however many spaces lie between them.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    /// The words of `line`, which may have its ending.
    #[inline]
    pub fn of(line: &'a [u8]) -> Self {
        let without_ending = line.strip_suffix(b"\n").map(|l| l.strip_suffix(b"\r").unwrap_or(l));
        Self(without_ending.unwrap_or(line))
    }

    /// What has not been taken yet.
    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    pub(crate) fn ends_in(self, word: &[u8]) -> bool {
        let end = self.0.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        matches!(self.0[..end].strip_suffix(word), Some([] | [.., b' ']))
    }

    /// The next `N` words, if there are that many.
    #[inline]
    pub(crate) fn take_words<const N: usize>(&mut self) -> Option<[&'a [u8]; N]> {
        let mut words = [&[][..]; N];
        for word in &mut words {
            *word = self.next()?;
        }
        Some(words)
    }

    /// Looks at one byte in `limit` or so, where words are short.
    #[inline]
    pub(crate) fn has_word_longer_than(self, limit: usize) -> bool {
        let mut rest = self.0;
        while let Some(window) = rest.get(..=limit) {
            let Some(space) = window.iter().rposition(|&byte| byte == b' ') else { return true };
            rest = &rest[space + 1..];
        }
        false
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.0.iter().position(|&byte| byte != b' ')?;
        let rest = &self.0[start..];
        let word;
        (word, self.0) = rest.split_at(word_len(rest));
        Some(word)
    }
}

/// How many bytes come before the first that is under `limit` once `flipped` is flipped in it. It
/// reads eight at a time, since words are too short to repay a call to `memchr`.
#[inline(always)]
fn len_before(bytes: &[u8], flipped: u8, limit: u8) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (chunks, tail) = bytes.as_chunks::<8>();
    for (n, chunk) in chunks.iter().enumerate() {
        let eight = u64::from_le_bytes(*chunk) ^ (ONES * u64::from(flipped));
        let under = eight.wrapping_sub(ONES * u64::from(limit)) & !eight & (ONES << 7);
        if under != 0 {
            return n * 8 + under.trailing_zeros() as usize / 8;
        }
    }
    chunks.len() * 8 + tail.iter().position(|byte| byte ^ flipped < limit).unwrap_or(tail.len())
}

/// How many bytes come before the first space, which alone becomes 0 when a space is flipped in it.
#[inline(always)]
fn word_len(bytes: &[u8]) -> usize {
    len_before(bytes, b' ', 1)
}

/// How many bytes come before the first space or control character.
#[inline(always)]
pub fn printable_len(bytes: &[u8]) -> usize {
    len_before(bytes, 0, b' ' + 1)
}

/// Digits alone. A number out of range is an error, never wrapped.
#[inline]
pub fn unsigned<T: TryFrom<u64>>(word: &[u8]) -> Option<T> {
    let value = word.iter().try_fold(0_u64, |value, &byte| {
        value.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    })?;
    T::try_from(value).ok().filter(|_| !word.is_empty())
}

/// As `unsigned`, with an optional minus sign.
#[inline]
pub fn signed(word: &[u8]) -> Option<i64> {
    match word {
        [b'-', digits @ ..] => unsigned::<i64>(digits).map(|value| -value),
        _ => unsigned(word),
    }
}
