//! A text-protocol connection that sends one batch at a time and checks what comes back.

mod batch;
mod item;

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::net::TcpStream;

pub use batch::Batch;
pub use item::{Item, KEY_BYTES, MAX_VALUE_BYTES};

pub const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// The size of a batch when filling a cache or reading it back.
const BULK_BYTES: usize = 64 * 1024;

pub struct Connection {
    pub stream: TcpStream,
    batch: Batch,
    started: Instant,
    sent_bytes: usize,
    input: Vec<u8>,
    unchecked: Range<usize>,
}

impl Connection {
    /// With `canned`, the replies expected are the floor's.
    pub fn open(address: SocketAddr, canned: bool) -> Result<Self> {
        let stream = std::net::TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        Ok(Self {
            stream: TcpStream::from_std(stream),
            batch: Batch::new(canned),
            started: Instant::now(),
            sent_bytes: 0,
            input: Vec::new(),
            unchecked: 0..0,
        })
    }

    /// Starts to send the batch that `build` fills. The last one must have been answered.
    pub fn start(&mut self, build: impl FnOnce(&mut Batch)) -> Result<()> {
        self.batch.clear();
        build(&mut self.batch);
        // With room for every reply, one read always empties the socket, as edge-triggered
        // polling requires.
        if self.input.len() < self.batch.max_reply_bytes() {
            self.input.resize(self.batch.max_reply_bytes(), 0);
        }
        self.unchecked = 0..0;
        self.sent_bytes = 0;
        self.started = Instant::now();
        self.send()
    }

    /// Sends and receives what it can without waiting, and tells whether the batch is answered.
    pub fn advance(&mut self) -> Result<bool> {
        self.send()?;
        match self.stream.read(&mut self.input[self.unchecked.end..]) {
            Ok(0) => bail!("the server closed a connection"),
            Ok(bytes) => {
                self.unchecked.end += bytes;
                self.unchecked.start += self.batch.check(&self.input[self.unchecked.clone()])?;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                ensure!(self.waited() < REPLY_TIMEOUT, "no reply in {REPLY_TIMEOUT:?}");
            }
            Err(error) => return Err(error.into()),
        }
        Ok(self.batch.is_answered())
    }

    fn send(&mut self) -> Result<()> {
        while let unsent @ [_, ..] = &self.batch.requests()[self.sent_bytes..] {
            match self.stream.write(unsent) {
                Ok(bytes) => self.sent_bytes += bytes,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    pub fn waited(&self) -> Duration {
        self.started.elapsed()
    }

    /// Sends a batch, and returns it once it is answered.
    pub fn exchange(&mut self, build: impl FnOnce(&mut Batch)) -> Result<&Batch> {
        self.start(build)?;
        while !self.batch.is_answered() && !self.advance()? {
            std::thread::yield_now();
        }
        Ok(&self.batch)
    }

    /// Stores the items numbered from 0 to `count`.
    pub fn fill(&mut self, count: u32, value_bytes: usize) -> Result<()> {
        for ids in in_bulk(count, value_bytes) {
            self.exchange(|batch| ids.for_each(|id| batch.set(Item::new(id, value_bytes))))?;
        }
        Ok(())
    }

    /// Counts what is left of a `fill`, by reading it back.
    pub fn count_present(&mut self, count: u32, value_bytes: usize) -> Result<u32> {
        let mut present = count;
        for ids in in_bulk(count, value_bytes) {
            let items = ids.map(|id| Item::new(id, value_bytes));
            present -= self.exchange(|batch| batch.get(items))?.missed().len() as u32;
        }
        Ok(present)
    }
}

fn in_bulk(count: u32, value_bytes: usize) -> impl Iterator<Item = Range<u32>> {
    let step = BULK_BYTES.div_ceil(KEY_BYTES + value_bytes).min(500);
    (0..count).step_by(step).map(move |first| first..count.min(first.saturating_add(step as u32)))
}
