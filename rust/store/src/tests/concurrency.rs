//! Threads that share one store while it evicts, compresses, relabels and changes size.
//!
//! Each key has one writer, who knows what it must hold unless it was evicted. Everyone else can
//! still tell a whole value from a torn one, and a newer one from an older.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;

use super::*;

const THREADS: u32 = 4;
const KEYS_PER_THREAD: u32 = 3000;
const STEPS: u32 = 40_000;

fn key_name(owner: u32, number: u32) -> String {
    format!("{}:{owner}:{number}", ["user", "page", "cart"][number as usize % 3])
}

/// The value of a version follows from its number, which the item carries as its flags.
fn value_of(key: &str, version: u32) -> Vec<u8> {
    let mut random = Rng::with_seed(version.into());
    let len = if random.u8(..50) == 0 { random.usize(..200_000) } else { random.usize(..3000) };
    // Its kind changes as the versions go up, so dictionaries are trained again.
    let mut value = [key.as_bytes(), &compression::record(version / 8000, version)].concat();
    value = value.repeat(len / value.len() + 1);
    value.truncate(len);
    value
}

fn work(store: &Store, own: u32, seed: u64) {
    let mut random = Rng::with_seed(seed + u64::from(own));
    let mut client = Client::new(Origin::new(store.writers().id(&[own as u8 + b'a']), None, 0));
    let call = &mut Call { client: &mut client, now: START, silent: false };
    // For a key of its own, the version stored. For another's, the latest seen.
    let mut versions = HashMap::new();
    for step in 1..=STEPS {
        let owner = if random.bool() { own } else { random.u32(..THREADS) };
        let popularity = random.u32(1..=KEYS_PER_THREAD);
        let name = key_name(owner, random.u32(..popularity));
        let key = store.key(name.as_bytes());
        match random.u8(..10) {
            0..5 if owner == own => {
                let write =
                    Write { value: &value_of(&name, step), flags: step, ..Write::default() };
                assert_eq!(store.write(key, &write, call).outcome, Outcome::Stored);
                versions.insert(name, step);
            }
            5 if owner == own => {
                store.delete(key, &Delete::default(), call);
                versions.remove(&name);
            }
            _ => {
                let Some((value, version, _)) = read(store, key, &Fetch::default(), call) else {
                    continue;
                };
                assert!(value == value_of(&name, version), "{name} is torn");
                match versions.insert(name, version) {
                    known if owner == own => assert_eq!(known, Some(version)),
                    seen => assert!(seen <= Some(version), "an older value came back"),
                }
            }
        }
    }
}

#[test]
fn no_thread_sees_a_torn_or_outdated_value() {
    for seed in [100, 200] {
        let config = Config { memory_bytes: 16 << 20, hash_seed: Some(seed), ..Config::default() };
        let (store, done) = (&Store::new(config, START).unwrap(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut random = Rng::with_seed(seed);
                while !done.load(Relaxed) {
                    store.set_memory_bytes(random.usize(3..12) << 20, START).unwrap();
                    store.shrink(START, || true);
                    store.sweep(START, || true);
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
            });
            scope.spawn(|| {
                for round in (1..).take_while(|_| !done.load(Relaxed)) {
                    if round % 300 == 0 {
                        let named =
                            vec![Pattern::new(format!("*:{}:*", round / 300 % 4).as_bytes())];
                        store.set_families(vec![(format!("named{}", round / 300 % 7), named)]);
                    }
                    if !(store.optimize(START) | store.compress(START)) {
                        store.wait_for_work(std::time::Duration::from_millis(1));
                    }
                }
            });
            let workers: Vec<_> =
                (0..THREADS).map(|own| scope.spawn(move || work(store, own, seed))).collect();
            let results: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
            done.store(true, Relaxed);
            assert!(results.iter().all(Result::is_ok), "seed {seed}");
        });
        store.check_invariants();
        let stats = store.stats(START, false);
        assert!(stats.sum(|class| class.evicted) > 100 && stats.compression.decompressions > 0);
    }
}
