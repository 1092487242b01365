//! `restart`: how long a warm restart keeps the cache away, timed from outside the process.

use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::server::Server;
use crate::table::{Table, grouped};
use crate::template::{Memglass, Needs};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    /// Items to keep; the snapshot goes under $TMPDIR
    #[arg(long, default_value = "1000000")]
    items: NonZeroU32,
    /// The size of their values
    #[arg(long, default_value_t = 1_000)]
    value_bytes: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let (items, value_bytes) = (options.items.get(), options.value_bytes);
    let directory = tempfile::tempdir()?;
    let snapshot = directory.path().join("snapshot");
    let template = options.memglass.template()?.with(&["-e", &snapshot.to_string_lossy()]);
    // Ample, so that nothing is evicted.
    let memory_mib = 64 + ((items as usize * (2 * value_bytes + 128)) >> 20) as u32;
    let start = || Server::start(&template, Needs::memory(memory_mib));

    let (server, cold_seconds) = timed(start)?;
    eprintln!("storing {} items", grouped(items));
    server.measure(|server| server.connect()?.fill(items, value_bytes))?;
    eprintln!("saving");
    let ((), save_seconds) = timed(|| server.stop())?;
    let megabytes = snapshot.metadata().context("no snapshot was saved")?.len() as f64 / 1e6;
    eprintln!("loading");
    let (server, load_seconds) = timed(start)?;
    let kept = server.measure(|server| server.connect()?.count_present(items, value_bytes))?;
    ensure!(kept == items, "only {kept} of {items} items came back");

    let mut table = Table::new(1, ["Step", "Snapshot MB", "Seconds", "MB/s"]);
    for (step, megabytes, seconds) in [
        ("start empty", 0.0, cold_seconds),
        ("save and exit", megabytes, save_seconds),
        ("start and load", megabytes, load_seconds),
    ] {
        let rate = grouped(megabytes / seconds);
        table.push([step.into(), grouped(megabytes), format!("{seconds:.2}"), rate]);
    }
    print!("{table}");
    Ok(())
}

fn timed<T>(step: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let started = Instant::now();
    Ok((step()?, started.elapsed().as_secs_f64()))
}
