//! `threads`: how the store alone scales, with no sockets in the way.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use memglass_journal::Origin;
use memglass_store::{Call, Client, Config, Fetch, Now, Output, Store, Write};

use crate::table::{Table, grouped};
use crate::zipf::Zipf;

const KEYS: u32 = 500_000;
const VALUE: [u8; 100] = [b'v'; 100];
const NOW: Now = Now { ms: Now::START_MS, unix_us: 1_800_000_000_000_000 };
/// Keys are drawn beforehand, so that drawing them is not measured.
const DRAWS: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// The number of threads to compare with one
    #[arg(long, short, default_value_t = 2)]
    threads: usize,
    #[arg(long, short, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

pub fn run(options: &Options) -> Result<()> {
    let store = Store::new(Config { memory_bytes: 1 << 30, ..Config::default() }, NOW)?;
    let mut client = new_client(&store);
    (0..KEYS).for_each(|id| operate(&store, &mut client, &key(id), true, &mut Vec::new()));

    let (zipf, mut random) = (Zipf::new(KEYS, 1.0), Rng::with_seed(1));
    let mut table = Table::new(1, ["Keys", "1 thread, ops/s", "All threads, ops/s", "Ratio"]);
    for name in ["uniform", "Zipf 1.0", "one hot key, only read"] {
        let mut draw = |_| match name {
            "uniform" => key(random.u32(..KEYS)),
            "Zipf 1.0" => key(zipf.draw(&mut random)),
            _ => key(0),
        };
        let draws: Vec<Vec<_>> =
            (0..options.threads.max(1)).map(|_| (0..DRAWS).map(&mut draw).collect()).collect();
        let writes = !name.ends_with("only read");
        let mut rounds: Vec<_> = (0..options.rounds)
            .map(|_| (rate(&store, &draws[..1], writes), rate(&store, &draws, writes)))
            .collect();
        rounds.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
        let (one, all) = rounds[rounds.len() / 2];
        eprintln!("{name}: {:.2}", all / one);
        table.push([name.into(), grouped(one), grouped(all), format!("{:.2}", all / one)]);
    }
    print!("{table}");
    Ok(())
}

/// Operations a second, with a thread for each list of keys. With `writes`, one in ten is a set.
fn rate(store: &Store, draws: &[Vec<[u8; 20]>], writes: bool) -> f64 {
    let work = |keys: &[[u8; 20]]| {
        let (mut client, mut out, started) = (new_client(store), Vec::new(), Instant::now());
        let mut done = 0;
        for batch in keys
            .chunks_exact(100)
            .cycle()
            .take_while(|_| started.elapsed() < Duration::from_millis(500))
        {
            for (n, key) in batch.iter().enumerate() {
                operate(store, &mut client, key, writes && n % 10 == 0, &mut out);
            }
            done += batch.len();
        }
        done as f64 / started.elapsed().as_secs_f64()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = draws.iter().map(|keys| scope.spawn(|| work(keys))).collect();
        threads.into_iter().map(|thread| thread.join().expect("the store does not panic")).sum()
    })
}

fn operate(store: &Store, client: &mut Client, key: &[u8], is_set: bool, out: &mut Vec<u8>) {
    let (key, call) = (store.key(key), &mut Call { client, now: NOW, silent: false });
    if is_set {
        store.write(key, &Write { value: &VALUE, ..Write::default() }, call);
    } else {
        out.clear();
        store.fetch(key, &Fetch::default(), call, &mut Output::new(out, usize::MAX), |out, hit| {
            out.push_value(hit.item)
        });
        assert_eq!(black_box(out), &VALUE);
    }
}

fn new_client(store: &Store) -> Client {
    Client::new(Origin::new(store.writers().id(b"bench"), None, 0))
}

fn key(id: u32) -> [u8; 20] {
    format!("key:{id:016}").into_bytes().try_into().expect("20 bytes")
}
