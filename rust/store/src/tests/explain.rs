use super::*;

fn outcomes(cache: &mut Cache, key: &str) -> Vec<Outcome> {
    cache.explain(key).events().map(|event| event.record.outcome).collect()
}

/// Why the key left, and how many milliseconds after the start.
fn departure(cache: &mut Cache, key: &str) -> (Reason, u64) {
    match cache.explain(key).presence {
        Presence::Absent { reason, left_ms: Some(ms) } => (reason, ms - START.unix_us / 1000),
        presence => panic!("{presence:?}"),
    }
}

fn set_too_large(cache: &mut Cache, key: &str) {
    let written = cache.write(key, Write { value: &[0; 1 << 20], ..Write::default() });
    assert_eq!(written.outcome, Outcome::TooLarge);
}

#[test]
fn a_key_that_a_failed_set_dropped_left_at_that_set() {
    let mut cache = Cache::of_mib(2);
    cache.pass(300);
    cache.set("k", b"x", 0);
    for _ in 0..2 {
        cache.pass(300);
        set_too_large(&mut cache, "k");
        assert_eq!(departure(&mut cache, "k"), (Reason::Deleted, 600));
    }
}

#[test]
fn an_expiry_noticed_late_is_not_dated_before_the_write() {
    let mut cache = Cache::of_mib(2);
    // The wall clock's seconds now end half way through the store's.
    cache.now.unix_us += 500_000;
    cache.pass(300);
    cache.set("k", b"x", (START.unix_us / 1_000_000 + 1) as i64);
    cache.pass(5000);
    let (reason, left_ms) = departure(&mut cache, "k");
    assert!(reason == Reason::Expired && (800..=1000).contains(&left_ms), "{reason:?} {left_ms}");
}

#[test]
fn a_probe_does_not_move_the_time_of_an_expiry() {
    let mut cache = Cache::of_mib(2);
    cache.set("k", b"x", 1);
    cache.pass(5000);
    let before = departure(&mut cache, "k");
    cache.write("k", Write { mode: Mode::Add, exptime: 2_678_400, ..Write::default() });
    assert_eq!(departure(&mut cache, "k"), before);
}

#[test]
fn a_narrowed_history_knows_why_a_key_left_after_the_table_has_forgotten() {
    let history_keys = vec![Pattern::new(b"vip:*")];
    let mut cache = Cache::new(Config {
        memory_bytes: 2 << 20,
        eviction: Eviction::Lru,
        history_keys,
        ..Config::default()
    });
    cache.set("vip:deleted", b"x", 0);
    cache.with("vip:deleted", |store, key, call| store.delete(key, &Delete::default(), call));
    cache.set("vip:outdated", b"x", 0);
    set_too_large(&mut cache, "vip:outdated");
    cache.set("vip:evicted", b"x", 0);
    (0..100_000).for_each(|n| cache.set(n.to_string(), &[0; 100], 0));
    cache.with("-", |store, _, call| store.flush(0, call));

    assert_eq!(cache.why_absent("0"), Some(Reason::Unknown));
    assert_eq!(cache.why_absent("vip:deleted"), Some(Reason::Deleted));
    assert_eq!(cache.why_absent("vip:outdated"), Some(Reason::Deleted));
    assert_eq!(cache.why_absent("vip:evicted"), Some(Reason::Evicted));
    assert_eq!(cache.why_absent("vip:never"), Some(Reason::Unknown));
}

#[test]
fn later_flushes_do_not_crowd_out_a_keys_story() {
    let mut cache = Cache::of_mib(2);
    cache.set("k", b"x", 0);
    (0..200).for_each(|_| cache.with("-", |store, _, call| store.flush(0, call)));
    assert_eq!(outcomes(&mut cache, "k"), [Outcome::Stored, Outcome::Flushed]);
}
