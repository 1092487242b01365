use super::*;

fn fill(cache: &mut Cache, prefix: &str, count: usize, bytes: usize) {
    let value = vec![0; bytes];
    (0..count).for_each(|n| cache.set(format!("{prefix}{n}"), &value, 0));
}

fn held(cache: &mut Cache, prefix: &str, count: usize) -> usize {
    (0..count).filter(|n| cache.get(format!("{prefix}{n}")).is_some()).count()
}

#[test]
fn every_legal_size_stores_in_the_smallest_cache() {
    let (mut cache, value) = (Cache::of_mib(2), vec![7; 1 << 20]);
    for len in (0..5000).chain((5000..value.len() - 70).step_by(9973)) {
        cache.set(len.to_string(), &value[..len], 0);
        assert_eq!(cache.get(len.to_string()).as_deref(), Some(&value[..len]));
    }
    cache.store.check_invariants();
}

#[test]
fn half_of_memory_can_be_replaced_though_it_exceeds_a_shard() {
    let mut cache = Cache::new(Config { max_item_bytes: 32 << 20, ..Config::default() });
    fill(&mut cache, "small", 70_000, 1000);
    for (mode, byte) in [(Mode::Add, 1), (Mode::Replace, 2)] {
        let value = vec![byte; (32 << 20) - 100];
        assert_eq!(
            cache.write("huge", Write { mode, value: &value, ..Write::default() }).outcome,
            Outcome::Stored
        );
        assert!(cache.get("huge") == Some(value));
    }
    assert!(held(&mut cache, "small", 70_000) > 25_000);
    cache.store.check_invariants();
}

#[test]
fn a_scan_leaves_what_is_in_use() {
    let mut cache = Cache::of_mib(8);
    fill(&mut cache, "hot:", 2000, 1000);
    (0..3).for_each(|_| assert_eq!(held(&mut cache, "hot:", 2000), 2000));
    fill(&mut cache, "scan:", 10_000, 1000);
    let kept = held(&mut cache, "hot:", 2000);
    assert!(kept > 1900, "{kept}");
}

#[test]
fn an_export_leaves_every_login_even_if_none_was_read() {
    for page_bytes in [5000, 60_000, 900_000] {
        let mut cache = Cache::of_mib(32);
        fill(&mut cache, "login:", 3000, 300);
        fill(&mut cache, "export:", (150 << 20) / page_bytes, page_bytes);
        assert_eq!(held(&mut cache, "login:", 3000), 3000, "pages of {page_bytes}");
    }
}

#[test]
fn a_family_that_is_never_read_makes_way_for_one_of_the_same_size_that_is() {
    let (mut cache, mut misses) = (Cache::of_mib(8), 0);
    for n in 0..60_000 {
        (0..3).for_each(|copy| cache.set(format!("log:{n}:{copy}"), &[0; 500], 0));
        cache.set(format!("cart:{n}"), &[0; 500], 0);
        // In plain LRU order, a cart would be gone half way to its read.
        let missed = n >= 7000 && cache.get(format!("cart:{}", n - 7000)).is_none();
        misses += usize::from(missed && n >= 30_000);
        if n % 100 == 0 {
            cache.pass(100);
            cache.optimize();
        }
    }
    assert!(misses < 1000, "{misses} of 30,000");
}

#[test]
fn what_was_read_once_does_not_stay_for_ever() {
    let mut cache = Cache::of_mib(4);
    fill(&mut cache, "once:", 10, 1000);
    assert_eq!(held(&mut cache, "once:", 10), 10);
    let mut random = fastrand::Rng::with_seed(1);
    for key in (0..300_000).map(|_| format!("later:{}", random.u32(..6000))) {
        if cache.get(&key).is_none() {
            cache.set(&key, &[0; 1000], 0);
        }
    }
    assert_eq!(held(&mut cache, "once:", 10), 0);
}

#[test]
fn memory_follows_the_sizes_in_use() {
    let mut cache = Cache::of_mib(16);
    fill(&mut cache, "small", 200_000, 50);
    for key in (0..2400).map(|n| format!("large{}", n % 1200)) {
        if cache.get(&key).is_none() {
            cache.set(&key, &[0; 10_000], 0);
        }
    }
    assert!(held(&mut cache, "large", 1200) > 1150);
}

#[test]
fn a_value_just_stored_is_readable_beside_far_better_ones() {
    let mut cache = Cache::of_mib(16);
    fill(&mut cache, "hot:", 150_000, 50);
    for (round, bytes) in [200, 3000, 20_000, 100_000, 1_000_000].into_iter().enumerate() {
        held(&mut cache, "hot:", 150_000);
        let (prefix, count) = (format!("new{round}:"), (200_000 / bytes).max(1));
        fill(&mut cache, &prefix, count, bytes);
        assert_eq!(held(&mut cache, &prefix, count), count, "values of {bytes}");
    }
}

#[test]
fn lru_evicts_the_least_recently_used_whatever_their_size_and_count_of_reads() {
    let config = Config { memory_bytes: 16 << 20, eviction: Eviction::Lru, ..Config::default() };
    let mut cache = Cache::new(config);
    fill(&mut cache, "popular:", 20_000, 100);
    fill(&mut cache, "recent:", 400, 10_000);
    (0..5).for_each(|_| assert_eq!(held(&mut cache, "popular:", 20_000), 20_000));
    fill(&mut cache, "between:", 500, 10_000);
    assert_eq!(held(&mut cache, "recent:", 400), 400);
    fill(&mut cache, "new:", 850, 10_000);
    assert_eq!((held(&mut cache, "recent:", 400), held(&mut cache, "new:", 850)), (400, 850));
    // The hand takes a while to come round to the last few.
    let left = held(&mut cache, "popular:", 20_000);
    assert!(left < 20_000 / 16, "{left} are left");
}

