//! A queue of events, pulled as JSON lines.

use std::sync::Arc;

use memglass_insight::{EventEncoder, Redaction};
use memglass_journal::{Subscriber, Writers};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::settings::duration;

/// One consumer's end of its queue.
#[pyclass(frozen, module = "memglass._core")]
pub struct Subscription {
    /// The queue.
    pub subscriber: Arc<Subscriber>,
    /// Names the writers in events, even once the store is gone.
    pub writers: Arc<Writers>,
    /// The keys that this consumer is not to see.
    pub redaction: Redaction,
}

#[pymethods]
impl Subscription {
    fn pull<'py>(
        &self,
        py: Python<'py>,
        timeout_seconds: f64,
    ) -> PyResult<Option<(u64, u64, Bound<'py, PyBytes>)>> {
        let timeout = duration(timeout_seconds)?;
        let pulled = py.detach(|| {
            let batch = self.subscriber.pull(timeout)?;
            let mut lines = Vec::with_capacity(3 * batch.encoded.len());
            let names = self.writers.names();
            let mut encoder = EventEncoder::new(&names);
            for event in batch.events() {
                self.redaction.apply(event, |event| encoder.encode(event, &mut lines));
                lines.push(b'\n');
            }
            Some((batch.missed, batch.count, lines))
        });
        Ok(pulled.map(|(missed, count, lines)| (missed, count, PyBytes::new(py, &lines))))
    }

    fn report_lost(&self, count: u64) {
        self.subscriber.report_lost(count);
    }

    fn lag(&self) -> u64 {
        self.subscriber.stats().lag
    }

    fn waits(&self) -> u64 {
        self.subscriber.stats().waits
    }

    fn abandon(&self, py: Python) -> u64 {
        py.detach(|| self.subscriber.abandon())
    }

    fn close(&self) {
        self.subscriber.close();
    }
}
