//! Putting a store together, and changing its settings.

use std::sync::{Arc, OnceLock};

use memglass_engine::{KeyHasher, Now, Pool, Table, TableConfig};
use memglass_eviction::{Coordinator, Model, Policy};
use memglass_families::Learner;
use memglass_journal::{History, Journal, Pattern, Subscriber, WriterId, Writers};
use memglass_sight::{Classifier, Expected, ExpiredRuns, Paces, Sight, Simulator};
use memglass_sync::{Mutex, Signal};

use crate::background::{Optimizer, upkeep};
use crate::config::{Config, ConfigError};
use crate::flash::Tier;
use crate::rules::{Enforcer, Rule, RuleSet, View};
use crate::shard::{Shard, Tokens};
use crate::shards::Shards;
use crate::shares::{self, Shares};

/// The most kinds of item that eviction learns about, which bounds the model's memory.
const COHORTS: usize = 1016;

/// A cache that any number of threads may use at once.
pub struct Store {
    pub(super) shards: Shards,
    pub(super) hasher: KeyHasher,
    pub(super) optimizer: Optimizer,
    pub(super) tier: OnceLock<Box<Tier>>,
    config: Config,
    writers: Arc<Writers>,
    memory_bytes: Mutex<usize>,
    /// Held while the rules or the memory limit change, since shares follow the limit.
    changing_limits: Mutex<()>,
}

impl Store {
    /// An empty store.
    pub fn new(config: Config, now: Now) -> Result<Self, ConfigError> {
        let count = shares::shard_count(&config);
        let shares = Shares::of(config.memory_bytes, count, &config)?;
        let tables = TableConfig {
            pool: Arc::new(Pool::new(shares.pool_pages)),
            hasher: KeyHasher::new(config.hash_seed),
            signal: Arc::<Signal>::default(),
            departure_bytes: shares.departure_bytes_per_shard,
            tables: count,
            evictions: config.evictions,
            compression: config.compresses(),
            track_sizes: config.track_sizes,
        };
        let coordinator = Arc::new(Coordinator::new(count, config.memory_bytes));
        let weights = Arc::default();
        let (model, learner) = (
            Model::for_order(config.eviction, COHORTS, &weights),
            Learner::new(config.families.clone()),
        );
        let simulator = Simulator::new(
            tables.signal.clone(),
            config.eviction,
            &weights,
            config.memory_bytes,
            now,
        );
        let (paces, expired_runs) = (Arc::<Paces>::default(), Arc::<ExpiredRuns>::default());
        let new_shard = |number| {
            let table = Table::new(
                tables.clone(),
                Policy::new(number, model.clone(), coordinator.clone()),
                now,
            )?;
            let classifier = Classifier::new(learner.matcher(), count, tables.signal.clone());
            let sight = Sight::new(
                classifier,
                simulator.sampler(count),
                paces.clone(),
                expired_runs.clone(),
                config.expected.clone(),
            );
            let history = History::new(
                shares.history_bytes_per_shard,
                config.history_keys.clone(),
                now.unix_us,
            );
            let journal = Journal::new(number, history, config.value_bytes);
            let rules = Enforcer::new(coordinator.quotas().clone());
            Some(Shard::new(table, sight, rules, journal, Tokens { are_shown: config.cas }))
        };
        let shards =
            (0..count).map(new_shard).collect::<Option<_>>().ok_or(ConfigError::NoMemory)?;
        let store = Self {
            shards: Shards::new(shards, tables.pool, coordinator, tables.signal),
            hasher: tables.hasher,
            optimizer: Optimizer::new(learner, model, weights, simulator, now),
            tier: OnceLock::new(),
            writers: Arc::default(),
            memory_bytes: config.memory_bytes.into(),
            changing_limits: Mutex::default(),
            config,
        };
        store.set_rules(store.config.rules.clone(), now);
        Ok(store)
    }

    /// The settings that it started with.
    #[inline]
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The writers' names. They are shared, so that a subscriber can outlive the store.
    pub fn writers(&self) -> &Arc<Writers> {
        &self.writers
    }

    /// The rules in force.
    pub fn rules(&self) -> Arc<RuleSet> {
        self.shards.lock(0).rules().in_force().clone()
    }

    /// What those rules let a writer see.
    pub fn view(&self, writer: WriterId) -> View {
        View::new(self.rules(), writer)
    }

    /// Replaces the rules. It returns once every item is within its `max_age`, which can take a
    /// walk over all of them. `optimize` and `shrink` bring old items under a new cap.
    pub fn set_rules(&self, rules: Vec<Rule>, now: Now) {
        let changing = self.changing_limits.lock();
        if rules != self.rules().rules() {
            self.install_rules(rules);
            drop(changing);
            upkeep::cut_ttls(&self.shards, &self.rules(), now);
        }
    }

    fn install_rules(&self, rules: Vec<Rule>) {
        let rules = Arc::new(RuleSet::new(rules, &self.writers, self.memory_bytes()));
        self.optimizer.labelling().set_rules(&self.shards, rules.clone());
        self.shards.each().for_each(|mut shard| shard.set_rules(rules.clone()));
        self.shards.signal().raise();
    }

    /// Replaces the named families.
    pub fn set_families(&self, named: Vec<(String, Vec<Pattern>)>) {
        self.optimizer.labelling().set_named(&self.shards, named);
        self.shards.signal().raise();
    }

    /// Replaces the findings that are not counted.
    pub fn set_expected(&self, expected: &Arc<Expected>) {
        self.shards.each().for_each(|mut shard| shard.sight_mut().set_expected(expected.clone()));
    }

    /// Gives every later event to `subscriber`.
    pub fn subscribe(&self, subscriber: &Arc<Subscriber>) {
        self.shards.each().for_each(|mut shard| shard.journal_mut().subscribe(subscriber));
    }

    /// Closes a subscriber, and forgets it.
    pub fn unsubscribe(&self, subscriber: &Arc<Subscriber>) {
        subscriber.close();
        self.shards.each().for_each(|mut shard| shard.journal_mut().unsubscribe(subscriber));
    }

    /// The memory limit.
    pub fn memory_bytes(&self) -> usize {
        *self.memory_bytes.lock()
    }

    /// Changes the memory limit, unless it could never be met. After a cut, `shrink` evicts.
    pub fn set_memory_bytes(&self, memory_bytes: usize, now: Now) -> Result<(), ConfigError> {
        let (shards, shares) =
            (&self.shards, Shares::of(memory_bytes, self.shards.len(), &self.config)?);
        if !self.config.evictions && memory_bytes < self.memory_bytes() {
            upkeep::sweep(shards, now, || true);
            shards.for_each(now, |shard| while shard.table_mut().compact() {});
            if shares.pool_pages < shards.pool().pages_charged() {
                return Err(ConfigError::TooLittleMemory);
            }
        }
        let (_changing, mut unclaimed) = (self.changing_limits.lock(), 0);
        shards.for_each(now, |shard| {
            shard.journal_mut().resize_history(shares.history_bytes_per_shard);
            // The table of departures cannot grow, so items get what it leaves.
            let share = shares.departure_bytes_per_shard;
            unclaimed += share.saturating_sub(shard.table_mut().shrink_departures(share, now));
        });
        shards.pool().set_limit(shares.pool_pages + unclaimed / Table::GROSS_PAGE_BYTES);
        shards.coordinator().set_memory_bytes(memory_bytes);
        *self.memory_bytes.lock() = memory_bytes;
        self.install_rules(self.rules().rules());
        Ok(())
    }
}
