//! The keys that requests wait for. They are answered in the order in which they were asked.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::task::Waker;

use memglass_store::{Key, Now};

/// So many answers are remembered, at least. A key whose answer is forgotten is asked for again.
const REMEMBERED: usize = 1 << 16;
/// A source that has outlasted a request's patience is asked nothing for this long.
const EXCUSED_MS: u64 = 3000;

/// A place in the order of asking.
type Ticket = u64;

/// A request must wait, and look again by this time if it is not woken.
pub struct Waiting {
    pub within_ms: Option<u32>,
}

/// Dropping it wakes all who wait.
pub struct Asks {
    /// By the key's hash.
    tickets: HashMap<u64, Ticket>,
    remembered: usize,
    /// The tickets before this one have been answered.
    answered: Ticket,
    /// When each of the others was asked for.
    asked_ms: VecDeque<u64>,
    /// The latest keys, which the source has not been asked for yet.
    untaken: VecDeque<Box<[u8]>>,
    /// Each under the last ticket that it needs.
    waiters: BTreeMap<Ticket, Vec<Waker>>,
    patience_ms: Option<u64>,
    excused_until_ms: u64,
}

impl Asks {
    /// A request needs the answers for up to `keys_per_turn` keys at once.
    pub fn new(keys_per_turn: usize, patience_ms: Option<u64>) -> Self {
        let (tickets, answered, asked_ms, untaken, waiters) = Default::default();
        let remembered = REMEMBERED.max(2 * keys_per_turn);
        Self {
            tickets,
            remembered,
            answered,
            asked_ms,
            untaken,
            waiters,
            patience_ms,
            excused_until_ms: 0,
        }
    }

    /// `Ok` if every key has been answered, or the source is too slow to wait for.
    pub fn ask(&mut self, keys: &[Key], waker: &Waker, now: Now) -> Result<(), Waiting> {
        if self.patience_left_ms(now) == Some(0) {
            self.excused_until_ms = now.ms + EXCUSED_MS;
        }
        if now.ms < self.excused_until_ms {
            return Ok(());
        }
        let last = keys.iter().map(|&key| self.ticket_for(key, now)).max();
        let Some(last) = last.filter(|&last| last >= self.answered) else { return Ok(()) };
        let waiters = self.waiters.entry(last).or_default();
        if !waiters.iter().any(|other| other.will_wake(waker)) {
            waiters.push(waker.clone());
        }
        Err(Waiting { within_ms: self.patience_left_ms(now).map(|ms| ms as u32) })
    }

    /// For the oldest key that is unanswered, which no other can overtake.
    fn patience_left_ms(&self, now: Now) -> Option<u64> {
        Some((self.asked_ms.front()? + self.patience_ms?).saturating_sub(now.ms))
    }

    fn ticket_for(&mut self, key: Key, now: Now) -> Ticket {
        *self.tickets.entry(key.hash()).or_insert_with(|| {
            self.untaken.push_back(key.bytes.into());
            self.asked_ms.push_back(now.ms);
            self.answered + self.asked_ms.len() as Ticket - 1
        })
    }

    pub fn take(&mut self, most: usize) -> Vec<Box<[u8]>> {
        self.untaken.drain(..most.min(self.untaken.len())).collect()
    }

    pub fn answer(&mut self, count: usize) {
        self.answered += count as Ticket;
        self.asked_ms.drain(..count);
        if self.tickets.len() > self.asked_ms.len() + 2 * self.remembered {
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
