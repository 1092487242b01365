//! Deleting an item, or leaving it in place emptied or marked stale.

use crate::client::Call;
use crate::memory::{Class, Handle, Mark};
use crate::shard::{Departure, Shard, Shortfall};
use crate::store::{Key, Store};
use crate::time::Deadline;
use memglass_journal::{Op, Outcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delete {
    pub compare: Option<u64>,
    /// Keep the item but mark it stale, so that one reader recomputes it.
    pub invalidate: bool,
    /// Keep the key, with an empty value.
    pub empty: bool,
    /// These three apply to an item that is kept.
    pub exptime: Option<i64>,
    pub flags: u32,
    pub new_cas: Option<u64>,
}

pub struct Deleted {
    pub outcome: Outcome,
    pub class: Class,
}

impl Delete {
    pub fn op(&self) -> Op {
        if self.invalidate || self.empty { Op::Invalidate } else { Op::Delete }
    }
}

impl Store {
    pub fn delete(&self, key: Key, delete: &Delete, call: &mut Call) -> Deleted {
        self.with_room(key, call.now, |shard| shard.delete(key, delete, call))
    }
}

impl Shard {
    fn delete(&mut self, key: Key, delete: &Delete, call: &mut Call) -> Result<Deleted, Shortfall> {
        let (old, mut record) = self.begin(delete.op(), key, call);
        let Some(old) = old else {
            self.conclude_absent(&mut record, Outcome::NotFound, key, &[], call);
            return Ok(Deleted { outcome: Outcome::NotFound, class: Class::default() });
        };
        let class = self.slabs.item(old).class();
        let outcome = if delete.compare.is_some_and(|cas| !self.cas_matches(old, cas)) {
            Outcome::Exists
        } else if delete.op() == Op::Delete {
            self.remove(old, key.hash, Departure::Deleted, call.now.ms);
            Outcome::Deleted
        } else if let Some(kept) = self.invalidate(key, old, delete, call)? {
            record.set_item(self.facts(self.slabs.item(kept), call.now));
            Outcome::Stored
        } else {
            Outcome::NoMemory
        };
        self.conclude(&mut record, outcome, key, &[], call);
        Ok(Deleted { outcome, class })
    }

    fn invalidate(
        &mut self,
        key: Key,
        mut head: Handle,
        delete: &Delete,
        call: &Call,
    ) -> Result<Option<Handle>, Shortfall> {
        let deadline = delete.exptime.map(|exptime| Deadline::from_exptime(exptime, call.now));
        if delete.empty {
            let old = *self.slabs.header(head);
            let cas = delete.new_cas.or(Some(old.cas));
            let mut header =
                self.header_for(delete.flags, deadline.unwrap_or(Deadline::NEVER), cas, call);
            header.set(Mark::BinaryKey, old.is(Mark::BinaryKey));
            let Some(emptied) = self.put(key, Some(head), header, &[], call.now)? else {
                return Ok(None);
            };
            self.stats.total_items += 1;
            head = emptied;
        }
        if delete.invalidate {
            if let Some(deadline) = deadline {
                self.slabs.set_deadline(head, deadline);
            }
            let cas = delete.new_cas.unwrap_or_else(|| self.journal.next_number());
            let header = self.slabs.header_mut(head);
            header.cas = cas;
            header.set(Mark::Stale, true);
            header.set(Mark::Won, false);
        }
        Ok(Some(head))
    }
}
