//! The named miss workloads. Each is the same on every run.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;

use super::script::Request::{self, Read, Write};
use super::script::Script;
use super::trace::{Sizes, Trace};
use crate::records::{self, Records};
use crate::sizes::{fraction, log_uniform};
use crate::zipf::Zipf;

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    Flood,
    Skewed,
    Scanned,
    #[value(name = "read_later")]
    ReadLater,
    Carts,
    Resized,
    Web12,
    OrmBusy,
    OrmSized,
    Twitter,
    Records,
}

/// The files that some workloads are made from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub traces: Option<&'a Path>,
    pub records: &'a [Records],
}

impl Workload {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// Fails if the workload needs files that were not given.
    pub fn check(self, sources: Sources) -> Result<()> {
        let is_traced =
            matches!(self, Self::Web12 | Self::OrmBusy | Self::OrmSized | Self::Twitter);
        ensure!(!is_traced || sources.traces.is_some(), "{} needs --traces", self.name());
        ensure!(
            !matches!(self, Self::Records) || !sources.records.is_empty(),
            "records needs --values"
        );
        Ok(())
    }

    pub fn script(self, sources: Sources<'_>) -> Result<Script<'_>> {
        let rng = &mut Rng::with_seed(1);
        let path = |file| Ok::<_, anyhow::Error>(sources.traces.context("no --traces")?.join(file));
        let trace = |file, sizes, max_reads| Trace { path: path(file)?, sizes, max_reads }.load();
        let orm = |sizes| trace("orm-busy.trace.xz", sizes, 1_000_000);
        let script = match self {
            Self::Flood => flood(rng),
            Self::Skewed => {
                Script::new(popular(1_000_000, 1.0, 1_200_000, rng), log_uniform(50, 4_000))
            }
            Self::Scanned => Script::new(scanned(rng), |_| 1_000),
            Self::ReadLater => Script::new(read_later(rng), |_| 1_000),
            Self::Carts => Script::new(read_later(rng), log_uniform(100, 3_500)),
            Self::Resized => resized(rng),
            Self::Web12 => trace("web12.trace.xz", Sizes::LogUniform(20_000, 20_000), usize::MAX)?,
            Self::OrmBusy => orm(Sizes::LogUniform(10_000, 10_000))?,
            Self::OrmSized => orm(Sizes::LogUniform(200, 60_000))?,
            Self::Twitter => {
                let sizes = Sizes::File(path("twitter52.sizes.xz")?);
                Script { memory_mib: 32, ..trace("twitter52.trace.xz", sizes, usize::MAX)? }
            }
            Self::Records => Script {
                name: String::new(),
                memory_mib: 32,
                requests: popular(400_000, 0.9, 2_000_000, rng),
                item: Box::new(move |id| records::interleaved(sources.records, id)),
            },
        };
        Ok(Script { name: self.name(), ..script })
    }
}

/// Small logins in use, beside large pages that nobody reads. Their keys look alike.
fn flood<'a>(rng: &mut Rng) -> Script<'a> {
    const LOGINS: u32 = 20_000;
    let mut requests: Vec<_> = (0..LOGINS).map(Write).collect();
    for page in (LOGINS..).take(12_000) {
        requests.push(Write(page));
        requests.extend((0..3).map(|_| Read(rng.u32(..LOGINS))));
    }
    Script::new(requests, |id| {
        if id < LOGINS { 300 } else { 20_000 + (80_000.0 * fraction(id)) as usize }
    })
}

/// A few popular keys and a long tail.
fn popular(keys: u32, exponent: f64, reads: usize, rng: &mut Rng) -> Vec<Request> {
    let zipf = Zipf::new(keys, exponent);
    (0..reads).map(|_| Read(zipf.draw(rng))).collect()
}

/// Popular keys, interrupted by scans of more new keys than 64 MiB holds.
fn scanned(rng: &mut Rng) -> Vec<Request> {
    const KEYS: u32 = 400_000;
    let mut new_ids = KEYS..;
    let mut requests = Vec::new();
    for _ in 0..7 {
        requests.extend(popular(KEYS, 0.9, 100_000, rng));
        requests.extend(new_ids.by_ref().take(80_000).map(Read));
    }
    requests
}

/// Shopping carts: each is written, and read once, 100 to 40,000 writes later.
fn read_later(rng: &mut Rng) -> Vec<Request> {
    let mut timed = Vec::new();
    for id in 0..500_000 {
        timed.push((id, Write(id)));
        timed.push((id + rng.u32(100..=40_000), Read(id)));
    }
    timed.sort_by_key(|&(time, _)| time);
    timed.into_iter().map(|(_, request)| request).collect()
}

/// The cache fills with small values, and then only large ones are wanted.
fn resized<'a>(rng: &mut Rng) -> Script<'a> {
    const SMALL: u32 = 600_000;
    let reads = (0..60_000).map(|_| Read(SMALL + rng.u32(..4_000)));
    let requests = (0..SMALL).map(Write).chain(reads).collect();
    Script::new(requests, |id| if id < SMALL { 100 } else { 10_000 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cart_is_read_once_and_in_its_window() {
        let (mut written, mut read) = (0, std::collections::HashSet::new());
        for request in read_later(&mut Rng::with_seed(1)) {
            match request {
                Write(_) => written += 1,
                Read(id) => {
                    assert!(read.insert(id));
                    assert!((100..=40_000).contains(&(written - id)) || written == 500_000);
                }
            }
        }
        assert_eq!(read.len(), 500_000);
    }
}
