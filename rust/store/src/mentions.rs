//! Finding every writer whose name the store may yet have to show.
//!
//! A mention only ever moves from an item or a pending flush to an event, so events come last.

use std::sync::Arc;

use memglass_engine::Now;
use memglass_families::FamilyId;
use memglass_journal::{Event, Mentions, Record, Subscriber};

use crate::background::upkeep;
use crate::scan::{self, Cursor};
use crate::shard::Shard;
use crate::shards::Shards;

/// Asks `proceed` between its steps, with no lock held, and is incomplete if that says no. Returns
/// the subscribers, whose queues it cannot search.
pub fn find(
    shards: &Shards,
    mentions: &mut Mentions,
    now: Now,
    mut proceed: impl FnMut() -> bool,
) -> Vec<Arc<Subscriber>> {
    mentions.add(shards.flushes().requester().writer);
    let mut next = Some(Cursor::default());
    while let Some(cursor) = next.filter(|_| proceed()) {
        next = scan::scan(shards, cursor, now, |hit| mentions.add(hit.item.header().writer()));
    }
    // The scan passes over dead items, whose last events are still to come.
    upkeep::sweep(shards, now, &mut proceed);
    for number in 0..shards.len() {
        let newest = shards.with(number, now, |shard| {
            add_summaries(shard, mentions);
            shard.journal().history().newest_block()
        });
        for block in (0..=newest).rev().take_while(|_| proceed()) {
            let shard = shards.lock(number);
            let Some(events) = shard.journal().history().block(block) else { break };
            Event::all(events).for_each(|event| add_record(&event.record, mentions));
        }
    }
    shards.flushes().records().iter().for_each(|record| add_record(record, mentions));
    shards.lock(0).journal().subscribers().to_vec()
}

fn add_summaries(shard: &mut Shard, mentions: &mut Mentions) {
    for group in shard.sight().findings().groups() {
        add_record(&group.example().record, mentions);
    }
    for family in (0..FamilyId::COUNT).map(FamilyId::from_index) {
        shard
            .sight_mut()
            .counters_of(family)
            .writers
            .iter()
            .for_each(|(writer, _)| mentions.add(writer));
    }
}

fn add_record(record: &Record, mentions: &mut Mentions) {
    mentions.add(record.origin.writer);
    record.previous().inspect(|previous| mentions.add(previous.writer));
}
