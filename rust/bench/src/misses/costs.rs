//! `costs`: the time that an application loses to misses, when some values are dearer than others.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::client::{Item, Value};
use crate::server::Server;
use crate::sizes::log_uniform;
use crate::table::{Table, grouped};
use crate::template::{Lineup, Needs};
use crate::zipf::Zipf;

/// Each family's name, how many keys in 20 it has, and the milliseconds that a load takes.
const FAMILIES: [(&str, u32, u64); 3] = [("row", 14, 1), ("list", 5, 20), ("report", 1, 500)];
const KEYS: u32 = 200_000;
const MEMORY_MIB: u32 = 32;
const BATCH_READS: usize = 50;
const BATCH_INTERVAL: Duration = Duration::from_micros(500);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lineup: Lineup,
    /// The reads that are counted, after as many to warm up
    #[arg(long, default_value_t = 750_000)]
    reads: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let mut table = Table::new(
        1,
        ["Server", "Miss ratio", "Loads of 1, 20 and 500 ms", "Seconds lost", "× the first"],
    );
    let mut first = None;
    for template in options.lineup.templates()? {
        let server = Server::start(&template, Needs::memory(MEMORY_MIB))?;
        let loads = server.measure(|server| replay(server, options.reads))?;
        let lost_ms: u64 = loads.iter().zip(FAMILIES).map(|(loads, (.., ms))| loads * ms).sum();
        table.push([
            template.name,
            format!("{:.4}", loads.iter().sum::<u64>() as f64 / options.reads as f64),
            loads.map(|count| grouped(count as f64)).join("; "),
            grouped(lost_ms as f64 / 1e3),
            format!("{:.2}", lost_ms as f64 / *first.get_or_insert(lost_ms) as f64),
        ]);
    }
    print!("{table}");
    Ok(())
}

/// Returns each family's loads. A key that is being loaded is not asked for meanwhile.
fn replay(server: &Server, reads: usize) -> Result<[u64; FAMILIES.len()]> {
    let (mut connection, zipf) = (server.connect()?, Zipf::new(KEYS, 0.9));
    let (mut rng, mut loading, mut loads) = (Rng::with_seed(1), HashSet::new(), [0; _]);
    let mut fills = FAMILIES.map(|_| VecDeque::<(Instant, Item)>::new());
    for done in (0..2 * reads).step_by(BATCH_READS) {
        let now = Instant::now();
        let answered = connection.exchange(|batch| {
            for queue in &mut fills {
                for (_, item) in queue.drain(..queue.partition_point(|&(due, _)| due <= now)) {
                    loading.remove(&item.id);
                    batch.set(item);
                }
            }
            let ids = (0..BATCH_READS).map(|_| zipf.draw(&mut rng));
            batch.get(ids.filter(|id| !loading.contains(id)).map(item));
        })?;
        for &item in answered.missed().iter().filter(|item| loading.insert(item.id)) {
            let family = family_of(item.id);
            fills[family].push_back((now + Duration::from_millis(FAMILIES[family].2), item));
            loads[family] += u64::from(done >= reads);
        }
        std::thread::sleep(BATCH_INTERVAL.saturating_sub(now.elapsed()));
    }
    Ok(loads)
}

fn family_of(id: u32) -> usize {
    let mut shares = 0;
    let is_its = |&(_, share, _): &(_, u32, _)| {
        shares += share;
        id % 20 < shares
    };
    FAMILIES.iter().position(is_its).expect("the shares add up to 20")
}

fn item(id: u32) -> Item {
    Item::in_family(FAMILIES[family_of(id)].0, id, Value::Random(log_uniform(200, 4_000)(id)))
}
