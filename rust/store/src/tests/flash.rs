//! What goes to flash, what stays there, and what comes back. The test steps the mover itself.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::task::Waker;
use std::thread;

use fastrand::Rng;
use memglass_flash::Count;

use super::*;

/// A snapshot and the start of its flash file of 8 MiB. Every later release must load them whole.
const SNAPSHOT_VERSION_3: &[u8] = include_bytes!("../../fixtures/snapshot-v3");
const FLASH_VERSION_1: &[u8] = include_bytes!("../../fixtures/flash-v1");

/// A store with flash, one client, and a thread that reads.
struct Rig<'a> {
    store: &'a Store,
    mover: Mover<'a>,
    client: Client,
    now: Now,
}

fn with_flash(memory_mib: usize, flash_mib: u64, flash: FlashConfig, test: impl FnOnce(&mut Rig)) {
    with_file(memory_mib, &file_of(flash_mib), flash, test);
}

fn file_of(mib: u64) -> File {
    let file = tempfile::tempfile().unwrap();
    file.set_len(mib << 20).unwrap();
    file
}

fn with_file(memory_mib: usize, file: &File, flash: FlashConfig, test: impl FnOnce(&mut Rig)) {
    let config = Config { memory_bytes: memory_mib << 20, flash, ..Config::default() };
    let Cache { store, client, now } = Cache::new(config);
    let store = Arc::new(store);
    store.attach_flash(vec![file.try_clone().unwrap()]).unwrap();
    let shared = store.clone();
    thread::spawn(move || shared.tier().unwrap().flash().serve_reads());
    test(&mut Rig { store: &store, mover: store.mover().unwrap(), client, now });
    store.check_invariants();
    store.tier().unwrap().flash().set_closed(true);
}

fn noise(seed: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}

impl Rig<'_> {
    fn set(&mut self, key: &str, value: &[u8]) {
        self.now = self.now.at(self.now.ms + 1);
        let call = &mut Call { client: &mut self.client, now: self.now, silent: false };
        self.store.write(
            self.store.key(key.as_bytes()),
            &Write { value, ..Write::default() },
            call,
        );
        while self.mover.step(|| self.now, true) | self.store.optimize(self.now) {}
    }

    fn get(&mut self, key: &str) -> Option<Vec<u8>> {
        let (key, mut recalls) = (self.store.key(key.as_bytes()), Recalls::default());
        loop {
            let call = &mut Call { client: &mut self.client, now: self.now, silent: false };
            let mut value = Vec::new();
            let out = &mut Output::new(&mut value, usize::MAX).with_recalls(&mut recalls);
            let fetch = &Fetch::default();
            match self.store.fetch(key, fetch, call, out, |out, hit| out.push_value(hit.item)) {
                Fetched::OnFlash => {}
                Fetched::Hit(_) => return Some(value),
                _ => return None,
            }
            let caller = (&mut recalls, Waker::noop());
            self.store.recall((key, Purpose::Read), std::iter::empty(), caller, self.now);
            thread::yield_now();
        }
    }

    fn is_on_flash(&self, key: &str) -> bool {
        let presence = self.store.explain(self.store.key(key.as_bytes()), self.now).presence;
        matches!(presence, Presence::Present { flash_bytes: Some(_), .. })
    }

    fn count(&self, count: Count) -> u64 {
        self.store.tier().unwrap().flash().counters().get(count)
    }

    fn evictions(&self) -> u64 {
        self.store.stats(self.now, false).sum(|class| class.evicted)
    }
}

fn defaults() -> FlashConfig {
    Config::default().flash
}

