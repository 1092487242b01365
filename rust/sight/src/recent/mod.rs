//! The short memory that races are seen by: what each connection has read, and what has been done
//! to each key since.

mod readers;
mod reads;
mod stamp;
mod traces;

pub use readers::{Readers, Recall};
pub use reads::{Found, Read, RecentReads};
pub use stamp::{Span, Stamp, fingerprint};
pub use traces::{Trace, Traces};

/// A read is remembered for long enough for a slow query between a miss and its fill. A write that
/// comes later is unlikely to be built on it.
const MEMORY_SECONDS: u16 = 60;
/// Only the low bits of a read's time are kept. Old reads are swept out this often, long before
/// those bits come round and make them look new.
const SWEEP_SECONDS: u32 = 1024;
