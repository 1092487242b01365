//! The store as its callers see it. Each method hands its work to the module that does it.

mod requests;

use std::io;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use memglass_families::{Learner, Matcher, Scope};
use memglass_journal::{
    Expected, FindingGroup, History, Journal, Mentions, Pattern, Subscriber, Tally, Writers,
};
use memglass_sync::Mutex;

use crate::compression::Compressor;
use crate::config::{Config, ConfigError, Eviction};
use crate::departures::Departures;
use crate::eviction::{Market, Model, Policy};
use crate::explain::{self, Explanation};
use crate::families::{Checkup, Classifier, FamilyFinding, FamilyStats};
use crate::fullness::{Fullness, Growth};
use crate::key::{Key, KeyHasher};
use crate::labelling::{self, Labelling};
use crate::memory::{PAGE_BYTES, Pool};
use crate::ops::Hit;
use crate::rules::{Rule, RuleSet};
use crate::scan::{self, Cursor};
use crate::shard::Shard;
use crate::shards::Shards;
use crate::shares::{self, GROSS_PAGE_BYTES, Shares};
use crate::simulation::{Inbox, SizeCurve, Tap};
use crate::sizing::Sizing;
use crate::snapshot::{self, Loaded, SnapshotError};
use crate::stats::{Counters, LibraryStats, Stats};
use crate::table::Table;
use crate::time::Now;
use crate::{SIGHTED, enforcement, upkeep};
use memglass_sync::Signal;

/// A report first relabels about so many items, so that in a small cache it is never behind.
const ITEMS_BEFORE_A_REPORT: usize = 32 << 10;

/// A cache that any number of threads may use at once.
pub struct Store {
    shards: Shards,
    config: Config,
    hasher: KeyHasher,
    /// The writers' names. They are shared, so that a subscriber can outlive the store.
    pub writers: Arc<Writers>,
    memory_bytes: Mutex<usize>,
    labelling: Mutex<Labelling>,
    labelling_queue: Mutex<()>,
    checkup: Mutex<Checkup>,
    growth: Mutex<Growth>,
    sizing: Mutex<Sizing>,
    compressor: Mutex<Compressor>,
    /// A copy, since the compressor can be busy for longer than a report should wait.
    library_stats: Mutex<LibraryStats>,
}

impl Store {
    /// An empty store.
    pub fn new(config: Config, now: Now) -> Result<Self, ConfigError> {
        let count = shares::shard_count(&config);
        let shares = Shares::of(config.memory_bytes, count, &config)?;
        let (pool, hasher) =
            (Arc::new(Pool::new(shares.pool_pages)), KeyHasher::new(config.hash_seed));
        let market = Arc::new(Market::new(count, config.memory_bytes));
        let model = match config.eviction {
            Eviction::Learned => Some(Arc::new(Model::new())),
            Eviction::Lru => None,
        };
        let (learner, signal) = (Learner::new(config.families.clone()), Arc::<Signal>::default());
        let inbox = Arc::new(Inbox::new(signal.clone()));
        let new_shard = |number| {
            let policy = Policy::new(number, model.clone(), market.clone());
            let classifier = Classifier::new(learner.matcher(), count, signal.clone());
            let table = Table::new(pool.clone(), hasher.clone(), policy, &config)?;
            let keys = config.history_keys.clone();
            let history = History::new(shares.history_bytes_per_shard, keys, now.unix_us);
            let journal = Journal::new(number, history, config.value_bytes);
            let departures = Departures::new(shares.departure_bytes_per_shard, now);
            Some(Shard::new(
                table,
                journal,
                departures,
                classifier,
                Tap::new(inbox.clone()),
                &config,
            ))
        };
        let shards =
            (0..count).map(new_shard).collect::<Option<_>>().ok_or(ConfigError::NoMemory)?;
        let store = Self {
            shards: Shards::new(shards, pool, market, signal),
            labelling: Labelling::new(learner, model).into(),
            labelling_queue: Mutex::default(),
            checkup: Mutex::default(),
            growth: Growth::new(now).into(),
            sizing: Sizing::new(inbox, &config, now).into(),
            compressor: Compressor::new().into(),
            library_stats: Mutex::default(),
            hasher,
            writers: Arc::default(),
            memory_bytes: config.memory_bytes.into(),
            config,
        };
        store.set_rules(store.config.rules.clone(), now);
        Ok(store)
    }

