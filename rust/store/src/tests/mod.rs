//! Tests of the store as a whole, on virtual time.

mod compression;
mod concurrency;
mod costs;
mod eviction;
mod explain;
mod families;
mod fills;
mod findings;
mod flash;
mod model;
mod old_reads;
mod races;
mod rules;
mod sizing;
mod small_families;
mod snapshot;
mod time;

use memglass_journal::*;

use crate::*;

const START: Now = Now { ms: Now::START_MS, unix_us: 1_800_000_000_000_000 };

/// The value, flags and CAS token.
fn read(store: &Store, key: Key, fetch: &Fetch, call: &mut Call) -> Option<(Vec<u8>, u32, u64)> {
    let (mut value, mut found) = (Vec::new(), None);
    let mut out = Output::new(&mut value, usize::MAX);
    store.fetch(key, fetch, call, &mut out, |out, hit| {
        found = Some((hit.item.flags(), hit.cas));
        out.push_value(hit.item);
    });
    if let Some((offset, pages)) = out.take_pages() {
        value.splice(offset..offset, pages.slices().collect::<Vec<_>>().concat());
    }
    found.map(|(flags, cas)| (value, flags, cas))
}

/// A store with one client.
struct Cache {
    store: Store,
    client: Client,
    now: Now,
}

impl Cache {
    fn new(config: Config) -> Self {
        let store = Store::new(Config { hash_seed: config.hash_seed.or(Some(1)), ..config }, START)
            .unwrap();
        let client = Client::new(Origin::new(store.writers().id(b"tester"), None, 0));
        Self { store, client, now: START }
    }

    fn of_mib(mib: usize) -> Self {
        Self::new(Config { memory_bytes: mib << 20, ..Config::default() })
    }

    fn pass(&mut self, ms: u64) {
        self.now = Now { ms: self.now.ms + ms, unix_us: self.now.unix_us + ms * 1000 };
    }

    fn with<R>(
        &mut self,
        key: impl AsRef<[u8]>,
        run: impl FnOnce(&Store, Key, &mut Call) -> R,
    ) -> R {
        let call = &mut Call { client: &mut self.client, now: self.now, silent: false };
        run(&self.store, self.store.key(key.as_ref()), call)
    }

    fn write(&mut self, key: impl AsRef<[u8]>, write: Write) -> Written {
        self.with(key, |store, key, call| store.write(key, &write, call))
    }

    fn set(&mut self, key: impl AsRef<[u8]>, value: &[u8], exptime: i64) {
        assert_eq!(
            self.write(key, Write { value, exptime, ..Write::default() }).outcome,
            Outcome::Stored
        );
    }

    fn fetch(&mut self, key: impl AsRef<[u8]>, fetch: Fetch) -> Option<(Vec<u8>, u32, u64)> {
        self.with(key, |store, key, call| read(store, key, &fetch, call))
    }

    fn get(&mut self, key: impl AsRef<[u8]>) -> Option<Vec<u8>> {
        self.fetch(key, Fetch::default()).map(|(value, ..)| value)
    }

    fn delete(&mut self, key: impl AsRef<[u8]>) {
        self.with(key, |store, key, call| store.delete(key, &Delete::default(), call));
    }

    fn explain(&mut self, key: impl AsRef<[u8]>) -> Explanation {
        self.with(key, |store, key, call| store.explain(key, call.now))
    }

    fn why_absent(&mut self, key: impl AsRef<[u8]>) -> Option<Reason> {
        match self.explain(key).presence {
            Presence::Absent { reason, .. } => Some(reason),
            Presence::Present { .. } => None,
        }
    }

    /// Does what the server's background thread would.
    fn optimize(&mut self) {
        while self.store.optimize(self.now) | self.store.compress(self.now) {}
    }

    fn item_count(&self) -> u64 {
        self.store.stats(self.now, false).sum(|class| class.items)
    }
}
