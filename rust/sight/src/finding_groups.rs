//! Findings counted by groups of similar keys.

use memglass_journal::{Event, Finding, Record};

const GROUPS_PER_SHARD: usize = 128;
/// A group's past is kept in this many periods, of which the older are longer.
const PERIODS: usize = 16;

/// What one event adds to the counts.
#[derive(Clone, Copy)]
pub struct Case {
    /// The kind.
    pub finding: Finding,
    /// A number that similar keys share.
    pub group: u64,
    /// How many it counts for.
    pub count: u64,
    /// For a stampede, the fills that have joined it. Otherwise 0.
    pub crowd: u32,
    /// For a stampede, the time of the fills that it counts for.
    pub fill_ms: u64,
}

/// The cases between two times.
#[derive(Clone, Copy)]
struct Period {
    earliest_us: u64,
    latest_us: u64,
    count: u64,
    crowd: u32,
    fill_ms: u64,
}

/// One kind of finding on similar keys.
#[derive(Clone)]
pub struct FindingGroup {
    /// The kind.
    pub finding: Finding,
    /// A pattern that the keys match. It is empty until a report fills it in.
    pub pattern: String,
    /// `None` in the group that takes the counts of those that had to make way.
    group: Option<u64>,
    /// Oldest first.
    periods: Vec<Period>,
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

    /// How many cases there were.
    pub fn count(&self) -> u64 {
        self.periods.iter().map(|period| period.count).sum()
    }

    /// The most fills in one stampede.
    pub fn largest_crowd(&self) -> u32 {
        self.periods.iter().map(|period| period.crowd).max().unwrap_or(0)
    }

    /// The time that the stampedes' fills took together.
    pub fn fill_ms(&self) -> u64 {
        self.periods.iter().map(|period| period.fill_ms).sum()
    }

    /// Leaves out the periods that ended before this time. `None` if all did.
    pub fn since(mut self, unix_us: u64) -> Option<Self> {
        self.periods.retain(|period| period.latest_us >= unix_us);
        (!self.periods.is_empty()).then_some(self)
    }

    /// Adds another group's cases, and keeps the later example.
    pub fn absorb(&mut self, other: &Self) {
        if other.latest_us() > self.latest_us() {
            self.encoded_example.clone_from(&other.encoded_example);
        }
        other.periods.iter().for_each(|&period| self.add(period));
    }

    fn latest_us(&self) -> u64 {
        self.periods.last().map_or(0, |period| period.latest_us)
    }

    fn add(&mut self, new: Period) {
        let place = self.periods.partition_point(|period| period.latest_us <= new.latest_us);
        self.periods.insert(place, new);
        if self.periods.len() <= PERIODS {
            return;
        }
        // Of all neighbours, those that are shortest for their age become one. Under a second,
        // age makes no difference.
        let latest_us = self.latest_us();
        let distance = |&first: &usize| {
            let start_us = self.periods[first].earliest_us.min(self.periods[first + 1].earliest_us);
            let end_us = self.periods[first + 1].latest_us;
            u128::from(end_us - start_us) * 1024 / u128::from(latest_us - end_us + 1_000_000)
        };
        let first = (0..PERIODS).min_by_key(distance).unwrap_or(0);
        let (earlier, later) = (self.periods.remove(first), &mut self.periods[first]);
        later.earliest_us = later.earliest_us.min(earlier.earliest_us);
        (later.count, later.crowd) = (later.count + earlier.count, later.crowd.max(earlier.crowd));
        later.fill_ms += earlier.fill_ms;
    }
}

/// A shard's findings, in a bounded number of groups.
#[derive(Default)]
pub struct FindingGroups {
    counts: [u64; Finding::ALL.len()],
    groups: Vec<FindingGroup>,
}

impl FindingGroups {
    /// All cases, by the number of their `Finding`.
    pub fn counts(&self) -> [u64; Finding::ALL.len()] {
        self.counts
    }

    /// The groups, in no order.
    pub fn groups(&self) -> &[FindingGroup] {
        &self.groups
    }

    /// Counts a case, with its published event as the example.
    #[cold]
    pub(crate) fn note(&mut self, case: Case, record: &Record, key: &[u8], value: &[u8]) {
        self.counts[case.finding as usize] += case.count;
        let group = self.group(case.finding, Some(case.group));
        let (at_us, Case { count, crowd, fill_ms, .. }) = (record.unix_us, case);
        group.add(Period { earliest_us: at_us, latest_us: at_us, count, crowd, fill_ms });
        group.encoded_example.clear();
        let value = &value[..record.carried_value_len()];
        record.encode(key, value, &mut group.encoded_example);
        while self.groups.len() > GROUPS_PER_SHARD {
            let named = self.groups.iter().enumerate().filter(|(_, g)| g.group.is_some());
            let Some((stalest, _)) = named.min_by_key(|(_, g)| g.latest_us()) else { break };
            let stalest = self.groups.swap_remove(stalest);
            self.group(stalest.finding, None).absorb(&stalest);
        }
    }

    fn group(&mut self, finding: Finding, group: Option<u64>) -> &mut FindingGroup {
        let known = self.groups.iter().position(|it| (it.finding, it.group) == (finding, group));
        let place = known.unwrap_or_else(|| {
            let (pattern, periods, encoded_example) = Default::default();
            self.groups.push(FindingGroup { finding, pattern, group, periods, encoded_example });
            self.groups.len() - 1
        });
        &mut self.groups[place]
    }
}
