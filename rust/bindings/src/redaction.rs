//! The audit log's redaction, for Python code that shows or looks up keys.

use pyo3::prelude::*;

use crate::settings::patterns;

/// What a value of `audit.redact` hides.
#[pyclass(frozen, module = "memglass._core")]
pub struct Redaction(pub memglass_insight::Redaction);

#[pymethods]
impl Redaction {
    #[new]
    #[pyo3(signature = (globs))]
    fn new(globs: Option<Vec<Vec<u8>>>) -> Self {
        Self(memglass_insight::Redaction::new(globs.map(patterns)))
    }

    fn key(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.0.key(key)
    }
}
