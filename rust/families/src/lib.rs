//! Key families: which keys belong together, such as `:1:product:*:html`.
//!
//! A [`Learner`] looks at a sample of keys, away from requests, and publishes a [`Matcher`] that
//! gives each key its [`FamilyId`]. Nothing here has a clock, a thread or I/O.
//!
//! | Module | Job |
//! |---|---|
//! | `shape` | Stars what one key alone shows to be an identifier |
//! | `sample` | Keeps some recent keys of every family |
//! | `infer` | Stars the positions at which the sample shows many values |
//! | `roster` | Decides which of those patterns become families, and which families leave |
//! | `ending` | Keeps a family of identifiers from taking in words |
//! | `ids` | Hands out ids, and takes them back |
//! | `stateful` | Remembers keys that hold state |
//! | `scope` | Finds the globs that take in one family and no other |
//! | `pattern_set` | Finds the first of many globs that matches |

#![warn(missing_docs)]

mod ending;
mod ids;
mod infer;
mod learner;
mod matcher;
mod pattern_set;
mod roster;
mod sample;
mod scope;
mod shape;
mod stateful;

pub use ids::{FamilyId, MAX_LEARNED, MAX_NAMED};
pub use learner::{Claim, Learner};
pub use matcher::{Family, Matcher};
pub use pattern_set::PatternSet;
pub use scope::Scope;
