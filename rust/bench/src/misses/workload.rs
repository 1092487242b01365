//! The generated miss workloads. Each is the same on every run.

use fastrand::Rng;

use crate::client::Item;
use crate::zipf::Zipf;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    /// A get, followed by a set if it misses.
    Read(Item),
    Write(Item),
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Workload {
    Skewed,
    Scanned,
    ReadLater,
    Resized,
}

impl Workload {
    pub fn generate(self) -> (&'static str, Vec<Request>) {
        let rng = &mut Rng::with_seed(1);
        match self {
            Self::Skewed => ("skewed", skewed(rng)),
            Self::Scanned => ("scanned", scanned(rng)),
            Self::ReadLater => ("read_later", read_later(rng)),
            Self::Resized => ("resized", resized(rng)),
        }
    }
}

/// A few popular keys and a long tail, in sizes spread log-uniformly from 50 to 4,000 bytes.
fn skewed(rng: &mut Rng) -> Vec<Request> {
    const KEYS: u32 = 1_000_000;
    let sizes: Vec<_> = (0..KEYS).map(|_| (50.0 * 80_f64.powf(rng.f64())) as usize).collect();
    let zipf = Zipf::new(KEYS, 1.0);
    let ids = (0..1_200_000).map(|_| zipf.draw(rng));
    ids.map(|id| Request::Read(Item::new(id, sizes[id as usize]))).collect()
}

/// Popular keys, interrupted by scans of more new keys than 64 MiB holds.
fn scanned(rng: &mut Rng) -> Vec<Request> {
    const KEYS: u32 = 400_000;
    let read = |id| Request::Read(Item::new(id, 1_000));
    let zipf = Zipf::new(KEYS, 0.9);
    let mut new_ids = KEYS..;
    let mut requests = Vec::new();
    for _ in 0..7 {
        requests.extend((0..100_000).map(|_| read(zipf.draw(rng))));
        requests.extend(new_ids.by_ref().take(80_000).map(read));
    }
    requests
}

/// Shopping carts: each is written, and read once, 100 to 40,000 writes later.
fn read_later(rng: &mut Rng) -> Vec<Request> {
    let mut timed = Vec::new();
    for id in 0..500_000 {
        let item = Item::new(id, 1_000);
        timed.push((id, Request::Write(item)));
        timed.push((id + rng.u32(100..=40_000), Request::Read(item)));
    }
    timed.sort_by_key(|&(time, _)| time);
    timed.into_iter().map(|(_, request)| request).collect()
}

/// The cache fills with small values, and then only large ones are wanted.
fn resized(rng: &mut Rng) -> Vec<Request> {
    const SMALL: u32 = 600_000;
    let writes = (0..SMALL).map(|id| Request::Write(Item::new(id, 100)));
    let reads = (0..60_000).map(|_| Request::Read(Item::new(SMALL + rng.u32(..4_000), 10_000)));
    writes.chain(reads).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cart_is_read_once_and_in_its_window() {
        let (mut written, mut read) = (0, std::collections::HashSet::new());
        for request in read_later(&mut Rng::with_seed(1)) {
            match request {
                Request::Write(_) => written += 1,
                Request::Read(Item { id, .. }) => {
                    assert!(read.insert(id));
                    assert!((100..=40_000).contains(&(written - id)) || written == 500_000);
                }
            }
        }
        assert_eq!(read.len(), 500_000);
    }
}
