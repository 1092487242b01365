//! set, add, replace, append and prepend, each with an optional CAS condition.

use std::sync::MutexGuard;

use memglass_engine::{
    Class, Deadline, Detached, Handle, Item, Key, Mark, Marks, Now, Pages, Pieces, Value, fits,
};
use memglass_journal::{Op, Outcome};
use memglass_sight::{Call, Likeness, Sent};

use super::join::{self, Addition, Joined};
use crate::change::{Change, Done, Plan, Refuser, Version};
use crate::shard::Shard;
use crate::shards::{Overdraft, Shards};

/// After so many races lost, a large value is compared under the lock, so that the write gets through.
const MAX_COMPARISONS: u32 = 3;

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
    /// The bytes sent, after any that were received into pages.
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
    /// What refused it.
    pub refused_by: Option<Refuser>,
    /// The new token, or 0 unless it was stored.
    pub cas: u64,
    /// The length of the value stored, or else of the value sent.
    pub size: usize,
    /// The class of an item of that size.
    pub class: Class,
    /// It adds to a value that is on flash, and nothing was done. Write again after `Store::recall`.
    pub needs_value: bool,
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

/// A write with the whole of its value, and the limit on its item.
struct Request<'a> {
    write: &'a Write<'a>,
    value: Pieces<'a>,
    max_item_bytes: usize,
}

impl<'a> Request<'a> {
    /// What it asks for, whatever the key holds. Without a value to store, it fails for lack of
    /// memory, unless `commit` knows a better reason.
    #[inline(always)]
    fn change(&self, stored: Option<Value<'a>>, keeps_pages: bool, now: Now) -> Change<'a> {
        let Self { write, value, .. } = *self;
        let Write { flags, exptime, compare, .. } = *write;
        let sent = Sent {
            flags,
            exptime,
            size: value.len(),
            value,
            has_cas: compare.is_some(),
            likeness: Likeness::Different,
        };
        let version = |value| Version {
            value,
            keeps_pages,
            deadline: Deadline::from_exptime(exptime, now),
            cas: write.new_cas,
            marks: Marks::default().with(Mark::BinaryKey, write.binary_key),
        };
        let plan = stored.map(version).map_or(Plan::Refuse(Outcome::NoMemory), Plan::Store);
        Change { op: write.op(), sent: Some(sent), plan }
    }
}

/// The value begins with `pages`. The caller pays the overdraft.
#[inline]
pub fn write(
    shards: &Shards,
    key: Key,
    write: &Write,
    pages: Option<&Pages>,
    max_item_bytes: usize,
    call: &mut Call,
) -> (Written, Overdraft) {
    let request = &Request { write, value: Pieces { pages, rest: write.value }, max_item_bytes };
    let (done, overdraft) = if write.extends() {
        extend(shards, key, request, call)
    } else {
        let (done, overdraft) = replace(shards, key, request, call);
        (Some(done), overdraft)
    };
    let facts = done.as_ref().and_then(|done| done.facts);
    let (cas, size) = facts.map_or((0, request.value.len()), |item| (item.cas, item.size as usize));
    let written = Written {
        needs_value: done.is_none(),
        outcome: done.as_ref().map_or(Outcome::NotStored, |done| done.outcome),
        refused_by: done.and_then(|done| done.refused_by),
        cas,
        size,
        class: Class::of_item(key.bytes.len(), size),
    };
    (written, overdraft)
}

/// A write of a whole value.
#[inline(always)]
fn replace(shards: &Shards, key: Key, request: &Request, call: &mut Call) -> (Done, Overdraft) {
    // Before the lock is taken, since it can be large.
    let value = Value::of(request.value, request.write.flags, shards.pool());
    let (change, number) = (&mut request.change(value, false, call.now), shards.number_of(&key));
    let mut shard = shards.enter(number, call.now);
    let mut old = shard.find_live(key, call.now);
    if change.sent.as_ref().is_some_and(Sent::is_large)
        && check(&shard, key, request, old, call).is_ok()
    {
        (shard, old) = compare(shards, (shard, old), key, change, call);
    }
    let accepted = check(&shard, key, request, old, call);
    let done = commit(&mut shard, key, request, old, change, accepted, call);
    (done, shards.leave(shard, number, call.now))
}

type Entered<'a> = (MutexGuard<'a, Shard>, Option<Handle>);

/// Finds a large value's likeness to the old one with the lock let go. That counts only if the old
/// one is still the same afterwards.
#[inline(never)]
fn compare<'a>(
    shards: &'a Shards,
    (mut shard, mut old): Entered<'a>,
    key: Key,
    change: &mut Change,
    call: &Call,
) -> Entered<'a> {
    let (number, now) = (shards.number_of(&key), call.now);
    for count in 1.. {
        let copy = shard.value_to_compare(key, old, change, call);
        let Some((copy, sent)) = copy.zip(change.sent.as_mut()) else { break };
        if count == MAX_COMPARISONS {
            sent.likeness = sent.compare(&copy, now);
            break;
        }
        let _nothing = shards.leave(shard, number, now);
        let likeness = sent.compare(&copy, now);
        shard = shards.enter(number, now);
        old = shard.find_live(key, now);
        if join::is_unchanged(old.map(|old| shard.table().item(old)), Some(&copy)) {
            sent.likeness = likeness;
            break;
        }
    }
    (shard, old)
}

