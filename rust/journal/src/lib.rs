//! The record of every change to the cache: who tried what, and what came of it.
//!
//! The store gives each event to its shard's [`Journal`], which passes it on to the history and
//! the subscribers. Nothing here knows how items are stored.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod bits;
mod event;
mod filter;
mod history;
mod journal;
mod names;
mod origin;
mod pattern;
mod read_followers;
mod rule_action;
mod subscriber;
mod writers;

pub use bits::set_bits;
pub use event::{Event, Facts, MAX_KEY_LEN, Previous, Record};
pub use filter::Filter;
pub use history::History;
pub use journal::Journal;
pub use names::{Action, Failure, Finding, Op, Outcome, PoolFinding, Reason, RuleMode};
pub use origin::{Address, Origin};
pub use pattern::Pattern;
pub use read_followers::ReadFollowers;
pub use rule_action::{RuleAction, RuleId};
pub use subscriber::{Batch, Overflow, QueueStats, Spill, SpillError, Subscriber};
pub use writers::{Mentions, Names, WriterId, Writers};