    /// The settings that it started with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    // Rules

    /// The rules in force.
    pub fn rules(&self) -> Arc<RuleSet> {
        self.shards.lock(0).rules.clone()
    }

    /// Replaces the rules. It returns once every item is within its `max_age`, which can take a
    /// walk over all of them. `optimize` and `shrink` bring old items under a new cap.
    pub fn set_rules(&self, rules: Vec<Rule>, now: Now) {
        let memory_bytes = self.memory_bytes.lock();
        if rules != self.rules().rules() {
            self.install_rules(rules, *memory_bytes);
            drop(memory_bytes);
            enforcement::cut_ttls(&self.shards, &self.rules(), now);
        }
    }

    /// The caller has locked the memory limit, since shares follow it.
    fn install_rules(&self, rules: Vec<Rule>, memory_bytes: usize) {
        let rules = Arc::new(RuleSet::new(rules, &self.writers, memory_bytes));
        self.lock_labelling().set_rules(&self.shards, rules.clone());
        self.shards.each().for_each(|mut shard| shard.rules = rules.clone());
        self.wake();
    }

    /// What a rule's items hold, if it has a cap or a reserve.
    pub fn bytes_under(&self, rule: &Rule) -> Option<u64> {
        let name = rule.family_name()?;
        Some(self.shards.market.quotas.held(self.lock_labelling().matcher().id_of(&name)?))
    }

    // Looking inside

    /// Visits the next dozen or so live items, and returns where to go on from.
    pub fn scan(&self, cursor: Cursor, now: Now, visit: impl FnMut(Hit)) -> Option<Cursor> {
        scan::scan(&self.shards, cursor, now, visit)
    }

    /// Adds the writers that items and past events name, asking `proceed` as `sweep` does. Returns
    /// the subscribers, whose queues may name others.
    pub fn find_mentions(
        &self,
        mentions: &mut Mentions,
        now: Now,
        proceed: impl FnMut() -> bool,
    ) -> Vec<Arc<Subscriber>> {
        crate::mentions::find(&self.shards, mentions, now, proceed)
    }

    /// Whether a key has a live item. It counts as no access.
    pub fn contains(&self, key: Key, now: Now) -> bool {
        self.shards.with(self.shards.number_of(&key), now, |it| it.find_live(key, now).is_some())
    }

    /// What happened to a key. It counts as no access, and changes no live item.
    pub fn explain(&self, key: Key, now: Now) -> Explanation {
        explain::explain(&self.shards, key, now)
    }

    /// Every shard's groups of findings, each with the pattern of its keys' family.
    pub fn findings(&self, now: Now) -> Vec<FindingGroup> {
        let (matcher, mut groups) = (self.latest_matcher(), Vec::new());
        self.shards.for_each(now, |shard| groups.extend_from_slice(shard.journal.tally.groups()));
        let expected = self.shards.lock(0).expected.clone();
        // Those from before a reload may be expected by now.
        groups.retain(|group| !group.key().is_some_and(|key| expected.covers(group.finding, key)));
        for group in &mut groups {
            group.pattern = group.key().map_or("*".into(), |key| matcher.pattern_of(key));
        }
        groups
    }

    /// What each family holds and has done. The first row is for the keys that have no family.
    pub fn families(&self, now: Now) -> Vec<FamilyStats> {
        labelling::family_stats(&self.shards, &self.latest_matcher(), now)
    }

    /// The findings that hold for whole families now. They go by the counts between calls, so the
    /// server also calls it every so often.
    pub fn examine_families(&self, now: Now) -> Vec<FamilyFinding> {
        let (matcher, expected) =
            (self.lock_labelling().matcher(), self.shards.lock(0).expected.clone());
        // Taken before the counts are read, so that it gets them in order.
        let mut checkup = self.checkup.lock();
        let families = labelling::family_stats(&self.shards, &matcher, now);
        checkup.examine(families, self.memory_bytes(), self.fullness(now), &expected, now)
    }

    /// For a rule about each of these patterns of findings, given one of its keys if any is known.
    pub fn scopes(&self, subjects: &[(&str, Option<&[u8]>)]) -> Vec<Scope> {
        self.lock_labelling().scopes(&self.shards, subjects)
    }

