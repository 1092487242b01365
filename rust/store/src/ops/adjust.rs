//! incr and decr.

use super::Vivify;
use crate::client::Call;
use crate::memory::{Class, Mark};
use crate::shard::{Shard, Shortfall};
use crate::store::{Key, Store};
use crate::time::Deadline;
use memglass_journal::{Op, Outcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Adjust {
    pub direction: Direction,
    pub delta: u64,
    pub compare: Option<u64>,
    pub new_cas: Option<u64>,
    /// A new exptime.
    pub touch: Option<i64>,
    pub vivify: Option<Vivify>,
    /// A vivified counter's value. The delta is not applied to it.
    pub initial: u64,
}

/// Only `outcome` means anything unless it is `Stored`.
pub struct Adjusted {
    pub outcome: Outcome,
    pub value: u64,
    pub cas: u64,
    pub class: Class,
    /// The item's deadline before the change, or `None` if it was created.
    pub old_deadline: Option<Deadline>,
}

impl Direction {
    pub fn op(self) -> Op {
        match self {
            Self::Up => Op::Incr,
            Self::Down => Op::Decr,
        }
    }
}

impl Adjusted {
    fn failed(outcome: Outcome) -> Self {
        Self { outcome, value: 0, cas: 0, class: Class::default(), old_deadline: None }
    }
}

impl Store {
    pub fn adjust(&self, key: Key, adjust: &Adjust, call: &mut Call) -> Adjusted {
        self.with_room(key, call.now, |shard| shard.adjust(key, adjust, call))
    }
}

impl Shard {
    fn adjust(
        &mut self,
        key: Key,
        adjust: &Adjust,
        call: &mut Call,
    ) -> Result<Adjusted, Shortfall> {
        let now = call.now;
        let (old, mut record) = self.begin(adjust.direction.op(), key, call);
        let old_header = old.map(|old| *self.slabs.header(old));
        let (value, exptime) = match (old, adjust.vivify) {
            (None, None) => {
                self.conclude_absent(&mut record, Outcome::NotFound, key, &[], call);
                return Ok(Adjusted::failed(Outcome::NotFound));
            }
            (None, Some(vivify)) => (adjust.initial, Some(vivify.exptime)),
            (Some(old), _) => {
                let item = self.slabs.item(old);
                let outdated = adjust.compare.is_some_and(|cas| !self.cas_matches(old, cas));
                let number = item.inline_value().and_then(read_counter).filter(|_| !outdated);
                let Some(number) = number else {
                    // An empty value is no counter, whatever its token.
                    let exists = outdated && item.value_len() > 0;
                    let outcome = if exists { Outcome::Exists } else { Outcome::NonNumeric };
                    self.conclude(&mut record, outcome, key, &[], call);
                    return Ok(Adjusted::failed(outcome));
                };
                let value = match adjust.direction {
                    Direction::Up => number.wrapping_add(adjust.delta),
                    Direction::Down => number.saturating_sub(adjust.delta),
                };
                (value, adjust.touch)
            }
        };

        let old_deadline = old_header.map(|header| header.deadline());
        let deadline = exptime.map(|exptime| Deadline::from_exptime(exptime, now)).or(old_deadline);
        let flags = old_header.map_or(0, |header| header.flags);
        let mut header =
            self.header_for(flags, deadline.unwrap_or(Deadline::NEVER), adjust.new_cas, call);
        header.set(Mark::BinaryKey, adjust.vivify.is_some_and(|vivify| vivify.binary_key));
        if let Some(old) = old_header {
            for kept in [Mark::Fetched, Mark::Stale, Mark::Won, Mark::BinaryKey] {
                header.set(kept, old.is(kept));
            }
        }
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(value).as_bytes();
        let Some(head) = self.put(key, old, header, digits, now)? else {
            self.conclude(&mut record, Outcome::NoMemory, key, &[], call);
            return Ok(Adjusted::failed(Outcome::NoMemory));
        };
        self.stats.total_items += u64::from(old.is_none());
        let class = self.slabs.item(head).class();
        record.set_item(self.facts(self.slabs.item(head), now));
        self.conclude(&mut record, Outcome::Stored, key, digits, call);
        Ok(Adjusted {
            outcome: Outcome::Stored,
            value,
            cas: self.cas_of(&header),
            class,
            old_deadline,
        })
    }
}

/// As memcached reads one: the first word, which may have a plus sign.
fn read_counter(value: &[u8]) -> Option<u64> {
    let word =
        value.trim_ascii_start().split(|&byte| byte.is_ascii_whitespace() || byte == 0).next()?;
    str::from_utf8(word).ok()?.parse().ok()
}
