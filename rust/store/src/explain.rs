//! What happened to a key.

use memglass_engine::{Key, Now};
use memglass_journal::{Event, Facts, Op, Outcome, Reason, Record, WriterId};

use crate::shard::Shard;
use crate::shards::Shards;

const MAX_EVENTS: usize = 100;
/// A cycle of one, two or three events repeats after so many.
const PERIOD: usize = 6;
/// A quarter of a megabyte of history is searched in one hold of the lock.
const BLOCKS_PER_STEP: u64 = 32;

/// Whether a key is there. Times are Unix milliseconds.
#[derive(Debug)]
pub enum Presence {
    /// It has a live item.
    Present {
        /// Who wrote the item.
        writer: WriterId,
        /// When.
        written_ms: u64,
        /// What it is.
        facts: Facts,
        /// What its value takes on flash, if it is there.
        flash_bytes: Option<usize>,
    },
    /// It has none.
    Absent {
        /// Why not.
        reason: Reason,
        /// When its last item left, if that is known.
        left_ms: Option<u64>,
    },
}

/// A key's state and story.
pub struct Explanation {
    /// The state.
    pub presence: Presence,
    /// From this Unix millisecond on, why any key left is known.
    pub remembered_since_ms: u64,
    /// From this Unix microsecond on, all the key's events are known, if it has a history.
    pub history_since_us: Option<u64>,
    /// The flush that removed the key, if one did and is remembered.
    pub flush: Option<Record>,
    /// What the history has from before those that are told.
    pub older: OlderEvents,
    newest_first: Vec<Vec<u8>>,
    /// Those of the last `PERIOD` that were told, each at its place in the cycle.
    cycle: [Option<Likeness>; PERIOD],
}

/// Events that are only counted.
#[derive(Default)]
pub struct OlderEvents {
    /// How many there are.
    pub count: u64,
    /// How many of them, from the newest back, go on repeating the oldest that are told.
    pub repeats: u64,
    /// When those began, in Unix microseconds.
    pub repeats_since_us: Option<u64>,
}

/// What an event shares with its repeats. Who overwrote a value matters, and who failed does not.
type Likeness = (Op, Outcome, Option<WriterId>);

/// A key's departure as the history shows it. Times are Unix milliseconds.
struct Sighting {
    reason: Reason,
    record: Record,
    /// When the key was last stored or touched, or 0.
    renewed_ms: u64,
}

impl Explanation {
    /// Oldest first.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        // A flush from before the key's first event is no part of its story, unless it is the
        // last that is known of the key.
        let flushed = matches!(self.presence, Presence::Absent { reason: Reason::Flushed, .. });
        self.all().skip_while(move |event| event.record.op == Op::FlushAll && !flushed)
    }

    fn all(&self) -> impl Iterator<Item = Event<'_>> {
        self.newest_first.iter().rev().flat_map(|encoded| Event::all(encoded))
    }

    /// It is more exact than the table of departures, and if narrowed to a few keys, outlasts it.
    fn departure_in_history(&self) -> Option<Sighting> {
        let (mut present, mut departure, mut renewed_ms) = (false, None, 0);
        for Event { record, .. } in self.all() {
            let recorded_ms = record.unix_us / 1000;
            let reason = match record.outcome {
                // An empty one is only a probe.
                Outcome::Stored
                    if record.item().is_some_and(|item| item.ttl < 0 && item.size == 0)
                        && !present =>
                {
                    continue;
                }
                Outcome::Stored | Outcome::Touched if record.ttl() == Some(-1) => Reason::Expired,
                Outcome::Stored | Outcome::Touched => {
                    (present, departure, renewed_ms) = (true, None, recorded_ms);
                    continue;
                }
                Outcome::Expired => Reason::Expired,
                Outcome::Evicted => Reason::Evicted,
                Outcome::Deleted => Reason::Deleted,
                _ if record.dropped_previous() => Reason::Deleted,
                Outcome::Flushed if present => Reason::Flushed,
                _ => continue,
            };
            present = false;
            departure = Some(Sighting { reason, record, renewed_ms });
        }
        departure
    }

    /// Takes events newest first.
    fn push_older(&mut self, event: &Event) {
        let Record { op, outcome, origin, unix_us, .. } = event.record;
        let overwrites =
            matches!((op, outcome), (Op::Set | Op::Replace | Op::Cas, Outcome::Stored));
        let likeness = Some((op, outcome, overwrites.then_some(origin.writer)));
        if self.newest_first.len() < MAX_EVENTS {
            self.tell(event);
            self.cycle[(self.newest_first.len() - 1) % PERIOD] = likeness;
            if self.newest_first.len() == MAX_EVENTS {
                self.history_since_us = Some(unix_us);
            }
        } else if op != Op::FlushAll {
            let OlderEvents { count, repeats, repeats_since_us } = &mut self.older;
            if count == repeats && self.cycle[(MAX_EVENTS + *count as usize) % PERIOD] == likeness {
                (*repeats, *repeats_since_us) = (*repeats + 1, Some(unix_us));
            }
            *count += 1;
        }
    }

    /// Of a run of flushes, only the first that fired is kept.
    fn tell(&mut self, event: &Event) {
        let newer = self.newest_first.last().and_then(|encoded| Event::all(encoded).next());
        if event.record.op == Op::FlushAll
            && newer.is_some_and(|newer| newer.record.op == Op::FlushAll)
        {
            if event.record.outcome != Outcome::Flushed {
                return;
            }
            self.newest_first.pop();
        }
        let mut encoded = Vec::new();
        event.record.encode(event.key, event.value.unwrap_or_default(), &mut encoded);
        self.newest_first.push(encoded);
    }
}

