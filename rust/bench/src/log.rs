//! `log`: how fast `memglass log` searches an audit log that a server has written.

use std::fs::File;
use std::io;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::client::{Item, Value};
use crate::server::Server;
use crate::spread::{median, range};
use crate::table::{Table, grouped};
use crate::template::{Memglass, Needs};

/// Keys take turns among these. The log redacts the first.
const FAMILIES: [&str; 4] = ["session", "cart", "user", "product"];

/// What is searched for, the command's arguments before the file, and what it must print.
const SEARCHES: [[&str; 3]; 4] = [
    ["One key", "log --key CART", "stored"],
    ["One redacted key", "log --key SESSION", "stored"],
    ["One key's story", "explain CART --log", "stored"],
    ["One operation", "log --op delete", ""],
];

/// The arguments of `log`.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    /// Events in the log, which goes under $TMPDIR; each takes about 230 bytes
    #[arg(long, default_value = "4000000")]
    events: NonZeroU32,
    /// Runs of each search, of which the median is given
    #[arg(long, short, default_value = "3")]
    rounds: NonZeroUsize,
}

/// Prints each search's rate, with the command's start included, beside that of only reading.
pub fn run(options: &Options) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let log = directory.path().join("audit.jsonl");
    write_log(options, &log)?;
    let megabytes = log.metadata()?.len() as f64 / 1e6;
    eprintln!("searching {} MB", grouped(megabytes));

    let mut table = Table::new(1, ["Search", "MB/s", "Range"]);
    let mut measure = |name: &str, work: &dyn Fn() -> Result<()>| -> Result<()> {
        let rate = |_| {
            let started = Instant::now();
            work().map(|()| megabytes / started.elapsed().as_secs_f64())
        };
        let rates: Vec<_> = (0..options.rounds.get()).map(rate).collect::<Result<_>>()?;
        let range = range(&rates, grouped);
        table.push([name.into(), grouped(median(rates)), range]);
        Ok(())
    };
    for [name, words, expected] in SEARCHES {
        let words = words.replace("SESSION", &key(0)).replace("CART", &key(1));
        measure(name, &|| search(&options.memglass, &words, &log, expected))?;
    }
    measure("Only reading the file", &|| {
        io::copy(&mut File::open(&log)?, &mut io::sink())?;
        Ok(())
    })?;
    print!("{table}");
    Ok(())
}

fn item(id: u32) -> Item {
    Item::in_family(FAMILIES[id as usize % FAMILIES.len()], id, Value::Random(10))
}

fn key(id: u32) -> String {
    String::from_utf8_lossy(&item(id).key.to_vec()).into_owned()
}

fn write_log(options: &Options, log: &Path) -> Result<()> {
    let events = options.events.get();
    let template = options.memglass.template()?.with(&["--audit-log", &log.to_string_lossy()]);
    let server = Server::start(&template, Needs::memory(64 + events / 8192))?;
    eprintln!("logging {} writes", grouped(events));
    server.measure(|server| server.connect()?.store_items(events, item))?;
    server.stop()
}

fn search(memglass: &Memglass, words: &str, log: &Path, expected: &str) -> Result<()> {
    let output = memglass.subcommand(words)?.arg(log).stdin(Stdio::null()).output()?;
    let (printed, errors) = (output.stdout.escape_ascii(), output.stderr.escape_ascii());
    ensure!(output.status.success(), "`{words}` ended with {}: {errors}", output.status);
    ensure!(printed.to_string().contains(expected), "`{words}` printed only `{printed}`");
    Ok(())
}
