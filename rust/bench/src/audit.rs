//! `audit`: how many events a second reach the audit log under a burst of writes.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::num::NonZeroU32;
use std::time::SystemTime;

use anyhow::{Result, ensure};

use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Memglass, Needs};

const VALUE_BYTES: usize = 100;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    /// Pipelined sets to send; the log goes under $TMPDIR
    #[arg(long, default_value = "2000000")]
    writes: NonZeroU32,
}

pub fn run(options: &Options) -> Result<()> {
    let writes = options.writes.get();
    let directory = tempfile::tempdir()?;
    let log = directory.path().join("audit.jsonl");
    let template = options.memglass.template()?.with(&["--audit-log", &log.to_string_lossy()]);
    // 256 bytes an item is ample, so there are no evictions among the events.
    let server = Server::start(&template, Needs::memory(64 + writes / 4096))?;

    eprintln!("sending {} writes", grouped(writes));
    let started = SystemTime::now();
    server.measure(|server| server.connect()?.fill(writes, VALUE_BYTES))?;
    let answered = SystemTime::now();
    // A clean stop writes out what is queued. The clock runs until the last write to the file.
    server.stop()?;
    let metadata = log.metadata()?;
    let seconds = metadata.modified()?.max(answered).duration_since(started)?.as_secs_f64();

    let mut events = 0;
    for line in BufReader::new(File::open(&log)?).lines() {
        events += u32::from(line?.contains(r#""op":"set""#));
    }
    let mut table = Table::new(0, ["Writes", "Events logged", "Seconds", "Events/s", "Log MB"]);
    table.push([
        grouped(writes),
        grouped(events),
        format!("{seconds:.2}"),
        grouped(f64::from(events) / seconds),
        grouped(metadata.len() as f64 / 1e6),
    ]);
    print!("{table}");
    ensure!(events == writes, "the log should hold one event for each write");
    Ok(())
}
