//! The rules: what each says, which one a key comes under, and what it makes of a change.
//!
//! A rule about memory has a family, whose quota eviction keeps.

mod counts;
mod enforcer;
mod rule;
mod ruling;
mod set;

pub use counts::ActionCounts;
pub use enforcer::Enforcer;
pub use rule::{Amount, Rule};
pub use ruling::Ruling;
pub use set::{RuleSet, Terms};
