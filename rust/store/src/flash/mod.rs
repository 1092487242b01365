//! The tier under memory. An item on flash keeps its header and its key in the table, with a stub
//! for its value, so only a request that needs the value itself has anything to do with the disk.
//!
//! | Module | Job |
//! |---|---|
//! | `tier` | The files, the settings, and the writes that wait for room |
//! | `recall` | A request's way to a value |
//! | `mover` | The thread that writes. It moves eviction's victims to flash before eviction gets to them. |
//! | `reclaim` | Its other job: emptying a region |

mod mover;
mod recall;
mod reclaim;
mod tier;

pub use mover::Mover;
pub use recall::{Purpose, recall};
pub use tier::{Tier, Tuning};
