//! The binary protocol.
//!
//! ```text
//! | magic | opcode | key len: 2 | extras len | 3 unused | body len: 4 | opaque: 4 | cas: 8 |
//! | extras | key | value |
//! ```

use memglass_journal::{MAX_KEY_LEN, Op};
use memglass_store::{Adjust, Delete, Direction, Fetch, Mode, Vivify, Write, fits};

use super::admin;
use super::sizes::Sizes;
use crate::constants::{BINARY_MAGIC, MAX_LOGIN_BYTES};
use crate::error::{BAD_FORMAT, LOGIN_FAILED, UNAUTHENTICATED, UNKNOWN_COMMAND};
use crate::request::Parsed;
use crate::{Admin, Binary, Command, Frame, Need, Recovery, Refusal, Style, Words};

const HEADER_BYTES: usize = 24;
/// As a counter's exptime: do not create it.
const NO_CREATE: u64 = 0xffff_ffff;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Get,
    GetAndTouch,
    Touch,
    Store(Mode),
    Delete,
    Adjust(Direction),
    Flush,
    Stat,
    Bare(Admin<'static>),
    Sasl,
}

/// What an opcode asks, whether it is quiet, and whether the reply repeats the key.
fn decode(opcode: u8) -> Option<(Kind, bool, bool)> {
    let kind = match opcode {
        0x00 | 0x09 | 0x0c | 0x0d => Kind::Get,
        0x01 | 0x11 => Kind::Store(Mode::Set),
        0x02 | 0x12 => Kind::Store(Mode::Add),
        0x03 | 0x13 => Kind::Store(Mode::Replace),
        0x04 | 0x14 => Kind::Delete,
        0x05 | 0x15 => Kind::Adjust(Direction::Up),
        0x06 | 0x16 => Kind::Adjust(Direction::Down),
        0x07 | 0x17 => Kind::Bare(Admin::Quit),
        0x08 | 0x18 => Kind::Flush,
        0x0a => Kind::Bare(Admin::Noop),
        0x0b => Kind::Bare(Admin::Version),
        0x0e | 0x19 => Kind::Store(Mode::Append),
        0x0f | 0x1a => Kind::Store(Mode::Prepend),
        0x10 => Kind::Stat,
        0x1c => Kind::Touch,
        0x1d | 0x1e | 0x23 | 0x24 => Kind::GetAndTouch,
        0x20 => Kind::Bare(Admin::SaslMechanisms),
        0x21 | 0x22 => Kind::Sasl,
        _ => return None,
    };
    let quiet = matches!(opcode, 0x09 | 0x0d | 0x11..=0x1a | 0x1e | 0x24);
    Some((kind, quiet, matches!(opcode, 0x0c | 0x0d | 0x23 | 0x24)))
}

impl Kind {
    fn accepts(self, extras: usize, key: usize, value: usize) -> bool {
        match self {
            Self::Get | Self::Delete => (extras, value) == (0, 0) && key > 0,
            Self::GetAndTouch | Self::Touch => (extras, value) == (4, 0) && key > 0,
            Self::Store(Mode::Append | Mode::Prepend) => extras == 0 && key > 0,
            Self::Store(_) => extras == 8 && key > 0,
            Self::Adjust(_) => (extras, value) == (20, 0) && key > 0,
            Self::Flush => matches!((extras, key, value), (0 | 4, 0, 0)),
            Self::Stat => (extras, value) == (0, 0),
            Self::Bare(_) => (extras, key, value) == (0, 0, 0),
            Self::Sasl => extras == 0 && key > 0 && value <= MAX_LOGIN_BYTES,
        }
    }

