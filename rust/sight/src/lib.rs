//! What watches the cache. It is told facts, returns judgements, and cannot change an item.
//!
//! | Module | Job |
//! |---|---|
//! | `sight` | One shard's [`Sight`], which is told of every hit, miss, change and departure |
//! | `client`, `recent` | The short memory of what was read, and of what was changed since |
//! | `fills`, `roles`, `filling` | The loads under way, and which writes answer them |
//! | `races`, `effect` | Whether a write would put an older value in place of a newer |
//! | `doubt` | Whether it could, although nothing shows it |
//! | `connection`, `patience` | Whether a connection is shared, and what it waits for |
//! | `uses` | Whether a change needs its item, and whether its key holds state |
//! | `findings`, `finding_groups` | The mistakes that are worth telling a person about |
//! | `habits` | Those that show only when a request is repeated |
//! | `families` | Each key's family, the counts by family, and the findings about whole families |
//! | `size`, `fullness` | The miss ratio at other sizes, and whether the cache is still filling |

#![forbid(unsafe_code)]

mod attempt;
mod client;
mod connection;
mod doubt;
mod effect;
mod expected;
mod families;
mod filling;
mod fills;
mod finding_groups;
mod findings;
mod fullness;
mod habits;
mod patience;
mod races;
mod recent;
mod roles;
mod sight;
mod size;
mod uses;

pub use attempt::{Attempt, Intent, Likeness, Sent};
pub use client::{Call, Client, Reading};
pub use connection::Connection;
pub use doubt::Guard;
pub use expected::Expected;
pub use families::{
    Checkup, Classifier, FamilyCounters, FamilyFinding, FamilyStats, Loading, MainWriters,
};
pub use fills::{FillTimes, Load, Paces, Rival};
pub use finding_groups::{FindingGroup, FindingGroups};
pub use fullness::{Fullness, Growth};
pub use habits::ExpiredRuns;
pub use patience::{Lease, Offer, Patience, Wait};
pub use races::{MOMENTS_MS, Race, Verdict};
pub use recent::{Found, Stamp};
pub use sight::{Assessment, Sight};
pub use size::{CacheContents, CurvePoint, Sampler, Simulator, SizeCurve};
