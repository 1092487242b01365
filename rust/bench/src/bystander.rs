//! A second client that does almost nothing, and notes how long the server keeps it waiting.

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::client::{Batch, Connection, Item};
use crate::server::Server;
use crate::table::grouped;

/// The size of the value that it asks for, whether or not anybody has stored one.
pub const VALUE_BYTES: usize = 32;

pub struct Bystander {
    connection: Connection,
    waits_us: Histogram<u64>,
}

impl Bystander {
    pub fn connect(server: &Server) -> Result<Self> {
        Ok(Self { connection: server.connect()?, waits_us: Histogram::new(3)? })
    }

    /// Always has a get in flight, until `is_done`.
    pub fn watch(&mut self, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        loop {
            self.connection.exchange(|batch| batch.get([Item::new(0, VALUE_BYTES)]))?;
            self.waits_us.record(self.connection.waited().as_micros() as u64)?;
            if is_done()? {
                return Ok(());
            }
        }
    }

    /// Watches while `loader` has a batch answered. Both clients run on this thread, so that
    /// neither waits for the other to be scheduled.
    pub fn watch_batch(
        &mut self,
        loader: &mut Connection,
        build: impl FnOnce(&mut Batch),
    ) -> Result<()> {
        loader.start(build)?;
        self.watch(|| loader.advance())
    }

    /// Since the last report: its gets, the p99.9 and the worst wait in ms, and those over 10 ms.
    pub fn report(&mut self) -> [String; 4] {
        let waits = &self.waits_us;
        let in_ms = |microseconds: u64| format!("{:.2}", microseconds as f64 / 1e3);
        let over = if waits.max() > 10_000 { waits.count_between(10_000, waits.max()) } else { 0 };
        let report = [
            grouped(waits.len() as f64),
            in_ms(waits.value_at_quantile(0.999)),
            in_ms(waits.max()),
            grouped(over as f64),
        ];
        self.waits_us.reset();
        report
    }
}
