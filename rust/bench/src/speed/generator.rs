//! The closed-loop load: each connection sends its next batch as soon as the last is answered.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use hdrhistogram::Histogram;
use mio::{Events, Interest, Poll, Token};

use super::workload::Workload;
use crate::client::{Batch, Connection, Item, REPLY_TIMEOUT};
use crate::server::Server;

pub struct Tally {
    pub keys_read: usize,
    pub keys_written: usize,
    pub keys_missed: usize,
    pub keys_refused: usize,
    /// From sending a batch to its last reply.
    pub latency_ns: Histogram<u64>,
}

pub struct Generator {
    workload: Workload,
    poll: Poll,
    connections: Vec<Connection>,
    rng: Rng,
}

impl Generator {
    pub fn connect(server: &Server, workload: Workload) -> Result<Self> {
        let poll = Poll::new()?;
        let mut connections = Vec::new();
        for index in 0..workload.connections {
            let mut connection =
                server.connect().with_context(|| format!("on connection {}", index + 1))?;
            // A reply shows that it was accepted, so the listen queue never overflows.
            connection.exchange(|batch| batch.get([Item::new(0, workload.value_bytes)]))?;
            let interest = Interest::READABLE | Interest::WRITABLE;
            poll.registry().register(&mut connection.stream, Token(index), interest)?;
            connections.push(connection);
        }
        Ok(Self { workload, poll, connections, rng: Rng::with_seed(1) })
    }

    /// Starts batches for `duration`, then waits for those in flight, so that the tally is
    /// exactly the work that the server did during the call.
    pub fn run(&mut self, duration: Duration) -> Result<Tally> {
        let Self { workload, poll, connections, rng } = self;
        let mut tally = Tally {
            keys_read: 0,
            keys_written: 0,
            keys_missed: 0,
            keys_refused: 0,
            latency_ns: Histogram::new(3)?,
        };
        let mut events = Events::with_capacity(1024);
        let deadline = Instant::now() + duration;
        for connection in connections.iter_mut() {
            connection.start(|batch| draw(batch, workload, rng, &mut tally))?;
        }
        let mut in_flight = connections.len();
        while in_flight > 0 {
            // Never sleep: waking the generator would be charged to the server.
            poll.poll(&mut events, Some(Duration::ZERO))?;
            let now = Instant::now();
            ensure!(now < deadline + REPLY_TIMEOUT, "no reply in {REPLY_TIMEOUT:?}");
            for event in &events {
                let connection = &mut connections[event.token().0];
                if connection.batch().is_answered() || !connection.advance()? {
                    continue;
                }
                tally.latency_ns.record(connection.waited().as_nanos() as u64)?;
                tally.keys_missed += connection.batch().missed().len();
                tally.keys_refused += connection.batch().refused();
                if now < deadline {
                    connection.start(|batch| draw(batch, workload, rng, &mut tally))?;
                } else {
                    in_flight -= 1;
                }
            }
        }
        ensure!(
            tally.keys_missed == 0 || !workload.fits_in_memory(),
            "{} reads missed, though every key was stored and should fit",
            tally.keys_missed
        );
        ensure!(
            tally.keys_refused <= tally.keys_written / 1000,
            "{} sets were refused for lack of memory, enough to lower the cost",
            tally.keys_refused
        );
        Ok(tally)
    }
}

fn draw(batch: &mut Batch, workload: &Workload, rng: &mut Rng, tally: &mut Tally) {
    for _ in 0..workload.pipeline {
        let is_set = rng.u32(..100) < workload.set_percent;
        let mut any_item = || Item::new(rng.u32(..workload.keys), workload.value_bytes);
        if is_set {
            batch.set(any_item());
            tally.keys_written += 1;
        } else {
            batch.get(std::iter::repeat_with(any_item).take(workload.keys_per_get));
            tally.keys_read += workload.keys_per_get;
        }
    }
}
