//! A slice of the key space under one lock: its table, and the record of what happens in it.

use std::sync::Arc;

use memglass_families::FamilyId;
use memglass_journal::{
    Action, Expected, Facts, Journal, Op, Origin, Outcome, Previous, Record, RuleAction,
};

use crate::SIGHTED;
use crate::config::Config;
use crate::departures::{Departure, Departures};
use crate::eviction::{Recency, SmallFamilies};
use crate::families::Classifier;
use crate::hot_key::HotKey;
use crate::key::Key;
use crate::memory::{Lines, Pages, Value};
use crate::recent::{Crowds, Readers, Stamp, Traces};
use crate::rules::RuleSet;
use crate::simulation::Tap;
use crate::stats::Counters;
use crate::table::{Class, Handle, Header, Inventory, Item, Layout, Mark, Replica, Slabs, Table};
use crate::time::{Deadline, Now};

/// The most removals and compactions in one hold of the lock.
const MAX_STEPS: usize = 256;
/// A write that needs more pages than this takes them from all shards, not from its own alone.
const LARGE_ITEM_PAGES: usize = 8;
/// Dead items that the periodic sweep should have removed by now go before any live one does.
const SWEEP_LAG_MS: u64 = 600;
/// Of a family that is over its cap, a shard gives up one item in so many in one hold of its lock.
const TRIMMED_AT_ONCE: u64 = 16;
/// The workers' clocks, by which a deadline and a time of writing were set, agree to within this.
const CLOCK_SKEW_MS: u64 = 100;

/// In this order, so that a hit touches few cache lines. Arrays are boxed, so that all of it can be
/// loaded at once.
#[repr(C)]
pub struct Shard {
    pub hot_key: HotKey,
    pub table: Table,
    pub classifier: Classifier,
    pub departures: Departures,
    pub readers: Box<Readers>,
    pub rules: Arc<RuleSet>,
    pub tap: Tap,
    cas_enabled: bool,
    evictions_enabled: bool,
    pub journal: Journal,
    /// The keys that were lately stored by anything but a fill.
    pub stores: Traces,
    /// The keys that were lately deleted or invalidated, even while they were absent.
    pub deletes: Traces,
    /// The latest time that a write has brought. Each worker reads the clock for itself.
    latest_write_ms: u64,
    /// The hashes of keys written in the very millisecond of the last flush, and so dated after it.
    postdated: Vec<u64>,
    pub counters: Counters,
    pub crowds: Crowds,
    pub expected: Arc<Expected>,
}

impl Shard {
    /// What every shard takes, whatever the memory limit.
    pub const FIXED_BYTES: usize = size_of::<Self>()
        + size_of::<Readers>()
        + 2 * Traces::BYTES
        + Crowds::BYTES
        + Counters::BOXED_BYTES
        + Inventory::BOXED_BYTES
        + SmallFamilies::BOXED_BYTES
        + Slabs::BOXED_BYTES;

    pub fn new(
        table: Table,
        journal: Journal,
        departures: Departures,
        classifier: Classifier,
        tap: Tap,
        config: &Config,
    ) -> Self {
        Self {
            hot_key: HotKey::default(),
            table,
            cas_enabled: config.cas,
            evictions_enabled: config.evictions,
            rules: Arc::default(),
            tap,
            classifier,
            departures,
            readers: Readers::new(),
            journal,
            stores: Traces::new(),
            deletes: Traces::new(),
            latest_write_ms: 0,
            postdated: Vec::new(),
            counters: Counters::default(),
            crowds: Crowds::new(),
            expected: config.expected.clone(),
        }
    }

    /// Removes a dead item that it finds, so that the death is on record before what follows.
    #[inline(always)]
    pub fn find_live(&mut self, key: Key, now: Now) -> Option<Handle> {
        let head = self.table.find(key)?;
        if self.table.is_dead(head, now) {
            self.remove_dead(head, now);
            return None;
        }
        Some(head)
    }

    /// A request has needed the key's live item, whether or not it gets the value.
    #[inline(always)]
    pub fn note_use(&mut self, key: Key, head: Handle, gets_value: bool, now: Now) {
        if SIGHTED {
            let item = self.table.item(head);
            let counters = self.counters.family(item.header.family());
            *if gets_value { &mut counters.hits } else { &mut counters.other_uses } += 1;
            if !item.header.was_used() {
                counters.writes_read += 1;
            }
            self.classifier.note_use(key.bytes, item.header.family());
            self.tap.hit(key.hash, item, now);
        }
        self.table.note_use(head);
    }

