//! incr and decr.

use memglass_engine::{Class, Deadline, Item, Key, Mark, Marks};
use memglass_journal::{Op, Outcome};
use memglass_sight::Call;

use crate::change::{Change, Plan, Refuser, Version, Vivify};
use crate::shard::Shard;

/// Which way a counter moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// Up, wrapping at 64 bits.
    #[default]
    Up,
    /// Down, stopping at 0.
    Down,
}

/// A change to a counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Adjust {
    /// Which way.
    pub direction: Direction,
    /// By how much.
    pub delta: u64,
    /// Change only the item with this CAS token.
    pub compare: Option<u64>,
    /// The token to give the item, in place of a fresh one.
    pub new_cas: Option<u64>,
    /// A new exptime.
    pub touch: Option<i64>,
    /// Create the counter if it is absent.
    pub vivify: Option<Vivify>,
    /// A vivified counter's value. The delta is not applied to it.
    pub initial: u64,
}

/// What came of a change to a counter. Only `outcome` means anything unless it is `Stored`.
pub struct Adjusted {
    /// Whether it was stored, or why not.
    pub outcome: Outcome,
    /// What refused it.
    pub refused_by: Option<Refuser>,
    /// The counter's new value.
    pub value: u64,
    /// Its new token.
    pub cas: u64,
    /// Its class.
    pub class: Class,
    /// Its deadline before the change, or `None` if it was created.
    pub old_deadline: Option<Deadline>,
    /// It expires by then, whatever TTL was asked for.
    pub age_limit: Deadline,
}

impl Direction {
    /// The name that its event has.
    pub fn op(self) -> Op {
        match self {
            Self::Up => Op::Incr,
            Self::Down => Op::Decr,
        }
    }
}

pub fn adjust(shard: &mut Shard, key: Key, adjust: &Adjust, call: &mut Call) -> Adjusted {
    let old = shard.find_live(key, call.now);
    let item = old.map(|old| shard.table().item(old));
    let (number, old_deadline) = (new_number(shard, adjust, item), item.map(Item::deadline));
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number.unwrap_or(0)).as_bytes();
    let plan = number.map_or_else(Plan::Refuse, |_| {
        let exptime = item.map_or(adjust.vivify.map(|vivify| vivify.exptime), |_| adjust.touch);
        let deadline = exptime.map(|exptime| Deadline::from_exptime(exptime, call.now));
        let binary_key = adjust.vivify.is_some_and(|vivify| vivify.binary_key);
        Plan::Store(Version {
            marks: item.map_or(Marks::default().with(Mark::BinaryKey, binary_key), |item| {
                item.header().marks().only(&[
                    Mark::Fetched,
                    Mark::Stale,
                    Mark::Won,
                    Mark::BinaryKey,
                ])
            }),
            ..Version::of(
                digits,
                item.map_or(0, Item::flags),
                deadline.or(old_deadline).unwrap_or(Deadline::NEVER),
                adjust.new_cas,
            )
        })
    });
    let done = shard.change(key, old, &mut Change::new(adjust.direction.op(), plan), call);
    Adjusted {
        outcome: done.outcome,
        refused_by: done.refused_by,
        age_limit: done.age_limit,
        value: number.unwrap_or(0),
        cas: done.facts.map_or(0, |item| item.cas),
        class: Class::of_item(key.bytes.len(), digits.len()),
        old_deadline,
    }
}

fn new_number(shard: &Shard, adjust: &Adjust, old: Option<Item>) -> Result<u64, Outcome> {
    let Some(old) = old else {
        return adjust.vivify.map(|_| adjust.initial).ok_or(Outcome::NotFound);
    };
    // An empty value is no counter, whatever its token.
    if old.value_len() > 0 && adjust.compare.is_some_and(|cas| !shard.tokens().matches(old, cas)) {
        return Err(Outcome::Exists);
    }
    let number = old.counter().ok_or(Outcome::NonNumeric)?;
    Ok(match adjust.direction {
        Direction::Up => number.wrapping_add(adjust.delta),
        Direction::Down => number.saturating_sub(adjust.delta),
    })
}
