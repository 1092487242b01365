//! A read stays forgotten when the low bits of its time come round again.

use super::*;

fn client(cache: &Cache, writer: &str) -> Client {
    Client::new(Origin::new(cache.store.writers().id(writer.as_bytes()), None, 0))
}

fn count(cache: &Cache, finding: Finding) -> u64 {
    cache.store.stats(cache.now, false).findings[finding as usize]
}

#[test]
fn a_busy_connection_makes_no_stale_fill_of_a_miss_from_18_hours_ago() {
    let mut cache = Cache::of_mib(8);
    cache.set("busy", b"x", 0);
    assert_eq!(cache.get("product:1"), None);
    let mut job = client(&cache, "job");
    std::mem::swap(&mut cache.client, &mut job);
    cache.set("product:1", b"new", 0);
    std::mem::swap(&mut cache.client, &mut job);
    for _ in 0..(1 << 16) / 32 {
        cache.pass(32_000);
        cache.get("busy");
    }

    cache.set("product:1", b"newer", 0);

    assert_eq!(count(&cache, Finding::StaleFill), 0);
}

#[test]
fn a_read_from_two_hours_ago_excuses_no_blind_overwrite() {
    for step_seconds in [32, 1 << 13] {
        let mut cache = Cache::of_mib(8);
        assert_eq!(cache.get("product:1"), None);
        for _ in 0..(1 << 13) / step_seconds {
            cache.pass(step_seconds * 1000);
            cache.get("absent");
        }
        cache.client = client(&cache, "admin");
        cache.set("product:1", b"on sale", 0);

        cache.client = client(&cache, "tester");
        cache.set("product:1", b"sold out", 0);

        assert_eq!(count(&cache, Finding::BlindOverwrite), 1, "steps of {step_seconds} s");
    }
}
