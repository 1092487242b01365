//! set, add, replace, append and prepend, each with an optional CAS condition.

use std::sync::Arc;

use memglass_journal::{Op, Outcome};

use super::findings::Sent;
use super::gate::{self, Change, Plan, Version};
use crate::client::Call;
use crate::key::Key;
use crate::memory::{Pool, Value};
use crate::shard::Shard;
use crate::shards::Shards;
use crate::table::{Class, Item, Mark, Marks, fits};
use crate::time::Deadline;

/// What a write does about the key's old value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Replaces it, if there is one.
    #[default]
    Set,
    /// Needs there to be none.
    Add,
    /// Needs one, and replaces it.
    Replace,
    /// Adds to its end.
    Append,
    /// Adds to its start.
    Prepend,
}

/// A request that carries a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Write<'a> {
    /// What to do about the old value.
    pub mode: Mode,
    /// The bytes sent.
    pub value: &'a [u8],
    /// The client's flags.
    pub flags: u32,
    /// When the item expires, as the protocols give it.
    pub exptime: i64,
    /// Write only over the item with this CAS token.
    pub compare: Option<u64>,
    /// The token to give the item, in place of a fresh one.
    pub new_cas: Option<u64>,
    /// If `compare` is older than the item's token, write anyway and mark the item stale.
    pub stale_if_older: bool,
    /// An append or prepend creates the key if it is absent.
    pub vivify: bool,
    /// Whether the key was sent in base64.
    pub binary_key: bool,
}

/// What came of a write.
pub struct Written {
    /// Whether it was stored, or why not.
    pub outcome: Outcome,
    /// The new token, or 0 unless it was stored.
    pub cas: u64,
    /// The length of the value stored, or else of the value sent.
    pub size: usize,
    /// The class of an item of that size.
    pub class: Class,
}

impl Write<'_> {
    /// The name that its event has.
    pub fn op(&self) -> Op {
        match self.mode {
            Mode::Set | Mode::Replace if self.compare.is_some() => Op::Cas,
            Mode::Set => Op::Set,
            Mode::Add => Op::Add,
            Mode::Replace => Op::Replace,
            Mode::Append => Op::Append,
            Mode::Prepend => Op::Prepend,
        }
    }

    fn extends(&self) -> bool {
        matches!(self.mode, Mode::Append | Mode::Prepend)
    }
}

#[inline]
pub fn write(
    shards: &Shards,
    key: Key,
    write: &Write,
    max_item_bytes: usize,
    call: &mut Call,
) -> Written {
    let Write { flags, exptime, value, .. } = *write;
    // Before the lock is taken, since it can be large.
    let copy = if write.extends() { None } else { Value::copy_of(value, flags, &shards.pool) };
    let sent = Sent { flags, exptime, size: value.len(), value, has_cas: write.compare.is_some() };
    let mut joined = Vec::new();
    let done = shards.operate(key, call.now, |shard| {
        let old = shard.find_live(key, call.now);
        let item = old.map(|old| shard.table.item(old));
        let plan = check_conditions(shard, write, item).and_then(|stale| {
            let extended = item.filter(|_| write.extends());
            let flags = extended.map_or(flags, Item::flags);
            let size = value.len() + extended.map_or(0, Item::value_len);
            if !fits(max_item_bytes, key.bytes.len(), size, flags) {
                return Err(Outcome::TooLarge);
            }
            let value =
                if write.extends() { join(write, item, &mut joined, &shards.pool) } else { copy };
            let inherited = item.filter(|_| write.extends() || stale).map(Item::deadline);
            Ok(Plan::Store(Version {
                value: value.ok_or(Outcome::NoMemory)?,
                keeps_pages: write.mode == Mode::Append,
                deadline: inherited.unwrap_or_else(|| Deadline::from_exptime(exptime, call.now)),
                cas: write.new_cas,
                marks: (Marks::default().with(Mark::BinaryKey, write.binary_key))
                    .with(Mark::Stale, stale)
                    .with(Mark::Won, stale && item.is_some_and(Item::is_won)),
            }))
        });
        let change =
            Change { op: write.op(), sent: Some(sent), plan: plan.unwrap_or_else(Plan::Refuse) };
        gate::attempt(shard, key, old, change, call)
    });
    let (cas, size) = done.facts.map_or((0, value.len()), |item| (item.cas, item.size as usize));
    Written { outcome: done.outcome, cas, size, class: Class::of_item(key.bytes.len(), size) }
}

/// The conditions of every kind of write. If they hold, returns whether the new item is stale.
fn check_conditions(shard: &Shard, write: &Write, old: Option<Item>) -> Result<bool, Outcome> {
    let Some(old) = old else {
        return match write.mode {
            Mode::Set | Mode::Replace if write.compare.is_some() => Err(Outcome::NotFound),
            Mode::Set | Mode::Add => Ok(false),
            Mode::Append | Mode::Prepend if write.vivify => Ok(false),
            Mode::Replace | Mode::Append | Mode::Prepend => Err(Outcome::NotStored),
        };
    };
    let is_older = |cas| (1..shard.cas_of(old)).contains(&cas);
    match write.compare {
        _ if write.mode == Mode::Add => Err(Outcome::NotStored),
        None => Ok(false),
        Some(cas) if shard.cas_matches(old, cas) => Ok(false),
        Some(cas) if write.stale_if_older && !write.extends() && is_older(cas) => Ok(true),
        Some(_) => Err(Outcome::Exists),
    }
}

/// The value after an append or prepend. An append leaves out the old whole pages, which it keeps.
fn join<'a>(
    write: &Write,
    old: Option<Item>,
    joined: &'a mut Vec<u8>,
    pool: &Arc<Pool>,
) -> Option<Value<'a>> {
    let pieces: Vec<&[u8]> = match old {
        None => vec![write.value],
        Some(old) if write.mode == Mode::Append => old.tail().chain([write.value]).collect(),
        Some(old) => [write.value].into_iter().chain(old.value_pieces()).collect(),
    };
    *joined = pieces.concat();
    Value::copy_of(joined, old.map_or(write.flags, Item::flags), pool)
}
