//! Caps and reserves, at sizes and under churn that are too slow to reach through a socket.

use super::*;

const MIB: u64 = 1 << 20;

fn cache_with(mib: usize, eviction: Eviction, rules: Vec<Rule>) -> Cache {
    Cache::new(Config { memory_bytes: mib << 20, eviction, rules, ..Config::default() })
}

fn capped(bytes: u64) -> Rule {
    Rule { max_memory: Some(Amount::Bytes(bytes)), ..Rule::new("job", &["job:*"]) }
}

fn reserved(percent: f64) -> Rule {
    Rule { reserve_memory: Some(Amount::Percent(percent)), ..Rule::new("carts", &["cart:*"]) }
}

impl Cache {
    fn count_present(&mut self, prefix: &str, ids: impl Iterator<Item = usize>) -> usize {
        let peek = Fetch { peek: true, without_value: true, ..Fetch::default() };
        ids.filter(|id| self.fetch(format!("{prefix}:{id}"), peek).is_some()).count()
    }

    fn set_all(&mut self, prefix: &str, ids: impl Iterator<Item = usize>, size: usize) {
        let value = vec![1; size];
        ids.for_each(|id| self.set(format!("{prefix}:{id}"), &value, 0));
    }
}

#[test]
fn a_cap_holds_after_every_write_whatever_the_sizes() {
    for (cap, largest) in [(16 << 10, 200), (MIB, 2000), (2 * MIB, 600_000), (8 * MIB, 40_000)] {
        let mut cache = cache_with(64, Eviction::Learned, vec![capped(cap)]);
        let (mut random, value) = (fastrand::Rng::with_seed(cap), vec![1; largest]);
        let writes = (4 * cap as usize / largest * 2).max(200);
        for id in 0..writes {
            cache.pass(1);
            // Its items lie thinly among others.
            cache.set_all("page", id * 10..id * 10 + 10, 100);
            cache.set(format!("job:{id}"), &value[..random.usize(largest / 8..largest)], 0);
            assert!(cache.store.bytes_under(&capped(cap)).unwrap() <= cap);
            assert_eq!(cache.count_present("job", id..=id), 1, "a new item went at once");
        }
        assert!(cache.store.bytes_under(&capped(cap)).unwrap() > cap - largest as u64 - 64);
        assert_eq!(cache.count_present("page", 0..writes * 10), writes * 10);
        cache.store.check_invariants();
    }
}

#[test]
fn a_capped_family_keeps_the_items_that_are_read() {
    for eviction in [Eviction::Learned, Eviction::Lru] {
        let mut cache = cache_with(32, eviction, vec![capped(MIB)]);
        cache.set_all("job", 0..200, 500);
        for round in 1..100 {
            cache.pass(1000);
            (0..200).for_each(|id| _ = cache.get(format!("job:{id}")));
            cache.set_all("job", round * 200..round * 200 + 200, 500);
        }
        assert!(cache.count_present("job", 0..200) >= 190, "{eviction:?}");
    }
}

#[test]
fn a_reserve_is_kept_even_when_it_is_most_of_memory() {
    for (eviction, percent, page_bytes) in [
        (Eviction::Learned, 20.0, 1000),
        (Eviction::Lru, 20.0, 100_000),
        (Eviction::Lru, 88.0, 1000),
        (Eviction::Learned, 88.0, 100_000),
    ] {
        let mut cache = cache_with(32, eviction, vec![reserved(percent)]);
        let carts = (32.0 * MIB as f64 * percent / 100.0 / 1050.0 * 0.95) as usize;
        cache.set_all("cart", 0..carts, 1000);
        for id in 0..(96 << 20) / page_bytes {
            cache.set_all("page", id..=id, page_bytes);
            cache.get(format!("page:{id}"));
        }
        assert_eq!(cache.count_present("cart", 0..carts), carts, "{eviction:?}, {percent}%");
        cache.store.check_invariants();
    }
}

#[test]
fn what_is_over_a_reserve_goes_as_usual() {
    let mut cache = cache_with(16, Eviction::Lru, vec![reserved(25.0)]);
    cache.set_all("cart", 0..12_000, 1000);
    cache.set_all("page", 0..50_000, 1000);
    let held = cache.store.bytes_under(&reserved(25.0)).unwrap();
    assert!((4 * MIB - 1100..=4 * MIB).contains(&held), "{held}");
}

