//! The keys that requests wait for. They are answered in the order in which they were asked.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::task::{Poll, Waker};

use memglass_store::Key;

/// So many answers are remembered, at least. A key whose answer is forgotten is asked for again.
const REMEMBERED: usize = 1 << 16;

/// A place in the order of asking.
type Ticket = u64;

/// Dropping it wakes all who wait.
pub struct Asks {
    /// By the key's hash.
    tickets: HashMap<u64, Ticket>,
    remembered: usize,
    next_ticket: Ticket,
    /// The tickets before this one have been answered.
    answered: Ticket,
    /// The latest keys, which the source has not been asked for yet.
    untaken: VecDeque<Box<[u8]>>,
    /// Each under the last ticket that it needs.
    waiters: BTreeMap<Ticket, Vec<Waker>>,
}

impl Asks {
    /// A request needs the answers for up to `keys_per_turn` keys at once.
    pub fn new(keys_per_turn: usize) -> Self {
        let (tickets, next_ticket, answered, untaken, waiters) = Default::default();
        let remembered = REMEMBERED.max(2 * keys_per_turn);
        Self { tickets, remembered, next_ticket, answered, untaken, waiters }
    }

    pub fn poll(&mut self, keys: &[Key], waker: &Waker) -> Poll<()> {
        let last = keys.iter().map(|&key| self.ticket_for(key)).max();
        let Some(last) = last.filter(|&last| last >= self.answered) else { return Poll::Ready(()) };
        let waiters = self.waiters.entry(last).or_default();
        if !waiters.iter().any(|other| other.will_wake(waker)) {
            waiters.push(waker.clone());
        }
        Poll::Pending
    }

    fn ticket_for(&mut self, key: Key) -> Ticket {
        *self.tickets.entry(key.hash()).or_insert_with(|| {
            self.untaken.push_back(key.bytes.into());
            self.next_ticket += 1;
            self.next_ticket - 1
        })
    }

    pub fn take(&mut self, most: usize) -> Vec<Box<[u8]>> {
        self.untaken.drain(..most.min(self.untaken.len())).collect()
    }

    pub fn answer(&mut self, count: usize) {
        self.answered += count as Ticket;
        let unanswered = (self.next_ticket - self.answered) as usize;
        if self.tickets.len() > unanswered + 2 * self.remembered {
            let oldest = self.answered - self.remembered as Ticket;
            self.tickets.retain(|_, ticket| *ticket >= oldest);
        }
        while let Some(due) = self.waiters.first_entry().filter(|it| *it.key() < self.answered) {
            due.remove().into_iter().for_each(Waker::wake);
        }
    }
}

impl Drop for Asks {
    fn drop(&mut self) {
        self.waiters.values().flatten().for_each(Waker::wake_by_ref);
    }
}
