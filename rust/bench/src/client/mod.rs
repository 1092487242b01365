//! A connection that sends one batch at a time and checks what comes back.

mod batch;
mod item;
mod key;
mod reply;
mod stream;

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::unix::SourceFd;
use mio::{Interest, Poll, Token};

pub use batch::{Batch, Protocol};
use item::MAX_VALUE_BYTES;
pub use item::{Item, Value};
pub use key::{KEY_BYTES, Key, MAX_FAMILY_BYTES, Part, Shape};
use stream::Stream;
pub use stream::{Endpoint, REPLY_TIMEOUT, unless_blocked};

/// The size of a batch when filling a cache or reading it back.
const BULK_BYTES: usize = 64 * 1024;

pub struct Connection {
    stream: Stream,
    batch: Batch,
    started: Instant,
    sent_bytes: usize,
    /// The most that one call sends. It must stay unlimited under edge-triggered polling.
    pub step_bytes: usize,
    input: Vec<u8>,
    unchecked: Range<usize>,
}

impl Connection {
    pub fn open(endpoint: &Endpoint, protocol: Protocol) -> Result<Self> {
        Ok(Self {
            stream: Stream::open(endpoint)?,
            batch: Batch::new(protocol),
            started: Instant::now(),
            sent_bytes: 0,
            step_bytes: usize::MAX,
            input: Vec::new(),
            unchecked: 0..0,
        })
    }

    pub fn register(&self, poll: &Poll, token: Token) -> Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        Ok(poll.registry().register(&mut SourceFd(&self.stream.as_raw_fd()), token, interest)?)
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
        match self.stream.receive(&mut self.input[self.unchecked.end..])? {
            Some(0) => bail!("the server closed a connection"),
            Some(bytes) => {
                self.unchecked.end += bytes;
                self.unchecked.start += self.batch.check(&self.input[self.unchecked.clone()])?;
            }
            None => ensure!(self.waited() < REPLY_TIMEOUT, "no reply in {REPLY_TIMEOUT:?}"),
        }
        Ok(self.batch.is_answered())
    }

    fn send(&mut self) -> Result<()> {
        let unsent = &self.batch.requests()[self.sent_bytes..];
        self.sent_bytes += self.stream.send(&unsent[..unsent.len().min(self.step_bytes)])?;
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

    /// Waits for a server that listens, but may still be loading a snapshot.
    pub fn await_any_reply(mut self, patience: Duration) -> Result<()> {
        self.stream.send(b"get ready\r\n")?;
        loop {
            match self.stream.receive(&mut [0; 64])? {
                Some(0) => bail!("the server closed a connection"),
                Some(_) => return Ok(()),
                None => ensure!(self.waited() < patience, "no reply in {patience:?}"),
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Stores random values under the keys numbered from 0 to `count`.
    pub fn fill(&mut self, count: u32, value_bytes: usize) -> Result<()> {
        self.store_items(count, |id| Item::new(id, value_bytes))
    }

    /// Counts what is left of a `fill`, by reading it back.
    pub fn count_present(&mut self, count: u32, value_bytes: usize) -> Result<u32> {
        self.count_items(count, |id| Item::new(id, value_bytes))
    }

    pub fn store_items(&mut self, count: u32, item: impl Fn(u32) -> Item) -> Result<()> {
        for ids in in_bulk(count, item(0).value_bytes()) {
            self.exchange(|batch| ids.for_each(|id| batch.set(item(id))))?;
        }
        Ok(())
    }

    pub fn count_items(&mut self, count: u32, item: impl Fn(u32) -> Item) -> Result<u32> {
        let mut present = count;
        for ids in in_bulk(count, item(0).value_bytes()) {
            present -= self.exchange(|batch| batch.get(ids.map(&item)))?.missed().len() as u32;
        }
        Ok(present)
    }
}

pub fn parse_value_bytes(text: &str) -> Result<usize> {
    let bytes = text.parse()?;
    ensure!(bytes <= MAX_VALUE_BYTES, "a value is at most {MAX_VALUE_BYTES} bytes");
    Ok(bytes)
}

/// The numbers from 0 to `count`, in batches.
pub fn in_bulk(count: u32, value_bytes: usize) -> impl Iterator<Item = Range<u32>> {
    let step = BULK_BYTES.div_ceil(KEY_BYTES + value_bytes).min(500);
    (0..count).step_by(step).map(move |first| first..count.min(first.saturating_add(step as u32)))
}
