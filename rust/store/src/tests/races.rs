//! Races between connections of one writer, against a model that forgets nothing.

use super::*;

const CONNECTIONS: usize = 4;
const KEYS: usize = 3;

/// What a connection has read and is about to write, and what others have done to the key since.
#[derive(Clone, Copy)]
struct Knowledge {
    key: usize,
    missed: bool,
    is_outdated: bool,
}

#[test]
fn exactly_the_writes_that_are_built_on_an_outdated_read_are_found() {
    let (mut cache, mut random) = (Cache::of_mib(8), fastrand::Rng::with_seed(1));
    let mut clients = [(); CONNECTIONS].map(|()| Client::new(cache.client.origin()));
    let mut known = [None::<Knowledge>; CONNECTIONS];
    let (mut stale_fills, mut lost_updates) = (0, 0);
    for step in 0..20_000 {
        let me = random.usize(..CONNECTIONS);
        let number = known[me].map_or(random.usize(..KEYS), |it| it.key);
        let key = format!("product:{number}");
        std::mem::swap(&mut cache.client, &mut clients[me]);
        let outdates_others = match known[me].take() {
            Some(basis) => {
                cache.set(&key, format!("version {step}").as_bytes(), 0);
                stale_fills += u64::from(basis.is_outdated && basis.missed);
                lost_updates += u64::from(basis.is_outdated && !basis.missed);
                !basis.missed
            }
            None if random.u8(..4) == 0 => {
                cache.delete(&key);
                true
            }
            None => {
                let fetch = Fetch { one_of_many: random.bool(), ..Fetch::default() };
                let missed = cache.fetch(&key, fetch).is_none();
                known[me] = Some(Knowledge { key: number, missed, is_outdated: false });
                // An update that comes while a miss is unanswered looks like a pool's fill.
                if known.iter().flatten().any(|it| it.key == number && it.missed) {
                    known
                        .iter_mut()
                        .for_each(|it| _ = it.take_if(|it| it.key == number && !it.missed));
                }
                false
            }
        };
        for other in known.iter_mut().flatten().filter(|it| it.key == number) {
            other.is_outdated |= outdates_others;
        }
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
