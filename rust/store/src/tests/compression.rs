//! Compression: what it gains, and that no client can tell.

use fastrand::Rng;

use super::*;

/// A record like those of an API. Each `kind` has other field names.
pub fn record(kind: u32, id: u32) -> Vec<u8> {
    let (mut names, mut values) = (Rng::with_seed(kind.into()), Rng::with_seed(id.into()));
    let field = |_| {
        let name: String = (0..names.usize(8..30)).map(|_| names.lowercase()).collect();
        format!(r#""{name}":{}"#, values.u32(..300))
    };
    format!("{{{}}}", (0..30).map(field).collect::<Vec<_>>().join(",")).into_bytes()
}

pub fn noise(id: u32) -> Vec<u8> {
    let mut value = vec![0; 700];
    Rng::with_seed(id.into()).fill(&mut value);
    value
}

fn offer(cache: &mut Cache, ids: std::ops::Range<u32>, value: impl Fn(u32) -> Vec<u8>) {
    for id in ids {
        cache.write(
            format!("record:{id}"),
            Write { value: &value(id), flags: id % 2, ..Write::default() },
        );
        if id % 50 == 0 {
            cache.pass(1);
            cache.optimize();
        }
    }
}

fn held(cache: &mut Cache, ids: std::ops::Range<u32>, value: impl Fn(u32) -> Vec<u8>) -> usize {
    let is_held = |&id: &u32| {
        let found = cache.fetch(format!("record:{id}"), Fetch::default());
        found
            .inspect(|(bytes, flags, _)| assert!(*bytes == value(id) && *flags == id % 2))
            .is_some()
    };
    ids.filter(is_held).count()
}

fn compression(cache: &Cache) -> CompressionStats {
    cache.store.stats(cache.now, false).compression
}

fn is_compressed(cache: &mut Cache, key: &str) -> bool {
    let mut compressed = false;
    cache.with(key, |store, key, call| {
        let peek = Fetch { peek: true, without_value: true, ..Fetch::default() };
        store.fetch(key, &peek, call, &mut Output::new(&mut Vec::new(), 0), |_, hit| {
            compressed = hit.item.is_compressed()
        })
    });
    compressed
}

/// 4 MiB, which holds about 5,000 plain records, with 9,000.
fn compressed_cache() -> Cache {
    let mut cache = Cache::of_mib(4);
    offer(&mut cache, 0..9000, |id| record(0, id));
    cache
}

#[test]
fn a_full_cache_holds_several_times_as_many_records() {
    let count = |compression| {
        let mut cache =
            Cache::new(Config { memory_bytes: 4 << 20, compression, ..Config::default() });
        offer(&mut cache, 0..30_000, |id| record(0, id));
        cache.store.check_invariants();
        held(&mut cache, 0..30_000, |id| record(0, id))
    };
    let (with, without) = (count(true), count(false));
    assert!(with > 3 * without, "{with} against {without}");
}

#[test]
fn nothing_is_evicted_while_compressing_makes_room() {
    assert_eq!(held(&mut compressed_cache(), 0..9000, |id| record(0, id)), 9000);
}

#[test]
fn a_cache_with_room_to_spare_does_no_work() {
    let mut cache = Cache::of_mib(8);
    offer(&mut cache, 0..7000, |id| record(0, id));
    assert_eq!((compression(&cache).attempts, compression(&cache).library.trainings), (0, 0));
}

#[test]
fn fills_that_are_never_read_again_are_seldom_compressed() {
    let (mut cache, mut random) = (Cache::of_mib(4), Rng::with_seed(1));
    let read_or_fill = |cache: &mut Cache, kind: &str, id| {
        let key = format!("{kind}:{id}");
        if cache.get(&key).is_none() {
            cache.set(&key, &record(0, id), 0);
        }
    };
    for id in 0..80_000 {
        read_or_fill(&mut cache, "crawled", id);
        read_or_fill(&mut cache, "popular", random.u32(..8000));
        if id % 25 == 0 {
            cache.pass(10);
            cache.optimize();
        }
    }
    assert!(compression(&cache).attempts < 40_000, "{}", compression(&cache).attempts);
    // They fit only if compressed.
    let kept = (0..8000).filter(|id| cache.get(format!("popular:{id}")).is_some()).count();
    assert!(kept > 7600, "{kept}");
}

#[test]
fn several_threads_can_compress_at_once() {
    let mut cache = Cache::of_mib(4);
    for batch in 0..30 {
        for id in batch * 300..(batch + 1) * 300 {
            let write = Write { value: &record(0, id), flags: id % 2, ..Write::default() };
            cache.write(format!("record:{id}"), write);
        }
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| while cache.store.compress(cache.now) {});
            }
        });
    }
    cache.store.check_invariants();
    assert!(held(&mut cache, 0..9000, |id| record(0, id)) > 8500);
}

#[test]
fn values_that_do_not_shrink_are_seldom_tried_until_they_do() {
    let mut cache = Cache::of_mib(4);
    offer(&mut cache, 0..60_000, noise);
    let stats = compression(&cache);
    assert!(
        stats.attempts < 3000 && stats.items == 0 && stats.library.trainings == 0,
        "{}",
        stats.attempts
    );

    offer(&mut cache, 60_000..100_000, |id| record(0, id));
    assert!(compression(&cache).items > 10_000);
}

