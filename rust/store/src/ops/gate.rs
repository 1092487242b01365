//! The one way in for every change to a key: `attempt` decides and acts, and `report` tells of it.

use memglass_journal::{Action, Facts, Finding, Op, Outcome, Record};

use super::change::{Change, Done, Plan, Version};
use super::findings::{self, Storing};
use super::races::{self, Verdict};
use super::ruling::{self, Ruling};
use super::uses;
use crate::SIGHTED;
use crate::client::Call;
use crate::departures::Departure;
use crate::key::Key;
use crate::shard::Shard;
use crate::table::{Handle, Mark};
use crate::time::Now;

/// Makes a change to `key`, whose live item is `old`.
#[inline]
pub fn attempt(
    shard: &mut Shard,
    key: Key,
    old: Option<Handle>,
    change: &mut Change,
    call: &mut Call,
) -> Done {
    let verdict = judge(shard, key, old, change, call);
    let ruling = shard.rules.of(key.bytes).map_or(Ruling::NONE, |terms| {
        let old = old.map(|old| shard.table.item(old));
        ruling::apply(terms, key, old, change, &verdict, call)
    });
    let shows_state = note_reliance(shard, key, old, change, &verdict, call.now);
    let (op, sent, plan, now) = (change.op, change.sent.as_ref(), &mut change.plan, call.now);
    shard.hot_key.note_change(old);
    let is_refused = matches!(plan, Plan::Refuse(Outcome::Refused));
    let mut record = call.record(op);
    if let Some(old) = old {
        record.set_previous(shard.previous(shard.table.item(old), now));
    }
    if let Some(sent) = sent {
        record.set_item(sent.facts(now));
    }
    let mut shown_value = sent.map_or(&[][..], |sent| sent.value.start());
    let (outcome, head) = match (plan, old) {
        (Plan::Refuse(outcome), _) => (*outcome, None),
        (Plan::RefuseKey, _) => {
            record.add_finding_if(Finding::BadKey, true);
            (Outcome::Malformed, None)
        }
        (Plan::Store(version), _) => {
            if sent.is_none() {
                shown_value = version.value.tail;
            }
            let sent = sent.map(|sent| Storing { key, old, sent, verdict: &verdict, now });
            store(shard, key, old, (version, ruling.unchanged_since_ms), sent, &mut record, call)
        }
        (Plan::Drop, None) => (Outcome::NotStored, None),
        (Plan::Drop, Some(old)) => {
            shard.remove(old, key.hash, Departure::Deleted, now.ms);
            record.set_dropped_previous();
            (Outcome::NotStored, None)
        }
        (Plan::Touch(_) | Plan::MarkStale { .. } | Plan::Remove, None) => (Outcome::NotFound, None),
        (&mut Plan::Touch(deadline), Some(old)) => {
            shard.table.set_deadline(old, deadline);
            (Outcome::Touched, Some(old))
        }
        (&mut Plan::MarkStale { deadline, cas }, Some(old)) => {
            deadline.inspect(|&deadline| shard.table.set_deadline(old, deadline));
            shard.table.set_cas(old, cas.unwrap_or_else(|| shard.journal.next_number()));
            shard.table.set_mark(old, Mark::Stale, true);
            shard.table.set_mark(old, Mark::Won, false);
            (Outcome::Stored, Some(old))
        }
        (Plan::Remove, Some(old)) => {
            shard.remove(old, key.hash, Departure::Deleted, now.ms);
            (Outcome::Deleted, None)
        }
    };
    if let Some(head) = head {
        let item = shard.table.item(head);
        record.set_item(shard.facts(item, now));
        if shows_state {
            shard.classifier.note_state(key.bytes, item.header.family());
        }
    }
    // The value that a failed `set` was to replace must not be read again.
    if op == Op::Set
        && matches!(outcome, Outcome::TooLarge | Outcome::NoMemory)
        && let Some(outdated) = shard.table.find(key)
    {
        shard.remove(outdated, key.hash, Departure::Deleted, now.ms);
        record.set_dropped_previous();
    }
    record.outcome = outcome;
    if let Some(action) = ruling
        .action
        .or_else(|| ruling::overflow(shard, key, head.filter(|_| outcome == Outcome::Stored)?))
    {
        record.set_rule(action);
        shard.counters.actions.count(action);
    }
    if shard.tap.samples(key.hash) {
        shard.tap.change(key, &record, head.map(|head| shard.table.item(head)), now);
    }
    let crowd = sent.map_or(0, |sent| findings::crowd(shard, key, &record, sent, &verdict));
    report(shard, key, &mut record, shown_value, crowd, call);
    if SIGHTED {
        races::remember(shard, key, &record, &verdict, call);
    }
    // See `races::Rival::Echo`.
    let is_hushed = record.enforced() == Some(Action::DropDoubtfulFill);
    Done {
        outcome: if is_hushed { Outcome::Stored } else { outcome },
        head,
        facts: record.item().filter(|_| outcome == Outcome::Stored),
        refused_by: ruling.action.filter(|_| is_refused).map(|action| action.rule),
        age_limit: ruling.age_limit,
    }
}

