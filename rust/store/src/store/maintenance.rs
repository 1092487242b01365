//! The work that the server's background threads do, and that it does at a start and a stop.

use std::io;
use std::time::Duration;

use memglass_engine::Now;

use super::assembly::Store;
use crate::background::upkeep;
use crate::flash::Tier;
use crate::snapshot::{self, Loaded, SnapshotError};

impl Store {
    /// Removes every item that is dead at `now`. `proceed` is asked between steps, with no lock
    /// held, and ends the work by returning false.
    pub fn sweep(&self, now: Now, proceed: impl FnMut() -> bool) {
        upkeep::sweep(&self.shards, now, proceed);
    }

    /// Evicts down to the memory limit and returns the surplus to the system, asking `proceed` as
    /// `sweep` does.
    pub fn shrink(&self, now: Now, proceed: impl FnMut() -> bool) {
        upkeep::shrink(&self.shards, || !self.tier().is_some_and(Tier::keeps_up), now, proceed);
    }

    /// Does a little of the advisory work: stocking free pages, simulating other sizes, and learning
    /// and examining families. False if no more is due. One thread should call it continually.
    pub fn optimize(&self, now: Now) -> bool {
        self.shards.pool().restock() | self.optimizer.step(&self.shards, now)
    }

    /// Compresses a few cold values, if memory is nearly full. False if there was nothing to do.
    /// The thread that calls `optimize` should call this in turn with it.
    pub fn compress(&self, now: Now) -> bool {
        self.config().compresses() && self.optimizer.compress(&self.shards, now)
    }

    /// Brings what reports read up to date. It can take a tenth of a second, so it too is for that thread.
    pub fn catch_up(&self, now: Now) {
        self.optimizer.catch_up(&self.shards, now);
    }

    /// Sets the counts of events back to 0, and forgets the findings. It takes as long as `catch_up`.
    pub fn reset_stats(&self, now: Now) {
        self.optimizer.reset_stats(&self.shards, now);
        self.tier().inspect(|tier| tier.flash().counters().reset());
    }

    /// A line for the log, once for each kind of advisory work that has failed and is now off.
    pub fn take_failure(&self) -> Option<String> {
        self.optimizer.take_failure()
    }

    /// Returns when there may be new work for `optimize` or `compress`, on `wake`, or after `timeout`. True if the
    /// work is urgent.
    pub fn wait_for_work(&self, timeout: Duration) -> bool {
        self.shards.signal().wait(timeout);
        self.shards.pool().needs_stock()
    }

    /// Ends a wait for work.
    pub fn wake(&self) {
        self.shards.signal().raise();
        self.shards.shortage().raise();
    }

    /// Writes every live item, and returns their number. It locks the whole store meanwhile.
    pub fn save(&self, file: impl io::Write, now: Now) -> io::Result<u64> {
        snapshot::save(&self.shards, self.writers(), self.tier().map(Tier::flash), file, now)
    }

    /// Reads a snapshot into an empty store. After an error the store is empty again.
    pub fn load(
        &self,
        file: impl io::Read,
        max_age_ms: u64,
        now: Now,
    ) -> Result<Loaded, SnapshotError> {
        let (Self { shards, hasher, .. }, writers, config) = (self, self.writers(), self.config());
        let max_item_bytes = config.max_item_bytes;
        let compress = &|| self.compress(now);
        let compress = config.compresses().then_some(compress as _);
        let learn_families = &|| self.optimizer.labelling().catch_up(shards, usize::MAX);
        let loaded = snapshot::Loader {
            shards,
            hasher,
            writers,
            flash: self.tier().map(Tier::flash),
            max_item_bytes,
            evictions: config.evictions,
            now,
            learn_families,
            compress,
        }
        .load(file, max_age_ms)?;
        upkeep::cut_ttls(shards, &self.rules(), now);
        Ok(loaded)
    }

    #[cfg(test)]
    pub(crate) fn check_invariants(&self) {
        let (rules, shards) = (self.rules(), self.shards.lock_all());
        for name in rules.all().iter().filter_map(|terms| terms.rule.family_name()) {
            let id = shards[0].sight().matcher().id_of(&name).unwrap();
            let held = shards.iter().map(|it| it.table().inventory().of_family(id).bytes);
            assert_eq!(
                self.shards.coordinator().quotas().held(id),
                held.sum(),
                "a quota is miscounted"
            );
        }
        let pages: usize = shards.iter().map(|shard| shard.table().check_invariants()).sum();
        let pages = pages + self.optimizer.published().library.bytes / memglass_engine::PAGE_BYTES;
        assert_eq!(pages, self.shards.pool().pages_charged(), "a page is lost");
    }
}
