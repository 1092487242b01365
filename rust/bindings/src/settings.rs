//! Arguments that Python passes in its own terms.

use std::time::Duration;

use memglass_journal::Pattern;
use memglass_server::Settings;
use pyo3::prelude::*;

use crate::errors::invalid;

/// Names and passwords.
pub type Users = Vec<(Vec<u8>, Vec<u8>)>;

/// Reads what `memglass.config.core.encode` wrote.
pub fn read(json: &[u8]) -> PyResult<Settings> {
    serde_json::from_slice(json).map_err(invalid)
}

/// Compiles key patterns.
pub fn patterns(globs: Vec<Vec<u8>>) -> Vec<Pattern> {
    globs.iter().map(|glob| Pattern::new(glob)).collect()
}

/// A time in seconds, or a `ValueError`.
pub fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| invalid(format_args!("a time must be finite and not negative, not {seconds}")))
}
