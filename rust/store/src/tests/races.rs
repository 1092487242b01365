//! Races between connections of one writer, against a model that forgets nothing.

use super::*;

const CONNECTIONS: usize = 4;
const KEYS: usize = 3;

/// What a connection knows of a key, and what others have done to it since.
#[derive(Clone, Copy)]
struct Knowledge {
    missed: bool,
    is_outdated: bool,
}

#[test]
fn exactly_the_writes_that_are_built_on_an_outdated_read_are_found() {
    let (mut cache, mut random) = (Cache::of_mib(8), fastrand::Rng::with_seed(1));
    let mut clients = [(); CONNECTIONS].map(|()| Client::new(cache.client.origin()));
    let mut known = [[None::<Knowledge>; CONNECTIONS]; KEYS];
    let (mut stale_fills, mut lost_updates) = (0, 0);
    for step in 0..20_000 {
        let (me, number) = (random.usize(..CONNECTIONS), random.usize(..KEYS));
        let (key, known) = (format!("product:{number}"), &mut known[number]);
        std::mem::swap(&mut cache.client, &mut clients[me]);
        let outdates_others = match random.u8(..5) {
            0..3 => {
                let fetch = Fetch { one_of_many: random.bool(), ..Fetch::default() };
                let missed = cache.fetch(&key, fetch).is_none();
                known[me] = Some(Knowledge { missed, is_outdated: false });
                false
            }
            3 => {
                cache.with(&key, |store, key, call| store.delete(key, &Delete::default(), call));
                known[me] = None;
                true
            }
            _ => {
                cache.set(&key, format!("version {step}").as_bytes(), 0);
                let basis = known[me].take();
                stale_fills += u64::from(basis.is_some_and(|it| it.is_outdated && it.missed));
                lost_updates += u64::from(basis.is_some_and(|it| it.is_outdated && !it.missed));
                !basis.is_some_and(|it| it.missed)
            }
        };
        known.iter_mut().flatten().for_each(|it| it.is_outdated |= outdates_others);
        std::mem::swap(&mut cache.client, &mut clients[me]);
    }
    let found = cache.store.stats(cache.now, false).findings;
    assert!(stale_fills > 100 && lost_updates > 100);
    assert_eq!(found[Finding::StaleFill as usize], stale_fills);
    assert_eq!(found[Finding::LostUpdate as usize], lost_updates);
}

#[test]
fn a_slow_fill_is_found_after_the_trace_of_the_store_is_lost() {
    let mut cache = Cache::of_mib(8);
    assert_eq!(cache.get("product:1"), None);
    let job = Client::new(Origin::new(cache.store.writers().id(b"job"), None, 0));
    let slow = std::mem::replace(&mut cache.client, job);
    cache.set("product:1", b"new", 0);
    (0..20_000).for_each(|n| cache.set(format!("other:{n}"), b"x", 0));

    cache.client = slow;
    cache.set("product:1", b"old", 0);

    assert_eq!(cache.store.stats(cache.now, false).findings[Finding::StaleFill as usize], 1);
}
