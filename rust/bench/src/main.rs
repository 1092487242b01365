//! Benchmarks for memglass and any other server that speaks memcached's protocols.
//!
//! Each subcommand is one module. They start their own servers on loopback, report progress on
//! standard error and print a Markdown table on standard output. rust/bench/README.md defines
//! the workloads.

mod audit;
mod bystander;
mod certificate;
mod client;
mod commands;
mod dashboard;
mod flash;
mod floor;
mod held;
mod log;
mod machine;
mod misses;
mod pair;
mod process;
mod records;
mod restart;
mod rules;
mod server;
mod sizes;
mod soak;
mod speed;
mod spread;
mod stall;
mod svg;
mod sweep;
mod table;
mod template;
mod threads;
mod turns;
mod xz;
mod zipf;

use anyhow::Result;
use clap::Parser;

/// Measure memglass beside other memcached-protocol servers.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Server CPU time per key, and p99 latency, in alternating rounds
    Speed(speed::Options),
    /// The ratio of two servers' CPU time, to within a few percent
    Pair(pair::Options),
    /// The ratio of two servers' CPU time, over many sizes, protocols and transports
    Sweep(sweep::Options),
    /// Miss ratios of a look-aside cache, on generated workloads and trace files
    Misses(misses::Options),
    /// The time lost to misses, when families take 1, 20 and 500 ms to rebuild
    Costs(misses::costs::Options),
    /// The estimates of `memglass size`, beside servers really run at those sizes
    Size(misses::size::Options),
    /// Items held in a given memory limit, and peak resident memory
    Held(held::Options),
    /// A bystander's worst wait while the index grows, a flush lands and a large value comes
    Stall(stall::Options),
    /// A long run of changing traffic, with every value checked
    Soak(soak::Options),
    /// What memglass's own commands and pages cost on a large, full cache
    Commands(commands::Options),
    /// Events a second into the audit log, and what a slow plugin costs writers
    Audit(audit::Options),
    /// How fast `memglass log` searches an audit log
    Log(log::Options),
    /// What a hundred rules cost in CPU time, on the pipelined workload
    Rules(rules::Options),
    /// How fast memglass saves and loads a snapshot
    Restart(restart::Options),
    /// What a flash tier keeps, and what its reads cost
    Flash(flash::Options),
    /// How the store alone scales from one thread to several
    Threads(threads::Options),
    /// Serve canned replies on loopback: the cost of the sockets alone
    Floor(floor::Options),
}

fn main() -> Result<()> {
    let command = Command::parse();
    machine::raise_file_limit()?;
    match command {
        Command::Speed(options) => speed::run(&options),
        Command::Pair(options) => pair::run(&options),
        Command::Sweep(options) => sweep::run(&options),
        Command::Misses(options) => misses::run(&options),
        Command::Costs(options) => misses::costs::run(&options),
        Command::Size(options) => misses::size::run(&options),
        Command::Held(options) => held::run(&options),
        Command::Stall(options) => stall::run(&options),
        Command::Soak(options) => soak::run(&options),
        Command::Commands(options) => commands::run(&options),
        Command::Audit(options) => audit::run(&options),
        Command::Log(options) => log::run(&options),
        Command::Rules(options) => rules::run(&options),
        Command::Restart(options) => restart::run(&options),
        Command::Flash(options) => flash::run(&options),
        Command::Threads(options) => threads::run(&options),
        Command::Floor(options) => floor::run(&options),
    }
}
