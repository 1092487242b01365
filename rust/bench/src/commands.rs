//! `commands`: what each of memglass's own commands costs on a large, full cache.

use std::num::NonZeroUsize;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::bystander::Bystander;
use crate::client::{Item, KEY_BYTES, Value};
use crate::machine;
use crate::server::Server;
use crate::spread::{median, range};
use crate::table::{Table, grouped};
use crate::template::{Memglass, Needs};

/// Each family and the size of its values. Keys take turns among them.
const FAMILIES: [(&str, usize); 4] =
    [("login", 30), ("cart", 100), ("user", 300), ("product", 600)];
const COMMANDS: [&str; 9] = [
    "ping",
    "stats",
    "top",
    "doctor",
    "explain login:00000000000000",
    "keys",
    "size",
    "clients",
    "delete --pattern cart:*7 --dry-run",
];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    memglass: Memglass,
    /// A command with its arguments, without `memglass` and `--server`; repeatable
    #[arg(long = "command", value_name = "WORDS", default_values = COMMANDS)]
    commands: Vec<String>,
    /// The memory limit in MiB
    #[arg(long, short, default_value_t = 4096)]
    memory: u32,
    /// Runs of each command; the table gives medians, and the worst wait of all
    #[arg(long, short, default_value = "3")]
    rounds: NonZeroUsize,
}

pub fn run(options: &Options) -> Result<()> {
    let server = Server::start(&options.memglass.template()?, Needs::memory(options.memory))?;
    let mut table = Table::new(1, ["Command", "Seconds", "Range", "Worst wait ms", "Over 10 ms"]);
    let outcome = server.measure(|server| {
        fill(server, options.memory)?;
        let mut bystander = Bystander::connect(server)?;
        for words in &options.commands {
            eprintln!("{words}");
            let time = |_| time(&options.memglass, words, server, &mut bystander);
            let seconds: Vec<_> = (0..options.rounds.get()).map(time).collect::<Result<_>>()?;
            let show = |seconds| format!("{seconds:.2}");
            let ([.., worst, over], range) = (bystander.report(), range(&seconds, show));
            table.push([words.clone(), show(median(seconds)), range, worst, over]);
        }
        eprintln!(
            "the server's peak was {} MiB",
            grouped(machine::peak_resident_mib(server.pid())?)
        );
        Ok(())
    });
    print!("{table}");
    outcome
}

/// Keys and values as large as the limit overfill it by the size of their headers.
fn fill(server: &Server, memory_mib: u32) -> Result<()> {
    let turn_bytes: usize = FAMILIES.iter().map(|(_, bytes)| KEY_BYTES + bytes).sum();
    let count = u32::try_from(((memory_mib as usize) << 20) / turn_bytes * FAMILIES.len())?;
    eprintln!("storing {} items", grouped(count));
    server.connect()?.store_items(count, |id| {
        let (family, bytes) = FAMILIES[id as usize % FAMILIES.len()];
        Item::in_family(family, id, Value::Random(bytes))
    })
}

/// The seconds from a command's launch to its exit.
fn time(
    memglass: &Memglass,
    words: &str,
    server: &Server,
    bystander: &mut Bystander,
) -> Result<f64> {
    let mut command = memglass.client(words, &server.address())?;
    let started = Instant::now();
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
    let watched = bystander.watch(|| Ok(child.try_wait()?.is_some()));
    let status = child.wait().with_context(|| format!("cannot wait for `{words}`"))?;
    watched?;
    ensure!(status.success(), "`{words}` ended with {status}");
    Ok(started.elapsed().as_secs_f64())
}
