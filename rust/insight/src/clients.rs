//! `clients`: each writer's connections and requests.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;

use memglass_journal::{Names, WriterId};
use serde::Serialize;

use crate::text::Text;

/// The writers with the most open connections get this many rows, and so do those that have opened
/// the most. The rest are added up as `other`, which bounds the reply.
const ROWS_PER_RANKING: usize = 250;

/// What some connections have done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Connections that are open now.
    pub open: u64,
    /// Those of them that have long been silent.
    pub idle: u64,
    /// Connections, open or closed.
    pub opened: u64,
    /// The requests of them all. A get of many keys is one.
    pub requests: u64,
    /// Those that have made requests without a login, while logins are in report mode.
    pub without_login: u64,
    /// Those that have ended, by their cause.
    pub closed: BTreeMap<&'static str, u64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.open += other.open;
        self.idle += other.idle;
        self.opened += other.opened;
        self.requests += other.requests;
        self.without_login += other.without_login;
        for (cause, count) in other.closed {
            *self.closed.entry(cause).or_default() += count;
        }
    }
}

/// One writer's row.
#[derive(Serialize)]
pub struct ClientReport {
    writer: Option<Text>,
    #[serde(flatten)]
    usage: Usage,
}

/// A row for each writer, with the most open connections first.
pub fn clients(mut usage: HashMap<WriterId, Usage>, names: &Names) -> Vec<ClientReport> {
    let mut others = usage.remove(&WriterId::OTHER).unwrap_or_default();
    let mut rows: Vec<_> = usage.into_iter().collect();
    let by_open = |(writer, usage): &(WriterId, Usage)| {
        (Reverse(usage.open), Reverse(usage.opened), writer.index())
    };
    rows.sort_unstable_by_key(by_open);
    if rows.len() > 2 * ROWS_PER_RANKING {
        rows[ROWS_PER_RANKING..].sort_unstable_by_key(|(_, usage)| Reverse(usage.opened));
        rows.drain(2 * ROWS_PER_RANKING..).for_each(|(_, usage)| others += usage);
        rows.sort_unstable_by_key(by_open);
    }
    rows.extend((others.opened > 0).then_some((WriterId::OTHER, others)));
    let describe = |(writer, usage)| ClientReport { writer: Text::of_writer(writer, names), usage };
    rows.into_iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use memglass_journal::Writers;

    use super::*;

    #[test]
    fn a_crowd_of_writers_hides_neither_a_leak_nor_churn() {
        let writers = Writers::default();
        let entry = |name: &str, open, opened| {
            (writers.id(name.as_bytes()), Usage { open, opened, ..Usage::default() })
        };
        let crowd = (0..2000).map(|number| entry(&number.to_string(), 2, 1000));
        let usage = crowd.chain([entry("leaks", 900, 900), entry("churns", 0, 50_000)]).collect();

        let rows = clients(usage, &writers.names());

        let name = |row: usize| rows[row].writer.clone().unwrap();
        assert_eq!([0, 499, 500].map(name), [&b"leaks"[..], b"churns", b"other"].map(Text::of));
        assert_eq!(rows.iter().map(|row| row.usage.open).sum::<u64>(), 4900);
    }
}
