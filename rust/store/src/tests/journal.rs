use std::time::Duration;

use super::*;

#[test]
fn one_write_may_evict_more_than_a_healthy_queue_holds() {
    let mut cache = Cache::of_mib(2);
    (0..40_000).for_each(|n| cache.set(n.to_string(), b"", 0));
    let queue = cache.store.subscribe(String::new(), Filter::default(), 0, Overflow::Wait);
    cache.set("large", &[0; 1_000_000], 0);
    let QueueStats { lag, missed, .. } = queue.stats();
    assert!(lag > 15_000 && missed == 0, "{lag} queued, {missed} missed");
}

#[test]
fn a_filling_queue_holds_up_pipelines_first_and_lets_go_batch_by_batch() {
    let mut cache = Cache::of_mib(2);
    let queue = cache.store.subscribe(String::new(), Filter::default(), 1 << 20, Overflow::Wait);
    let waiting = |cache: &Cache| [Load::Busy, Load::Light].map(|load| cache.store.must_wait(load));
    for expected in [[true, false], [true, true]] {
        let before = waiting(&cache);
        while waiting(&cache) == before {
            cache.set("k", b"x", 0);
        }
        assert_eq!(waiting(&cache), expected);
    }
    queue.pull(Duration::ZERO);
    assert_eq!(waiting(&cache), [true, false]);
}
