//! Bytes to requests. The result never depends on how the input was cut.

mod admin;
mod binary;
mod block;
mod line;
mod login;
mod meta;
mod sizes;
mod text;

use self::sizes::Sizes;
use crate::request::Parsed;

/// What decides how a connection's input is read.
#[derive(Clone, Copy)]
pub struct Parser {
    /// A write of a larger item is refused before its value arrives.
    pub max_item_bytes: usize,
    /// If the first request is a write: how much has been taken out of the input, from the start
    /// of its value. The frame then has only the rest.
    pub paged_bytes: usize,
    /// The connection speaks the binary protocol, not text and meta.
    pub binary: bool,
    /// Nothing else is accepted until the client has logged in.
    pub awaiting_login: bool,
}

impl Parser {
    /// The first request in `input`.
    #[inline]
    pub fn parse<'a>(&self, input: &'a [u8]) -> Parsed<'a> {
        let sizes = Sizes { max_item_bytes: self.max_item_bytes, paged_bytes: self.paged_bytes };
        match (self.binary, self.awaiting_login) {
            (true, _) => binary::parse(input, sizes, self.awaiting_login),
            (false, false) => text::parse(input, sizes),
            (false, true) => login::parse(input),
        }
    }
}
