//! What the benchmarks ask of Linux: cores, descriptors, and a process's CPU time and memory.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// One core for the load and another for the server.
#[derive(Clone, Copy)]
pub struct Cores {
    generator: usize,
    server: usize,
}

impl Cores {
    /// Takes the first two cores that this process may use, and moves to the generator's.
    pub fn claim() -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let (Some(generator), Some(server)) = (cores.next(), cores.next()) else {
            bail!("this measurement needs two cores, and only one is available");
        };
        pin(generator)?;
        Ok(Self { generator, server })
    }

    /// A process that `start` spawns inherits the server's core, for all of its threads.
    pub fn on_server_core<T>(self, start: impl FnOnce() -> Result<T>) -> Result<T> {
        pin(self.server)?;
        let started = start();
        pin(self.generator)?;
        started
    }
}

fn pin(core: usize) -> Result<()> {
    let mut set = CpuSet::new();
    set.set(core)?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

/// The usual soft limit of 1,024 is too low for 10,000 connections. Servers inherit the new one.
pub fn raise_file_limit() -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

/// User and system time of all threads, to the nanosecond.
pub fn cpu_time(process: Pid) -> Result<Duration> {
    Ok(nix::time::clock_getcpuclockid(process)?.now()?.into())
}

pub fn resident_mib(process: Pid) -> Result<f64> {
    status_mib(process, "VmRSS:")
}

pub fn peak_resident_mib(process: Pid) -> Result<f64> {
    status_mib(process, "VmHWM:")
}

fn status_mib(process: Pid, name: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let field = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    Ok(field.context("the server has exited")?.trim().parse::<f64>()? / 1024.0)
}
