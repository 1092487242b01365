//! Bytes to requests. The result never depends on how the input was cut.

mod admin;
mod binary;
mod login;
mod meta;
mod text;
mod words;

use memglass_journal::{MAX_KEY_LEN, Op, Outcome};
use memglass_store::{Rejection, Write, fits};

pub use words::Words;
pub(crate) use words::{signed, unsigned};

use crate::error::{BAD_CHUNK, Error, TOO_LARGE};
use crate::{Command, Frame, Need, Refusal};

/// Room for 100,000 keys of 80 bytes.
pub const MAX_GET_LINE_BYTES: usize = 8 << 20;
pub const MAX_LINE_BYTES: usize = 2048;

pub type Parsed<'a> = Result<Frame<'a>, Need>;

#[derive(Clone, Copy)]
pub struct Parser {
    pub max_item_bytes: usize,
    pub binary: bool,
    /// Nothing else is accepted until the client has logged in.
    pub awaiting_login: bool,
}

impl Parser {
    /// The first request in `input`.
    #[inline]
    pub fn parse<'a>(&self, input: &'a [u8]) -> Parsed<'a> {
        match (self.binary, self.awaiting_login) {
            (true, _) => binary::parse(input, self),
            (false, false) => text::parse(input, self.max_item_bytes),
            (false, true) => login::parse(input),
        }
    }
}

impl Refusal {
    const HANG_UP: Self =
        Self { error: None, rejection: None, skip: 0, close: true, overlong: false };

    fn of_change(op: Op, error: &'static Error) -> Self {
        Self {
            rejection: Some(Rejection { op, outcome: Outcome::Malformed, sent: None }),
            ..error.into()
        }
    }

    fn of_value(write: &Write, size: usize, outcome: Outcome, error: &'static Error) -> Self {
        let sent = Some((write.flags, write.exptime, size));
        Self { rejection: Some(Rejection { op: write.op(), outcome, sent }), ..error.into() }
    }

    fn skipping(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    fn closing(self) -> Self {
        Self { close: true, ..self }
    }
}

impl<'a> Frame<'a> {
    fn refused(self, refusal: Refusal) -> Self {
        // The journal has room for no more.
        let key = &self.key[..self.key.len().min(MAX_KEY_LEN)];
        Self { key, command: Command::Refuse(refusal), ..self }
    }

    /// Completes a storage line with the data block that follows it.
    #[inline]
    fn with_data(
        self,
        write: Write<'a>,
        key_len: usize,
        size: usize,
        input: &'a [u8],
        max_item_bytes: usize,
    ) -> Parsed<'a> {
        if !fits(max_item_bytes, key_len, size, write.flags) {
            let refusal = Refusal::of_value(&write, size, Outcome::TooLarge, TOO_LARGE);
            return Ok(self.refused(refusal.skipping(size + 2)));
        }
        let len = self.len + size + 2;
        Ok(match input.get(self.len..len).ok_or(Need::Bytes(len))?.strip_suffix(b"\r\n") {
            Some(value) => Self { command: Command::Write(Write { value, ..write }), len, ..self },
            None => Self { len, ..self }.refused(Refusal::of_value(
                &write,
                size,
                Outcome::BadLength,
                BAD_CHUNK,
            )),
        })
    }
}

/// The length of a data block, within memcached's bound.
fn block_size(word: &[u8]) -> Option<usize> {
    unsigned::<usize>(word).filter(|&size| size <= i32::MAX as usize - 2)
}
