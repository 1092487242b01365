//! `coalesce`: whether a read that has missed waits for another client's fill.

use memglass_engine::{Key, Now};
use memglass_journal::{Action, RuleId};
use memglass_sight::{Call, Load, Offer, Sight, Wait};

use super::breakers::Breakers;
use super::leases::Leases;
use super::waiters::{Waiter, Waiters};

/// One rule's setting.
pub struct Coalescing {
    pub rule: RuleId,
    pub limit_ms: u32,
    pub is_enforced: bool,
    /// A stale fill will be dropped, and so there is no harm in waiting for one.
    pub drops_races: bool,
    pub breakers: Breakers,
}

/// What becomes of a read of an absent key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// As `Fetched::NotYet`.
    NotYet(u32),
    Miss,
    /// It misses too, and nobody else is to wait for the load that it has waited for.
    GiveUp,
}

impl Coalescing {
    /// A read comes here again whenever it is woken, and a second time with each offer.
    pub fn on_miss(
        &self,
        key: Key,
        waiters: &mut Waiters,
        leases: &Leases,
        sight: &Sight,
        call: &mut Call,
    ) -> (Course, Option<Action>) {
        let (hash, Call { client, now, .. }) = (key.hash(), call);
        let (now, who) = (*now, client.connection());
        let wait = client.patience().wait.take().filter(|wait| wait.hash == hash);
        if wait.is_some() {
            waiters.remove(hash, who);
        }
        let load = sight.load(key, now).filter(|load| self.drops_races || !load.is_outdated);
        let is_timely = load.is_some_and(|load| load.age_ms < self.limit_ms && !load.is_overdue);
        let in_a_crowd = waiters.any_for(hash, now);
        let is_worth_it =
            wait.is_some() || (is_timely && leases.let_wait(hash, in_a_crowd, client, now));
        let action = match (load.filter(|_| is_worth_it), client.patience().offer.take()) {
            (Some(_), None) => {
                client.patience().wait = wait;
                return (Course::NotYet(self.limit_ms), None);
            }
            (Some(_), Some(Offer::Wait(..))) if !self.is_enforced => Some(Action::Coalesce),
            (Some(Load { family, pause_ms, .. }), Some(Offer::Wait(until_ms, waker))) => {
                if (wait.is_some() || !self.breakers.is_tripped(family, now))
                    && waiters.add(hash, who, Waiter { rule: self.rule, until_ms, waker }, now)
                {
                    client.patience().wait =
                        wait.or(Some(Wait { hash, family, is_first: !in_a_crowd }));
                    return (Course::NotYet(pause_ms.unwrap_or(self.limit_ms)), None);
                }
                Some(Action::SkipWait)
            }
            // A read that has spent its time on an earlier load says nothing against this one.
            (Some(_), Some(Offer::TimedOut)) if wait.is_some() && !is_timely => {
                leases.note_timeout(hash, client, now);
                return (Course::GiveUp, wait.map(|wait| self.end(wait, true, now)));
            }
            _ => wait.map(|wait| self.end(wait, true, now)),
        };
        if is_timely {
            Leases::note_miss(hash, client);
        } else {
            leases.take(hash, self.limit_ms, client, now);
        }
        (Course::Miss, action)
    }

    /// A wait is over, with the value or without.
    pub fn end(&self, wait: Wait, is_in_vain: bool, now: Now) -> Action {
        if wait.is_first {
            self.breakers.note(wait.family, is_in_vain, now);
        }
        if is_in_vain { Action::WaitInVain } else { Action::Coalesce }
    }
}