    fn op(self) -> Option<Op> {
        Some(match self {
            Self::GetAndTouch | Self::Touch => Op::Touch,
            Self::Store(mode) => Write { mode, ..Write::default() }.op(),
            Self::Delete => Op::Delete,
            Self::Adjust(direction) => direction.op(),
            Self::Flush => Op::FlushAll,
            Self::Get | Self::Stat | Self::Bare(_) | Self::Sasl => return None,
        })
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn parse(input: &[u8], sizes: Sizes, awaiting_login: bool) -> Parsed<'_> {
    let header: &[u8; HEADER_BYTES] = input.first_chunk().ok_or(Need::Bytes(HEADER_BYTES))?;
    let decoded = decode(header[1]);
    let (quiet, echo_key) = decoded.map_or((false, false), |(_, quiet, echo)| (quiet, echo));
    let opaque = [header[12], header[13], header[14], header[15]];
    let style = Style::Binary(Binary { opcode: header[1], opaque, quiet, echo_key });
    let blank = Frame::new(&[], BAD_FORMAT.into(), style, HEADER_BYTES);
    let (key_len, extras_len) = (big_endian(&header[2..4]) as usize, usize::from(header[4]));
    let body_len = big_endian(&header[8..12]) as usize;
    let cas = Some(big_endian(&header[16..])).filter(|&cas| cas != 0);

    let fatal = |error| Ok(blank.refused(Refusal::from(error).then(Recovery::Close)));
    if header[0] != BINARY_MAGIC {
        return Ok(blank.refused(Refusal::hang_up()));
    }
    let Some(size) = body_len.checked_sub(key_len + extras_len) else {
        return fatal(UNKNOWN_COMMAND);
    };
    let kind = decoded.map(|(kind, ..)| kind);
    // Some clients ask the version before they log in, which memcached allows.
    if awaiting_login
        && !matches!(kind, Some(Kind::Sasl | Kind::Bare(Admin::SaslMechanisms | Admin::Version)))
    {
        return fatal(UNAUTHENTICATED);
    }
    // No item is that large, so the stream has surely lost its place.
    if body_len > (1 << 30) + 4096 {
        return fatal(BAD_FORMAT);
    }
    let op = || kind.and_then(Kind::op);
    let malformed = || {
        op().map_or(BAD_FORMAT.into(), |op| Refusal::malformed(op, BAD_FORMAT))
            .then(Recovery::Close)
    };
    if key_len > MAX_KEY_LEN {
        if op().is_none_or(|op| op == Op::FlushAll) {
            return fatal(BAD_FORMAT);
        }
        // The finding shows the start of the key.
        let len = HEADER_BYTES + extras_len + MAX_KEY_LEN;
        let key = input.get(len - MAX_KEY_LEN..len).ok_or(Need::Bytes(len))?;
        return Ok(Frame { key, len, ..blank }.refused(malformed().for_key_if(true)));
    }
    let Some(kind) = kind else {
        let refusal = Refusal::from(UNKNOWN_COMMAND).then(Recovery::SkipBody(body_len as u32));
        return Ok(blank.refused(Refusal { reply_after_body: true, ..refusal }));
    };
    if !kind.accepts(extras_len, key_len, size) {
        return Ok(blank.refused(malformed()));
    }

    let value_start = HEADER_BYTES + extras_len + key_len;
    let front = input.get(HEADER_BYTES..value_start).ok_or(Need::Bytes(value_start))?;
    let (extras, key) = front.split_at(extras_len);
    let len = value_start + size - sizes.paged_bytes;
    let value = |need| input.get(value_start..len).ok_or(need);
    let exptime = big_endian(&extras[extras_len.saturating_sub(4)..]) as i64;
    let command = match kind {
        Kind::Get | Kind::GetAndTouch | Kind::Touch => Command::Fetch(Fetch {
            touch: (kind != Kind::Get).then_some(exptime),
            without_value: kind == Kind::Touch,
            one_of_many: quiet,
            ..Fetch::default()
        }),
        Kind::Store(mode) => {
            let write = Write {
                // With a token, an add is a compare-and-swap like any other.
                mode: if mode == Mode::Add && cas.is_some() { Mode::Set } else { mode },
                flags: big_endian(&extras[..extras_len / 2]) as u32,
                exptime,
                compare: cas,
                ..Write::default()
            };
            if !fits(sizes.max_item_bytes, key_len, size, write.flags) {
                let refusal = Refusal::too_large(&write, size, Recovery::SkipBody(size as u32));
                return Ok(Frame { key, len: value_start, ..blank }.refused(refusal));
            }
            Command::Write(Write { value: value(Need::value(value_start, size, 0))?, ..write })
        }
        Kind::Delete => Command::Delete(Delete { compare: cas, ..Delete::default() }),
        Kind::Adjust(direction) => Command::Adjust(Adjust {
            direction,
            delta: big_endian(&extras[..8]),
            initial: big_endian(&extras[8..16]),
            vivify: (exptime as u64 != NO_CREATE).then_some(Vivify { exptime, binary_key: false }),
            compare: cas,
            ..Adjust::default()
        }),
        Kind::Flush => Command::Flush { exptime },
        Kind::Stat => {
            admin::stats_in_any_protocol(Words::of(key)).map_or_else(Command::from, Command::Admin)
        }
        Kind::Bare(admin) => Command::Admin(admin),
        Kind::Sasl => {
            sasl_login(key, value(Need::Bytes(len))?).map_or(LOGIN_FAILED.into(), Command::Admin)
        }
    };
    Ok(Frame::new(key, command, style, len))
}

/// RFC 4616: an identity to act as, which is ignored, a user and a password, between NULs.
fn sasl_login<'a>(mechanism: &[u8], message: &'a [u8]) -> Option<Admin<'a>> {
    let mut parts = message.splitn(3, |&byte| byte == 0).skip(1);
    let (user, password) = (parts.next()?, parts.next()?);
    (mechanism == b"PLAIN").then_some(Admin::Login { user, password })
}
