//! The one way in for every change to a key. Sight judges it, its rule has a say, the table carries
//! it out, and the journal tells of it.

use memglass_engine::{Cause, Class, Deadline, Detached, Handle, Header, Key, Mark, Now, Table};
use memglass_journal::{Action, Facts, Finding, Journal, Op, Outcome, Record};
use memglass_sight::{Assessment, Attempt, Call, Sent, Stamp};

use super::hook::Observers;
use super::state::Shard;
use crate::change::{Change, Done, Plan, Version};
use crate::rules::Ruling;

type Ending = (Outcome, Option<Handle>);

impl Shard {
    /// Makes a change to `key`, whose live item is `old`.
    pub fn change(
        &mut self,
        key: Key,
        old: Option<Handle>,
        change: &mut Change,
        call: &mut Call,
    ) -> Done {
        let (Change { op, sent, plan }, now) = (change, call.now);
        let Observers { tokens, sight, journal, rules, .. } = &mut self.observers;
        let mut attempt = attempt(&self.table, journal, key, old, (*op, sent.as_ref(), plan));
        let verdict = sight.judge(&attempt, call);
        let ruling = rules.apply(&attempt, plan, &verdict, sight, call);
        attempt.intent = plan.intent();

        let mut record = call.record(*op);
        attempt.old.inspect(|&old| record.set_previous(tokens.previous(old, now)));
        sent.as_ref().inspect(|sent| record.set_item(sent.facts(now)));
        let mut assessment = sight.assess(&attempt, (verdict, ruling.guard), &mut record, call);
        if let Some(old) = old.filter(|_| assessment.is_use) {
            self.table.note_use(old);
        }

        let (outcome, head) = match plan {
            Plan::Store(version) => {
                let mut header = self.header_for(key, version, &assessment, &ruling, call);
                self.store(key, old, &mut header, (version, sent.as_ref()), &mut record, now)
            }
            _ => self.alter(key, old, plan, &mut record, now),
        };
        self.close_record(key, (outcome, head), &ruling, &mut record, now);

        let value = match (sent, plan) {
            (Some(sent), _) => sent.value.start(),
            (None, Plan::Store(version)) => version.value.tail,
            (None, _) => &[],
        };
        let (item, observers) = (head.map(|head| self.table.item(head)), &mut self.observers);
        observers.sight.conclude(key, item, &mut assessment, &mut record, call);
        observers.publish(&mut record, key.bytes, value);
        observers.sight.remember(key, &record, value, &assessment, call);
        if observers.has_read_rules {
            observers.rules.after_change(key, verdict.is_fill(), call);
        }
        // See `Rival::Cleanup`.
        let is_told_stored = record.enforced() == Some(Action::DropDoubtfulFill);
        Done {
            outcome: if is_told_stored { Outcome::Stored } else { ruling.told(*op, outcome) },
            head,
            facts: record.item().filter(|_| outcome == Outcome::Stored),
            refused_by: ruling.refuser(outcome),
            age_limit: ruling.age_limit,
        }
    }

    /// For a change with a large value: a copy of the old value, if anyone will ask how the two compare.
    pub fn value_to_compare(
        &self,
        key: Key,
        old: Option<Handle>,
        change: &Change,
        call: &Call,
    ) -> Option<Detached> {
        let Change { op, sent: Some(sent), plan: plan @ Plan::Store(_) } = change else {
            return None;
        };
        let attempt = attempt(&self.table, self.journal(), key, old, (*op, Some(sent), plan));
        let old = attempt.old.filter(|&old| sent.may_resemble(old))?;
        let verdict = self.sight().judge(&attempt, call);
        let sameness_matters = verdict.is_contested(old, call)
            || old.deadline() != Deadline::NEVER
            || self.rules().limits_age_of(key.bytes);
        (verdict.race.is_some() || (sameness_matters && sent.begins_as(old))).then(|| old.detach())
    }

    #[inline(always)]
    fn header_for(
        &mut self,
        key: Key,
        version: &Version,
        assessment: &Assessment,
        ruling: &Ruling,
        call: &Call,
    ) -> Header {
        let mut header = self.table.new_header(key, version.deadline, call.now);
        let fresh = self.observers.journal.next_number();
        header.set_cas(version.cas.unwrap_or(fresh));
        header.set_writer(call.writer());
        header.set_marks(version.marks.with(Mark::Filled, assessment.is_fill));
        header.set_renewals(assessment.renewals);
        ruling.unchanged_since_ms.inspect(|&ms| header.set_written_ms(ms));
        header
    }

