//! mg, ms, md and ma.

use memglass_journal::{MAX_KEY_LEN, Op};
use memglass_store::{Adjust, Delete, Direction, Fetch, Mode, Recache, Vivify, Write};

use super::block;
use super::sizes::Sizes;
use crate::error::{self, BAD_FORMAT, Error};
use crate::request::{Parsed, decoded_len};
use crate::words::{signed, unsigned};
use crate::{Command, Frame, Meta, Recovery, Refusal, Style, Words};

const MAX_WORDS: usize = 20;
const MAX_OPAQUE_BYTES: usize = 31;

/// Every command takes every flag, and ignores those that mean nothing to it.
#[derive(Default)]
struct Flags<'a> {
    reply: Meta<'a>,
    key_len: usize,
    ttl: Option<i64>,
    /// The exptime of an item that is created: the later of `N` and `T`, as flags act in order.
    ttl_if_created: i64,
    vivify: Option<i64>,
    recache: Option<Recache>,
    compare: Option<u64>,
    new_cas: Option<u64>,
    client_flags: u32,
    delta: Option<u64>,
    initial: u64,
    mode: Option<u8>,
    invalidate: bool,
    empty: bool,
    peek: bool,
    long_opaque: bool,
}

impl<'a> Flags<'a> {
    /// `taken` words come before the flags.
    fn parse(key: &[u8], words: Words<'a>, taken: usize) -> Result<Self, &'static Error> {
        if key.len() > MAX_KEY_LEN {
            return Err(BAD_FORMAT);
        }
        if words.rest().len() > 2 * (MAX_WORDS - taken) && taken + words.count() > MAX_WORDS {
            return Err(error::TOO_MANY_FLAGS);
        }
        let reply = Meta { flags: words.rest(), ..Meta::default() };
        let mut flags = Self { reply, key_len: key.len(), ..Self::default() };
        let mut seen = 0_u128;
        let mut result = Ok(());
        for word in words {
            let bit = 1 << (word[0] % 128);
            if seen & bit != 0 {
                return Err(error::DUPLICATE_FLAG);
            }
            seen |= bit;
            // As in memcached, a bad letter is reported at once, and of bad numbers the last.
            match flags.take(word[0], &word[1..], key) {
                Err(error) if error == error::INVALID_FLAG => return Err(error),
                taken => result = taken.and(result),
            }
        }
        result.map(|()| flags)
    }

    fn take(&mut self, letter: u8, token: &[u8], key: &[u8]) -> Result<(), &'static Error> {
        let exptime = || signed(token).ok_or(error::BAD_TOKEN);
        let cas = || unsigned(token).ok_or(error::BAD_TOKEN);
        match letter {
            b'v' => self.reply.value = true,
            b'q' => self.reply.quiet = true,
            b'c' | b'f' | b'h' | b'k' | b'l' | b's' | b't' | b'L' | b'P' => {}
            b'O' => self.long_opaque = token.len() > MAX_OPAQUE_BYTES,
            b'b' => {
                self.key_len = decoded_len(key).ok_or(error::BAD_BASE64)?;
                self.reply.base64 = true;
            }
            b'T' => (self.ttl, self.ttl_if_created) = (Some(exptime()?), exptime()?),
            b'N' => (self.vivify, self.ttl_if_created) = (Some(exptime()?), exptime()?),
            b'R' => {
                self.recache =
                    Some(Recache { exptime: exptime()?, after_touch: self.ttl.is_some() });
            }
            b'C' => self.compare = Some(cas()?),
            b'E' => self.new_cas = Some(cas()?).filter(|&cas| cas != 0),
            b'F' => self.client_flags = unsigned(token).ok_or(BAD_FORMAT)?,
            b'D' => self.delta = Some(unsigned(token).ok_or(error::BAD_DELTA_FLAG)?),
            b'J' => self.initial = unsigned(token).ok_or(error::BAD_INITIAL_FLAG)?,
            b'M' => self.mode = Some(token.first().copied().unwrap_or_default()),
            b'I' => self.invalidate = true,
            b'x' => self.empty = true,
            b'u' => self.peek = true,
            _ => return Err(error::INVALID_FLAG),
        }
        Ok(())
    }

