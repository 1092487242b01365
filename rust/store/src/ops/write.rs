//! set, add, replace, append and prepend, each with an optional CAS condition.

use std::borrow::Cow;

use super::findings;
use crate::client::Call;
use crate::memory::{Class, Handle, Header, Mark};
use crate::shard::{Departure, Recall, Shard, Shortfall};
use crate::store::{Key, Store, fits};
use crate::time::{Deadline, is_mistaken_for_a_date};
use memglass_journal::{Facts, Finding, Op, Outcome, Record};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Set,
    Add,
    Replace,
    Append,
    Prepend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Write<'a> {
    pub mode: Mode,
    pub value: &'a [u8],
    pub flags: u32,
    pub exptime: i64,
    /// Write only over the item with this CAS token.
    pub compare: Option<u64>,
    /// The token to give the item, in place of a fresh one.
    pub new_cas: Option<u64>,
    /// If `compare` is older than the item's token, write anyway and mark the item stale.
    pub stale_if_older: bool,
    /// An append or prepend creates the key if it is absent.
    pub vivify: bool,
    pub binary_key: bool,
}

pub struct Written {
    pub outcome: Outcome,
    /// 0 unless it was stored.
    pub cas: u64,
    /// Of the value stored, or else of the value sent.
    pub size: usize,
    pub class: Class,
}

impl Write<'_> {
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

enum Verdict {
    Store,
    StoreStale,
    Refuse(Outcome),
}

impl Store {
    pub fn write(&self, key: Key, write: &Write, call: &mut Call) -> Written {
        let limit = self.config.max_item_bytes;
        self.with_room(key, call.now, |shard| shard.write(key, write, limit, call))
    }
}

impl Shard {
    fn write(
        &mut self,
        key: Key,
        write: &Write,
        max_item_bytes: usize,
        call: &mut Call,
    ) -> Result<Written, Shortfall> {
        let now = call.now;
        let (old, mut record) = self.begin(write.op(), key, call);
        let mut deadline = Deadline::from_exptime(write.exptime, now);
        let mut flags = write.flags;
        record.set_item(Facts {
            flags,
            ttl: deadline.event_ttl(now),
            size: write.value.len() as u32,
            cas: 0,
        });
        let result = |outcome, cas, size| {
            Ok(Written { outcome, cas, size, class: Class::of_item(key.bytes.len(), size) })
        };

        let verdict = self.judge(write, old);
        if let Verdict::Refuse(outcome) = verdict {
            match old {
                Some(old) => self.note_refused_write(old, &mut record, outcome, key, write, call),
                None => self.conclude_absent(&mut record, outcome, key, write.value, call),
            }
            return result(outcome, 0, write.value.len());
        }
        let stale = matches!(verdict, Verdict::StoreStale);
        let replaced = old.map(|old| self.slabs.item(old));
        let mut size = write.value.len();
        if let Some(item) = replaced {
            if write.extends() {
                (flags, size) = (item.flags(), size + item.value_len());
            }
            if write.extends() || stale {
                deadline = item.deadline();
            }
        }
        let won = stale && replaced.is_some_and(|item| item.is_won());

        let mut cas = 0;
        let outcome = if fits(max_item_bytes, key.bytes.len(), size, flags) {
            let mut header = self.header_for(flags, deadline, write.new_cas, call);
            header.set(Mark::BinaryKey, write.binary_key);
            header.set(Mark::Stale, stale);
            header.set(Mark::Won, won);
            self.examine(key, write, old, &mut header, &mut record, call);
            if self.commit(key, write, old, header, call)? {
                cas = self.cas_of(&header);
                record.set_item(Facts {
                    flags,
                    ttl: deadline.event_ttl(now),
                    size: size as u32,
                    cas,
                });
                Outcome::Stored
            } else {
                // They were mistakes only if the write had taken effect.
                record.clear_findings();
                Outcome::NoMemory
            }
        } else {
            Outcome::TooLarge
        };
        if outcome != Outcome::Stored {
            size = write.value.len();
            if let Some(old) = self.find(key).filter(|_| record.op == Op::Set) {
                self.drop_outdated(key, old, call);
            }
        }
        self.conclude(&mut record, outcome, key, write.value, call);
        result(outcome, cas, size)
    }

