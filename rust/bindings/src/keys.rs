//! How keys are matched and spelled, for Python code that searches the audit log.

use memglass_insight::Text;
use pyo3::prelude::*;

/// A glob over a whole key.
#[pyclass(frozen, module = "memglass._core")]
pub struct Pattern(memglass_journal::Pattern);

#[pymethods]
impl Pattern {
    #[new]
    fn new(glob: &[u8]) -> Self {
        Self(memglass_journal::Pattern::new(glob))
    }

    fn matches(&self, key: &[u8]) -> bool {
        self.0.matches(key)
    }

    fn literals(&self) -> Vec<Vec<u8>> {
        self.0.literals()
    }
}

/// Bytes as events spell them.
#[pyfunction]
pub fn as_text(bytes: &[u8]) -> String {
    Text::of(bytes).to_string()
}
