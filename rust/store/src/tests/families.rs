//! Items' families, and what is counted by them.

use super::*;

fn row(cache: &Cache, pattern: &str) -> FamilyStats {
    let is_it = |row: &FamilyStats| row.family.as_ref().is_some_and(|it| it.pattern == pattern);
    cache.store.families(cache.now).into_iter().find(is_it).expect(pattern)
}

#[test]
fn items_stored_before_their_family_was_known_are_counted_in_it() {
    let mut cache = Cache::of_mib(16);
    (0..5000).for_each(|n| cache.set(format!("product:{n}:html"), &[0; 100], 0));
    (0..700).for_each(|n| cache.set(format!("cart:{n}"), &[0; 30], 0));
    cache.optimize();
    assert_eq!(
        (row(&cache, "product:*:html").held.items, row(&cache, "cart:*").held.items),
        (5000, 700)
    );
    let bytes: u64 = cache.store.families(cache.now).iter().map(|row| row.held.bytes).sum();
    assert_eq!(bytes, cache.store.stats(cache.now, false).sum(|class| class.bytes));
    cache.store.check_invariants();
}

#[test]
fn a_named_family_counts_reads_and_why_they_missed() {
    let families = vec![("carts".into(), vec![Pattern::new(b"cart:*")])];
    let mut cache = Cache::new(Config { families, ..Config::default() });
    cache.set("cart:live", b"12345", 0);
    cache.set("cart:brief", b"x", 1);
    cache.pass(2000);
    for key in ["cart:live", "cart:live", "cart:brief", "cart:never", "other"] {
        cache.get(key);
    }
    let FamilyCounters { hits, bytes_sent, misses, left_unread, .. } =
        row(&cache, "cart:*").counters;
    assert_eq!((hits, bytes_sent, left_unread, misses.iter().sum()), (2, 10, 1, 2));
    assert_eq!([Reason::Expired, Reason::Unknown].map(|reason| misses[reason as usize]), [1, 1]);
}

#[test]
fn a_family_that_is_named_later_takes_over_its_items() {
    let mut cache = Cache::of_mib(16);
    (0..1000).for_each(|n| cache.set(format!("tenant{}:order:{n}", n % 4), b"x", 0));
    cache.optimize();
    cache.store.set_families(vec![("first".into(), vec![Pattern::new(b"tenant1:*")])]);
    cache.optimize();
    assert_eq!(row(&cache, "tenant1:*").held.items, 250);
}