    fn check_opaque(self) -> Result<Self, &'static Error> {
        if self.long_opaque { Err(error::LONG_OPAQUE) } else { Ok(self) }
    }

    fn vivify(&self) -> Option<Vivify> {
        self.vivify.map(|_| Vivify { exptime: self.ttl_if_created, binary_key: self.reply.base64 })
    }
}

/// Whether memcached would so much as split these into flags.
fn look_like_flags(mut words: Words) -> bool {
    words.all(|word| matches!(word[0], b'0'..=b'9' | b'A'..=b'z'))
}

/// What follows the flag `letter`, in a line that may be too malformed to parse.
fn find_flag(mut flags: Words<'_>, letter: u8) -> Option<&[u8]> {
    flags.find_map(|word| word.strip_prefix(&[letter]))
}

fn find_mode(flags: Words) -> Option<u8> {
    find_flag(flags, b'M')?.first().copied()
}

/// A malformed request, which is filed under the key that it meant, and as the change `op`.
#[cold]
fn refuse<'a>(
    frame: Frame<'a>,
    flags: Words,
    op: Option<Op>,
    error: &'static Error,
    recovery: Recovery,
    has_split_key: bool,
) -> Frame<'a> {
    let error = if look_like_flags(flags) { error } else { BAD_FORMAT };
    let refusal = op.map_or(error.into(), |op| Refusal::malformed(op, error));
    // Only a bare `b` counts, since any other word could be the rest of a key with a space.
    let base64 = { flags }.any(|word| word == b"b") && decoded_len(frame.key).is_some();
    let style = Style::Meta(Meta { base64, ..Meta::default() });
    Frame { style, ..frame }.refused(refusal.for_key_if(has_split_key).then(recovery))
}

/// A command of a key and flags. `op` tells from the flags what change a malformed one meant.
#[inline]
fn keyed<'a>(
    blank: Frame<'a>,
    mut words: Words<'a>,
    op: fn(Words) -> Option<Op>,
    command: impl FnOnce(
        Result<Flags<'a>, &'static Error>,
    ) -> Result<(Command<'a>, Meta<'a>), &'static Error>,
) -> Frame<'a> {
    let Some(key) = words.next() else { return blank };
    match command(Flags::parse(key, words, 2)) {
        Ok((command, meta)) => Frame { key, command, style: Style::Meta(meta), ..blank },
        Err(error) => {
            refuse(Frame { key, ..blank }, words, op(words), error, Recovery::Continue, false)
        }
    }
}

pub fn get<'a>(blank: Frame<'a>, words: Words<'a>) -> Frame<'a> {
    let op = |flags: Words| {
        find_flag(flags, b'T').map(|_| Op::Touch).or(find_flag(flags, b'N').map(|_| Op::Add))
    };
    keyed(blank, words, op, |flags| {
        let flags = flags?.check_opaque()?;
        let fetch = Fetch {
            touch: flags.ttl,
            vivify: flags.vivify(),
            new_cas: flags.new_cas,
            recache: flags.recache,
            can_win: true,
            peek: flags.peek,
            without_value: !flags.reply.value,
            one_of_many: flags.reply.quiet,
        };
        Ok((Command::Fetch(fetch), Meta { known_cas: flags.compare, ..flags.reply }))
    })
}

