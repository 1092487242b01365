//! The data block that follows a storage line. Whatever is wrong with the line or with the block,
//! no part of the block may be read as a command.

use memglass_store::{Write, fits};

use super::sizes::Sizes;
use crate::request::Parsed;
use crate::words::unsigned;
use crate::{Command, Frame, Need, Recovery, Refusal, Words};

const STORAGE_COMMANDS: [&[u8]; 7] =
    [b"set", b"add", b"replace", b"append", b"prepend", b"cas", b"ms"];

/// The length of a data block, within memcached's bound.
pub fn size(word: &[u8]) -> Option<u32> {
    unsigned(word).filter(|&size| size <= i32::MAX as u32 - 2)
}

/// Whether the real length may be among the words after the one that should be it. That happens
/// when a key holds a space, which moves every word along.
#[inline]
pub fn may_hold_length(mut later_words: Words) -> bool {
    later_words.any(is_digits)
}

fn is_digits(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

/// The storage line in `frame`, completed with the block that follows it in `input`.
#[inline(always)]
pub fn complete<'a>(
    frame: Frame<'a>,
    write: Write<'a>,
    key_len: usize,
    size: u32,
    input: &'a [u8],
    sizes: Sizes,
) -> Parsed<'a> {
    let (skip, size) = (Recovery::SkipBlock(size), size as usize);
    if !fits(sizes.max_item_bytes, key_len, size, write.flags) {
        return Ok(frame.refused(Refusal::too_large(&write, size, skip)));
    }
    let (len, need) = (frame.len + size - sizes.paged_bytes + 2, Need::value(frame.len, size, 2));
    Ok(match input.get(frame.len..len).ok_or(need)?.strip_suffix(b"\r\n") {
        Some(value) => Frame { command: Command::Write(Write { value, ..write }), len, ..frame },
        None => Frame { len, ..frame }.refused(Refusal::bad_length(&write, size)),
    })
}

/// Whether its sender will follow this line with a value. That includes a storage command in
/// capitals, or next to a space, tab or byte order mark that keeps it from being run.
pub fn is_storage_line(line: &[u8]) -> bool {
    let mut visible = line.split(|byte| !byte.is_ascii_graphic());
    visible.find(|word| !word.is_empty()).is_some_and(is_storage_command)
}

fn is_storage_command(name: &[u8]) -> bool {
    STORAGE_COMMANDS.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// How to go on after any refused line.
#[cold]
pub fn recovery_after(line: &[u8]) -> Recovery {
    if !is_storage_line(line) {
        return Recovery::Continue;
    }
    let mut words = Words::of(line);
    // Where something other than a space ends a word, the length cannot be found by counting them.
    let Some([name, _key]) = words.take_words().filter(|[name, _]| is_storage_command(name)) else {
        return Recovery::Close;
    };
    let is_meta = name.eq_ignore_ascii_case(b"ms");
    let key_end = Words::of(line).rest().len() - words.rest().len();
    let retry = Recovery::AllowRetry(key_end as u32);
    // In a classic line, the flags and the exptime come first.
    let Some(length) = words.nth(if is_meta { 0 } else { 2 }) else {
        return if is_meta { retry } else { Recovery::Close };
    };
    let lacks_token = name.eq_ignore_ascii_case(b"cas") && !words.next().is_some_and(is_digits);
    // After an empty key, the token stands where the length should.
    if lacks_token && line.trim_ascii_start()[name.len()..].starts_with(b"  ") {
        return Recovery::Close;
    }
    match size(length) {
        _ if may_hold_length(words) => Recovery::Close,
        Some(size) => Recovery::SkipBlock(size),
        None if is_digits(length.strip_prefix(b"-").unwrap_or(length)) => retry,
        None => Recovery::Close,
    }
}
