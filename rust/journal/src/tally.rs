//! Findings counted by groups of similar keys.

use crate::event::{Event, Record};
use crate::names::Finding;

const GROUPS_PER_SHARD: usize = 128;

/// One kind of finding on similar keys.
#[derive(Clone)]
pub struct FindingGroup {
    /// The kind.
    pub finding: Finding,
    /// A pattern that the keys match. It is empty until a report fills it in.
    pub pattern: String,
    /// `None` in the group that takes the counts of those that had to make way.
    group: Option<u64>,
    /// How many events had it.
    pub count: u64,
    latest_us: u64,
    encoded_example: Vec<u8>,
}

impl FindingGroup {
    /// The latest event.
    pub fn example(&self) -> Event<'_> {
        Event::take(&mut &self.encoded_example[..]).expect("a group starts with an event")
    }

    /// A key that is like all the others, unless they have nothing in common.
    pub fn key(&self) -> Option<&[u8]> {
        self.group.map(|_| self.example().key).filter(|key| !key.is_empty())
    }

    /// Adds another group's count, and keeps the later example.
    pub fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        if other.latest_us > self.latest_us {
            self.latest_us = other.latest_us;
            self.encoded_example.clone_from(&other.encoded_example);
        }
    }
}

/// A shard's findings, in a bounded number of groups.
#[derive(Default)]
pub struct Tally {
    groups: Vec<FindingGroup>,
}

impl Tally {
    /// The groups, in no order.
    pub fn groups(&self) -> &[FindingGroup] {
        &self.groups
    }

    #[cold]
    pub(crate) fn note(
        &mut self,
        finding: Finding,
        group: u64,
        record: &Record,
        key: &[u8],
        value: &[u8],
    ) {
        let mut encoded_example = Vec::with_capacity(record.encoded_len());
        record.encode(key, value, &mut encoded_example);
        let (group, latest_us) = (Some(group), record.unix_us);
        let group = FindingGroup {
            finding,
            pattern: String::new(),
            group,
            count: 1,
            latest_us,
            encoded_example,
        };
        add(&mut self.groups, group);
        while self.groups.len() > GROUPS_PER_SHARD {
            let named = self.groups.iter().enumerate().filter(|(_, g)| g.group.is_some());
            let Some((stalest, _)) = named.min_by_key(|(_, group)| group.latest_us) else { break };
            let group = self.groups.swap_remove(stalest);
            add(&mut self.groups, FindingGroup { group: None, ..group });
        }
    }
}

fn add(groups: &mut Vec<FindingGroup>, new: FindingGroup) {
    match groups.iter_mut().find(|old| old.finding == new.finding && old.group == new.group) {
        // The newcomer's example wins a tie: one batch of requests shares a time.
        Some(old) => {
            let older = std::mem::replace(old, new);
            old.absorb(&older);
        }
        None => groups.push(new),
    }
}
