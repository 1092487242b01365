//! The rules: what each says, which one a key comes under, and how often each has acted.
//!
//! They act elsewhere: on requests in `ops::ruling`, on memory through `quotas`, and on the items
//! that were there before them in `enforcement`.

mod counts;
mod rule;
mod set;

pub use counts::ActionCounts;
pub use rule::{Amount, Rule};
pub use set::{RuleSet, Terms};
