//! The text protocol before login: a `set` of any key to `user password`, and nothing else.

use super::block::recovery_after;
use super::line::first_line;
use crate::constants::{MAX_LINE_BYTES, MAX_LOGIN_BYTES};
use crate::error::{BAD_LOGIN_ENDING, BAD_LOGIN_FORMAT, LONG_LOGIN, UNAUTHENTICATED};
use crate::request::Parsed;
use crate::words::unsigned;
use crate::{Admin, Command, Frame, Need, Recovery, Refusal, Style, Words};

const MIN_LINE_BYTES: usize = 7;

pub fn parse(input: &[u8]) -> Parsed<'_> {
    let line = match first_line(input, MAX_LINE_BYTES)? {
        Ok(line) => line,
        Err(refused) => return Ok(refused),
    };
    let frame = |command, len| Ok(Frame::new(&[], command, Style::TEXT, len));
    let refuse = |error, recovery| Command::Refuse(Refusal::from(error).then(recovery));
    if line.len() < MIN_LINE_BYTES {
        return frame(Command::Refuse(Refusal::hang_up()), line.len());
    }
    let recovery = recovery_after(line);
    let size = match Words::of(line).take_words() {
        Some([b"set", _, _, _, size]) if recovery != Recovery::Close => unsigned::<u32>(size),
        _ => None,
    };
    let len = match size.map(|size| size as usize) {
        Some(size @ ..=MAX_LOGIN_BYTES) => line.len() + size + 2,
        Some(_) => return frame(refuse(LONG_LOGIN, recovery), line.len()),
        None => return frame(refuse(UNAUTHENTICATED, recovery), line.len()),
    };
    let Some(token) = input.get(line.len()..len).ok_or(Need::Bytes(len))?.strip_suffix(b"\r\n")
    else {
        return frame(refuse(BAD_LOGIN_ENDING, Recovery::Close), len);
    };
    let Some(space) = memchr::memchr(b' ', token) else {
        return frame(BAD_LOGIN_FORMAT.into(), len);
    };
    frame(
        Command::Admin(Admin::Login { user: &token[..space], password: &token[space + 1..] }),
        len,
    )
}
