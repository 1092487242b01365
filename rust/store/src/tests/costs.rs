//! Eviction weighs the time that a miss costs.

use fastrand::Rng;

use super::compression::noise;
use super::*;

const KEYS: u32 = 8000;
const READS: u32 = 120_000;

/// Reads two families of equal size and use, which do not fit together, and loads what misses in
/// the time that `load_ms` gives. Returns each family's misses in the second half.
fn misses(mut load_ms: impl FnMut(usize) -> u64) -> [u32; 2] {
    let (mut cache, mut random, mut misses) = (Cache::of_mib(8), Rng::with_seed(1), [0; 2]);
    for n in 0..READS {
        let family = random.usize(..2);
        let key = format!("{}:{}", ["row", "report"][family], random.u32(..KEYS));
        if cache.get(&key).is_none() {
            cache.pass(load_ms(family));
            cache.set(&key, &noise(n), 0);
            misses[family] += u32::from(n >= READS / 2);
        }
        if n % 200 == 0 {
            cache.optimize();
        }
    }
    misses
}

#[test]
fn a_family_that_is_slow_to_load_misses_less() {
    let [rows, reports] = misses(|family| [1, 100][family]);
    assert!(reports * 4 < rows, "{reports} against {rows}");
}

#[test]
fn noisy_times_favour_no_family() {
    let mut random = Rng::with_seed(2);
    let mut jitter = |family| match random.u32(..100) {
        0 if family == 1 => 900,
        _ => random.u64(5..40),
    };
    let [rows, reports] = misses(&mut jitter);
    assert!(rows < reports * 2 && reports < rows * 2, "{reports} against {rows}");
}

#[test]
fn what_nothing_can_rebuild_outlasts_what_is_read_more() {
    let (mut cache, mut random, mut lost) = (Cache::of_mib(8), Rng::with_seed(1), 0);
    (0..3000).for_each(|n| cache.set(format!("cart:{n}"), &noise(n), 0));
    for n in 0..READS {
        let key = format!("row:{}", random.u32(..KEYS * 2));
        if cache.get(&key).is_none() {
            cache.pass(5);
            cache.set(&key, &noise(n), 0);
        }
        // Each cart is read half as often as each row.
        if n % 10 == 0 {
            lost += u32::from(cache.get(format!("cart:{}", n / 10 % 3000)).is_none());
            cache.optimize();
        }
    }
    assert!(lost < 120, "{lost} of 12,000 reads");
}
