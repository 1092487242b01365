//! The text protocol before login: a `set` of any key to `user password`, and nothing else.

use super::text::first_line;
use super::{MAX_LINE_BYTES, Parsed, Words, unsigned};
use crate::error::{BAD_LOGIN_ENDING, BAD_LOGIN_FORMAT, LONG_LOGIN, UNAUTHENTICATED};
use crate::{Admin, Command, Frame, Need, Refusal, Style};

pub const MAX_LOGIN_BYTES: usize = 16 << 10;
const MIN_LINE_BYTES: usize = 7;

pub fn parse(input: &[u8]) -> Parsed<'_> {
    let line = match first_line(input, MAX_LINE_BYTES)? {
        Ok(line) => line,
        Err(refused) => return Ok(refused),
    };
    let frame = |command, len| Ok(Frame::new(&[], command, Style::TEXT, len));
    if line.len() < MIN_LINE_BYTES {
        return frame(Command::Refuse(Refusal::HANG_UP), line.len());
    }
    let size = match Words::of(line).take_words() {
        Some([b"set", _, _, _, size]) => unsigned::<u32>(size),
        _ => None,
    };
    let len = match size.map(|size| size as usize) {
        None => return frame(UNAUTHENTICATED.into(), line.len()),
        Some(size) if size > MAX_LOGIN_BYTES => return frame(LONG_LOGIN.into(), line.len()),
        Some(size) => line.len() + size + 2,
    };
    let Some(token) = input.get(line.len()..len).ok_or(Need::Bytes(len))?.strip_suffix(b"\r\n")
    else {
        return frame(BAD_LOGIN_ENDING.into(), len);
    };
    let Some(space) = memchr::memchr(b' ', token) else {
        return frame(BAD_LOGIN_FORMAT.into(), len);
    };
    frame(
        Command::Admin(Admin::Login { user: &token[..space], password: &token[space + 1..] }),
        len,
    )
}
