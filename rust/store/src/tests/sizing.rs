//! The estimated curve, beside stores that really have those sizes.

use fastrand::Rng;

use super::*;

/// Look-aside traffic, with a millisecond between requests.
struct Site {
    cache: Cache,
    random: Rng,
    reads: u32,
    misses: u32,
    /// What values are cut from.
    content: Vec<u8>,
}

impl Site {
    fn new(mib: usize) -> Self {
        Self::with(Config { memory_bytes: mib << 20, ..Config::default() })
    }

    fn with(config: Config) -> Self {
        let (mut random, mut content) = (Rng::with_seed(1), vec![0; 4 << 20]);
        random.fill(&mut content);
        Self { cache: Cache::new(config), random, reads: 0, misses: 0, content }
    }

    fn store(&mut self, key: &str, bytes: usize, exptime: i64) {
        let value = &self.content[self.random.usize(..self.content.len() - bytes)..][..bytes];
        self.cache.write(key, Write { value, exptime, ..Write::default() });
    }

    fn visit(&mut self, id: u32, bytes: usize, exptime: i64) {
        let key = format!("page:{id}");
        if self.cache.get(&key).is_none() {
            self.misses += 1;
            self.store(&key, bytes, exptime);
        }
        self.reads += 1;
        self.cache.pass(1);
        if self.reads.is_multiple_of(200) {
            self.cache.optimize();
        }
    }

    fn browse(&mut self, keys: u32, reads: u32, bytes: usize, exptime: i64) {
        for _ in 0..reads {
            let id = self.random.u32(..keys);
            self.visit(id, bytes, exptime);
        }
    }

    fn reset(&mut self) {
        self.cache.store.reset_stats(self.cache.now);
        (self.reads, self.misses) = (0, 0);
    }

    fn curve(&self) -> SizeCurve {
        self.cache.store.catch_up(self.cache.now);
        self.cache.store.size_curve().unwrap()
    }

    fn ratios(&self) -> Vec<f64> {
        self.curve().points.iter().map(|point| point.miss_ratio).collect()
    }
}

/// Plays the traffic twice at each size, and judges the second time.
#[track_caller]
fn assert_predicts(play: impl Fn(&mut Site)) {
    let sites = [4, 8, 16, 32].map(|mib| {
        let mut site = Site::new(mib);
        play(&mut site);
        site.reset();
        play(&mut site);
        site
    });
    let real = sites.each_ref().map(|site| f64::from(site.misses) / f64::from(site.reads));
    let estimates = &sites[1].ratios()[1..5];
    assert!(real[0] > real[3] + 0.1, "size hardly matters: {real:?}");
    let is_close = real.iter().zip(estimates).all(|(real, it)| (real - it).abs() < 0.03);
    assert!(is_close, "{estimates:.3?} for {real:.3?}");
}

#[test]
fn popular_keys_of_many_sizes_are_predicted_from_a_sample() {
    assert_predicts(|site| {
        for _ in 0..100_000 {
            let id = 200_000_f64.powf(site.random.f64()) as u32;
            site.visit(id, 200 << (id % 5), 0);
        }
        assert!(site.curve().sample_rate < 1.0);
    });
}

#[test]
fn a_larger_cache_still_lets_items_expire() {
    assert_predicts(|site| site.browse(4000, 30_000, 4000, 6));
}

#[test]
fn deletes_and_flushes_reach_keys_that_only_a_larger_cache_has() {
    assert_predicts(|site| {
        for round in 0..8000 {
            site.browse(4000, 4, 4000, 0);
            let key = format!("page:{}", site.random.u32(..4000));
            site.cache.with(key, |store, key, call| store.delete(key, &Delete::default(), call));
            if round == 4000 {
                site.cache.with("any", |store, _, call| store.flush(0, call));
            }
        }
    });
}

#[test]
fn compressed_values_count_at_their_stored_size() {
    assert_predicts(|site| {
        site.content
            .chunks_mut(400)
            .for_each(|piece| piece.iter_mut().skip(100).for_each(|it| *it = 0));
        site.browse(10_000, 40_000, 4000, 0);
    });
}

#[test]
fn unread_values_are_not_taken_to_need_memory() {
    let mut site = Site::new(16);
    for export in 0..4000 {
        site.store(&format!("export:{export}"), 30_000, 0);
        site.browse(2000, 5, 300, 0);
    }
    let ratios = site.ratios();
    assert!(ratios[1] - ratios[5] < 0.03, "{ratios:?}");
}

