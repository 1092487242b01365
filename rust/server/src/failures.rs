//! Who keeps being refused or closed, and why. Only a request that fails comes here.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use memglass_insight::{FailingClient, Run};
use memglass_journal::{Address, Failure, Finding, Origin, WriterId};
use memglass_store::{Now, Store};
use memglass_sync::Mutex;

use crate::writers::WriterTable;

/// So many failures of one cause make a finding, unless a pause this long comes between two.
const TELLING_RUN: u64 = 5;
const PAUSE_US: u64 = 10 * 60 * 1_000_000;
/// Beyond so many, newcomers count as `other` until some have paused.
const MAX_RECORDS: usize = 2048;
const PRUNING_US: u64 = 1_000_000;

/// A client that has yet to log in has no name, and is known by its host.
type Subject = (WriterId, Option<IpAddr>, Failure);

#[derive(Default)]
pub struct Failures(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    records: HashMap<Subject, Record>,
    pruned_us: u64,
}

#[derive(Clone, Default)]
struct Record {
    latest: Run,
    /// The last run before that which was long enough to tell of.
    earlier: Option<Run>,
    /// Those of all such runs.
    cases: u64,
}

impl Record {
    fn into_told(self) -> Option<Run> {
        Some(self.latest).filter(|run| run.count >= TELLING_RUN).or(self.earlier)
    }
}

impl Failures {
    /// `detail` will be shown to anyone, so it must be no key and no password.
    pub fn note(&self, origin: Origin, cause: Failure, detail: &[u8], now: Now) {
        let (writer, address) = (origin.writer, origin.address());
        let host = match address {
            Some(Address::Ip(address)) if writer == WriterId::NOBODY => Some(address.ip()),
            _ => None,
        };
        let mut ledger = self.0.lock();
        let Record { latest, earlier, cases } = ledger.record_of((writer, host, cause), now);
        if now.unix_us > latest.latest_us + PAUSE_US {
            let ended = std::mem::replace(latest, Run { first_us: now.unix_us, ..Run::default() });
            *earlier = Some(ended).filter(|run| run.count >= TELLING_RUN).or(earlier.take());
        }
        (latest.count, latest.latest_us, latest.address) = (latest.count + 1, now.unix_us, address);
        detail.clone_into(&mut latest.detail);
        *cases += match latest.count {
            ..TELLING_RUN => 0,
            // It stands for those before it too.
            TELLING_RUN => TELLING_RUN,
            _ => 1,
        };
    }

    /// The clients that have kept failing, unless that is expected, and their cases in all. A host
    /// has the name that its address has.
    pub fn clients(&self, store: &Store, table: &WriterTable) -> (Vec<FailingClient>, u64) {
        let (mut clients, mut cases) = (BTreeMap::<Vec<u8>, Vec<_>>::new(), 0);
        for ((writer, host, cause), record) in self.lasting() {
            let of_host = || {
                let named = table.name_for(host, None).map(String::from);
                named.or(host.map(|ip| ip.to_string())).unwrap_or_else(|| "unix".into()).into()
            };
            let name = store.writers().names().get(writer).map_or_else(of_host, Vec::from);
            if !store.is_expected(Finding::FailingClient, &name) {
                cases += record.cases;
                clients.entry(name).or_default().extend(record.into_told().map(|run| (cause, run)));
            }
        }
        (clients.into_iter().collect(), cases)
    }

    fn lasting(&self) -> Vec<(Subject, Record)> {
        let records = &self.0.lock().records;
        let lasting = records.iter().filter(|(_, record)| record.cases > 0);
        lasting.map(|(&subject, record)| (subject, record.clone())).collect()
    }

    /// Every writer that it may yet name.
    pub fn writers(&self) -> Vec<WriterId> {
        self.0.lock().records.keys().map(|&(writer, ..)| writer).collect()
    }

    pub fn clear(&self) {
        self.0.lock().records.clear();
    }
}

impl Ledger {
    fn record_of(&mut self, subject @ (.., cause): Subject, now: Now) -> &mut Record {
        let is_full = |records: &HashMap<_, _>| {
            records.len() >= MAX_RECORDS && !records.contains_key(&subject)
        };
        if is_full(&self.records) && now.unix_us.abs_diff(self.pruned_us) >= PRUNING_US {
            self.records.retain(|_, record| now.unix_us <= record.latest.latest_us + PAUSE_US);
            self.pruned_us = now.unix_us;
        }
        let subject = if is_full(&self.records) { (WriterId::OTHER, None, cause) } else { subject };
        self.records.entry(subject).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_of_hosts_is_bounded_and_still_counted() {
        let (failures, now) = (Failures::default(), Now { ms: 0, unix_us: 1 << 50 });
        let fail = |host: u32, now| {
            let address = Address::Ip((host.to_be_bytes(), 1).into());
            failures.note(Origin::new(WriterId::NOBODY, Some(address), 0), Failure::Tls, b"", now);
        };
        (0..10_000).for_each(|host| fail(host, now));

        let [((writer, ..), record)] = &failures.lasting()[..] else { panic!() };
        assert_eq!((*writer, record.cases), (WriterId::OTHER, 10_000 - MAX_RECORDS as u64));
        fail(10_000, Now { unix_us: now.unix_us + 2 * PAUSE_US, ..now });
        assert_eq!(failures.writers(), [WriterId::NOBODY]);
    }
}