/// Counts the change as a use if it needs the item, and says whether it shows the key to hold state.
#[inline]
fn note_reliance(
    shard: &mut Shard,
    key: Key,
    old: Option<Handle>,
    change: &Change,
    verdict: &Verdict,
    now: Now,
) -> bool {
    let item = old.map(|old| shard.table.item(old));
    let shows_state = SIGHTED && uses::shows_state(key, item, change, verdict);
    if uses::needs_item(change, item) {
        match old {
            Some(old) => shard.note_use(key, old, false, now),
            None => shard.tap.miss(key.hash, now),
        }
    }
    shows_state
}

/// Only a whole value that is to be kept can race.
#[inline]
fn judge(shard: &Shard, key: Key, old: Option<Handle>, change: &Change, call: &Call) -> Verdict {
    match (change.op, &change.sent, &change.plan) {
        (Op::Set | Op::Add | Op::Replace | Op::Cas, Some(sent), Plan::Store(version))
            if !version.deadline.has_passed(call.now) =>
        {
            races::judge(shard, key, old.map(|old| shard.table.item(old)), sent, call)
        }
        (Op::Add, Some(_), Plan::Refuse(Outcome::NotStored)) => {
            races::judge_latecomer(shard, key, call)
        }
        _ => Verdict::default(),
    }
}

#[inline]
fn store(
    shard: &mut Shard,
    key: Key,
    old: Option<Handle>,
    (version, unchanged_since_ms): (&mut Version, Option<u64>),
    storing: Option<Storing>,
    record: &mut Record,
    call: &Call,
) -> (Outcome, Option<Handle>) {
    let now = call.now;
    let mut header = shard.new_header(key, version.deadline, now);
    (header.writer, header.marks) = (call.client.origin.writer, version.marks);
    header.cas = version.cas.unwrap_or(header.cas);
    if let Some(storing) = &storing {
        storing.examine(shard, &mut header, record);
    }
    unchanged_since_ms.inspect(|&ms| header.set_written_ms(ms));
    let sent = storing.map(|storing| storing.sent);
    let head = if let Some(sent) = sent.filter(|_| version.deadline.has_passed(now)) {
        record.set_item(Facts { cas: shard.visible_cas(header.cas), ..sent.facts(now) });
        match old {
            Some(old) => shard.remove(old, key.hash, Departure::Expired, now.ms),
            // An empty one is a client probing for the key, which must not hide why it left.
            None if sent.size == 0 => {}
            None => shard.departures.replace(key.hash, Departure::Expired, now.ms),
        }
        None
    } else if let Some(head) =
        shard.put(key, old, &mut header, &mut version.value, version.keeps_pages, now)
    {
        Some(head)
    } else {
        // They were mistakes only if the write had taken effect.
        record.clear_findings();
        return (Outcome::NoMemory, None);
    };
    if SIGHTED && let Some(head) = head {
        shard.counters.count_write(shard.table.item(head));
    }
    if sent.is_some() {
        shard.readers.note_write(key.hash, header.writer);
    }
    // As in memcached, a counter that changes is not a new item.
    shard.counters.total_items +=
        u64::from(old.is_none() || !matches!(record.op, Op::Incr | Op::Decr));
    (Outcome::Stored, head)
}

/// Runs under the lock that the change was made under, which keeps a key's events in order.
#[inline]
fn report(shard: &mut Shard, key: Key, record: &mut Record, value: &[u8], crowd: u32, call: &Call) {
    let outcome = record.outcome;
    if record.previous().is_none()
        && matches!(outcome, Outcome::NotFound | Outcome::NotStored)
        && record.enforced().is_none()
    {
        let reason = shard.departures.reason(key.hash);
        record.set_reason(reason);
        if record.op.needs_the_value() {
            shard.counters.failed_writes[reason as usize] += 1;
            // The client has learned what a miss would have told it.
            shard.readers.note(key.hash, call.client.origin.writer, call.now);
        }
    }
    findings::examine_outcome(record, crowd, call);
    shard.publish(record, key.bytes, value);
    findings::count(shard, key.bytes, record, value, crowd);
}
