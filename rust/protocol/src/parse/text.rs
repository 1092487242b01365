//! The classic text commands, and the choice of parser for every other line.

use memglass_journal::{MAX_KEY_LEN, Op};
use memglass_store::{Adjust, Delete, Direction, Fetch, Mode, Write};

use super::line::{first_line, style_of};
use super::sizes::Sizes;
use super::{admin, block, meta};
use crate::constants::{MAX_GET_LINE_BYTES, MAX_LINE_BYTES};
use crate::error::{BAD_DELTA, BAD_EXPTIME, BAD_FORMAT, UNKNOWN_COMMAND};
use crate::request::Parsed;
use crate::words::{signed, unsigned};
use crate::{Command, Frame, Recovery, Refusal, Style, Words};

#[inline]
pub fn parse(input: &[u8], sizes: Sizes) -> Parsed<'_> {
    let fetch = match input {
        [b'g', b'e' | b'a', b't', b' ', ..] => Some(false),
        [b'g', b'e' | b'a', b't', b's', b' ', ..] => Some(true),
        _ => None,
    };
    let limit = if fetch.is_some() { MAX_GET_LINE_BYTES } else { MAX_LINE_BYTES };
    let line = match first_line(input, limit)? {
        Ok(line) => line,
        Err(refused) => return Ok(refused),
    };
    match fetch {
        Some(with_cas) => Ok(values(line, with_cas)),
        None => other(line, input, sizes),
    }
}

/// get, gets, gat and gats.
#[inline(always)]
fn values(line: &[u8], with_cas: bool) -> Frame<'_> {
    let frame = |key, command| Frame::new(key, command, Style::Values { with_cas }, line.len());
    let mut keys = Words::of(&line[4 + usize::from(with_cas)..]);
    let exptime = if line[1] == b'a' { keys.next() } else { None };
    let mut others = keys;
    let Some(key) = others.next() else { return frame(&[], BAD_FORMAT.into()) };
    let touch = exptime.map(signed);
    if touch == Some(None) {
        return frame(key, BAD_EXPTIME.into()).refused(Refusal::malformed(Op::Touch, BAD_EXPTIME));
    }
    let touch = touch.flatten();
    if keys.has_word_longer_than(MAX_KEY_LEN) {
        frame(&[], BAD_FORMAT.into())
    } else if others.next().is_none() {
        frame(key, Command::Fetch(Fetch { touch, ..Fetch::default() }))
    } else {
        let ending = line.len() - Words::of(line).rest().len();
        frame(
            &[],
            Command::FetchMany { keys: &line[line.len() - ending - keys.rest().len()..], touch },
        )
    }
}

#[inline(always)]
fn other<'a>(line: &'a [u8], input: &'a [u8], sizes: Sizes) -> Parsed<'a> {
    let mut words = Words::of(line);
    let blank = Frame::new(&[], BAD_FORMAT.into(), Style::TEXT, line.len());
    if line.len() < 4 {
        return Ok(blank.refused(Refusal::from(BAD_FORMAT).then(block::recovery_after(line))));
    }
    let name = if line[0] == b' ' { None } else { words.next() };
    let storage = |mode, with_cas| storage(blank, words, mode, with_cas, input, sizes);
    Ok(match name.unwrap_or_default() {
        b"set" => storage(Mode::Set, false)?,
        b"mg" => meta::get(blank, words),
        b"ms" => meta::set(blank, words, input, sizes)?,
        b"md" => meta::delete(blank, words),
        b"ma" => meta::arithmetic(blank, words),
        b"add" => storage(Mode::Add, false)?,
        b"replace" => storage(Mode::Replace, false)?,
        b"append" => storage(Mode::Append, false)?,
        b"prepend" => storage(Mode::Prepend, false)?,
        b"cas" => storage(Mode::Set, true)?,
        b"incr" => arithmetic(blank, words, Direction::Up),
        b"decr" => arithmetic(blank, words, Direction::Down),
        b"touch" => touch(blank, words),
        b"delete" => delete(blank, words),
        b"flush_all" => flush(blank, words),
        b"get" | b"gets" | b"gat" | b"gats" => blank,
        _ if block::is_storage_line(line) => {
            blank.refused(Refusal::from(UNKNOWN_COMMAND).then(block::recovery_after(line)))
        }
        name => admin::parse(blank, name, words),
    })
}