    /// The conditions of every kind of write.
    fn judge(&self, write: &Write, old: Option<Handle>) -> Verdict {
        let Some(old) = old else {
            return match write.op() {
                Op::Set | Op::Add => Verdict::Store,
                Op::Append | Op::Prepend if write.vivify => Verdict::Store,
                Op::Cas => Verdict::Refuse(Outcome::NotFound),
                _ => Verdict::Refuse(Outcome::NotStored),
            };
        };
        match write.compare {
            _ if write.mode == Mode::Add => Verdict::Refuse(Outcome::NotStored),
            None => Verdict::Store,
            Some(cas) if self.cas_matches(old, cas) => Verdict::Store,
            Some(cas)
                if write.stale_if_older
                    && !write.extends()
                    && (1..self.cas_of(self.slabs.header(old))).contains(&cas) =>
            {
                Verdict::StoreStale
            }
            Some(_) => Verdict::Refuse(Outcome::Exists),
        }
    }

    fn note_refused_write(
        &mut self,
        old: Handle,
        record: &mut Record,
        outcome: Outcome,
        key: Key,
        write: &Write,
        call: &mut Call,
    ) {
        // A lock that others keep trying to take is in use.
        if write.mode == Mode::Add {
            let header = self.slabs.header_mut(old);
            header.set_hits(header.hits() + 1);
        }
        self.conclude(record, outcome, key, write.value, call);
    }

    /// Notes the mistakes that this write shows, and what later ones will be judged by.
    fn examine(
        &mut self,
        key: Key,
        write: &Write,
        old: Option<Handle>,
        new: &mut Header,
        record: &mut Record,
        call: &Call,
    ) {
        let (now, writer) = (call.now, new.writer);
        let recall = || self.readers.recall(key.hash, writer, now);
        let exptime_counts = old.is_none() || !write.extends();
        record.add_finding_if(
            Finding::ExpiredOnArrival,
            exptime_counts && !write.value.is_empty() && is_mistaken_for_a_date(write.exptime, now),
        );
        match old {
            None => new.set(Mark::Filled, recall() != Recall::NotRead),
            Some(_) if write.extends() => {}
            Some(old) => {
                let overwrite = findings::Overwrite {
                    old: self.slabs.item(old),
                    new: *new,
                    value: write.value,
                    checked: write.compare.is_some(),
                    cas_read: call.client.last_read(key.hash, now),
                    now,
                };
                new.set_renewals(overwrite.renewals());
                new.set(
                    Mark::Filled,
                    overwrite.old.header.is(Mark::Filled) && overwrite.may_be_a_fill(recall()),
                );
                overwrite.report(new.renewals(), recall, record);
            }
        }
    }

    /// False if there is no room.
    fn commit(
        &mut self,
        key: Key,
        write: &Write,
        old: Option<Handle>,
        header: Header,
        call: &Call,
    ) -> Result<bool, Shortfall> {
        if header.deadline().has_passed(call.now) {
            match old {
                Some(old) => self.remove(old, key.hash, Departure::Expired, call.now.ms),
                // An empty one is a client probing for the key, which must not hide why it left.
                None if write.value.is_empty() => {}
                None => {
                    self.departures.take(key.hash);
                    self.note_departure(key.hash, Departure::Expired, call.now.ms);
                }
            }
        } else {
            let value = self.value_after(write, old);
            if self.put(key, old, header, &value, call.now)?.is_none() {
                return Ok(false);
            }
        }
        self.readers.note_write(key.hash, header.writer);
        self.stats.total_items += 1;
        Ok(true)
    }

    fn value_after<'a>(&self, write: &Write<'a>, old: Option<Handle>) -> Cow<'a, [u8]> {
        let Some(old) = old.filter(|_| write.extends()) else { return write.value.into() };
        let old = self.slabs.item(old);
        let (before, after): (&[u8], &[u8]) =
            if write.mode == Mode::Prepend { (write.value, &[]) } else { (&[], write.value) };
        let mut joined = Vec::with_capacity(old.value_len() + write.value.len());
        joined.extend_from_slice(before);
        old.copy_value_to(&mut joined);
        joined.extend_from_slice(after);
        joined.into()
    }
}
