//! Queues that carry events to consumers, none of which can hold up a request.
//!
//! A publisher only appends to a batch in memory. When a queue outgrows its size, the spill thread
//! moves its oldest batches to a file, from which the consumer reads them back first. Wherever
//! events are lost, their exact number takes their place in the order.

mod backlog;
mod batch;
mod queue;
mod spill;
mod spill_file;
#[cfg(test)]
mod tests;

pub use batch::Batch;
pub use queue::{Overflow, QueueStats, Subscriber};
pub use spill::{Spill, SpillError};
