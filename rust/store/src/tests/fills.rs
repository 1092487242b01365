//! Look-aside clients in front of a database that changes, through connections of every kind.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Wake;

use super::*;

const KEYS: usize = 20;
const CONNECTIONS: usize = 8;
const SLOWEST_FILL_MS: u64 = 200;
/// No fill is slower, so the window is this long at most.
const WINDOW_MS: u64 = 1100;

/// Which connection carries a request.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Pool,
    Proxy,
}

/// How a change to the database reaches the cache.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Update {
    Delete,
    Set,
    /// A delete, but only while nobody is loading the key.
    DeleteAtRest,
}

struct Site {
    cache: Cache,
    clients: Vec<Client>,
    random: fastrand::Rng,
    /// Django's `get_or_set` fills with `add`.
    fill: Mode,
    /// For each key, when each of its versions was superseded.
    superseded_ms: [Vec<u64>; KEYS],
    /// The key and the version of each load, by when it ends and its number.
    loading: BTreeMap<(u64, usize), (usize, usize)>,
    loads: usize,
    /// The longest that a value was read after the load that brought it could have ended.
    stalest_ms: u64,
}

impl Site {
    fn run(route: Route, fill: Mode, update: Update, drop_races: bool) -> Self {
        let rules = vec![Rule { drop_races, ..Rule::new("rows", &["row:*"]) }];
        let cache = Cache::new(Config { memory_bytes: 8 << 20, rules, ..Config::default() });
        let count = if route == Route::Proxy { 1 } else { CONNECTIONS };
        let clients = (0..count).map(|_| Client::new(cache.client.origin())).collect();
        let (superseded_ms, loading, loads, stalest_ms) = Default::default();
        let random = fastrand::Rng::with_seed(6);
        let mut site =
            Self { cache, clients, random, fill, superseded_ms, loading, loads, stalest_ms };
        for _ in 0..30_000 {
            site.cache.pass(4);
            site.finish_loads();
            site.read();
            if site.random.u8(..50) == 0 {
                site.update(update);
            }
        }
        site
    }

    fn connect(&mut self, key: usize, request: impl FnOnce(&mut Cache, String)) {
        let number = self.random.usize(..self.clients.len());
        std::mem::swap(&mut self.cache.client, &mut self.clients[number]);
        request(&mut self.cache, format!("row:{key}"));
        std::mem::swap(&mut self.cache.client, &mut self.clients[number]);
    }

    fn store(&mut self, mode: Mode, key: usize, version: usize) {
        let write = Write { mode, value: &version.to_le_bytes(), ..Write::default() };
        self.connect(key, |cache, key| _ = cache.write(key, write));
    }

    fn read(&mut self) {
        let (key, now_ms, mut found) = (self.random.usize(..KEYS), self.cache.now.ms, None);
        self.connect(key, |cache, key| found = cache.get(key));
        let Some(value) = found else {
            let end_ms = now_ms + self.random.u64(..SLOWEST_FILL_MS);
            self.loading.insert((end_ms, self.loads), (key, self.superseded_ms[key].len()));
            self.loads += 1;
            return;
        };
        let version = usize::from_le_bytes(value.try_into().unwrap());
        if let Some(since_ms) = self.superseded_ms[key].get(version) {
            self.stalest_ms =
                self.stalest_ms.max(now_ms.saturating_sub(since_ms + SLOWEST_FILL_MS));
        }
    }

    fn finish_loads(&mut self) {
        while let Some(load) =
            self.loading.first_entry().filter(|it| it.key().0 <= self.cache.now.ms)
        {
            let (key, version) = load.remove();
            self.store(self.fill, key, version);
        }
    }

    fn update(&mut self, update: Update) {
        let key = self.random.usize(..KEYS);
        if update == Update::DeleteAtRest && self.loading.values().any(|load| load.0 == key) {
            return;
        }
        self.superseded_ms[key].push(self.cache.now.ms);
        // Some values come and go, so that there are misses for a `set` to race with.
        if update != Update::Set || self.random.bool() {
            self.connect(key, |cache, key| cache.delete(key));
        } else {
            self.store(Mode::Set, key, self.superseded_ms[key].len());
        }
    }

    fn found(&self, finding: Finding) -> u64 {
        self.cache.store.stats(self.cache.now, false).findings[finding as usize]
    }
}

