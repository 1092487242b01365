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
    fill(&mut cache, "hot", 2000, 1000);
    assert_eq!(held(&mut cache, "hot", 2000), 2000);
    fill(&mut cache, "scan", 10_000, 1000);
    assert!(held(&mut cache, "hot", 2000) > 1600);
}

#[test]
fn what_was_read_once_does_not_stay_for_ever() {
    let mut cache = Cache::of_mib(4);
    cache.set("once", b"x", 0);
    assert!(cache.get("once").is_some());
    fill(&mut cache, "later", 4000, 10_000);
    assert_eq!(cache.why_absent("once"), Some(Reason::Evicted));
}

#[test]
fn memory_follows_the_sizes_in_use() {
    let mut cache = Cache::of_mib(16);
    fill(&mut cache, "small", 200_000, 50);
    fill(&mut cache, "large", 1200, 10_000);
    assert_eq!(held(&mut cache, "large", 1200), 1200);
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
