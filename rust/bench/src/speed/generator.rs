//! The closed-loop load: each connection sends its next batch as soon as the last is answered.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use mio::{Events, Poll, Token};

use super::requests::Requests;
use super::workload::{Traffic, Workload};
use crate::client::{Connection, Item, REPLY_TIMEOUT};
use crate::machine;
use crate::records::Records;
use crate::server::Server;

/// A site warms up with so many reads, and one more for every 100 bytes of memory.
const WARM_UP_READS: usize = 2_000_000;
const WARM_UP_PAGE_KEYS: usize = 16;

pub struct Round {
    pub keys: f64,
    pub cpu_ns_per_key: f64,
    pub keys_per_second: f64,
    pub p99_us: f64,
    /// The share of its core that the server used. Well under 1, the load was the limit.
    pub busy: f64,
    /// Not a number if nothing was read.
    pub hit_ratio: f64,
    pub peak_resident_mib: f64,
}

struct Observed {
    keys_missed: usize,
    keys_refused: usize,
    /// From sending a batch to its last reply.
    latency_ns: Histogram<u64>,
}

pub struct Generator<'a> {
    server: &'a Server,
    workload: Workload,
    requests: Requests,
    poll: Poll,
    connections: Vec<Connection>,
}

impl<'a> Generator<'a> {
    pub fn connect(server: &'a Server, workload: Workload, records: &[Records]) -> Result<Self> {
        let (requests, poll) = (Requests::new(workload, records), Poll::new()?);
        let mut generator = Self { server, workload, requests, poll, connections: Vec::new() };
        for index in 0..workload.connections {
            let mut connection =
                generator.open(index).with_context(|| format!("on connection {}", index + 1))?;
            // A reply shows that it was accepted, so the listen queue never overflows.
            connection.exchange(|batch| batch.get([Item::new(u32::MAX, workload.value_bytes)]))?;
            generator.connections.push(connection);
        }
        Ok(generator)
    }

    fn open(&self, index: usize) -> Result<Connection> {
        let connection = self.server.connect_in(self.workload.protocol)?;
        connection.register(&self.poll, Token(index))?;
        Ok(connection)
    }

    /// Stores every key, or runs a site until its cache has long been full.
    pub fn fill(&mut self) -> Result<()> {
        if !self.workload.is_site() {
            let mut connection = self.server.connect()?;
            return connection.store_items(self.workload.keys, |id| self.requests.item(id));
        }
        let page_keys = self.requests.set_page_keys(WARM_UP_PAGE_KEYS);
        while self.requests.keys_read < WARM_UP_READS + self.workload.memory_bytes() / 100 {
            self.load(Duration::from_millis(100))?;
        }
        self.requests.set_page_keys(page_keys);
        Ok(())
    }

    /// Loads the server for `duration`, and finds what that cost it.
    pub fn run(&mut self, duration: Duration) -> Result<Round> {
        (self.requests.keys_read, self.requests.keys_written) = (0, 0);
        let (started, cpu_before) = (Instant::now(), machine::cpu_time(self.server.pid())?);
        let observed = self.load(duration)?;
        let cpu_seconds = (machine::cpu_time(self.server.pid())? - cpu_before).as_secs_f64();
        let seconds = started.elapsed().as_secs_f64();
        self.check(&observed)?;

        let keys = (self.requests.keys_read + self.requests.keys_written) as f64;
        Ok(Round {
            keys,
            cpu_ns_per_key: cpu_seconds * 1e9 / keys,
            keys_per_second: keys / seconds,
            p99_us: observed.latency_ns.value_at_quantile(0.99) as f64 / 1e3,
            busy: cpu_seconds / seconds,
            hit_ratio: 1.0 - observed.keys_missed as f64 / self.requests.keys_read as f64,
            peak_resident_mib: machine::peak_resident_mib(self.server.pid())?,
        })
    }

    /// Starts batches for `duration`, then waits for those in flight, so that the result is
    /// exactly the work that the server did during the call.
    fn load(&mut self, duration: Duration) -> Result<Observed> {
        let mut observed =
            Observed { keys_missed: 0, keys_refused: 0, latency_ns: Histogram::new(3)? };
        let (mut events, mut missed) = (Events::with_capacity(1024), Vec::new());
        let deadline = Instant::now() + duration;
        for connection in &mut self.connections {
            connection.start(|batch| self.requests.draw(batch, &[]))?;
        }
        let mut in_flight = self.connections.len();
        while in_flight > 0 {
            // Never sleep: waking the generator would be charged to the server.
            self.poll.poll(&mut events, Some(Duration::ZERO))?;
            let now = Instant::now();
            ensure!(now < deadline + REPLY_TIMEOUT, "no reply in {REPLY_TIMEOUT:?}");
            for index in events.iter().map(|event| event.token().0) {
                let connection = &mut self.connections[index];
                if connection.batch().is_answered() || !connection.advance()? {
                    continue;
                }
                observed.latency_ns.record(connection.waited().as_nanos() as u64)?;
                connection.batch().missed().clone_into(&mut missed);
                observed.keys_missed += missed.len();
                observed.keys_refused += connection.batch().refused();
                if now >= deadline {
                    in_flight -= 1;
                    continue;
                }
                if self.workload.traffic == Traffic::Churn {
                    self.connections[index] = self.open(index)?;
                }
                self.connections[index].start(|batch| self.requests.draw(batch, &missed))?;
            }
        }
        Ok(observed)
    }

    /// Fails if the server saved itself some of the work.
    fn check(&mut self, observed: &Observed) -> Result<()> {
        let mut missed = observed.keys_missed;
        for item in self.requests.changed_items() {
            missed += self.connections[0].exchange(|batch| batch.get([item]))?.missed().len();
        }
        ensure!(
            missed == 0 || !self.workload.fits_in_memory(),
            "{missed} reads missed, though every key was stored and should fit"
        );
        // Where reads fill the cache, a refusal costs the server a miss, which the table shows.
        ensure!(
            observed.keys_refused <= self.requests.keys_written / 1000 || self.workload.is_site(),
            "{} sets were refused for lack of memory, enough to lower the cost",
            observed.keys_refused
        );
        Ok(())
    }
}
