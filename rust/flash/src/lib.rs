//! Values in files: where each goes, writing it, and reading it back. docs/flash-format.md defines
//! the format.
//!
//! It knows no key and no item. A value goes in and a `Stub` comes out, and a stub alone says how to
//! read the value and check it. It starts no thread, and [`Flash`] is the way in.
//!
//! | Module | Job |
//! |---|---|
//! | `volume`, `buffer` | The files, cut into regions, and the aligned I/O that `O_DIRECT` needs |
//! | `space` | Which regions are free, and which to empty next |
//! | `codec`, `packer` | Records, and the dictionaries that they are compressed with |
//! | `writer`, `wear` | Appending records, within the daily budget |
//! | `loading` | Reading a record, and checking its value |
//! | `reads` | The queue that requests leave their reads in, and the memory that those may hold |
//! | `state` | What a restart must know beside the stubs |

#![forbid(unsafe_code)]

mod buffer;
mod codec;
mod counters;
mod flash;
mod loading;
mod packer;
mod reads;
mod space;
mod state;
#[cfg(test)]
mod tests;
mod volume;
mod wear;
mod writer;

pub use codec::{Fault, Loaded};
pub use counters::{Count, Counters, LATENCY_BOUNDS_US};
pub use flash::Flash;
pub use reads::{Progress, Ticket};
pub use space::{RegionStats, Victim};
pub use volume::{FILE_BYTES, MAX_FILES, SIGNATURE};
pub use wear::Allowance;
pub use writer::{Purpose, Writer};