/// An append or prepend. Where joining the values is costly, it is done with the lock let go, and
/// counts only if the old value is still the same afterwards. `None` if that is on flash.
fn extend(
    shards: &Shards,
    key: Key,
    request: &Request,
    call: &mut Call,
) -> (Option<Done>, Overdraft) {
    let is_prepend = request.write.mode == Mode::Prepend;
    let addition = Addition { added: request.value, is_prepend, pool: shards.pool() };
    let (number, now) = (shards.number_of(&key), call.now);
    let (mut prepared, mut tries) = (None::<(Option<Detached>, Option<Joined>)>, 0);
    loop {
        let mut shard = shards.enter(number, now);
        let old = shard.find_live(key, now);
        let (item, accepted) =
            (old.map(|old| shard.table().item(old)), check(&shard, key, request, old, call));
        let flags = item.map_or(request.write.flags, Item::flags);
        let mut joined = match prepared.take() {
            _ if accepted.is_err() => None,
            _ if item.is_some_and(Item::is_on_flash) => {
                return (None, shards.leave(shard, number, now));
            }
            Some((copy, joined)) if join::is_unchanged(item, copy.as_ref()) => joined,
            _ if addition.should_let_go(item, tries) => {
                let copy = item.map(Item::detach);
                let _nothing = shards.leave(shard, number, now);
                let joined = addition.to_copy(copy.as_ref());
                (prepared, tries) = (Some((copy, joined)), tries + 1);
                continue;
            }
            _ => addition.to_item(item),
        };
        let keeps_pages = joined.as_ref().is_some_and(|joined| joined.keeps_pages);
        let value = joined.as_mut().map(|joined| joined.take_value(flags));
        let change = &mut request.change(value, keeps_pages, now);
        let done = commit(&mut shard, key, request, old, change, accepted, call);
        return (Some(done), shards.leave(shard, number, now));
    }
}

/// `accepted` is what `check` has said.
#[inline(always)]
fn commit(
    shard: &mut Shard,
    key: Key,
    request: &Request,
    old: Option<Handle>,
    change: &mut Change,
    accepted: Result<bool, Outcome>,
    call: &mut Call,
) -> Done {
    match (accepted, &mut change.plan, old) {
        (Err(outcome), plan, _) => *plan = Plan::Refuse(outcome),
        (Ok(stale), Plan::Store(Version { deadline, marks, .. }), Some(old))
            if stale || request.write.extends() =>
        {
            let old = shard.table().item(old);
            *deadline = old.deadline();
            *marks = marks.with(Mark::Stale, stale).with(Mark::Won, stale && old.is_won());
        }
        (Ok(_), ..) => {}
    }
    shard.change(key, old, change, call)
}

/// Whether the write may go ahead, and if so, whether the new item is stale.
#[inline(always)]
fn check(
    shard: &Shard,
    key: Key,
    &Request { write, value, max_item_bytes }: &Request,
    old: Option<Handle>,
    call: &Call,
) -> Result<bool, Outcome> {
    // An empty value is a client probing for the key.
    let is_hidden = || write.mode == Mode::Add && value.len() > 0 && shard.is_refreshing(key, call);
    let old = old.filter(|_| !is_hidden()).map(|old| shard.table().item(old));
    let stale = check_conditions(shard, write, old)?;
    let extended = old.filter(|_| write.extends());
    let size = value.len() + extended.map_or(0, Item::value_len);
    let flags = extended.map_or(write.flags, Item::flags);
    if fits(max_item_bytes, key.bytes.len(), size, flags) {
        Ok(stale)
    } else {
        Err(Outcome::TooLarge)
    }
}

/// The conditions of every kind of write. If they hold, returns whether the new item is stale.
#[inline(always)]
fn check_conditions(shard: &Shard, write: &Write, old: Option<Item>) -> Result<bool, Outcome> {
    let Some(old) = old else {
        return match write.mode {
            Mode::Set | Mode::Replace if write.compare.is_some() => Err(Outcome::NotFound),
            Mode::Set | Mode::Add => Ok(false),
            Mode::Append | Mode::Prepend if write.vivify => Ok(false),
            Mode::Replace | Mode::Append | Mode::Prepend => Err(Outcome::NotStored),
        };
    };
    let is_older = |cas| (1..shard.tokens().of(old)).contains(&cas);
    match write.compare {
        _ if write.mode == Mode::Add => Err(Outcome::NotStored),
        None => Ok(false),
        Some(cas) if shard.tokens().matches(old, cas) => Ok(false),
        Some(cas) if write.stale_if_older && !write.extends() && is_older(cas) => Ok(true),
        Some(_) => Err(Outcome::Exists),
    }
}
