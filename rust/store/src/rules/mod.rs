//! The rules: what each says, which one a key comes under, and what it makes of a change or a miss.
//!
//! A rule about memory has a family, whose quota eviction keeps.

mod breakers;
mod coalescing;
mod counts;
mod enforcer;
mod leases;
mod rule;
mod ruling;
mod set;
mod view;
mod waiters;

pub use coalescing::Course;
pub use counts::ActionCounts;
pub use enforcer::Enforcer;
pub use rule::{Amount, Rule};
pub use ruling::Ruling;
pub use set::{RuleSet, Terms};
pub use view::View;
