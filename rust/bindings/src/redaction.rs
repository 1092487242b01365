//! The audit log's redaction, for Python code that shows or looks up keys.

use pyo3::prelude::*;

use crate::settings::patterns;

/// Key patterns whose stars stand for secrets.
#[pyclass(frozen, module = "memglass._core")]
pub struct Redaction(pub memglass_insight::Redaction);

#[pymethods]
impl Redaction {
    #[new]
    fn new(globs: Vec<Vec<u8>>) -> Self {
        Self(memglass_insight::Redaction::new(patterns(globs)))
    }

    fn key(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.0.key(key)
    }
}