    #[inline(always)]
    fn store(
        &mut self,
        key: Key,
        old: Option<Handle>,
        header: &mut Header,
        (version, sent): (&mut Version, Option<&Sent>),
        record: &mut Record,
        now: Now,
    ) -> Ending {
        let head = if let Some(sent) = sent.filter(|_| version.deadline.has_passed(now)) {
            record.set_item(Facts { cas: self.tokens().shown(header.cas()), ..sent.facts(now) });
            match old {
                Some(old) => self.remove(old, key, Cause::Superseded, now),
                // An empty one is a client probing for the key, which must not hide why it left.
                None if sent.size == 0 => {}
                None => self.table.note_expired_on_arrival(key, now),
            }
            None
        } else {
            if old.is_none() {
                header.set_family(self.observers.sight.classify(key.bytes));
            }
            let kept =
                old.filter(|_| version.keeps_pages).and_then(|old| self.table.item(old).pages());
            let size = kept.map_or(0, |pages| pages.len()) + version.value.len();
            let (table, mut hook) = self.table_and_hook();
            let head = table.put(
                key,
                old,
                header,
                (&mut version.value, version.keeps_pages),
                now,
                &mut hook,
            );
            drop(hook);
            if head.is_none() {
                self.observers.counters.count_out_of_memory(Class::of_item(key.bytes.len(), size));
                // They were mistakes only if the write had taken effect.
                record.clear_findings();
                return (Outcome::NoMemory, None);
            }
            head
        };
        // As in memcached, a counter that changes is not a new item.
        if old.is_none() || !matches!(record.op, Op::Incr | Op::Decr) {
            self.observers.counters.count_new_item();
        }
        (Outcome::Stored, head)
    }

    /// Carries out a plan that stores no item.
    fn alter(
        &mut self,
        key: Key,
        old: Option<Handle>,
        plan: &Plan,
        record: &mut Record,
        now: Now,
    ) -> Ending {
        match (plan, old) {
            (&Plan::Refuse(outcome), _) => (outcome, None),
            (Plan::RefuseKey, _) => {
                record.add_finding_if(Finding::BadKey, true);
                (Outcome::Malformed, None)
            }
            (Plan::Store(_), _) => unreachable!("`change` stores it"),
            (Plan::Drop, _) => {
                self.drop_previous(key, record, now);
                (Outcome::NotStored, None)
            }
            (&Plan::Keep(deadline), _) => {
                old.inspect(|&old| self.table.set_deadline(old, deadline));
                (Outcome::NotStored, None)
            }
            (Plan::Touch(_) | Plan::MarkStale { .. } | Plan::Remove, None) => {
                (Outcome::NotFound, None)
            }
            (&Plan::Touch(deadline), Some(old)) => {
                self.table.set_deadline(old, deadline);
                (Outcome::Touched, Some(old))
            }
            (&Plan::MarkStale { deadline, cas }, Some(old)) => {
                deadline.inspect(|&deadline| self.table.set_deadline(old, deadline));
                self.table
                    .set_cas(old, cas.unwrap_or_else(|| self.observers.journal.next_number()));
                self.table.set_mark(old, Mark::Stale, true);
                self.table.set_mark(old, Mark::Won, false);
                (Outcome::Stored, Some(old))
            }
            (Plan::Remove, Some(old)) => {
                self.remove(old, key, Cause::Deleted, now);
                (Outcome::Deleted, None)
            }
        }
    }

    /// Adds how the change has ended.
    #[inline(always)]
    fn close_record(
        &mut self,
        key: Key,
        (outcome, head): Ending,
        ruling: &Ruling,
        record: &mut Record,
        now: Now,
    ) {
        // The value that a failed `set` was to replace must not be read again.
        if record.op == Op::Set && matches!(outcome, Outcome::TooLarge | Outcome::NoMemory) {
            self.drop_previous(key, record, now);
        }
        let Observers { tokens, rules, counters, .. } = &mut self.observers;
        let item = head.map(|head| self.table.item(head));
        item.inspect(|&item| record.set_item(tokens.facts(item, now)));
        record.outcome = outcome;
        if let Some(action) = rules.conclude(ruling, item.filter(|_| outcome == Outcome::Stored)) {
            record.set_rule(action);
        }
        let found_nothing = matches!(outcome, Outcome::NotFound | Outcome::NotStored)
            && record.previous().is_none();
        if found_nothing && record.enforced().is_none() {
            let reason = self.table.why_absent(key);
            record.set_reason(reason);
            if record.op.needs_the_value() {
                counters.count_failed_write(reason);
            }
        }
    }

    #[cold]
    fn drop_previous(&mut self, key: Key, record: &mut Record, now: Now) {
        if let Some(old) = self.table.find(key) {
            self.remove(old, key, Cause::Deleted, now);
            record.set_dropped_previous();
        }
    }

    fn remove(&mut self, head: Handle, key: Key, cause: Cause, now: Now) {
        let (table, mut hook) = self.table_and_hook();
        table.remove(head, key, cause, now, &mut hook);
    }
}

#[inline(always)]
fn attempt<'a>(
    table: &'a Table,
    journal: &Journal,
    key: Key<'a>,
    old: Option<Handle>,
    (op, sent, plan): (Op, Option<&'a Sent<'a>>, &Plan),
) -> Attempt<'a> {
    let (old, latest) = (old.map(|old| table.item(old)), Stamp::latest(journal));
    Attempt { key, op, old, sent, intent: plan.intent(), latest, departures: table.departures() }
}