    /// A copy of a hot item, for reading without the lock.
    pub fn replicate(&mut self, head: Handle) -> Option<Arc<Replica>> {
        self.count_replica_hits();
        self.hot_key.replica = self.table.replicate(head);
        self.hot_key.replica.clone()
    }

    /// Brings the counters up to date with the reads that a replica has answered.
    pub fn count_replica_hits(&mut self) {
        let Some(replica) = &self.hot_key.replica else { return };
        let (hits, item) = (replica.take_hits(), replica.item());
        let counters = self.counters.family(item.header.family());
        counters.hits += hits;
        counters.bytes_sent += hits * item.value_len() as u64;
        self.tap.reads.hits += hits;
    }

    /// The token that clients see.
    pub fn cas_of(&self, item: Item) -> u64 {
        self.visible_cas(item.header.cas)
    }

    pub fn visible_cas(&self, cas: u64) -> u64 {
        if self.cas_enabled { cas } else { 0 }
    }

    pub fn cas_matches(&self, item: Item, cas: u64) -> bool {
        cas != 0 && cas == self.cas_of(item)
    }

    /// A header for a write made now. The caller adds the writer and marks.
    #[inline(always)]
    pub fn new_header(&mut self, key: Key, deadline: Deadline, now: Now) -> Header {
        self.latest_write_ms = self.latest_write_ms.max(now.ms);
        let mut header = Header::default().with_deadline(deadline);
        if self.latest_write_ms == self.table.flushed_through_ms() {
            self.postdated.push(key.hash);
        }
        header.set_written_ms(self.latest_write_ms.max(self.table.flushed_through_ms() + 1));
        header.set_accessed_seconds(now.seconds());
        header.cas = self.journal.next_number();
        header
    }

    /// Stores an item in place of the key's live one, if it has one. With `keeps_pages`, the value
    /// begins with the old one's whole pages. `None` means that there is no room, and then the old
    /// item is still there, though perhaps at another handle.
    pub fn put(
        &mut self,
        key: Key,
        mut old: Option<Handle>,
        header: &mut Header,
        value: &mut Value,
        keeps_pages: bool,
        now: Now,
    ) -> Option<Handle> {
        let replaced = old.map(|old| self.table.item(old));
        let kept = replaced.filter(|_| keeps_pages).and_then(Item::pages).map_or(0, Pages::len);
        let size = kept + value.len();
        let (layout, old_layout) =
            (Layout::of(key.bytes.len(), value.flags, size), replaced.map(Item::layout));
        if let Some(replaced) = replaced {
            header.set_family(replaced.header.family());
            header.set_recency(Recency { stamp: 0, ..replaced.header.recency() });
        }
        if let Some(old) = old
            && old_layout.is_some_and(|old| old.is_interchangeable_with(layout))
        {
            self.table.overwrite(old, key, header, value);
            return Some(old);
        }
        let mut has_room = self.table.reserve(key.hash, layout);
        if has_room && !self.evictions_enabled {
            has_room = self.find_room(key, layout, old_layout, now);
            old = self.table.find(key);
        }
        if !has_room {
            self.counters.of(Class::of_item(key.bytes.len(), size)).out_of_memory += 1;
            return None;
        }
        if let Some(old) = old {
            let mut pages = self.table.remove(old, key.hash);
            if keeps_pages {
                pages.append(std::mem::take(&mut value.pages));
                value.pages = pages;
            }
        } else {
            self.label_new_item(key, header);
        }
        for _ in 0..MAX_STEPS {
            let shortfall = self.table.shortfall(key.hash, layout);
            if shortfall == 0
                || !(self.tidy(now) || (self.should_evict(shortfall, now) && self.evict(now)))
            {
                break;
            }
        }
        let head = self.table.insert(key, header, value);
        if self.table.needs_compressing() {
            self.classifier.signal.raise();
        }
        Some(head)
    }

    /// Gives the item of an absent key its family, and the uses that the key had before it left.
    fn label_new_item(&mut self, key: Key, header: &mut Header) {
        let (family, is_fill) = (self.classifier.classify(key.bytes), header.is(Mark::Filled));
        header.set_family(family);
        let policy = self.table.policy();
        if let Some(uses) = self.departures.take(key.hash, policy.epoch()) {
            header.set_recency(Recency {
                stamp: 0,
                uses: if is_fill { policy.one_more_use(uses) } else { uses },
            });
        }
        let counters = self.counters.family(family);
        counters.inserts += 1;
        counters.fills += u64::from(is_fill);
    }

