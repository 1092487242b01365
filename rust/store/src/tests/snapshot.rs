use super::*;

/// `sample`, as each format wrote it. Every later release must load them whole.
const VERSION_1: &[u8] = include_bytes!("../../fixtures/snapshot-v1");
const VERSION_2: &[u8] = include_bytes!("../../fixtures/snapshot-v2");

fn long_value() -> Vec<u8> {
    (0..2500_u32).map(|n| (n % 251) as u8).collect()
}

fn sample() -> Cache {
    let mut cache = Cache::of_mib(2);
    cache.write(
        "plain",
        Write { value: b"hello", flags: 7, new_cas: Some(500), ..Write::default() },
    );
    cache.set("timed", b"soon gone", 100);
    cache.set("brief", b"gone while down", 5);
    cache.set(b"odd \r\n\0\xff", b"", 0);
    cache.set("long", &long_value(), 0);
    cache.set("stale", b"old", 0);
    let invalidate = Delete { invalidate: true, ..Delete::default() };
    cache.with("stale", |store, key, call| store.delete(key, &invalidate, call));
    cache
}

fn saved(cache: &Cache) -> Vec<u8> {
    let mut file = Vec::new();
    cache.store.save(&mut file, cache.now).unwrap();
    file
}

/// A new process, ten seconds later.
fn restart(file: &[u8], mib: usize) -> (Cache, Result<Loaded, SnapshotError>) {
    let mut cache =
        Cache::new(Config { memory_bytes: mib << 20, hash_seed: Some(2), ..Config::default() });
    cache.now.unix_us += 10_000_000;
    let loaded = cache.store.load(file, 600_000, cache.now);
    cache.store.check_invariants();
    (cache, loaded)
}

#[test]
fn every_format_loads_whole() {
    for file in [VERSION_1, VERSION_2, &saved(&sample())] {
        let (mut cache, loaded) = restart(file, 32);
        assert_eq!(loaded.unwrap(), Loaded { items: 5, left_out: 1 });
        assert_eq!(cache.fetch("plain", Fetch::default()), Some((b"hello".into(), 7, 500)));
        assert_eq!(cache.get(b"odd \r\n\0\xff"), Some(Vec::new()));
        assert_eq!(cache.get("long"), Some(long_value()));

        let stale = Fetch { can_win: true, ..Fetch::default() };
        cache.with("stale", |store, key, call| {
            let fetched =
                store.fetch(key, &stale, call, &mut Output::new(&mut Vec::new(), 9), |_, hit| {
                    assert!(hit.item.is_stale() && hit.wins);
                });
            assert!(matches!(fetched, Fetched::Hit(_)));
        });

        let Presence::Present { writer, written_ms, facts, .. } = cache.explain("timed").presence
        else {
            panic!("the key is lost")
        };
        assert_eq!(cache.store.writers().names().get(writer), Some(&b"tester"[..]));
        assert_eq!((written_ms, { facts.ttl }), (START.unix_ms(), 90));
    }
}

#[test]
fn any_damage_is_noticed_and_leaves_the_store_empty() {
    for sound in [VERSION_1, VERSION_2] {
        for position in (0..sound.len()).filter(|position| *position < 300 || position % 97 == 0) {
            let mut flipped = sound.to_vec();
            flipped[position] ^= 0x10;
            for file in [&flipped, &sound[..position], &[sound, &sound[position..]].concat()] {
                let (cache, loaded) = restart(file, 2);
                assert!(loaded.is_err() && cache.item_count() == 0, "at {position}");
            }
        }
    }
}

#[test]
fn damage_near_the_end_takes_back_what_was_loaded() {
    let mut cache = Cache::of_mib(16);
    (0..10_000).for_each(|n| cache.set(format!("k{n}"), &[0; 200], 0));
    let file = saved(&cache);
    let (mut cache, loaded) = restart(&file[..file.len() - 1], 16);
    assert!(matches!(loaded, Err(SnapshotError::Damaged(_))));
    assert_eq!((cache.item_count(), cache.why_absent("k9999")), (0, Some(Reason::Unknown)));
}
