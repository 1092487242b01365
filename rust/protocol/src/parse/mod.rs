//! Bytes to requests. The result never depends on how the input was cut.

mod admin;
mod binary;
mod block;
mod line;
mod login;
mod meta;
mod shortcut;
mod sizes;
mod text;

use self::sizes::Sizes;
use crate::request::{Frame, Parsed};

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

    /// If the first request is a whole and ordinary `get` or `set`, hands `take` the frame that
    /// `parse` would give, in far less time. A frame is large, so each kind is built where it goes.
    #[inline(always)]
    pub fn parse_common<'a, R>(
        &self,
        input: &'a [u8],
        take: impl FnOnce(Frame<'a>) -> R,
    ) -> Option<R> {
        if self.binary || self.awaiting_login || self.paged_bytes > 0 {
            return None;
        }
        match shortcut::get(input) {
            Some(frame) => Some(take(frame)),
            None => Some(take(shortcut::set(input, self.max_item_bytes)?)),
        }
    }
}
