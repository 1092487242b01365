//! `commands`: what each of memglass's own commands and dashboard pages costs on a large, full cache.

use std::num::NonZeroUsize;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bystander::Bystander;
use crate::client::{Item, KEY_BYTES, Value};
use crate::dashboard::Dashboard;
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
const PAGES: [&str; 2] = ["/", "/key?key=login:00000000000000"];
/// The dashboard asks its servers in the background, every 2 seconds.
const POLLING: Duration = Duration::from_millis(2500);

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
        let mut add_row = |name: &str, run: &(dyn Fn() -> Result<()> + Sync)| -> Result<()> {
            eprintln!("{name}");
            let time = |_| time(run, &mut bystander);
            let seconds: Vec<_> = (0..options.rounds.get()).map(time).collect::<Result<_>>()?;
            let show = |seconds| format!("{seconds:.3}");
            let ([.., worst, over], range) = (bystander.report(), range(&seconds, show));
            table.push([name.into(), show(median(seconds)), range, worst, over]);
            Ok(())
        };
        let address = server.address();
        for words in &options.commands {
            add_row(words, &|| run_command(&options.memglass, words, &address))?;
        }
        let dashboard = Dashboard::start(&options.memglass, server)?;
        add_row("dashboard, polling", &|| {
            thread::sleep(POLLING);
            Ok(())
        })?;
        for path in PAGES {
            add_row(&format!("dashboard, {path}"), &|| dashboard.get(path))?;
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

fn run_command(memglass: &Memglass, words: &str, address: &str) -> Result<()> {
    let mut command = memglass.client(words, address)?;
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot run `{words}`"))?;
    ensure!(status.success(), "`{words}` ended with {status}");
    Ok(())
}

/// The seconds that `run` takes, while the bystander watches.
fn time(run: &(dyn Fn() -> Result<()> + Sync), bystander: &mut Bystander) -> Result<f64> {
    thread::scope(|scope| {
        let started = Instant::now();
        let runner = scope.spawn(move || run().map(|()| started.elapsed().as_secs_f64()));
        bystander.watch(|| Ok(runner.is_finished()))?;
        runner.join().expect("it does not panic")
    })
}
