//! The cache as a file, for a warm restart. docs/snapshot-format.md defines the format.

mod blocks;
mod load;
mod save;

use std::io;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use load::Loaded;

use crate::memory::Mark;

pub const SNAPSHOT_MAGIC: [u8; 8] = *b"\x89MGLASS\n";
const VERSION: u32 = 1;
/// In place of a Unix time.
const NEVER: u64 = u64::MAX;
/// The marks that are saved, by their bit in the file. The header's own bits are free to change.
const MARKS: [Mark; 5] = [Mark::Fetched, Mark::Stale, Mark::Won, Mark::BinaryKey, Mark::Protected];

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("it is not a memglass snapshot")]
    Foreign,
    #[error("it has format version {0}, and this release reads up to version {VERSION}")]
    Newer(u32),
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it was saved {0} seconds ago")]
    TooOld(u64),
    #[error("it is dated {0} seconds in the future, so its age is unknown")]
    FromTheFuture(u64),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for SnapshotError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("it ends too soon"),
            io::ErrorKind::InvalidData => Self::Damaged("a checksum does not match"),
            _ => Self::Io(error),
        }
    }
}

/// Times in the file are Unix milliseconds.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Preamble {
    saved: U64,
    flush_due: U64,
    last_cas: U64,
    writer_count: U32,
}

/// Followed by the key and the value. One with no key ends the file.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Entry {
    key_len: u8,
    marks: u8,
    hits: u8,
    renewals: u8,
    writer: U16,
    value_len: U32,
    flags: U32,
    idle_seconds: U32,
    cas: U64,
    deadline: U64,
    written: U64,
}
