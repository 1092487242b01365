//! A key that several threads keep reading is served from replicas, and nobody can tell.

use super::*;

/// A cache in which this thread holds a replica of `hot`.
fn with_hot_key(seed: u64) -> Cache {
    let mut cache =
        Cache::new(Config { memory_bytes: 2 << 20, hash_seed: Some(seed), ..Config::default() });
    cache.set("hot", b"1", 100);
    std::thread::scope(|scope| _ = scope.spawn(|| (0..50).for_each(|_| _ = cache.get("hot"))));
    (0..50).for_each(|_| _ = cache.get("hot"));
    cache
}

#[test]
fn it_is_read_while_its_shard_is_locked_and_every_read_is_counted() {
    let mut cache = with_hot_key(100);
    let Cache { store, client, now } = &mut cache;
    let call = &mut Call { client, now: *now, silent: false };
    let found = store.while_locked(|| read(store, store.key(b"hot"), &Fetch::default(), call));
    assert_eq!(found.unwrap().0, b"1");
    let hits = cache.store.families(cache.now).iter().map(|row| row.counters.hits).sum::<u64>();
    assert_eq!(hits, 101);
}

#[test]
fn every_kind_of_change_shows_in_the_next_read() {
    type Step = fn(&mut Cache);
    let changes: [(Step, Option<&[u8]>); 7] = [
        (|cache| cache.set("hot", b"2", 0), Some(b"2")),
        (|cache| cache.set("hot", &[7; 500], 0), Some(&[7; 500])),
        (
            |cache| {
                _ = cache
                    .with("hot", |store, key, call| store.delete(key, &Delete::default(), call))
            },
            None,
        ),
        (|cache| _ = cache.fetch("hot", Fetch { touch: Some(-1), ..Fetch::default() }), None),
        (|cache| cache.with("-", |store, _, call| store.flush(0, call)), None),
        (|cache| cache.pass(100_001), None),
        (
            |cache| {
                _ = cache.with("hot", |store, key, call| {
                    store.adjust(key, &Adjust { delta: 4, ..Adjust::default() }, call)
                })
            },
            Some(b"5"),
        ),
    ];
    for (seed, (change, expected)) in (200..).zip(changes) {
        let mut cache = with_hot_key(seed);
        change(&mut cache);
        assert_eq!(cache.get("hot").as_deref(), expected, "seed {seed}");
    }
}

#[test]
fn a_read_after_another_threads_write_sees_it() {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    let store = &Store::new(Config::default(), START).unwrap();
    let written = &AtomicU32::new(0);
    let new_client = || Client::new(Origin::new(store.writers.id(b"tester"), None, 0));
    std::thread::scope(|scope| {
        for is_writer in [true, false, false] {
            scope.spawn(move || {
                let call = &mut Call { client: &mut new_client(), now: START, silent: false };
                for step in 1..=200_000 {
                    let key = store.key(b"hot");
                    if is_writer && step % 200 == 0 {
                        store.write(key, &Write { flags: step, ..Write::default() }, call);
                        written.store(step, SeqCst);
                    }
                    let at_least = written.load(SeqCst);
                    let version =
                        read(store, key, &Fetch::default(), call).map_or(0, |(_, flags, _)| flags);
                    assert!(version >= at_least);
                }
            });
        }
    });
}

#[test]
fn it_is_not_idle_while_it_is_being_read() {
    let mut cache = with_hot_key(300);
    for _ in 0..5 {
        cache.pass(1000);
        cache.get("hot");
        let mut idle_seconds = None;
        cache.with("hot", |store, key, call| {
            let (now, bytes) = (call.now, &mut Vec::new());
            store.fetch(key, &Fetch::default(), call, &mut Output::new(bytes, 100), |_, hit| {
                idle_seconds = Some(hit.item.idle_seconds(now));
            })
        });
        assert_eq!(idle_seconds, Some(0));
    }
}