#[inline(always)]
fn storage<'a>(
    blank: Frame<'a>,
    line: Words<'a>,
    mode: Mode,
    with_cas: bool,
    input: &'a [u8],
    sizes: Sizes,
) -> Parsed<'a> {
    let write = Write { mode, compare: with_cas.then_some(0), ..Write::default() };
    let mut words = line;
    let Some([key, flags, exptime, size]) = words.take_words() else {
        return Ok(malformed_storage(blank, line, write.op(), input));
    };
    let style = style_of(words);
    let compare = with_cas.then(|| words.next().and_then(unsigned));
    let without_plus = |word: &'a [u8]| word.strip_prefix(b"+").unwrap_or(word);
    match (block::size(size), unsigned(without_plus(flags)), signed(without_plus(exptime))) {
        (Some(size), Some(flags), Some(exptime))
            if key.len() <= MAX_KEY_LEN
                && compare != Some(None)
                && !block::may_hold_length(words) =>
        {
            let write = Write { flags, exptime, compare: compare.flatten(), ..write };
            let frame = Frame { key, style, ..blank };
            block::complete(frame, write, key.len(), size, input, sizes)
        }
        _ => Ok(malformed_storage(blank, line, write.op(), input)),
    }
}

#[cold]
fn malformed_storage<'a>(
    blank: Frame<'a>,
    mut words: Words<'a>,
    op: Op,
    input: &[u8],
) -> Frame<'a> {
    let recovery = block::recovery_after(&input[..blank.len]);
    // A client that loses its connection is told why, even under `noreply`.
    let style =
        if matches!(recovery, Recovery::SkipBlock(_)) { style_of(words) } else { Style::TEXT };
    let numbers = if op == Op::Cas { 4 } else { 3 };
    let refusal = Refusal::malformed(op, BAD_FORMAT).for_key_if(has_split_key(words, numbers));
    Frame { key: words.next().unwrap_or_default(), style, ..blank }.refused(refusal.then(recovery))
}

/// Whether more than one word stands before the `numbers` that end a line.
#[cold]
fn has_split_key(words: Words, numbers: usize) -> bool {
    let count = words.count() - usize::from(words.ends_in(b"noreply"));
    let is_number = |word| signed(word).is_some() || unsigned::<u64>(word).is_some();
    count > 1 + numbers && words.take(count).skip(count - numbers).all(is_number)
}

/// A line of a key and one number.
fn keyed<'a>(
    blank: Frame<'a>,
    line: Words<'a>,
    op: Op,
    command: impl FnOnce(&[u8]) -> Result<Command<'a>, &'static crate::Error>,
) -> Frame<'a> {
    let mut words = line;
    let Some(key) = words.next() else { return blank };
    let Some(number) = words.next() else {
        return Frame { key, ..blank }.refused(Refusal::malformed(op, BAD_FORMAT));
    };
    let frame = Frame { key, style: style_of(line), ..blank };
    match if key.len() > MAX_KEY_LEN { Err(BAD_FORMAT) } else { command(number) } {
        Ok(command) => Frame { command, ..frame },
        Err(error) => {
            frame.refused(Refusal::malformed(op, error).for_key_if(has_split_key(line, 1)))
        }
    }
}

fn arithmetic<'a>(blank: Frame<'a>, words: Words<'a>, direction: Direction) -> Frame<'a> {
    keyed(blank, words, direction.op(), |delta| {
        let delta = unsigned(delta).ok_or(BAD_DELTA)?;
        Ok(Command::Adjust(Adjust { direction, delta, ..Adjust::default() }))
    })
}

fn touch<'a>(blank: Frame<'a>, words: Words<'a>) -> Frame<'a> {
    keyed(blank, words, Op::Touch, |exptime| {
        let touch = Some(signed(exptime).ok_or(BAD_EXPTIME)?);
        Ok(Command::Fetch(Fetch { touch, without_value: true, ..Fetch::default() }))
    })
}

fn delete<'a>(blank: Frame<'a>, mut words: Words<'a>) -> Frame<'a> {
    let style = style_of(words);
    let Some(key) = words.next() else { return blank };
    let frame = Frame { key, style, command: Command::Delete(Delete::default()), ..blank };
    // Old clients send a hold time. Anything else suggests a key with a space in it.
    let mut words = words.peekable();
    words.next_if(|word| signed(word).is_some());
    words.next_if_eq(&&b"noreply"[..]);
    if key.len() > MAX_KEY_LEN || words.next().is_some() {
        return frame.refused(Refusal::malformed(Op::Delete, BAD_FORMAT).for_key_if(true));
    }
    frame
}

fn flush<'a>(blank: Frame<'a>, mut words: Words<'a>) -> Frame<'a> {
    let frame = Frame { style: style_of(words), ..blank };
    let delay = words.next().filter(|_| !frame.style.is_silent() || words.count() > 0);
    match delay.map_or(Some(0), signed) {
        Some(exptime) => Frame { command: Command::Flush { exptime }, ..frame },
        None => frame.refused(Refusal::malformed(Op::FlushAll, BAD_EXPTIME)),
    }
}