#[test]
fn nothing_is_evicted_while_the_file_has_room_however_often_it_is_written_over() {
    with_flash(4, 16, defaults(), |rig| {
        let (mut random, mut versions) = (Rng::with_seed(1), [0; 2500]);
        for version in 0..20_000 {
            let key =
                if version < versions.len() { version } else { random.usize(..versions.len()) };
            versions[key] = version;
            rig.set(&format!("page:{key}"), &noise(version, 4000));
        }
        assert!(rig.count(Count::Rescues) > 0 && rig.count(Count::RegionsFreed) > 16);
        assert_eq!(rig.evictions(), 0);
        for (key, version) in versions.into_iter().enumerate() {
            assert_eq!(rig.get(&format!("page:{key}")), Some(noise(version, 4000)));
        }
    });
}

#[test]
fn a_full_file_keeps_what_is_read() {
    with_flash(4, 16, FlashConfig { recache: false, ..defaults() }, |rig| {
        let (mut random, mut late_misses) = (Rng::with_seed(2), 0);
        for number in 0..24_000 {
            rig.set(&format!("log:{number}"), &noise(number, 4000));
            let key = random.usize(..1500);
            if number % 2 == 0 && rig.get(&format!("page:{key}")).is_none() {
                late_misses += usize::from(number >= 16_000);
                rig.set(&format!("page:{key}"), &noise(key, 4000));
            }
        }
        assert!(rig.count(Count::Evictions) > 10_000);
        assert!(late_misses < 200, "{late_misses} of 4000 reads have missed");
    });
}

#[test]
fn stubs_are_evicted_once_they_fill_memory() {
    with_flash(2, 64, defaults(), |rig| {
        (0..40_000).for_each(|key| rig.set(&format!("row:{key}"), &noise(key, 200)));
        let held = rig.store.stats(rig.now, false).flash.held.items;
        assert!(rig.evictions() > 0 && held > 12_000, "{held} are on flash");
        assert_eq!(rig.get("row:39999"), Some(noise(39_999, 200)));
    });
}

#[test]
fn a_value_returns_if_it_is_read_often_but_not_for_a_scan() {
    with_flash(4, 64, defaults(), |rig| {
        let keys: Vec<_> = (0..8000).map(|key| format!("page:{key}")).collect();
        keys.iter().enumerate().for_each(|(seed, key)| rig.set(key, &noise(seed, 4000)));
        keys.iter().chain(&keys).for_each(|key| assert!(rig.get(key).is_some()));
        assert_eq!(rig.store.stats(rig.now, false).flash.returns, 0);
        let hot = keys.iter().find(|key| rig.is_on_flash(key)).unwrap();
        assert_eq!(rig.get(hot), rig.get(hot));
        assert!(!rig.is_on_flash(hot));
    });
}

#[test]
fn the_write_budget_leaves_out_unread_families_first_and_then_all() {
    let budget = 40 << 20;
    with_flash(4, 64, FlashConfig { daily_writes: Some(budget), ..defaults() }, |rig| {
        for number in 0..12_000 {
            rig.set(&format!("log:{number}"), &noise(number, 4000));
            rig.set(&format!("page:{number}"), &noise(number, 4000));
            rig.get(&format!("page:{number}"));
        }
        let on_flash = |family: &str, keys: std::ops::Range<usize>| {
            keys.filter(|key| rig.is_on_flash(&format!("{family}:{key}"))).count()
        };
        assert!(on_flash("log", 0..1000) > 900);
        assert!(on_flash("log", 4500..5500) == 0 && on_flash("page", 4500..5500) > 900);
        assert_eq!(on_flash("page", 10_000..12_000), 0);
        assert!(rig.count(Count::BytesWritten) < budget + (1 << 20));
    });
}

#[test]
fn short_values_are_not_spared_once_nothing_can_move() {
    with_flash(4, 16, FlashConfig { daily_writes: Some(1 << 20), ..defaults() }, |rig| {
        (0..1500).for_each(|key| rig.set(&format!("old:{key}"), &noise(key, 4000)));
        let mut late_misses = 0;
        for number in 0..60_000 {
            rig.set(&format!("row:{number}"), &noise(number, 60));
            let key = number / 4 % 1000;
            if number % 4 == 0 && rig.get(&format!("page:{key}")).is_none() {
                late_misses += usize::from(number >= 40_000);
                rig.set(&format!("page:{key}"), &noise(key, 2000));
            }
        }
        assert!(late_misses < 250, "{late_misses} of 5000 reads have missed");
    });
}