    /// It goes by the growth between calls, which `examine_families` makes too.
    pub fn fullness(&self, now: Now) -> Fullness {
        let (mut growth, mut bytes, mut turned_away) = (self.growth.lock(), 0, 0);
        for shard in self.shards.each() {
            bytes += shard.table.inventory().plain_bytes();
            turned_away += shard.counters.turned_away();
        }
        growth.observe(bytes, turned_away, self.shards.pool.is_nearly_full(), now)
    }

    /// Replaces the findings that are not counted.
    pub fn set_expected(&self, expected: &Arc<Expected>) {
        self.shards.each().for_each(|mut shard| shard.expected = expected.clone());
    }

    /// Whoever waits first gets it first, or the background thread could keep a report waiting.
    fn lock_labelling(&self) -> MutexGuard<'_, Labelling> {
        let _next_in_line = self.labelling_queue.lock();
        self.labelling.lock()
    }

    fn latest_matcher(&self) -> Arc<Matcher> {
        let mut labelling = self.lock_labelling();
        labelling.catch_up(&self.shards, ITEMS_BEFORE_A_REPORT);
        labelling.matcher()
    }

    /// The miss ratio that recent reads would have had under other memory limits.
    pub fn size_curve(&self, now: Now) -> SizeCurve {
        let memory_bytes = self.memory_bytes();
        self.sizing.lock().curve(&self.shards, memory_bytes, now)
    }

    /// Replaces the named families.
    pub fn set_families(&self, named: Vec<(String, Vec<Pattern>)>) {
        self.lock_labelling().set_named(&self.shards, named);
        self.shards.signal.raise();
    }

    /// The sum over all shards. Sizes cost more to add up, so they come only if asked for.
    pub fn stats(&self, now: Now, with_sizes: bool) -> Stats {
        let mut total = Stats::new(with_sizes && self.config.track_sizes);
        self.shards.for_each(now, |shard| {
            total.add_counters(&shard.counters);
            total.add_contents(&shard.table, now);
            total.history_bytes += shard.journal.history.bytes() as u64;
        });
        total.compression.library = *self.library_stats.lock();
        total.add_findings(self.checkup.lock().onsets);
        total
    }

    /// Sets the counts of events back to 0, and forgets the findings.
    pub fn reset_stats(&self, now: Now) {
        self.sizing.lock().reset(&self.shards, now);
        let mut checkup = self.checkup.lock();
        *checkup = Checkup::default();
        self.shards.for_each(now, |shard| {
            (shard.counters, shard.journal.tally) = (Counters::default(), Tally::default());
        });
    }

    /// Offers every later event to `subscriber`.
    pub fn subscribe(&self, subscriber: &Arc<Subscriber>) {
        self.shards.each().for_each(|mut shard| shard.journal.subscribe(subscriber));
    }

    /// Closes a subscriber, and forgets it.
    pub fn unsubscribe(&self, subscriber: &Arc<Subscriber>) {
        subscriber.close();
        self.shards.each().for_each(|mut shard| shard.journal.unsubscribe(subscriber));
    }

    // Memory

    /// The memory limit.
    pub fn memory_bytes(&self) -> usize {
        *self.memory_bytes.lock()
    }

    /// Memory that items and the index hold, free chunks included.
    pub fn allocated_bytes(&self) -> usize {
        self.shards.pool.pages_charged() * PAGE_BYTES
    }

    /// Changes the memory limit, unless it could never be met. After a cut, `shrink` evicts.
    pub fn set_memory_bytes(&self, memory_bytes: usize, now: Now) -> Result<(), ConfigError> {
        let shares = Shares::of(memory_bytes, self.shards.len(), &self.config)?;
        if !self.config.evictions && memory_bytes < self.memory_bytes() {
            self.sweep(now, || true);
            self.shards.for_each(now, |shard| while shard.table.compact() {});
            if shares.pool_pages < self.shards.pool.pages_charged() {
                return Err(ConfigError::TooLittleMemory);
            }
        }
        let mut current = self.memory_bytes.lock();
        let mut unclaimed = 0;
        self.shards.for_each(now, |shard| {
            shard.journal.history.resize(shares.history_bytes_per_shard);
            // The table of departures cannot grow, so items get what it leaves.
            let share = shares.departure_bytes_per_shard;
            unclaimed += share.saturating_sub(shard.departures.shrink(share, now));
        });
        self.shards.pool.set_limit(shares.pool_pages + unclaimed / GROSS_PAGE_BYTES);
        self.shards.market.set_memory_bytes(memory_bytes);
        self.install_rules(self.rules().rules(), memory_bytes);
        *current = memory_bytes;
        Ok(())
    }

    /// Removes every item that is dead at `now`. `proceed` is asked between steps, with no lock
    /// held, and ends the work by returning false.
    pub fn sweep(&self, now: Now, proceed: impl FnMut() -> bool) {
        upkeep::sweep(&self.shards, now, proceed);
    }

    /// Evicts down to the memory limit and returns the surplus to the system, asking `proceed` as
    /// `sweep` does.
    pub fn shrink(&self, now: Now, proceed: impl FnMut() -> bool) {
        upkeep::shrink(&self.shards, now, proceed);
    }

    /// Does a little of the background work: stocking free pages, simulating other sizes, learning
    /// families and relabelling. False if no more is due. One thread should call it continually.
    pub fn optimize(&self, now: Now) -> bool {
        if SIGHTED {
            self.sizing.lock().step(&self.shards, now);
        }
        self.shards.pool.restock() | self.lock_labelling().step(&self.shards, now)
    }

    /// Compresses a few cold values, if memory is nearly full. False if there was nothing to do.
    /// The thread that calls `optimize` should call this in turn with it.
    pub fn compress(&self, now: Now) -> bool {
        let retired = std::mem::take(&mut self.lock_labelling().retired);
        let mut compressor = self.compressor.lock();
        retired.into_iter().for_each(|family| compressor.forget(family, &self.shards));
        let worked = self.config.compresses() && compressor.step(&self.shards, now);
        *self.library_stats.lock() = compressor.stats();
        worked
    }

    /// Returns when there may be new work for those two, on `wake`, or after `timeout`. True if the
    /// work is urgent.
    pub fn wait_for_work(&self, timeout: Duration) -> bool {
        self.shards.signal.wait(timeout);
        self.shards.pool.needs_stock()
    }

    /// Ends a wait for work.
    pub fn wake(&self) {
        self.shards.signal.raise();
    }

    // Snapshots

    /// Writes every live item, and returns their number. It locks the whole store meanwhile.
    pub fn save(&self, file: impl io::Write, now: Now) -> io::Result<u64> {
        snapshot::save(&self.shards, &self.writers, file, now)
    }

    /// Reads a snapshot into an empty store. After an error the store is empty again.
    pub fn load(
        &self,
        file: impl io::Read,
        max_age_ms: u64,
        now: Now,
    ) -> Result<Loaded, SnapshotError> {
        let Self { shards, hasher, writers, config, .. } = self;
        let max_item_bytes = config.max_item_bytes;
        let compress = &|| self.compress(now);
        let compress = config.compresses().then_some(compress as _);
        let learn_families = &|| self.lock_labelling().catch_up(shards, usize::MAX);
        let loaded = snapshot::Loader {
            shards,
            hasher,
            writers,
            max_item_bytes,
            evictions: config.evictions,
            now,
            learn_families,
            compress,
        }
        .load(file, max_age_ms)?;
        enforcement::cut_ttls(shards, &self.rules(), now);
        Ok(loaded)
    }

    #[cfg(test)]
    pub(crate) fn while_locked<R>(&self, work: impl FnOnce() -> R) -> R {
        let _all = self.shards.lock_all();
        work()
    }

    #[cfg(test)]
    pub(crate) fn check_invariants(&self) {
        let (rules, matcher) = (self.rules(), self.lock_labelling().matcher());
        let shards = self.shards.lock_all();
        for name in rules.all().iter().filter_map(|terms| terms.rule.family_name()) {
            let id = matcher.id_of(&name).unwrap();
            let held = shards.iter().map(|it| it.table.inventory().by_family[id.index()].bytes);
            assert_eq!(self.shards.market.quotas.held(id), held.sum(), "a quota is miscounted");
        }
        let pages: usize = shards.iter().map(|shard| shard.table.check_invariants()).sum();
        let pages = pages + self.compressor.lock().stats().bytes / PAGE_BYTES;
        assert_eq!(pages, self.shards.pool.pages_charged(), "a page is lost");
    }
}
