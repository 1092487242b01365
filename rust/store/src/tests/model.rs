//! Random operations on the store and on a plain map, which must agree. The store chooses what to
//! evict, and the map follows its events.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::*;

const MAX_ITEM_BYTES: usize = 600_000;

#[derive(Clone)]
struct Entry {
    value: Vec<u8>,
    flags: u32,
    cas: u64,
    /// The last millisecond of its life.
    deadline_ms: u64,
}

struct Trial {
    cache: Cache,
    evictions: Arc<Subscriber>,
    model: HashMap<Vec<u8>, Entry>,
    flush_due_ms: u64,
    random: Rng,
    noise: Vec<u8>,
    keys: u32,
    /// The sizes in use drift, which is what makes pages move between classes.
    typical_bytes: usize,
    /// So do the contents, and the keys' shape, which makes for new dictionaries and families.
    kind: u32,
    compresses: bool,
}

impl Trial {
    fn new(seed: u64, memory_mib: usize, keys: u32, evictions: bool) -> Self {
        let (memory_bytes, hash_seed) = (memory_mib << 20, Some(seed));
        let config = Config {
            memory_bytes,
            max_item_bytes: MAX_ITEM_BYTES,
            evictions,
            hash_seed,
            ..Config::default()
        };
        let compresses = config.compresses();
        let cache = Cache::new(config);
        let filter = Filter { ops: vec![Op::Evict], ..Filter::default() };
        let evictions = Arc::new(Subscriber::new(String::new(), filter, 64 << 20, Overflow::Drop));
        cache.store.subscribe(&evictions);
        let (mut random, mut noise) = (Rng::with_seed(seed), vec![0; 2 * MAX_ITEM_BYTES]);
        random.fill(&mut noise);
        Self {
            cache,
            evictions,
            model: HashMap::new(),
            flush_due_ms: u64::MAX,
            random,
            noise,
            keys,
            typical_bytes: 8,
            kind: 0,
            compresses,
        }
    }

    /// Returns how many items were evicted.
    fn run(mut self, steps: u32) -> u64 {
        for step in 0..steps {
            let number = self.random.u32(1..=self.keys);
            let number = self.random.u32(..number);
            let key = format!(
                "{}:{number:0width$}",
                ["a", "b:c", "d", "e.f", "g"][(number % 2 + self.kind / 6) as usize % 5],
                width = number as usize % 40
            )
            .into_bytes();
            match self.random.u32(..100) {
                0..55 => self.write(&key),
                55..80 => self.fetch(&key),
                80..87 => self.delete(&key),
                87..94 => self.adjust(&key),
                _ => self.now_and_then(),
            }
            // A few steps at a time, so that requests meet the background work half done.
            if self.random.u8(..8) == 0 {
                self.cache.store.optimize(self.cache.now);
                self.cache.store.compress(self.cache.now);
            }
            self.follow_evictions();
            if step % (steps / 25) == 0 {
                self.kind += 1;
                self.typical_bytes = 1 << self.random.u32(2..14);
                self.audit();
            }
        }
        self.audit();
        let stats = self.cache.store.stats(self.cache.now, false);
        let (reads, trainings) =
            (stats.compression.decompressions, stats.compression.library.trainings);
        if self.compresses {
            assert!(reads > 100 && trainings > 1);
        } else {
            assert_eq!((reads, trainings), (0, 0));
        }
        stats.sum(|class| class.evicted)
    }

    fn live(&self, key: &[u8]) -> Option<Entry> {
        self.model.get(key).filter(|entry| entry.deadline_ms >= self.cache.now.ms).cloned()
    }

    /// An exptime, and the deadline that it means.
    fn exptime(&mut self) -> (i64, u64) {
        match self.random.i64(-1..40) {
            -1 => (-1, 0),
            seconds @ 1..10 => (seconds, self.cache.now.ms + seconds as u64 * 1000),
            _ => (0, u64::MAX),
        }
    }

    fn value(&mut self) -> Vec<u8> {
        let len = match self.random.u32(..1000) {
            0 => self.random.usize(..MAX_ITEM_BYTES - 200),
            1..10 => self.random.usize(..40_000),
            10..100 => return self.random.u64(..).to_string().into(),
            _ => self.random.usize(..2 * self.typical_bytes),
        };
        let mut value = self.noise[self.random.usize(..MAX_ITEM_BYTES)..][..len].to_vec();
        if self.random.bool() {
            let text = compression::record(self.kind, self.random.u32(..));
            value.iter_mut().zip(text.iter().cycle()).for_each(|(byte, text)| *byte = *text);
        }
        // So that it is no counter.
        value.iter_mut().take(1).for_each(|first| *first = b'x');
        value
    }

