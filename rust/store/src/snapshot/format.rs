//! The records of a snapshot, and what can be wrong with one.

use std::io;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use memglass_engine::{Mark, Stub};

/// The first bytes of every snapshot.
pub const SNAPSHOT_MAGIC: [u8; 8] = *b"\x89MGLASS\n";
/// A server without flash writes the version before, which has no state of flash and no stubs.
/// Version 1 is the same as that, except that it is not compressed.
pub const VERSION: u32 = 3;
pub const VERSION_WITHOUT_FLASH: u32 = 2;
/// zstd takes and gives the contents this much at a time.
pub const BUFFER_BYTES: usize = 128 << 10;
/// In place of a Unix time.
pub const NEVER: u64 = u64::MAX;
/// The marks that are saved, by their bit in the file. The header's own bits are free to change.
pub const MARKS: [Mark; 4] = [Mark::Fetched, Mark::Stale, Mark::Won, Mark::BinaryKey];

/// The bit after those, which stands for 4 more uses than an entry's `hits` can count.
pub const OFTEN_USED: u8 = 1 << MARKS.len();
/// The next, for an entry that is followed by a stub in place of its value.
pub const ON_FLASH: u8 = OFTEN_USED << 1;

/// Why a snapshot was not loaded.
#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    /// It is some other file.
    #[error("it is not a memglass snapshot")]
    Foreign,
    /// A later release wrote it.
    #[error("it has format version {0}, and this release reads up to version {VERSION}")]
    Newer(u32),
    /// It is not as it was written.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// Its items may have changed elsewhere since.
    #[error("it was saved {0} seconds ago")]
    TooOld(u64),
    /// The clock has been set back.
    #[error("it is dated {0} seconds in the future, so its age is unknown")]
    FromTheFuture(u64),
    /// It could not be read.
    #[error(transparent)]
    Io(io::Error),
}

impl SnapshotError {
    pub(crate) const CUT_SHORT: Self = Self::Damaged("it ends too soon");
}

impl From<io::Error> for SnapshotError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CUT_SHORT,
            io::ErrorKind::InvalidData => Self::Damaged("a checksum does not match"),
            _ => Self::Io(error),
        }
    }
}

/// Times in the file are Unix milliseconds.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Preamble {
    pub saved: U64,
    pub flush_due: U64,
    pub last_cas: U64,
    pub writer_count: U32,
}

/// Followed by the key and the value. One with no key ends the file.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Entry {
    pub key_len: u8,
    pub marks: u8,
    pub hits: u8,
    pub renewals: u8,
    pub writer: U16,
    pub value_len: U32,
    pub flags: U32,
    pub idle_seconds: U32,
    pub cas: U64,
    pub deadline: U64,
    pub written: U64,
}

impl Entry {
    pub fn is_on_flash(&self) -> bool {
        self.marks & ON_FLASH != 0
    }

    /// The length of what follows the key.
    pub fn stored_len(&self) -> usize {
        if self.is_on_flash() { size_of::<Stub>() } else { self.value_len.get() as usize }
    }
}