#[test]
fn no_stale_fill_outlives_the_window_whichever_connections_carry_it() {
    for route in [Route::Pool, Route::Proxy] {
        for (fill, update) in
            [(Mode::Set, Update::Delete), (Mode::Set, Update::Set), (Mode::Add, Update::Set)]
        {
            let [plain, ruled] = [false, true].map(|rule| Site::run(route, fill, update, rule));
            let case =
                (route, fill, update, plain.stalest_ms, ruled.stalest_ms, plain.loads, ruled.loads);
            assert!(
                plain.stalest_ms > 3 * WINDOW_MS && plain.found(Finding::StaleFill) > 0,
                "{case:?}"
            );
            assert!(ruled.stalest_ms <= WINDOW_MS, "{case:?}");
            assert!(ruled.loads < 2 * plain.loads, "{case:?}");
        }
    }
}

#[test]
fn fills_that_no_change_overlaps_are_left_alone() {
    for route in [Route::Pool, Route::Proxy] {
        let [plain, ruled] =
            [false, true].map(|rule| Site::run(route, Mode::Set, Update::DeleteAtRest, rule));
        let found = [Finding::StaleFill, Finding::LostUpdate].map(|it| plain.found(it));
        assert_eq!((found, ruled.stalest_ms), ([0, 0], 0), "{route:?}");
        assert!(
            ruled.loads < plain.loads * 102 / 100,
            "{route:?}: {} {}",
            ruled.loads,
            plain.loads
        );
    }
}

#[test]
fn a_write_is_in_doubt_if_a_flood_of_misses_may_have_pushed_out_its_own() {
    let rules = vec![Rule { drop_races: true, ..Rule::new("rows", &["row:*"]) }];
    let mut cache = Cache::new(Config { memory_bytes: 8 << 20, rules, ..Config::default() });
    assert_eq!(cache.get("row:1"), None);
    (0..5000).for_each(|n| _ = cache.get(format!("absent:{n}")));
    cache.set("row:1", b"new", 0);
    cache.set("row:1", b"old", 0);

    cache.pass(WINDOW_MS);
    assert_eq!(cache.why_absent("row:1"), Some(Reason::Expired));
    cache.set("row:2", b"written once the flood is over", 0);
    cache.pass(10 * WINDOW_MS);
    assert_eq!(cache.why_absent("row:2"), None);
}

#[test]
fn only_so_many_reads_wait_and_a_fill_wakes_each_once() {
    #[derive(Default)]
    struct Bell(AtomicUsize);
    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let rules = vec![Rule { coalesce: Some(1.0), ..Rule::new("rows", &["row:*"]) }];
    let (mut cache, bell) =
        (Cache::new(Config { rules, ..Config::default() }), Arc::<Bell>::default());
    assert_eq!(cache.get("row:1"), None);

    let mut waiting = 0;
    for _ in 0..1500 {
        cache.client = Client::new(cache.client.origin());
        cache.client.patience().offer = Some(Offer::Wait(cache.now.ms + 1000, bell.clone().into()));
        assert_eq!(cache.get("row:1"), None);
        waiting += usize::from(cache.client.is_waiting());
    }
    assert_eq!((waiting, bell.0.load(Relaxed)), (1024, 0));
    (0..2).for_each(|_| cache.set("row:1", b"value", 0));
    assert_eq!(bell.0.load(Relaxed), waiting);
}

#[test]
fn each_family_has_its_own_fill_time() {
    let families =
        ["quick", "slow"].map(|it| (it.into(), vec![Pattern::new(format!("{it}:*").as_bytes())]));
    let mut cache = Cache::new(Config { families: families.into(), ..Config::default() });
    for number in 0..50 {
        for (family, ms) in [("quick", 2), ("slow", 500)] {
            assert_eq!(cache.get(format!("{family}:{number}")), None);
            cache.pass(ms);
            cache.set(format!("{family}:{number}"), b"value", 0);
        }
    }
    let rows = cache.store.families(cache.now);
    for (row, ms) in rows.iter().filter(|row| row.counters.fills > 0).zip([2, 500]) {
        assert_eq!((row.counters.fills, row.counters.fill_ms), (50, 50 * ms));
        assert!((0.8..1.2).contains(&(row.counters.fill_times.typical_ms().unwrap() / ms as f32)));
    }
    assert_eq!(rows.iter().map(|row| row.counters.fills).sum::<u64>(), 100);
}