    /// Otherwise the write overdraws the pool, and the shard that has least to lose pays.
    #[inline(always)]
    fn should_evict(&mut self, shortfall: usize, now: Now) -> bool {
        self.evictions_enabled && shortfall <= LARGE_ITEM_PAGES && {
            self.table.renew_threshold(now);
            !self.table.policy().has_cheaper_rival()
        }
    }

    /// Whether an item fits without evicting. One that is no larger than the old always does.
    fn find_room(&mut self, key: Key, new: Layout, old: Option<Layout>, now: Now) -> bool {
        let fits = |shard: &Self| {
            old.is_some_and(|old| new.footprint() <= old.footprint())
                || shard.table.shortfall(key.hash, new) <= old.map_or(0, |old| old.whole_pages)
        };
        for _ in 0..MAX_STEPS {
            if fits(self) || !self.tidy(now) {
                break;
            }
        }
        fits(self)
    }

    /// Works towards freeing so many pages, for as long as its price holds. False if it can do nothing.
    pub fn free_pages(&mut self, wanted: isize, now: Now) -> bool {
        for step in 0..MAX_STEPS {
            if -self.table.growth() >= wanted {
                break;
            }
            if self.tidy(now) {
                continue;
            }
            if self.evictions_enabled && self.table.renew_threshold(now) {
                break;
            }
            if !(self.evictions_enabled && self.evict(now)) {
                return step > 0;
            }
        }
        true
    }

    /// Frees memory at no cost to any live item, if it can.
    #[inline(always)]
    fn tidy(&mut self, now: Now) -> bool {
        let lag_ms = if self.evictions_enabled { SWEEP_LAG_MS } else { 0 };
        self.table.compact() || self.sweep_page(now.at(now.ms - lag_ms), now)
    }

    /// Removes the dead items of one page that was due at `due`. False if none was.
    pub fn sweep_page(&mut self, due: Now, now: Now) -> bool {
        let Some(dead) = self.table.next_dead(due, now) else { return false };
        dead.into_iter().for_each(|head| self.reclaim(head, now));
        true
    }

    /// Evicts an item, or gets on with the search for one. False if there is none.
    fn evict(&mut self, now: Now) -> bool {
        let Some(victim) = self.table.next_victim(now) else {
            return self.table.policy().items() > 0;
        };
        let rule = self.reserve_that_would_keep(victim);
        self.evict_item(victim, rule, now);
        true
    }

    /// Evicts up to `wanted` bytes of a family that is over its cap, and returns those freed.
    pub fn trim(&mut self, family: FamilyId, wanted: u64, now: Now) -> u64 {
        let holding = |shard: &Self| shard.table.inventory().by_family[family.index()];
        let before = holding(self);
        for _ in 0..before.items.div_ceil(TRIMMED_AT_ONCE).min(MAX_STEPS as u64) {
            let Some(victim) = self.table.next_victim_in(family, now) else { break };
            let terms = self.rules.of(self.table.item(victim).key());
            self.evict_item(victim, terms.map(|terms| terms.acts(Action::EvictOverCap)), now);
            if before.bytes - holding(self).bytes >= wanted {
                break;
            }
        }
        before.bytes - holding(self).bytes
    }

    #[inline]
    fn evict_item(&mut self, victim: Handle, rule: Option<RuleAction>, now: Now) {
        if self.table.is_dead(victim, now) {
            return self.reclaim(victim, now);
        }
        let hash = self.table.hash_of(victim);
        self.table.index_line(hash).prefetch();
        for hash in [hash].into_iter().chain(self.table.prefetch_next_victim()) {
            self.departures.line(hash).prefetch();
        }
        self.counters.count_eviction(self.table.item(victim), now);
        rule.inspect(|&rule| self.counters.actions.count(rule));
        self.publish_departure(victim, Op::Evict, Outcome::Evicted, rule, now);
        self.remove(victim, hash, Departure::Evicted, now.ms);
    }

    /// A rule in report mode whose `reserve_memory` would have kept this item.
    #[inline]
    fn reserve_that_would_keep(&self, head: Handle) -> Option<RuleAction> {
        let item = self.rules.explains_departures.then(|| self.table.item(head))?;
        let terms = self.rules.of(item.key()).filter(|terms| !terms.is_enforced())?;
        let held = self.table.policy().quotas().held(item.header.family());
        (held < terms.reserve_bytes?).then(|| terms.acts(Action::KeepReserved))
    }