pub fn explain(shards: &Shards, key: Key, now: Now) -> Explanation {
    let number = shards.number_of(&key);
    let (mut explanation, mut unsearched) = shards.with(number, now, |shard| {
        let mut explanation = describe(shard, key, now);
        let history = shard.journal().history();
        let blocks = if history.covers(key.bytes) { history.newest_block() + 1 } else { 0 };
        let unsearched = search(shard, key, blocks, &mut explanation);
        (explanation, unsearched)
    });
    while unsearched > 0 {
        unsearched =
            shards.with(number, now, |shard| search(shard, key, unsearched, &mut explanation));
    }
    if let Presence::Absent { reason: Reason::Flushed, left_ms: Some(ms) } = explanation.presence {
        explanation.flush = shards.flushes().in_second(ms, now);
    }
    if let Some(seen) = explanation.departure_in_history()
        && let Presence::Absent { reason, left_ms } = &mut explanation.presence
        && [Reason::Unknown, seen.reason].contains(reason)
    {
        let recorded_ms = seen.record.unix_us / 1000;
        // An expiry can be recorded well after its deadline, which the table has rounded down.
        let from_table = left_ms.filter(|&ms| recorded_ms > ms + 1000);
        *left_ms = Some(from_table.map_or(recorded_ms, |ms| ms.max(seen.renewed_ms)));
        *reason = seen.reason;
        explanation.flush = (seen.reason == Reason::Flushed).then_some(seen.record);
    }
    explanation
}

fn describe(shard: &mut Shard, key: Key, now: Now) -> Explanation {
    let presence = match shard.find_live(key, now).map(|head| shard.table().item(head)) {
        Some(item) => Presence::Present {
            writer: item.header().writer(),
            written_ms: now.to_unix_ms(item.header().written_ms().min(now.ms)),
            facts: shard.tokens().facts(item, now),
            flash_bytes: item.stub().map(|stub| stub.record_len()),
        },
        None => match shard.table().departures().get(key.hash(), now) {
            Some((reason, ms)) => Presence::Absent { reason, left_ms: Some(now.to_unix_ms(ms)) },
            None => Presence::Absent { reason: Reason::Unknown, left_ms: None },
        },
    };
    Explanation { presence, ..unknown(shard, key, now) }
}

pub fn unknown(shard: &Shard, key: Key, now: Now) -> Explanation {
    let history = shard.journal().history();
    Explanation {
        presence: Presence::Absent { reason: Reason::Unknown, left_ms: None },
        remembered_since_ms: now
            .to_unix_ms(shard.table().departures().complete_since_ms().min(now.ms)),
        history_since_us: history.covers(key.bytes).then_some(history.complete_since_us()),
        flush: None,
        older: OlderEvents::default(),
        newest_first: Vec::new(),
        cycle: [None; _],
    }
}

/// Searches back through some of the blocks numbered below `end`. Returns the next `end`.
fn search(shard: &Shard, key: Key, end: u64, explanation: &mut Explanation) -> u64 {
    let start = end.saturating_sub(BLOCKS_PER_STEP);
    for number in (start..end).rev() {
        let Some(block) = shard.journal().history().block(number) else { return 0 };
        let concerns = |event: &Event| event.key == key.bytes || event.record.op == Op::FlushAll;
        let found: Vec<Event> = Event::all(block).filter(concerns).collect();
        found.iter().rev().for_each(|event| explanation.push_older(event));
    }
    start
}
