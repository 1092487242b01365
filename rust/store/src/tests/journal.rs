use std::time::Duration;

use super::*;

fn outcomes(cache: &mut Cache, key: &str) -> Vec<Outcome> {
    let explanation = cache.with(key, |store, key, call| store.explain(key, call.now));
    explanation.events().map(|event| event.record.outcome).collect()
}

#[test]
fn a_narrowed_history_knows_why_a_key_left_after_the_table_has_forgotten() {
    let history_keys = vec![Pattern::new(b"vip:*")];
    let mut cache = Cache::new(Config { memory_bytes: 2 << 20, history_keys, ..Config::default() });
    cache.set("vip:deleted", b"x", 0);
    cache.with("vip:deleted", |store, key, call| store.delete(key, &Delete::default(), call));
    cache.set("vip:evicted", b"x", 0);
    (0..100_000).for_each(|n| cache.set(n.to_string(), &[0; 100], 0));
    cache.with("-", |store, _, call| store.flush(0, call));

    assert_eq!(cache.why_absent("0"), Some(Reason::Unknown));
    assert_eq!(cache.why_absent("vip:deleted"), Some(Reason::Deleted));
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