    /// The rule whose `max_age` an expired item has lived to.
    fn age_limit_reached(&self, item: Item) -> Option<RuleAction> {
        let terms = self.rules.explains_departures.then(|| self.rules.of(item.key()))??;
        let limit = terms.age_limit(item.header.written_ms().saturating_sub(CLOCK_SKEW_MS));
        (terms.is_enforced() && item.deadline() >= limit).then(|| terms.acts(Action::CutTtl))
    }

    /// Removes an item, and remembers why it left.
    pub fn remove(&mut self, head: Handle, hash: u64, departure: Departure, at_ms: u64) {
        let uses = self.table.item(head).header.recency().uses;
        self.table.remove(head, hash);
        self.tap.loss(hash);
        self.departures.insert(hash, departure, uses, self.table.policy().epoch(), at_ms);
    }

    /// Removes a dead item that no client has asked for.
    fn reclaim(&mut self, head: Handle, now: Now) {
        self.counters.of(self.table.item(head).class()).reclaimed += 1;
        self.remove_dead(head, now);
    }

    /// Removes an item that has expired or been flushed, and says which.
    pub fn remove_dead(&mut self, head: Handle, now: Now) -> Departure {
        let (item, flushed_ms) = (self.table.item(head), self.table.flushed_through_ms());
        let deadline_ms = item.deadline().ms().unwrap_or(u64::MAX);
        // A flush is one event, not one for each of its items.
        let (departure, at_ms) = if self.table.is_flushed(head) && deadline_ms >= flushed_ms {
            (Departure::Flushed, flushed_ms)
        } else {
            self.counters.count_expiry(item);
            // A deadline that was set in the past says nothing of when that was.
            let used_ms = u64::from(item.header.accessed_seconds()) * 1000;
            let ended = if deadline_ms < used_ms { now } else { now.at(deadline_ms) };
            let rule = self.age_limit_reached(item);
            self.publish_departure(head, Op::Expire, Outcome::Expired, rule, ended);
            (Departure::Expired, deadline_ms.max(used_ms))
        };
        self.remove(head, self.table.hash_of(head), departure, at_ms);
        departure
    }

    /// From now on, a fill of any key that was missed before counts as a race.
    pub fn outdate_fills(&mut self) {
        self.deletes.note_all(Stamp::of(self.journal.next_number()));
    }

    pub fn flush(&mut self, now: Now) {
        self.tap.flush(now);
        self.outdate_fills();
        self.latest_write_ms = self.latest_write_ms.max(now.ms);
        let postdated = std::mem::take(&mut self.postdated);
        if self.latest_write_ms > self.table.flushed_through_ms() {
            return self.table.flush_through(self.latest_write_ms);
        }
        // A second flush in one millisecond. What was written in between is dated to the next,
        // which must stay free for later writes, so those few items go one by one.
        for hash in postdated {
            if let Some(head) = self.table.find_hash(hash) {
                self.remove(head, hash, Departure::Flushed, now.ms);
            }
        }
    }

    /// An item as events describe it.
    #[inline(always)]
    pub fn facts(&self, item: Item, now: Now) -> Facts {
        Facts {
            flags: item.flags(),
            ttl: item.deadline().event_ttl(now),
            size: item.value_len() as u32,
            cas: self.cas_of(item),
        }
    }

    #[inline(always)]
    pub fn previous(&self, item: Item, now: Now) -> Previous {
        Previous {
            facts: self.facts(item, now),
            writer: item.header.writer,
            age_ms: now.ms.saturating_sub(item.header.written_ms()),
            idle_seconds: item.idle_seconds(now),
            fetched: item.was_fetched(),
        }
    }

    /// Publishes an event about `key`.
    #[inline(always)]
    pub fn publish(&mut self, record: &mut Record, key: &[u8], value: &[u8]) {
        self.journal.publish(record, key, value);
        self.prefetch_history();
    }

    fn publish_departure(
        &mut self,
        head: Handle,
        op: Op,
        outcome: Outcome,
        rule: Option<RuleAction>,
        at: Now,
    ) {
        if self.journal.is_observed() {
            let item = self.table.item(head);
            let mut record = Record::new(op, outcome, Origin::NOBODY, at.unix_us);
            record.set_previous(self.previous(item, at));
            rule.inspect(|&rule| record.set_rule(rule));
            self.journal.publish(&mut record, item.key(), &[]);
            self.prefetch_history();
        }
    }

    /// The ring has long left the cache, and unlocking waits for every store to land. This covers two
    /// events, since a write that evicts has two.
    #[inline]
    pub fn prefetch_history(&self) {
        let next = self.journal.history.next_address();
        Lines { start: next, count: 5 }.prefetch();
    }
}
