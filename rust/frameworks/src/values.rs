//! Sound uses of a cache that look like mistakes on the wire, known by their values.

use memchr::memmem;

/// Larger values are not searched for a time.
const MAX_COMPARED_BYTES: usize = 256 << 10;
/// dogpile.cache's envelope begins with one of these, if pickled and if not.
const DOGPILE_MARKS: [&[u8]; 2] = [b"dogpile.cache.api", b"{\"ct\": "];
const DOGPILE_MARK_WITHIN: usize = 48;
/// The most that a Unix time in decimal takes, with its fraction.
const MAX_TIME_BYTES: usize = 20;

/// A truth value: plain, or as PHP, Python or Ruby serializes it. Storing one again says that it
/// still holds, so it is meant to stay alive.
pub fn is_flag(value: &[u8]) -> bool {
    matches!(
        value,
        b"" | b"0"
            | b"1"
            | b"true"
            | b"false"
            | b"True"
            | b"False"
            | [b'b' | b'i', b':', b'0' | b'1', b';']
            | [0x80, _, 0x88 | 0x89, b'.']
            | [4, 8, b'T' | b'F']
    )
}

/// Whether any serializer may give such a value other flags than the key's last: it is a truth
/// value, a number or nothing, or its client has found it long enough to compress.
pub fn has_flags_of_its_own(start: &[u8], flags: u32) -> bool {
    // PHP's has a bit for compression, and one for each of its methods.
    let is_compressed_by_php = flags & 0x10 != 0 && flags & 0xe0 != 0;
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'-');
    is_flag(start)
        || (start.len() <= MAX_TIME_BYTES && start.iter().all(is_digit))
        || matches!(start, [0x80, _, b'N', b'.'] | b"N;" | [4, 8, b'0'])
        || matches!(start, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] | [0x1f, 0x8b, ..])
        || is_compressed_by_php
}

/// Whether a value that begins so is in the envelope of a library that computes it afresh each time.
pub fn is_always_recomputed(start: &[u8]) -> bool {
    let start = &start[..start.len().min(DOGPILE_MARK_WITHIN)];
    DOGPILE_MARKS.iter().any(|mark| memmem::find(start, mark).is_some())
}

/// Whether values of these lengths are worth giving to `differ_in_one_time`.
pub fn may_differ_in_a_time(len: usize, other_len: usize) -> bool {
    len <= MAX_COMPARED_BYTES && len.abs_diff(other_len) < MAX_TIME_BYTES
}

/// What is in a string of Ruby's Marshal, without its length. Dalli wraps Rails's entries so.
#[inline]
pub(crate) fn unwrapped(value: &[u8]) -> &[u8] {
    match value {
        [4, 8, b'"', length_bytes @ 1..=4, rest @ ..] => {
            rest.get((*length_bytes).into()..).unwrap_or(rest)
        }
        [4, 8, b'"', _, rest @ ..] => rest,
        _ => value,
    }
}

/// Whether two values are the same but for a Unix time near `now`, as two refreshes of one entry are.
pub fn differ_in_one_time(one: &[u8], other: &[u8], now: u64) -> bool {
    let (one, other) = (unwrapped(one), unwrapped(other));
    let shared = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    // Ruby's Marshal puts the number of a time's digits before it.
    let differ_in_a_length = (one.get(shared).zip(other.get(shared)))
        .is_some_and(|(&a, &b)| usize::from(a) + other.len() == usize::from(b) + one.len());
    let latest_start = shared + usize::from(differ_in_a_length);
    (shared.saturating_sub(MAX_TIME_BYTES)..=latest_start).any(|start| {
        let rests = after_time(&one[start..], now).zip(after_time(&other[start..], now));
        // A row of times is a log, such as a throttle keeps, and one of its entries is lost.
        let is_log =
            |rest: &[u8]| (1..rest.len().min(4)).any(|at| after_time(&rest[at..], now).is_some());
        rests.is_some_and(|(rest, other_rest)| rest == other_rest && !is_log(rest))
    })
}

/// What follows a Unix time near the present, in decimal or as a double in either byte order.
fn after_time(bytes: &[u8], now: u64) -> Option<&[u8]> {
    const NEAR_SECONDS: f64 = 31.0 * 24.0 * 3600.0;
    let is_near = |seconds: f64| (seconds - now as f64).abs() < NEAR_SECONDS;
    let in_decimal = || {
        let len = bytes.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
        // The first ten digits are the seconds, whatever the unit.
        let seconds = str::from_utf8(bytes[..len].get(..10)?).ok()?.parse().ok()?;
        is_near(seconds).then(|| &bytes[len..])
    };
    let double = bytes.split_first_chunk().filter(|(time, _)| {
        is_near(f64::from_be_bytes(**time)) || is_near(f64::from_le_bytes(**time))
    });
    double.map(|(_, rest)| rest).or_else(in_decimal)
}
