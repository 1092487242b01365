//! `flash`: what a server with `ext_path` keeps, and what its reads from flash cost.

use std::fs::File;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use hdrhistogram::Histogram;
use mio::{Events, Poll, Token};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tempfile::TempDir;

use crate::client::{Batch, Connection, Item, Value, in_bulk};
use crate::machine::{self, Cores};
use crate::records::{Records, Values};
use crate::server::Server;
use crate::spread::{median, range};
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs, Template};

/// Values, and how many of them a burst has.
const BURSTS: [(usize, u32); 3] = [(1000, 400_000), (20_000, 30_000), (1_500_000, 400)];
/// The same for reads. They are written slowly enough for every server to keep them.
const READS: [(usize, u32); 3] = [(1000, 100_000), (20_000, 10_000), (1_500_000, 200)];
const GENTLE_BYTES_PER_SECOND: f64 = 100e6;
const READERS: usize = 16;
/// For what has been written to reach the disk.
const SETTLING: Duration = Duration::from_secs(1);
/// Real values are offered to a file of this size until they would fill it so many times.
const SMALL_FILE_MIB: usize = 128;
const REAL_OVERFILL: usize = 8;
const HOT_KEYS: u32 = 1000;
const BYSTANDING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// The share that is kept of a burst that fits the file
    Burst,
    /// How many real values one file holds
    Held,
    /// CPU time for each read, from the disk and from the page cache
    Reads,
    /// The p99 of hits in memory, while other clients keep the disk busy
    Bystander,
}

#[derive(clap::Args)]
pub struct Options {
    /// What to measure
    part: Part,
    #[command(flatten)]
    lineup: Lineup,
    #[command(flatten)]
    values: Values,
    /// Where to put the files, which take up to 2 GiB
    #[arg(long, default_value = ".")]
    directory: PathBuf,
    /// How often each server is started anew
    #[arg(long, short, default_value = "3")]
    rounds: NonZeroUsize,
}

/// A server with a file of its own, which goes when it does.
struct Tiered {
    server: Server,
    directory: TempDir,
}

impl Deref for Tiered {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Options {
    /// With the options of Loki's chart, and `more`.
    fn start(&self, template: &Template, file_mib: usize, more: &str) -> Result<Tiered> {
        let directory = tempfile::tempdir_in(&self.directory)?;
        let path = directory.path().join("flash");
        let options = format!("ext_path={}:{file_mib}m,ext_wbuf_size=16{more}", path.display());
        let needs = Needs { item_mib: 5, ..Needs::memory(64) };
        let server = Server::start(&template.clone().with(&["-o", &options]), needs)?;
        Ok(Tiered { server, directory })
    }