pub fn delete<'a>(blank: Frame<'a>, words: Words<'a>) -> Frame<'a> {
    let op = |flags: Words| {
        let has = |letter| find_flag(flags, letter).is_some();
        Some(Delete { invalidate: has(b'I'), empty: has(b'x'), ..Delete::default() }.op())
    };
    keyed(blank, words, op, |flags| {
        let Flags { compare, invalidate, empty, ttl, client_flags, new_cas, reply, .. } =
            flags?.check_opaque()?;
        let delete =
            Delete { compare, invalidate, empty, exptime: ttl, flags: client_flags, new_cas };
        Ok((Command::Delete(delete), reply))
    })
}

pub fn arithmetic<'a>(blank: Frame<'a>, words: Words<'a>) -> Frame<'a> {
    let op = |flags: Words| Some(direction(find_mode(flags)).unwrap_or_default().op());
    keyed(blank, words, op, |flags| {
        let flags = flags.map_err(|_| error::BAD_ARITHMETIC_FLAG)?;
        let direction = direction(flags.mode)?;
        let flags = flags.check_opaque()?;
        let adjust = Adjust {
            direction,
            delta: flags.delta.unwrap_or(1),
            compare: flags.compare.filter(|&cas| cas != 0),
            new_cas: flags.new_cas,
            touch: flags.ttl,
            vivify: flags.vivify(),
            initial: flags.initial,
        };
        Ok((Command::Adjust(adjust), flags.reply))
    })
}

fn direction(mode: Option<u8>) -> Result<Direction, &'static Error> {
    match mode {
        None | Some(b'I' | b'+') => Ok(Direction::Up),
        Some(b'D' | b'-') => Ok(Direction::Down),
        Some(_) => Err(error::BAD_ARITHMETIC_MODE),
    }
}

pub fn set<'a>(
    blank: Frame<'a>,
    mut words: Words<'a>,
    input: &'a [u8],
    sizes: Sizes,
) -> Parsed<'a> {
    let frame = Frame { key: words.next().unwrap_or_default(), ..blank };
    let size = words.next().and_then(block::size);
    let parsed = size.ok_or(BAD_FORMAT).and_then(|size| {
        let flags = Flags::parse(frame.key, words, 3)?;
        Ok((size, write(&flags)?, flags.check_opaque()?))
    });
    match parsed {
        Ok((size, write, flags)) => {
            let frame = Frame { style: Style::Meta(flags.reply), ..frame };
            block::complete(frame, write, flags.key_len, size, input, sizes)
        }
        Err(error) => {
            let mode = write_mode(find_mode(words)).unwrap_or(Mode::Set);
            let compare = find_flag(words, b'C').filter(|_| mode != Mode::Add).map(|_| 0);
            let op = Write { mode, compare, ..Write::default() }.op();
            let recovery = block::recovery_after(&input[..frame.len]);
            let has_split_key = block::may_hold_length(words);
            Ok(refuse(frame, words, Some(op), error, recovery, has_split_key))
        }
    }
}

fn write_mode(mode: Option<u8>) -> Result<Mode, &'static Error> {
    match mode {
        None | Some(b'S') => Ok(Mode::Set),
        Some(b'E') => Ok(Mode::Add),
        Some(b'R') => Ok(Mode::Replace),
        Some(b'A') => Ok(Mode::Append),
        Some(b'P') => Ok(Mode::Prepend),
        Some(_) => Err(error::BAD_SET_MODE),
    }
}

fn write(flags: &Flags) -> Result<Write<'static>, &'static Error> {
    let mode = write_mode(flags.mode)?;
    let extends = matches!(mode, Mode::Append | Mode::Prepend);
    let vivify = flags.vivify.filter(|_| extends);
    Ok(Write {
        mode,
        value: &[],
        flags: flags.client_flags,
        exptime: vivify.or(flags.ttl).unwrap_or(0),
        compare: flags.compare.filter(|&cas| mode != Mode::Add && !(extends && cas == 0)),
        new_cas: flags.new_cas,
        stale_if_older: flags.invalidate,
        vivify: vivify.is_some(),
        binary_key: flags.reply.base64,
    })
}