    fn write(&mut self, key: &[u8]) {
        use Mode::*;
        let mode = [Set, Set, Set, Set, Add, Replace, Append, Prepend][self.random.usize(..8)];
        let (old, sent, flags) = (self.live(key), self.value(), self.random.u32(..3));
        let (exptime, deadline_ms) = self.exptime();
        let compare = (mode == Set && self.random.u8(..4) == 0)
            .then(|| old.as_ref().map_or(1, |old| old.cas + self.random.u64(..2)));
        let write = Write { mode, value: &sent, flags, exptime, compare, ..Write::default() };
        let Written { outcome, cas, .. } = self.cache.write(key, write);

        let expected = match (mode, old.clone()) {
            (Set, None) if compare.is_some() => Err(Outcome::NotFound),
            (Set, Some(old)) if compare.is_some_and(|cas| cas != old.cas) => Err(Outcome::Exists),
            (Add, Some(_)) | (Replace | Append | Prepend, None) => Err(Outcome::NotStored),
            (Append, Some(old)) => Ok(Entry { value: [old.value, sent].concat(), cas, ..old }),
            (Prepend, Some(old)) => Ok(Entry { value: [sent, old.value].concat(), cas, ..old }),
            _ => Ok(Entry { value: sent, flags, cas, deadline_ms }),
        };
        match expected {
            Err(refusal) => assert_eq!(outcome, refusal),
            Ok(new) if !fits(MAX_ITEM_BYTES, key.len(), new.value.len(), new.flags) => {
                assert_eq!(outcome, Outcome::TooLarge);
            }
            Ok(_) if self.is_out_of_memory(outcome) => {
                if mode == Set && compare.is_none() {
                    self.model.remove(key);
                }
            }
            Ok(new) => {
                assert_eq!(outcome, Outcome::Stored);
                assert!(old.is_none_or(|old| cas > old.cas));
                self.model.insert(key.into(), new);
            }
        }
    }

    fn is_out_of_memory(&self, outcome: Outcome) -> bool {
        outcome == Outcome::NoMemory && !self.cache.store.config().evictions
    }

    fn fetch(&mut self, key: &[u8]) {
        let touch = (self.random.u8(..5) == 0).then(|| self.exptime());
        let found = self
            .cache
            .fetch(key, Fetch { touch: touch.map(|(exptime, _)| exptime), ..Fetch::default() });
        let expected = self.live(key);
        assert!(found == expected.clone().map(|entry| (entry.value, entry.flags, entry.cas)));
        if let Some((entry, (_, deadline_ms))) = expected.zip(touch) {
            self.model.insert(key.into(), Entry { deadline_ms, ..entry });
        }
    }

    fn delete(&mut self, key: &[u8]) {
        let deleted =
            self.cache.with(key, |store, key, call| store.delete(key, &Delete::default(), call));
        assert_eq!(deleted.outcome, self.live(key).map_or(Outcome::NotFound, |_| Outcome::Deleted));
        self.model.remove(key);
    }

    fn adjust(&mut self, key: &[u8]) {
        let adjust = Adjust { delta: self.random.u64(..), ..Adjust::default() };
        let Adjusted { outcome, value, cas, .. } =
            self.cache.with(key, |store, key, call| store.adjust(key, &adjust, call));
        let Some(old) = self.live(key) else { return assert_eq!(outcome, Outcome::NotFound) };
        // Other values are counters only by the rules for stray characters, tested elsewhere.
        if let Ok(number) = String::from_utf8_lossy(&old.value).parse::<u64>()
            && !self.is_out_of_memory(outcome)
        {
            assert_eq!((outcome, value), (Outcome::Stored, number.wrapping_add(adjust.delta)));
        }
        if outcome == Outcome::Stored {
            self.model.insert(key.into(), Entry { value: value.to_string().into(), cas, ..old });
        }
    }

    fn now_and_then(&mut self) {
        let now = self.cache.now;
        match self.random.u32(..2000) {
            0 => {
                let delay = self.random.u64(..3);
                self.cache.with("-", |store, _, call| store.flush(delay as i64, call));
                self.flush_due_ms = if delay == 0 { 0 } else { now.ms + delay * 1000 };
            }
            1..4 if self.cache.store.config().evictions => {
                let store = &self.cache.store;
                let limit =
                    (store.config().memory_bytes * self.random.usize(2..6) / 4).max(2 << 20);
                store.set_memory_bytes(limit, now).unwrap();
                store.shrink(now, || true);
                assert!(store.allocated_bytes() <= limit);
            }
            4..20 => self.cache.store.sweep(now, || true),
            _ => self.cache.pass(self.random.u64(..20)),
        }
        if self.cache.now.ms > self.flush_due_ms {
            self.flush_due_ms = u64::MAX;
            self.model.clear();
        }
    }

    fn follow_evictions(&mut self) {
        while let Some(batch) = self.evictions.pull(Duration::ZERO) {
            assert_eq!(batch.missed, 0);
            for event in batch.events() {
                let gone = self.live(event.key).expect("only a live item is evicted");
                let cas = event.record.previous().unwrap().facts.cas;
                assert_eq!(gone.cas, cas, "a write evicted the item that it replaced");
                self.model.remove(event.key);
            }
        }
    }

    /// After a sweep, the store holds exactly the live items.
    fn audit(&mut self) {
        let (store, now) = (&self.cache.store, self.cache.now);
        store.check_invariants();
        store.sweep(now, || true);
        self.model.retain(|_, entry| entry.deadline_ms >= now.ms);
        assert_eq!(self.cache.item_count(), self.model.len() as u64);

        let (mut cursor, mut seen) = (Some(Cursor::default()), 0);
        while let Some(from) = cursor {
            cursor = store.scan(from, now, |hit| {
                assert!(hit.item.detach().plain() == self.model[hit.item.key()].value);
                seen += 1;
            });
        }
        assert_eq!(seen, self.model.len());
    }
}

#[test]
fn one_small_shard() {
    for seed in 0..4 {
        let evicted = Trial::new(seed, 2, 6000, true).run(60_000);
        assert!(evicted > 500, "seed {seed} tried eviction on only {evicted} items");
    }
}

#[test]
fn shards_that_share_memory_and_split_their_indexes() {
    for seed in 0..2 {
        assert!(Trial::new(seed, 16, 100_000, true).run(250_000) > 1000, "seed {seed}");
    }
}

#[test]
fn without_evictions() {
    for seed in 0..2 {
        assert_eq!(Trial::new(seed, 2, 6000, false).run(60_000), 0);
    }
}
