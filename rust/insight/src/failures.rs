//! The clients that keep failing, for `doctor`.

use memglass_journal::{Address, Failure};
use memglass_store::View;
use serde::Serialize;

use crate::text::Text;

/// Failures of one cause, with no long pause between them.
#[derive(Clone, Default)]
pub struct Run {
    /// How many.
    pub count: u64,
    /// When the first came, in Unix microseconds.
    pub first_us: u64,
    /// When the latest came.
    pub latest_us: u64,
    /// Where that one came from.
    pub address: Option<Address>,
    /// Its command, user or rule, or what was wrong. It is never a key or a password.
    pub detail: Vec<u8>,
}

/// A writer, or a host that has not logged in, with its runs of failures.
pub type FailingClient = (Vec<u8>, Vec<(Failure, Run)>);

#[derive(Serialize)]
pub struct FailureReport {
    cause: &'static str,
    pub count: u64,
    since: f64,
    time: f64,
    address: Option<String>,
    detail: Option<Text>,
}

impl FailureReport {
    pub fn of((cause, run): &(Failure, Run), view: &View) -> Self {
        // A single word may be the rest of a value that was sent with too short a length.
        let may_be_hidden =
            *cause == Failure::UnknownCommand && !run.detail.contains(&b' ') && view.hides_any();
        Self {
            cause: cause.name(),
            count: run.count,
            since: run.first_us as f64 / 1e6,
            time: run.latest_us as f64 / 1e6,
            address: run.address.map(|address| address.to_string()),
            detail: (!run.detail.is_empty() && !may_be_hidden).then(|| Text::of(&run.detail)),
        }
    }
}
