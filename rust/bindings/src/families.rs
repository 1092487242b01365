//! Key families, for Python code that sums up an audit log.

use memglass_families::Learner;
use memglass_insight::Text;
use memglass_sync::Mutex;
use pyo3::prelude::*;

/// Learns families as a server does, from the keys that it is asked about.
#[pyclass(frozen, module = "memglass._core")]
pub struct Families(Mutex<Learner>);

#[pymethods]
impl Families {
    #[new]
    fn new() -> Self {
        Self(Mutex::new(Learner::new(Vec::new())))
    }

    fn learn(&self, keys: Vec<Vec<u8>>) {
        let mut learner = self.0.lock();
        keys.iter().for_each(|key| learner.observe(key));
        learner.publish(|_| 0);
    }

    fn patterns_of(&self, keys: Vec<Vec<u8>>) -> Vec<String> {
        let matcher = self.0.lock().matcher();
        keys.iter().map(|key| Text::of(matcher.pattern_of(key).as_bytes()).to_string()).collect()
    }
}
