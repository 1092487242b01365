//! A shard's parts, and what background work and reports may do with them.

use std::sync::Arc;

use memglass_engine::{Handle, Key, Leaving, Now, Table};
use memglass_families::FamilyId;
use memglass_journal::{Finding, Journal, Op, Outcome};
use memglass_sight::{CacheContents, Call, Sight, Stamp};

use super::counters::Counters;
use super::hook::Observers;
use super::tokens::Tokens;
use crate::rules::{Enforcer, RuleSet};

/// In this order, so that a hit touches few cache lines.
#[repr(C)]
pub struct Shard {
    pub(super) table: Table,
    pub(super) observers: Observers,
}

impl Shard {
    /// What every shard takes, whatever the memory limit.
    pub const FIXED_BYTES: usize =
        size_of::<Self>() + Table::BOXED_BYTES + Sight::BOXED_BYTES + Counters::BOXED_BYTES;

    pub fn new(
        table: Table,
        sight: Sight,
        rules: Enforcer,
        journal: Journal,
        tokens: Tokens,
    ) -> Self {
        let (has_read_rules, counters) = Default::default();
        Self {
            table,
            observers: Observers { tokens, has_read_rules, sight, journal, rules, counters },
        }
    }

    #[inline(always)]
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// An item can leave the table only by a method that takes the hook, which only a shard has.
    #[inline(always)]
    pub fn table_mut(&mut self) -> &mut Table {
        &mut self.table
    }

    #[inline(always)]
    pub fn tokens(&self) -> Tokens {
        self.observers.tokens
    }

    #[inline(always)]
    pub fn sight(&self) -> &Sight {
        &self.observers.sight
    }

    pub fn sight_mut(&mut self) -> &mut Sight {
        &mut self.observers.sight
    }

    pub fn journal(&self) -> &Journal {
        &self.observers.journal
    }

    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.observers.journal
    }

    pub fn rules(&self) -> &Enforcer {
        &self.observers.rules
    }

    pub fn counters(&self) -> &Counters {
        &self.observers.counters
    }

    // Work by which items may leave

    #[inline(always)]
    pub(super) fn table_and_hook(&mut self) -> (&mut Table, impl FnMut(Leaving)) {
        let Self { table, observers } = self;
        (
            table,
            #[inline(always)]
            |leaving: Leaving| observers.on_leave(leaving),
        )
    }

    #[inline(always)]
    pub fn find_live(&mut self, key: Key, now: Now) -> Option<Handle> {
        let (table, mut hook) = self.table_and_hook();
        table.find_live(key, now, &mut hook).ok()
    }

    pub fn free_pages(&mut self, wanted: isize, now: Now) -> bool {
        let (table, mut hook) = self.table_and_hook();
        table.free_pages(wanted, now, &mut hook)
    }

    pub fn trim(&mut self, family: FamilyId, wanted: u64, now: Now) -> u64 {
        let (table, mut hook) = self.table_and_hook();
        table.trim(family, wanted, now, &mut hook)
    }

    pub fn sweep_page(&mut self, now: Now) -> bool {
        let (table, mut hook) = self.table_and_hook();
        table.sweep_page(now, now, &mut hook)
    }

    pub fn flush(&mut self, now: Now) {
        self.observers.sight.flushed(now);
        self.outdate_fills(now);
        let (table, mut hook) = self.table_and_hook();
        table.flush(now, &mut hook);
    }

    // Work that takes two parts

    /// A refused flush touches no key, so no key's history gets it.
    pub fn reject_flush(&mut self, outcome: Outcome, call: &Call) {
        let Observers { sight, journal, .. } = &mut self.observers;
        let mut record = call.record(Op::FlushAll);
        (record.outcome, record.seq) = (outcome, journal.next_number());
        record.add_finding_if(Finding::HiddenError, call.silent);
        journal.broadcast(&record, &[], &[]);
        sight.count_findings(&[], &record, &[], None);
    }

    /// From now on, a fill of any key that was missed before counts as a race.
    pub fn outdate_fills(&mut self, now: Now) {
        self.observers.sight.outdate_fills(Stamp::of(self.observers.journal.next_number()), now);
        self.observers.rules.wake_all();
    }

    /// Gives an item the family that its key has now.
    pub fn relabel(&mut self, head: Handle) {
        if let Some(family) = self.observers.sight.reclassify(self.table.item(head)) {
            self.table.relabel(head, family);
        }
    }

    pub fn set_rules(&mut self, rules: Arc<RuleSet>) {
        self.observers.has_read_rules = rules.rule_reads();
        self.observers.rules.set(rules);
    }

    /// Brings an item that is older than its rule within that rule's `max_age`.
    pub fn cut_ttl(&mut self, head: Handle, now: Now) {
        if let Some(deadline) = self.observers.rules.cut_ttl(self.table.item(head), now) {
            self.table.set_deadline(head, deadline);
        }
    }

    /// Adds itself to what the size estimate goes by.
    pub fn describe(&mut self, contents: &mut CacheContents) {
        self.observers.sight.describe(&self.table, contents);
    }

    pub fn reset_stats(&mut self) {
        self.observers.counters = Counters::default();
        self.observers.sight.reset();
        self.observers.rules.reset_counts();
    }
}