#[test]
fn writes_go_on_when_reserves_leave_no_room() {
    let mut cache = cache_with(4, Eviction::Learned, vec![reserved(90.0)]);
    cache.set_all("cart", 0..150_000, 1);
    cache.set_all("page", 0..2000, 1000);
    assert!(cache.store.allocated_bytes() <= 4 << 20);
    cache.store.check_invariants();
}

#[test]
fn an_earlier_rule_keeps_its_keys_out_of_a_quota_and_leaves_them_their_family() {
    let rules = vec![Rule::new("exempt", &["job:keep:*"]), capped(MIB)];
    let mut cache = cache_with(16, Eviction::Learned, rules);
    cache.set_all("job:keep", 0..3000, 1000);
    assert_eq!(cache.store.bytes_under(&capped(MIB)), Some(0));
    cache.optimize();
    let families = cache.store.families(cache.now);
    let family =
        families.into_iter().find(|it| it.held.items == 3000).and_then(|it| it.family).unwrap();
    assert_eq!((family.name, &*family.pattern), (None, "job:keep:*"));
}

#[test]
fn quotas_stay_exact_through_reloads_flushes_and_expiry() {
    let mut cache = cache_with(8, Eviction::Learned, Vec::new());
    let (mut random, value) = (fastrand::Rng::with_seed(1), vec![1; 50_000]);
    let choices = [vec![], vec![capped(MIB)], vec![reserved(30.0), capped(MIB / 8)]];
    for _ in 0..60 {
        cache.store.set_rules(random.choice(&choices).unwrap().clone(), cache.now);
        for _ in 0..500 {
            let family = random.choice(["job", "cart", "page"]).unwrap();
            let (key, size) = (format!("{family}:{}", random.u16(..2000)), random.usize(..16));
            let mode = random.choice([Mode::Set, Mode::Set, Mode::Append]).unwrap();
            let (value, exptime) = (&value[..1 << size], random.i64(0..20));
            cache.write(key, Write { mode, value, exptime, ..Write::default() });
        }
        if random.u8(..8) == 0 {
            cache.with("", |store, _, call| store.flush(0, call));
        }
        cache.pass(1000);
        cache.optimize();
        cache.store.shrink(cache.now, || true);
        for terms in cache.store.rules().all() {
            assert!(cache.store.bytes_under(&terms.rule) <= terms.cap_bytes.or(Some(u64::MAX)));
        }
        cache.store.check_invariants();
    }
}

#[test]
fn items_that_are_overwritten_while_a_new_rule_is_applied_come_under_it() {
    let mut cache = cache_with(32, Eviction::Learned, Vec::new());
    cache.set_all("job", 0..20_000, 200);
    cache.optimize();
    cache.store.set_rules(vec![capped(30 * MIB)], cache.now);
    let mut random = fastrand::Rng::with_seed(1);
    while cache.store.optimize(cache.now) {
        // Another size moves an item to another page.
        let size = random.usize(50..400);
        cache.set_all("job", std::iter::repeat_with(|| random.usize(..20_000)).take(200), size);
    }
    let all = cache.store.stats(cache.now, false).sum(|class| class.bytes);
    assert_eq!(cache.store.bytes_under(&capped(MIB)), Some(all));
}

#[test]
fn a_restart_into_less_memory_keeps_reserves_and_caps() {
    let mut before = cache_with(32, Eviction::Learned, Vec::new());
    before.set_all("cart", 0..10_000, 200);
    for family in ["page", "job"] {
        before.set_all(family, 0..10_000, 1000);
        (0..30_000).for_each(|id| _ = before.get(format!("{family}:{}", id % 10_000)));
    }
    let mut file = Vec::new();
    before.store.save(&mut file, before.now).unwrap();

    let rules = vec![reserved(40.0), capped(MIB)];
    let mut after = Cache::new(Config {
        memory_bytes: 8 << 20,
        compression: false,
        rules,
        ..Config::default()
    });
    let loaded = after.store.load(&file[..], 1000, after.now).unwrap();
    assert_eq!(after.count_present("cart", 0..10_000), 10_000);
    assert!(after.store.bytes_under(&capped(MIB)) <= Some(MIB));
    assert!(after.count_present("page", 0..10_000) > 3000);
    assert_eq!((loaded.items, loaded.items + loaded.left_out), (after.item_count(), 30_000));
    assert!(after.store.allocated_bytes() <= 8 << 20);
    after.store.check_invariants();
}
