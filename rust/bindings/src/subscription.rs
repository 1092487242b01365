//! A queue of events, pulled as JSON lines.

use memglass_server::Feed;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::settings::duration;

/// One consumer's end of its queue.
#[pyclass(frozen, module = "memglass._core")]
pub struct Subscription(pub Feed);

#[pymethods]
impl Subscription {
    fn pull<'py>(
        &self,
        py: Python<'py>,
        timeout_seconds: f64,
    ) -> PyResult<Option<(u64, u64, Bound<'py, PyBytes>)>> {
        let timeout = duration(timeout_seconds)?;
        let pulled = py.detach(|| self.0.pull(timeout));
        Ok(pulled.map(|(missed, count, lines)| (missed, count, PyBytes::new(py, &lines))))
    }

    fn report_lost(&self, count: u64) {
        self.0.subscriber.report_lost(count);
    }

    fn lag(&self) -> u64 {
        self.0.subscriber.stats().lag
    }

    fn waits(&self) -> u64 {
        self.0.subscriber.stats().waits
    }

    fn abandon(&self, py: Python) -> u64 {
        py.detach(|| self.0.subscriber.abandon())
    }

    fn close(&self) {
        self.0.subscriber.close();
    }
}