#[test]
fn another_keys_departure_is_taken_less_than_once_in_a_million() {
    let mut cache =
        Cache::new(Config { memory_bytes: 2 << 20, history_percent: 0.0, ..Config::default() });
    fill(&mut cache, "gone", 100_000, 100);
    let known = |n: &u32| cache.why_absent(n.to_le_bytes()) != Some(Reason::Unknown);
    assert!((0..3_000_000).filter(known).count() < 3);
}

#[test]
fn a_key_in_constant_use_is_never_evicted() {
    for (seed, reads_of_others, largest) in
        [(1, 0, 17), (2, 1, 17), (3, 1, 10), (4, 2, 10), (5, 2, 17), (6, 6, 17), (7, 6, 10)]
    {
        let (mut cache, mut random) = (Cache::of_mib(16), fastrand::Rng::with_seed(seed));
        let value = vec![0; 1 << largest];
        fill(&mut cache, "hot", 16, 10);
        for n in 0..if largest > 10 { 15_000 } else { 150_000 } {
            let bytes = 1 << random.u32(6..=largest);
            cache.set(n.to_string(), &value[..random.usize(..bytes)], 0);
            for _ in 0..reads_of_others {
                let age = random.u32(..=n) >> random.u32(..12);
                cache.get((n - age).to_string());
            }
            assert!(cache.get(format!("hot{}", n % 16)).is_some(), "seed {seed}, write {n}");
            cache.pass(1);
        }
    }
}

#[test]
fn without_evictions_a_write_that_needs_no_more_room_succeeds() {
    let mut cache =
        Cache::new(Config { memory_bytes: 2 << 20, evictions: false, ..Config::default() });
    let sizes = [1, 100, 3000, 20_000, 100_000];
    sizes.iter().for_each(|&size| cache.set(format!("k{size}"), &vec![1; size], 0));
    let filler = Write { value: &[0; 3000], ..Write::default() };
    assert!((0..1000).any(|n| cache.write(n.to_string(), filler).outcome == Outcome::NoMemory));

    for size in sizes {
        for value in [vec![2; size], vec![3; size / 2 + 1], vec![4]] {
            cache.set(format!("k{size}"), &value, 0);
            assert_eq!(cache.get(format!("k{size}")), Some(value));
        }
    }
    cache.store.check_invariants();
}

#[test]
fn without_evictions_the_limit_cannot_be_set_below_what_is_held() {
    let mut cache = Cache::new(Config { evictions: false, ..Config::default() });
    fill(&mut cache, "held", 2000, 10_000);
    assert!(cache.store.set_memory_bytes(16 << 20, cache.now).is_err());
    assert_eq!(cache.store.memory_bytes(), 64 << 20);
    assert!(cache.store.set_memory_bytes(32 << 20, cache.now).is_ok());
}

#[test]
fn a_loop_that_does_not_fit_keeps_most_of_the_part_that_does() {
    for keys in [17_000, 20_000, 24_000] {
        let (mut cache, mut misses) = (Cache::of_mib(8), 0);
        for round in 0..20 {
            for key in (0..keys).map(|n| format!("row:{n}")) {
                if cache.get(&key).is_none() {
                    cache.set(&key, &[0; 1000], 0);
                    misses += u32::from(round >= 10);
                }
            }
        }
        let (hits, room) = (keys - misses / 10, cache.item_count() as u32);
        assert!(hits > room * 3 / 4, "{hits} hits a round of {keys}, with room for {room}");
    }
}

#[test]
fn every_request_that_needs_an_item_keeps_it() {
    let uses: [fn(&mut Cache, &str); 4] = [
        |cache, key| {
            _ = cache.with(key, |store, key, call| store.adjust(key, &Adjust::default(), call))
        },
        |cache, key| {
            _ = cache.fetch(key, Fetch { touch: Some(0), without_value: true, ..Fetch::default() })
        },
        |cache, key| {
            _ = cache.write(key, Write { mode: Mode::Replace, value: b"1", ..Write::default() })
        },
        |cache, key| {
            _ = cache.write(key, Write { mode: Mode::Add, value: b"1", ..Write::default() })
        },
    ];
    for (number, need) in uses.into_iter().enumerate() {
        let mut cache = Cache::of_mib(4);
        let keys = (0..12_000).map(|n| format!("count:{n}"));
        keys.clone().for_each(|key| cache.set(key, b"1", 0));
        for round in 0..12 {
            keys.clone().for_each(|key| need(&mut cache, &key));
            fill(&mut cache, &format!("noise:{round}"), 15_000, 1);
            cache.pass(100);
            cache.optimize();
        }
        let families = cache.store.families(cache.now).into_iter();
        let counts =
            families.filter(|it| it.family.as_ref().is_some_and(|it| it.pattern == "count:*"));
        let counters = counts.map(|it| it.counters).next().unwrap();
        assert!(counters.evictions < 120 && counters.other_uses > 120_000, "use {number}");
    }
}