#[test]
fn short_values_are_not_spared_at_the_cost_of_a_reserve() {
    with_flash(4, 8, defaults(), |rig| {
        let reserve_memory = Some(Amount::Percent(50.0));
        let rule = Rule { reserve_memory, ..Rule::new("carts", &["cart:*"]) };
        rig.store.set_rules(vec![rule], rig.now);
        (0..700).for_each(|key| rig.set(&format!("cart:{key}"), &noise(key, 2000)));
        (0..40_000).for_each(|key| rig.set(&format!("row:{key}"), &noise(key, 60)));
        (0..3000).for_each(|key| rig.set(&format!("page:{key}"), &noise(key, 4000)));
        assert!((0..700).all(|key| rig.get(&format!("cart:{key}")) == Some(noise(key, 2000))));
    });
}

#[test]
fn a_write_does_not_wait_for_all_that_a_lower_limit_has_to_move() {
    with_flash(16, 32, FlashConfig { write_wait: 0.1, ..defaults() }, |rig| {
        (0..3000).for_each(|key| rig.set(&format!("page:{key}"), &noise(key, 4000)));
        rig.store.set_memory_bytes(4 << 20, rig.now).unwrap();
        assert!(rig.mover.step(|| rig.now, true));
        assert_eq!(rig.store.hold_write(100, (&mut None, Waker::noop()), rig.now), None);
    });
}

#[test]
fn a_smaller_memory_keeps_the_stubs_of_a_snapshot() {
    let (file, mut snapshot, mut stubs) = (file_of(32), Vec::new(), 0);
    with_file(8, &file, defaults(), |rig| {
        for key in 0..5000 {
            rig.set(&format!("page:{key}"), &noise(key, 4000));
            (0..key / 3500 * 4).for_each(|_| _ = rig.get(&format!("page:{key}")));
        }
        stubs = rig.store.stats(rig.now, false).flash.held.items;
        rig.store.save(&mut snapshot, START).unwrap();
    });
    with_file(4, &file, defaults(), |rig| {
        rig.store.load(&snapshot[..], 600_000, rig.now).unwrap();
        let kept = rig.store.stats(rig.now, false).flash.held.items;
        assert!(stubs > 3000 && kept > stubs * 9 / 10, "{kept} of {stubs} are kept");
    });
}

fn kept_values() -> [(&'static str, Vec<u8>); 3] {
    let plain = (0..300_u32).map(|n| (n * 167 % 251) as u8).collect();
    [("short", b"in memory".into()), ("plain", plain), ("packed", b"on flash, ".repeat(100))]
}

#[test]
fn the_kept_snapshot_loads_whole_with_its_flash_file() {
    let file = file_of(8);
    file.write_all_at(FLASH_VERSION_1, 0).unwrap();
    with_file(4, &file, defaults(), |rig| {
        let loaded = rig.store.load(SNAPSHOT_VERSION_3, 600_000, rig.now).unwrap();
        assert_eq!(loaded, Loaded { items: 3, left_out: 0 });
        assert!(rig.is_on_flash("plain") && rig.is_on_flash("packed"));
        kept_values().into_iter().for_each(|(key, value)| assert_eq!(rig.get(key), Some(value)));
    });

    let mut without_flash = Cache::of_mib(4);
    let loaded = without_flash.store.load(SNAPSHOT_VERSION_3, 600_000, START).unwrap();
    assert_eq!(loaded, Loaded { items: 1, left_out: 2 });
    assert_eq!(without_flash.get("short"), Some(b"in memory".into()));
}
