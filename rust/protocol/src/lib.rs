//! memcached's text, meta and binary protocols: bytes to requests, and outcomes to bytes.
//!
//! It does no I/O and keeps no state. Requests borrow from the bytes that they came in.

#![forbid(unsafe_code)]
// A wildcard arm would let a new command, op or outcome pass without anyone deciding its reply.
#![warn(missing_docs, clippy::wildcard_enum_match_arm)]

mod admin;
mod constants;
pub mod error;
mod parse;
mod refusal;
pub mod reply;
mod request;
mod style;
mod words;

pub use admin::{Admin, Classes, Detail, Dump, StatsGroup, Watch};
pub use constants::{BINARY_MAGIC, MAX_GET_LINE_BYTES, VERSION};
pub use error::Error;
pub use parse::Parser;
pub use refusal::{Recovery, Refusal};
pub use request::{Command, Frame, Need};
pub use style::{Binary, Meta, Style};
pub use words::Words;
