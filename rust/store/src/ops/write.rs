//! set, add, replace, append and prepend, each with an optional CAS condition.

use memglass_journal::{Op, Outcome, RuleId};

use super::change::{Change, Done, Plan, Version};
use super::gate;
use super::join::Joined;
use super::sent::Sent;
use crate::client::Call;
use crate::key::Key;
use crate::memory::Value;
use crate::shard::Shard;
use crate::shards::Shards;
use crate::table::{Class, Handle, Item, Mark, Marks, fits};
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
    /// The rule that refused it.
    pub refused_by: Option<RuleId>,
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
    let done = if write.extends() {
        extend(shards, key, write, max_item_bytes, call)
    } else {
        // Before the lock is taken, since it can be large.
        let value = Value::copy_of(write.value, write.flags, &shards.pool);
        shards.operate(key, call.now, |shard| {
            let old = shard.find_live(key, call.now);
            let stale = check(shard, key, write, old, max_item_bytes);
            commit(shard, key, write, old, stale.map(|stale| (value, stale, false)), call)
        })
    };
    let (cas, size) =
        done.facts.map_or((0, write.value.len()), |item| (item.cas, item.size as usize));
    Written {
        outcome: done.outcome,
        refused_by: done.refused_by,
        cas,
        size,
        class: Class::of_item(key.bytes.len(), size),
    }
}

/// An append or prepend. Where joining the values is costly, it is done with the lock let go, and
/// counts only if the old value is still the same afterwards.
fn extend(
    shards: &Shards,
    key: Key,
    write: &Write,
    max_item_bytes: usize,
    call: &mut Call,
) -> Done {
    let is_prepend = write.mode == Mode::Prepend;
    let (mut joined, mut tries): (Option<Joined>, _) = (None, 0);
    loop {
        let prepared = joined.as_ref().map(|it| (it, Value::copy_of(&it.bytes, 0, &shards.pool)));
        let attempt = shards.operate(key, call.now, |shard| {
            let old = shard.find_live(key, call.now);
            let item = old.map(|old| shard.table.item(old));
            let flags = item.map_or(write.flags, Item::flags);
            let on_the_spot;
            let (joined, value) = match (check(shard, key, write, old, max_item_bytes), prepared) {
                (Err(outcome), _) => return Ok(commit(shard, key, write, old, Err(outcome), call)),
                (Ok(_), Some(prepared)) if prepared.0.is_based_on(item) => prepared,
                (Ok(_), _) if Joined::should_let_go(item, write.value, is_prepend, tries) => {
                    return Err(item.map(Item::detach));
                }
                (Ok(_), _) => {
                    on_the_spot = Joined::new(item.map(Item::detach), write.value, is_prepend);
                    (&on_the_spot, Value::copy_of(&on_the_spot.bytes, 0, &shards.pool))
                }
            };
            let value = value.map(|value| Value { flags, ..value });
            Ok(commit(shard, key, write, old, Ok((value, false, joined.keeps_pages)), call))
        });
        match attempt {
            Ok(done) => return done,
            Err(old) => {
                (joined, tries) = (Some(Joined::new(old, write.value, is_prepend)), tries + 1)
            }
        }
    }
}

/// `accepted` has the value unless there was no memory for it, whether the item is to be stale, and
/// whether the value begins with the old one's pages.
#[inline]
fn commit(
    shard: &mut Shard,
    key: Key,
    write: &Write,
    old: Option<Handle>,
    accepted: Result<(Option<Value>, bool, bool), Outcome>,
    call: &mut Call,
) -> Done {
    let Write { flags, exptime, value, .. } = *write;
    let item = old.map(|old| shard.table.item(old));
    let plan = accepted.and_then(|(value, stale, keeps_pages)| {
        let inherited = item.filter(|_| write.extends() || stale).map(Item::deadline);
        Ok(Plan::Store(Version {
            value: value.ok_or(Outcome::NoMemory)?,
            keeps_pages,
            deadline: inherited.unwrap_or_else(|| Deadline::from_exptime(exptime, call.now)),
            cas: write.new_cas,
            marks: (Marks::default().with(Mark::BinaryKey, write.binary_key))
                .with(Mark::Stale, stale)
                .with(Mark::Won, stale && item.is_some_and(Item::is_won)),
        }))
    });
    let sent = Sent { flags, exptime, size: value.len(), value, has_cas: write.compare.is_some() };
    let change =
        Change { op: write.op(), sent: Some(sent), plan: plan.unwrap_or_else(Plan::Refuse) };
    gate::attempt(shard, key, old, change, call)
}

/// Whether the write may go ahead, and if so, whether the new item is stale.
#[inline]
fn check(
    shard: &Shard,
    key: Key,
    write: &Write,
    old: Option<Handle>,
    max_item_bytes: usize,
) -> Result<bool, Outcome> {
    let old = old.map(|old| shard.table.item(old));
    let stale = check_conditions(shard, write, old)?;
    let extended = old.filter(|_| write.extends());
    let size = write.value.len() + extended.map_or(0, Item::value_len);
    let flags = extended.map_or(write.flags, Item::flags);
    if fits(max_item_bytes, key.bytes.len(), size, flags) {
        Ok(stale)
    } else {
        Err(Outcome::TooLarge)
    }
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