#[test]
fn data_that_keeps_drifting_gets_new_dictionaries_in_bounded_memory() {
    let mut cache = Cache::of_mib(8);
    for kind in 0..12 {
        let ids = kind * 15_000..(kind + 1) * 15_000;
        offer(&mut cache, ids.clone(), |id| record(kind, id));
        // These stay in use, and so would keep their dictionary for ever.
        (0..=kind).for_each(|old| {
            _ = held(&mut cache, old * 15_000 + 9000..old * 15_000 + 9050, |id| record(old, id))
        });
        assert!(compression(&cache).library.bytes <= 1 << 20);
    }
    assert!(
        compression(&cache).library.trainings >= 10,
        "{}",
        compression(&cache).library.trainings
    );
    assert!(cache.item_count() > 25_000, "{}", cache.item_count());
    cache.store.check_invariants();
}

#[test]
fn a_value_in_frequent_use_becomes_plain_and_later_compressed_again() {
    let mut cache = compressed_cache();
    assert!(is_compressed(&mut cache, "record:7"));
    let before = cache.fetch("record:7", Fetch::default());
    for round in 0..20 {
        held(&mut cache, 100 + round * 20..120 + round * 20, |id| record(0, id));
        assert_eq!(cache.fetch("record:7", Fetch::default()), before);
    }
    assert!(!is_compressed(&mut cache, "record:7"));
    offer(&mut cache, 9000..17_000, |id| record(0, id));
    assert!(is_compressed(&mut cache, "record:7"));
}

#[test]
fn a_compressed_value_can_be_extended_and_is_no_counter() {
    let mut cache = compressed_cache();
    for (id, mode, expected) in [
        (1, Mode::Append, [record(0, 1), b"!".into()].concat()),
        (3, Mode::Prepend, [b"!".into(), record(0, 3)].concat()),
    ] {
        let key = format!("record:{id}");
        assert!(is_compressed(&mut cache, &key));
        assert_eq!(
            cache.write(&key, Write { mode, value: b"!", ..Write::default() }).size,
            expected.len()
        );
        assert_eq!(
            cache.fetch(&key, Fetch::default()).map(|(value, flags, _)| (value, flags)),
            Some((expected, 1))
        );
    }
    let incr = |cache: &mut Cache, key| {
        cache.with(key, |store, key, call| {
            store.adjust(key, &Adjust { delta: 1, ..Adjust::default() }, call)
        })
    };
    assert_eq!(incr(&mut cache, "record:5").outcome, Outcome::NonNumeric);

    cache.set("record:padded", format!("{:<500}", 41).as_bytes(), 0);
    offer(&mut cache, 9000..17_000, |id| record(0, id));
    assert_eq!(incr(&mut cache, "record:padded").value, 42);
}

#[test]
fn large_values_are_compressed_too() {
    let page = |id: u32| (id..id + 300 + id % 500).flat_map(|n| record(1, n)).collect::<Vec<_>>();
    let mut cache = Cache::of_mib(8);
    for id in 0..60 {
        offer(&mut cache, id..id + 1, page);
        cache.optimize();
    }
    assert_eq!(held(&mut cache, 0..60, page), 60);
    cache.store.check_invariants();
}

#[test]
fn a_flush_discards_the_dictionaries() {
    let mut cache = compressed_cache();
    assert_eq!(compression(&cache).library.dictionaries, 1);
    cache.with("-", |store, _, call| store.flush(0, call));
    cache.optimize();
    let CompressionStats { items, library, .. } = compression(&cache);
    assert_eq!((items, library.dictionaries, library.bytes), (0, 0, 0));
    assert_eq!(held(&mut cache, 0..9000, |id| record(0, id)), 0);
}

/// Asserts that a cache of the same size loads nearly all of a snapshot.
fn assert_restarts_whole(mut cache: Cache, ids: std::ops::Range<u32>, value: fn(u32) -> Vec<u8>) {
    let mut file = Vec::new();
    cache.store.save(&mut file, cache.now).unwrap();
    let before = held(&mut cache, ids.clone(), value);

    let mut restarted = Cache::of_mib(4);
    restarted.now = cache.now;
    restarted.store.load(&file[..], 1000, cache.now).unwrap();
    restarted.store.check_invariants();
    let after = held(&mut restarted, ids, value);
    assert!(after * 100 >= before * 97, "{after} of {before}");
}

#[test]
fn a_warm_restart_keeps_what_a_compressed_cache_held() {
    let mut cache = Cache::of_mib(4);
    offer(&mut cache, 0..30_000, |id| record(0, id));
    assert_restarts_whole(cache, 0..30_000, |id| record(0, id));
}

#[test]
fn a_warm_restart_keeps_compressed_values_that_were_often_read() {
    let mut cache = Cache::of_mib(4);
    offer(&mut cache, 0..14_000, |id| record(0, id));
    for _ in 0..6 {
        held(&mut cache, 0..14_000, |id| record(0, id));
    }
    assert_restarts_whole(cache, 0..14_000, |id| record(0, id));
}

#[test]
fn a_warm_restart_keeps_a_family_whose_newer_values_do_not_shrink() {
    let value = |id| if id < 7000 { record(0, id) } else { noise(id) };
    let mut cache = Cache::of_mib(4);
    offer(&mut cache, 0..9000, value);
    held(&mut cache, 7000..9000, value);
    assert_restarts_whole(cache, 0..9000, value);
}