    /// Adds a row for each server, with the median of its rounds. The servers take turns.
    fn compare(
        &self,
        (table, case): (&mut Table<4>, &str),
        show: impl Fn(f64) -> String,
        measure: impl Fn(&Template) -> Result<f64>,
    ) -> Result<()> {
        let templates = self.lineup.templates()?;
        let mut figures = vec![Vec::new(); templates.len()];
        for _ in 0..self.rounds.get() {
            for (template, figures) in templates.iter().zip(&mut figures) {
                figures.push(measure(template)?);
            }
        }
        for (template, figures) in templates.into_iter().zip(figures) {
            let (spread, middle) = (range(&figures, &show), show(median(figures)));
            eprintln!("{case}: {} {middle}", template.name);
            table.push([case.into(), template.name, middle, spread]);
        }
        Ok(())
    }
}

pub fn run(options: &Options) -> Result<()> {
    let heading = match options.part {
        Part::Burst => "Share kept",
        Part::Held => "Values held",
        Part::Reads => "CPU µs a read",
        Part::Bystander => "p99 µs",
    };
    let table = &mut Table::new(2, ["Case", "Server", heading, "Range of rounds"]);
    match options.part {
        Part::Burst => bursts(options, table)?,
        Part::Held => {
            for records in options.values.load()? {
                let held = |it: &_| options.start(it, SMALL_FILE_MIB, ",ext_page_size=16");
                let measure = |it: &_| held(it)?.measure(|server| hold(server, &records));
                options.compare((table, &records.name), grouped, measure)?;
            }
        }
        Part::Reads => reads(options, table)?,
        Part::Bystander => bystanders(options, table)?,
    }
    print!("{table}");
    Ok(())
}

fn bursts(options: &Options, table: &mut Table<4>) -> Result<()> {
    for (bytes, count) in BURSTS {
        let burst = |server: &Server| {
            let (mut connection, started) = (server.connect()?, Instant::now());
            connection.fill(count, bytes)?;
            let rate = bytes as f64 * f64::from(count) / started.elapsed().as_secs_f64() / 1e6;
            let kept = connection.count_present(count, bytes)?;
            let resident = machine::peak_resident_mib(server.pid())?;
            eprintln!("{}: written at {rate:.0} MB/s, {resident:.0} MiB resident", server.name());
            Ok(f64::from(kept) / f64::from(count))
        };
        let case = format!("{} of {} B", grouped(count), grouped(bytes as f64));
        let measure = |template: &_| options.start(template, 2048, "")?.measure(burst);
        options.compare((table, &case), |share| format!("{share:.2}"), measure)?;
    }
    Ok(())
}

fn hold(server: &Server, records: &Records) -> Result<f64> {
    let count = ((SMALL_FILE_MIB * REAL_OVERFILL) << 20) / records.mean_bytes();
    let (count, mut connection) = (u32::try_from(count)?, server.connect()?);
    store_gently(&mut connection, count, |id| records.item(id))?;
    Ok(connection.count_items(count, |id| records.item(id))?.into())
}

fn store_gently(connection: &mut Connection, count: u32, item: impl Fn(u32) -> Item) -> Result<()> {
    let (started, mut bytes) = (Instant::now(), 0.0);
    for ids in in_bulk(count, item(0).value_bytes()) {
        bytes +=
            connection.exchange(|batch| ids.for_each(|id| batch.set(item(id))))?.requests().len()
                as f64;
        let due = Duration::from_secs_f64(bytes / GENTLE_BYTES_PER_SECOND);
        sleep(due.saturating_sub(started.elapsed()));
    }
    sleep(SETTLING);
    Ok(())
}

fn reads(options: &Options, table: &mut Table<4>) -> Result<()> {
    let cores = Cores::claim()?;
    for (bytes, count) in READS {
        for (source, is_cached) in [("the disk", false), ("the page cache", true)] {
            let measure = |template: &Template| {
                let variable = ("MEMGLASS_FLASH_PAGE_CACHE", is_cached.to_string());
                let template = &template.clone().with_variable(variable.0, &variable.1);
                let start = || options.start(template, 1024, ",ext_item_age=0,ext_recache_rate=0");
                let tiered = cores.on_server_core(start)?;
                tiered.measure(|_| cost_of_a_read(&tiered, (bytes, count), is_cached))
            };
            let case = format!("{} B from {source}", grouped(bytes as f64));
            options.compare((table, &case), |micros| format!("{micros:.1}"), measure)?;
        }
    }
    Ok(())
}

/// Reads some values once each, in a random order. Unless they are to be cached, they lie so far
/// apart that no read brings another's block into the page cache.
fn cost_of_a_read(tiered: &Tiered, (bytes, count): (usize, u32), is_cached: bool) -> Result<f64> {
    store_gently(&mut tiered.connect()?, count, |id| Item::new(id, bytes))?;
    let file = File::open(tiered.directory.path().join("flash"))?;
    file.sync_all()?;
    if !is_cached {
        posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
    }
    // The latest may still be in a write buffer.
    let mut ids: Vec<_> = (0..count * 3 / 4).step_by(8192_usize.div_ceil(bytes)).collect();
    Rng::with_seed(1).shuffle(&mut ids);
    let (total, mut crowd) = (ids.len(), Crowd::connect(tiered, READERS)?);
    let before = machine::cpu_time(tiered.pid())?;
    let misses = crowd.run(
        |_, batch| ids.pop().map(|id| batch.get([Item::new(id, bytes)])).is_some(),
        |_, _| (),
    )?;
    ensure!(misses < total / 10, "{misses} of {total} reads have missed");
    Ok((machine::cpu_time(tiered.pid())? - before).as_secs_f64() * 1e6 / (total - misses) as f64)
}

/// The other clients read and write values of 20 KB. Without flash, memory has room for them all.
fn bystanders(options: &Options, table: &mut Table<4>) -> Result<()> {
    let (bytes, count) = READS[1];
    let watch = |server: &Server| {
        let hot = |id| Item::in_family("hot", id % HOT_KEYS, Value::Random(100));
        store_gently(&mut server.connect()?, count, |id| Item::new(id, bytes))?;
        server.connect()?.store_items(HOT_KEYS, hot)?;
        let (started, mut random) = (Instant::now(), Rng::with_seed(1));
        let (mut waits, mut others) = (Histogram::<u64>::new_with_max(10_000_000, 3)?, 0);
        let ask = |client, batch: &mut Batch| {
            let id = random.u32(..count);
            match client {
                0 => batch.get([hot(id)]),
                1 | 2 => batch.set(Item::new(id, bytes)),
                _ => batch.get([Item::new(id, bytes)]),
            }
            started.elapsed() < BYSTANDING
        };
        Crowd::connect(server, 1 + READERS)?.run(ask, |client, waited| match client {
            0 => waits.saturating_record(waited.as_micros() as u64),
            _ => others += 1,
        })?;
        eprintln!("{}: {others} requests of other clients", server.name());
        Ok(waits.value_at_quantile(0.99) as f64)
    };
    let in_memory = |template: &_| Server::start(template, Needs::memory(512))?.measure(watch);
    options.compare((table, "Without flash"), grouped, in_memory)?;
    let on_flash = |template: &_| options.start(template, 2048, "")?.measure(watch);
    options.compare((table, "With flash"), grouped, on_flash)
}

/// Clients with one request in flight each.
struct Crowd {
    poll: Poll,
    connections: Vec<Connection>,
}

impl Crowd {
    fn connect(server: &Server, count: usize) -> Result<Self> {
        let poll = Poll::new()?;
        let connect = |client| {
            let connection = server.connect()?;
            connection.register(&poll, Token(client)).map(|()| connection)
        };
        let connections = (0..count).map(connect).collect::<Result<_>>()?;
        Ok(Self { poll, connections })
    }

    /// Each client goes on until `ask` returns false for it. Returns the misses.
    fn run(
        &mut self,
        mut ask: impl FnMut(usize, &mut Batch) -> bool,
        mut answered: impl FnMut(usize, Duration),
    ) -> Result<usize> {
        let (mut events, mut misses) = (Events::with_capacity(self.connections.len()), 0);
        let mut go_on = |client, connection: &mut Connection| {
            connection.start(|batch| {
                if !ask(client, batch) {
                    batch.clear()
                }
            })
        };
        self.connections.iter_mut().enumerate().try_for_each(|(client, it)| go_on(client, it))?;
        while !self.connections.iter().all(|connection| connection.batch().is_answered()) {
            self.poll.poll(&mut events, Some(crate::client::REPLY_TIMEOUT))?;
            ensure!(!events.is_empty(), "the server has stopped answering");
            for Token(client) in events.iter().map(|event| event.token()) {
                let connection = &mut self.connections[client];
                if !connection.batch().is_answered() && connection.advance()? {
                    answered(client, connection.waited());
                    misses += connection.batch().missed().len();
                    go_on(client, connection)?;
                }
            }
        }
        Ok(misses)
    }
}
