//! An item of a small family is never evicted sooner than LRU would evict it.

use fastrand::Rng;

use super::*;

const MIB: usize = 1 << 20;

/// Look-aside traffic of pages, beside which a small family has to live.
struct Site {
    cache: Cache,
    random: Rng,
    page_bytes: usize,
}

impl Site {
    fn full(mib: usize, page_bytes: usize) -> Self {
        let config = Config { memory_bytes: mib * MIB, compression: false, ..Config::default() };
        let mut site = Self { cache: Cache::new(config), random: Rng::with_seed(1), page_bytes };
        site.write_pages(2 * mib * MIB);
        site
    }

    /// Serves pages until so many bytes of them have missed.
    fn write_pages(&mut self, bytes: usize) {
        let page = vec![0; self.page_bytes];
        let keys = (40 * self.cache.store.memory_bytes() / page.len()) as f64;
        for written in 0..bytes.div_ceil(page.len()) {
            let mut pages =
                std::iter::repeat_with(|| format!("page:{}", keys.powf(self.random.f64()) as u32));
            let missed = pages.find(|key| self.cache.get(key).is_none()).unwrap();
            self.cache.set(missed, &page, 0);
            if written.is_multiple_of(MIB / 2 / page.len()) {
                self.cache.pass(100);
                self.cache.optimize();
            }
        }
    }

    fn lock(&mut self, key: &str) -> bool {
        let write = Write { mode: Mode::Add, value: b"1", ..Write::default() };
        self.cache.write(key, write).outcome == Outcome::Stored
    }

    fn has(&mut self, key: &str) -> bool {
        self.cache.why_absent(key).is_none()
    }

    fn bytes_of(&self, prefix: &str) -> usize {
        let families = self.cache.store.families(self.cache.now).into_iter();
        let own = families
            .filter(|it| it.family.as_ref().is_some_and(|it| it.pattern.starts_with(prefix)));
        own.map(|it| it.held.bytes as usize).sum()
    }
}

#[test]
fn a_lock_stays_while_it_is_held() {
    for (name, page_bytes) in [("lock:{}", 2000), ("page:{}:lock", 300), ("job-{}-busy", 200_000)] {
        let mut site = Site::full(16, page_bytes);
        for round in 0..16 {
            let keys = (0..10).map(|n| name.replace("{}", &(round * 10 + n).to_string()));
            assert!(keys.clone().all(|key| site.lock(&key)));
            site.write_pages(4 * MIB);
            for key in keys {
                let deleted = site
                    .cache
                    .with(&key, |store, key, call| store.delete(key, &Delete::default(), call));
                assert_eq!(deleted.outcome, Outcome::Deleted, "{key} in round {round}");
            }
        }
    }
}

#[test]
fn a_few_large_values_in_regular_use_stay() {
    let mut site = Site::full(32, 500);
    let keys = (0..5).map(|n| format!("report:{n}"));
    keys.clone().for_each(|key| site.cache.set(key, &vec![0; 200_000], 0));
    for round in 0..8 {
        site.write_pages(12 * MIB);
        assert!(keys.clone().all(|key| site.cache.get(key).is_some()), "round {round}");
    }
}

#[test]
fn protection_ends_after_lru_would_have_evicted() {
    let mut site = Site::full(8, 500);
    site.cache.set("report", &vec![0; 200_000], 0);
    site.write_pages(8 * MIB);
    assert!(site.has("report"));
    site.write_pages(12 * MIB);
    assert!(!site.has("report"));
}

#[test]
fn small_families_take_an_eighth_at_most_and_the_smallest_come_first() {
    let mut site = Site::full(16, 500);
    for round in 0..80 {
        for family in 'a'..='t' {
            site.cache.set(format!("export:{family}{family}x:{round}"), &vec![0; 20_000], 0);
        }
        assert!(site.lock(&format!("lock:{round}")));
        site.write_pages(MIB / 4);
        assert!((round.max(8) - 8..=round).all(|held| site.has(&format!("lock:{held}"))));
    }
    // Unread values have a short stay of their own.
    assert!((1..3 * MIB).contains(&site.bytes_of("export:")), "{}", site.bytes_of("export:"));
}

#[test]
fn a_flood_does_not_pass_for_small_once_it_has_been_evicted() {
    let mut site = Site::full(16, 500);
    for round in 0..600 {
        site.cache.set(format!("export:{round}"), &vec![0; 50_000], 0);
        site.write_pages(MIB / 8);
    }
    assert!((1..MIB / 2).contains(&site.bytes_of("export:")), "{}", site.bytes_of("export:"));
}
