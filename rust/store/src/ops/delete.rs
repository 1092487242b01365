//! Deleting an item, or leaving it in place emptied or marked stale.

use memglass_engine::{Class, Deadline, Item, Key, Mark, Now};
use memglass_journal::{Op, Outcome};
use memglass_sight::Call;

use crate::change::{Change, Plan, Refuser, Version};
use crate::shard::Shard;

/// A delete, in any of its forms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delete {
    /// Delete only the item with this CAS token.
    pub compare: Option<u64>,
    /// Keep the item but mark it stale, so that one reader recomputes it.
    pub invalidate: bool,
    /// Keep the key, with an empty value.
    pub empty: bool,
    /// The exptime of an item that is kept.
    pub exptime: Option<i64>,
    /// The flags of an item that is emptied.
    pub flags: u32,
    /// The token of an item that is kept.
    pub new_cas: Option<u64>,
}

/// What came of a delete.
pub struct Deleted {
    /// `Deleted`, `Stored` for an item that is kept, or why nothing was done.
    pub outcome: Outcome,
    /// What refused it.
    pub refused_by: Option<Refuser>,
    /// The class of the item found.
    pub class: Class,
}

impl Delete {
    /// The name that its event has.
    pub fn op(&self) -> Op {
        if self.invalidate || self.empty { Op::Invalidate } else { Op::Delete }
    }
}

pub fn delete(shard: &mut Shard, key: Key, delete: &Delete, call: &mut Call) -> Deleted {
    let old = shard.find_live(key, call.now);
    let item = old.map(|old| shard.table().item(old));
    let class = item.map(Item::class).unwrap_or_default();
    let plan = item.map_or(Plan::Remove, |item| plan(shard, delete, item, call.now));
    let done = shard.change(key, old, &mut Change::new(delete.op(), plan), call);
    Deleted { outcome: done.outcome, refused_by: done.refused_by, class }
}

fn plan(shard: &Shard, delete: &Delete, old: Item, now: Now) -> Plan<'static> {
    let deadline = delete.exptime.map(|exptime| Deadline::from_exptime(exptime, now));
    if delete.compare.is_some_and(|cas| !shard.tokens().matches(old, cas)) {
        Plan::Refuse(Outcome::Exists)
    } else if delete.empty {
        let cas = delete.new_cas.or((!delete.invalidate).then_some(old.header().cas()));
        Plan::Store(Version {
            marks: old
                .header()
                .marks()
                .only(&[Mark::BinaryKey])
                .with(Mark::Stale, delete.invalidate),
            ..Version::of(&[], delete.flags, deadline.unwrap_or(Deadline::NEVER), cas)
        })
    } else if delete.invalidate {
        Plan::MarkStale { deadline, cas: delete.new_cas }
    } else {
        Plan::Remove
    }
}
