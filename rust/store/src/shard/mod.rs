//! A slice of the key space under one lock: a table, and those who watch it and rule it.
//!
//! They meet in three places only: the `read_gate`, the `write_gate`, and the `hook` that the table
//! calls as an item leaves.

mod counters;
mod hook;
mod read_gate;
mod read_rules;
mod state;
mod tiering;
mod tokens;
mod write_gate;

pub use counters::ClassStats;
pub use state::Shard;
pub use tokens::Tokens;
