//! `audit`: how many events a second reach the audit log under a burst of writes, and what a slow
//! plugin costs such a burst.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::num::NonZeroU32;
use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};

use crate::server::Server;
use crate::spread::median;
use crate::table::{Table, grouped};
use crate::template::{Memglass, Needs, Template};

const VALUE_BYTES: usize = 100;

/// Sleeps over every batch, and at the stop writes down how many events it had.
const SLOW_PLUGIN: &str = r#"
import pathlib, time

class Slow:
    def __init__(self, pause_ms, report):
        self.pause, self.report, self.events = pause_ms / 1000, pathlib.Path(report), 0

    def on_events(self, events):
        time.sleep(self.pause)
        self.events += len(events)

    def close(self):
        self.report.write_text(str(self.events))
"#;

/// The arguments of `audit`.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    /// Pipelined sets to send; the log goes under $TMPDIR
    #[arg(long, default_value = "2000000")]
    writes: NonZeroU32,
    /// Pipelined sets to send with and without a slow plugin
    #[arg(long, default_value = "600000")]
    plugin_writes: NonZeroU32,
    /// How long that plugin sleeps over each batch
    #[arg(long, default_value = "20")]
    plugin_pause_ms: u32,
    /// Bursts with and without it, of which the median is given
    #[arg(long, default_value = "3")]
    rounds: NonZeroU32,
}

/// Prints a table for each measurement, and fails if an event was lost.
pub fn run(options: &Options) -> Result<()> {
    measure_audit_log(options)?;
    println!();
    measure_slow_plugin(options)
}

/// 256 bytes an item is ample, so there are no evictions among the events.
fn room_for(writes: u32) -> Needs {
    Needs::memory(64 + writes / 4096)
}

fn measure_audit_log(options: &Options) -> Result<()> {
    let writes = options.writes.get();
    let directory = tempfile::tempdir()?;
    let log = directory.path().join("audit.jsonl");
    let template = options.memglass.template()?.with(&["--audit-log", &log.to_string_lossy()]);
    let server = Server::start(&template, room_for(writes))?;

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

fn measure_slow_plugin(options: &Options) -> Result<()> {
    let writes = options.plugin_writes.get();
    let directory = tempfile::tempdir()?;
    let report = directory.path().join("events");
    let with_plugin = with_slow_plugin(options, directory.path(), &report)?;

    let (mut alone, mut beside, mut fewest_events) = (Vec::new(), Vec::new(), u32::MAX);
    for round in 1..=options.rounds.get() {
        eprintln!("round {round}: {} writes without and with a slow plugin", grouped(writes));
        alone.push(time_burst(&options.memglass.template()?, writes)?);
        fs::write(&report, "0")?;
        beside.push(time_burst(&with_plugin, writes)?);
        fewest_events = fewest_events.min(fs::read_to_string(&report)?.parse()?);
    }
    let (alone, beside) = (median(alone), median(beside));
    let columns = ["Writes", "Seconds alone", "With a slow plugin", "Ratio", "Events it had"];
    let mut table = Table::new(0, columns);
    table.push([
        grouped(writes),
        format!("{alone:.3}"),
        format!("{beside:.3}"),
        format!("{:.2}", beside / alone),
        grouped(fewest_events),
    ]);
    print!("{table}");
    ensure!(fewest_events == writes, "the plugin should have one event for each write");
    Ok(())
}

fn with_slow_plugin(options: &Options, directory: &Path, report: &Path) -> Result<Template> {
    fs::write(directory.join("slow.py"), SLOW_PLUGIN)?;
    let config = directory.join("memglass.toml");
    let keywords = format!("pause_ms = {}, report = {report:?}", options.plugin_pause_ms);
    fs::write(&config, format!("[[plugins]]\nplugin = 'slow:Slow'\noptions = {{ {keywords} }}\n"))?;
    let template = options.memglass.template()?.with(&["--config", &config.to_string_lossy()]);
    Ok(template.with_variable("PYTHONPATH", &directory.to_string_lossy()))
}

/// Seconds until the last write is answered. The stop that follows delivers what is pending.
fn time_burst(template: &Template, writes: u32) -> Result<f64> {
    let server = Server::start(template, room_for(writes))?;
    let started = Instant::now();
    server.measure(|server| server.connect()?.fill(writes, VALUE_BYTES))?;
    let seconds = started.elapsed().as_secs_f64();
    server.stop()?;
    Ok(seconds)
}
