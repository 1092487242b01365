//! memcached's text, meta and binary protocols: bytes to requests, and outcomes to bytes.
//!
//! It does no I/O and keeps no state. Requests borrow from the bytes that they came in.

#![forbid(unsafe_code)]

pub mod error;
mod parse;
pub mod reply;
mod request;

pub use error::Error;
pub use parse::{MAX_GET_LINE_BYTES, Parser, Words};
pub use request::{
    Admin, Binary, Classes, Command, Detail, Dump, Frame, Meta, Need, Refusal, StatsGroup, Style,
    Watch,
};

/// The release of memcached whose protocol this is. Clients parse it, so it has no suffix.
pub const VERSION: &str = "1.6.45";
/// The first byte of every binary request.
pub const BINARY_MAGIC: u8 = 0x80;
