use super::*;

const DAY_US: u64 = 86_400_000_000;

fn unix_seconds(cache: &Cache) -> i64 {
    (cache.now.unix_us / 1_000_000) as i64
}

#[track_caller]
fn assert_lives_for(cache: &mut Cache, key: &str, ms: u64) {
    cache.pass(ms);
    assert!(cache.get(key).is_some(), "early");
    cache.pass(100);
    assert_eq!(cache.why_absent(key), Some(Reason::Expired), "late");
}

#[test]
fn an_item_never_expires_early_nor_over_100_ms_late() {
    for seconds in [1, 2_592_000, 400_000_000, 1_000_000_000] {
        let mut cache = Cache::of_mib(2);
        cache.now.ms += 7;
        cache.set(
            "k",
            b"v",
            if seconds > 2_592_000 { unix_seconds(&cache) + seconds } else { seconds },
        );
        assert_lives_for(&mut cache, "k", seconds as u64 * 1000);
    }
}

#[test]
fn a_jump_of_the_wall_clock_moves_no_relative_ttl() {
    for jump in [DAY_US, DAY_US.wrapping_neg()] {
        let mut cache = Cache::of_mib(2);
        cache.set("k", b"v", 10);
        cache.now.unix_us = cache.now.unix_us.wrapping_add(jump);
        assert_lives_for(&mut cache, "k", 10_000);
    }
}

#[test]
fn a_timestamp_is_read_against_the_clock_as_it_is_now() {
    for jump in [DAY_US, DAY_US.wrapping_neg()] {
        let mut cache = Cache::of_mib(2);
        cache.now.unix_us = cache.now.unix_us.wrapping_add(jump);
        cache.set("k", b"v", unix_seconds(&cache) + 10);
        assert_lives_for(&mut cache, "k", 10_000);
    }
}

#[test]
fn a_sweep_frees_the_pages_of_unread_items() {
    let mut cache = Cache::of_mib(16);
    let empty = cache.store.allocated_bytes();
    (0..50_000).for_each(|n| cache.set(format!("k{n}"), &vec![0; n % 300], 5));
    cache.pass(5001);
    cache.store.sweep(cache.now, || true);
    assert_eq!((cache.item_count(), cache.store.allocated_bytes()), (0, empty));
}

#[test]
fn flushes_within_one_millisecond_each_take_only_what_came_before() {
    let mut cache = Cache::of_mib(2);
    for _ in 0..3 {
        cache.set("k", b"v", 0);
        assert!(cache.get("k").is_some());
        cache.with("k", |store, _, call| store.flush(0, call));
        assert_eq!(cache.why_absent("k"), Some(Reason::Flushed));
    }
}

#[test]
fn an_expiry_is_dated_by_its_own_deadline_however_late_it_is_noticed() {
    let mut cache = Cache::of_mib(2);
    (1..=7).for_each(|seconds| cache.set(seconds.to_string(), b"v", seconds));
    cache.pass(60_000);
    cache.store.sweep(cache.now, || true);
    for seconds in 1..=7 {
        let expiry = cache.explain(seconds.to_string()).events().last().unwrap().record;
        assert_eq!((expiry.op, expiry.unix_us - START.unix_us), (Op::Expire, seconds * 1_000_000));
    }
}