#[test]
fn keys_that_leave_the_sample_are_not_taken_to_have_gone_unread() {
    let mut site =
        Site::with(Config { memory_bytes: 64 << 20, hash_seed: Some(4), ..Config::default() });
    for id in 0..20_000 {
        site.store(&format!("page:{id}"), 300, 0);
        if id % 1000 == 0 {
            site.cache.optimize();
        }
    }
    // The background thread is late, and so the sample shrinks with all those keys in it.
    for id in 0..12_000 {
        site.cache.get(format!("absent:{id}"));
    }
    site.reset();
    for export in 0..2500 {
        site.store(&format!("export:{export}"), 60_000, 0);
        site.browse(20_000, 3, 300, 0);
    }
    let ratios = site.ratios();
    assert!(ratios[1] < 0.03, "{ratios:?}");
}

#[test]
fn a_cache_that_refuses_writes_is_told_that_more_would_help() {
    let mut site =
        Site::with(Config { memory_bytes: 4 << 20, evictions: false, ..Config::default() });
    site.browse(1500, 20_000, 4000, 0);
    let ratios = site.ratios();
    assert!(ratios[2] > 0.3 && ratios[3] < 0.12, "{ratios:?}");
}

#[test]
fn it_follows_a_change_of_traffic() {
    let mut site = Site::new(4);
    site.browse(4000, 20_000, 2000, 0);
    assert!(site.ratios()[2] > 0.5);
    site.browse(100, 200_000, 2000, 0);
    assert!(site.ratios()[0] < 0.04, "{:?}", site.ratios());

    site.cache.pass(3 * 3_600_000);
    assert!(site.curve().points.is_empty());
}

#[test]
fn a_busy_server_samples_less_until_it_calms_down() {
    let mut site = Site::new(8);
    let start = site.cache.now;
    for _ in 0..3000 {
        site.browse(2000, 100, 600, 0);
        site.cache.now = start;
    }
    let busy = site.curve().sample_rate;
    assert!(busy < 0.5, "{busy}");

    for _ in 0..30 {
        site.cache.pass(60_000);
        site.browse(2000, 200, 600, 0);
    }
    assert_eq!(site.curve().sample_rate, 1.0);
}

#[test]
fn hits_are_simulated_only_once_a_size_could_lack_room() {
    let mut site = Site::new(8);
    let start = site.cache.now;
    for _ in 0..3000 {
        site.browse(2000, 100, 10, 0);
        site.cache.now = start;
    }
    assert_eq!(site.curve().sample_rate, 1.0);

    // Half of memory, of which a quarter of memory holds half.
    (0..2000).for_each(|id| site.store(&format!("page:{id}"), 1900, 0));
    site.browse(2000, 10_000, 1900, 0);
    site.reset();
    site.browse(2000, 10_000, 1900, 0);
    assert!(matches!(site.ratios()[..], [0.45..0.65, _, 0.0, ..]), "{:?}", site.ratios());
}

#[test]
fn one_hot_key_does_not_shrink_the_sample() {
    let mut site = Site::new(8);
    site.cache.set("hot", b"x", 0);
    (0..50_000).for_each(|_| assert!(site.cache.get("hot").is_some()));
    assert_eq!((site.curve().sample_rate, site.ratios()), (1.0, vec![0.0; 6]));
}

#[test]
fn a_stalled_background_thread_costs_keys_and_not_accuracy() {
    let mut site = Site::new(8);
    for _ in 0..30_000 {
        site.reads = 0;
        site.browse(3000, 1, 10, 0);
    }
    assert!(site.curve().sample_rate < 0.3, "{}", site.curve().sample_rate);
    assert!(site.ratios().iter().all(|ratio| (ratio - 0.1).abs() < 0.001), "{:?}", site.ratios());
}

#[test]
fn logins_that_are_only_touched_need_their_memory() {
    let mut site = Site::new(16);
    let touch = Fetch { touch: Some(0), without_value: true, ..Fetch::default() };
    (0..10_000).for_each(|id| site.store(&format!("login:{id}"), 1000, 0));
    for turn in 0..40_000 {
        site.cache.fetch(format!("login:{}", site.random.u32(..10_000)), touch);
        if turn % 4 == 0 {
            site.browse(10, 1, 10, 0);
        }
        site.cache.optimize();
    }
    assert!(matches!(site.ratios()[..], [0.4..0.6, 0.1..0.35, ..0.01, ..]), "{:?}", site.ratios());
}
