//! Input that has been read and not yet run, and how much more may be read.

use memglass_protocol::Need;
use socket2::Socket;

use super::budget::{ALLOWANCE_BYTES, Budget, Charge, SCRATCH_BYTES, Ticket};
use super::sys;

/// Requests up to this size have a part of the budget that larger ones cannot use up.
const MODEST_BYTES: usize = 64 << 10;

/// Each may fill the input's budget up to so many eighths.
#[derive(Clone, Copy)]
pub enum Claim {
    Stranger = 4,
    Large = 5,
    Modest = 7,
    /// A modest request that is whole in the socket, and so cannot stall.
    Arrived = 8,
}

impl Claim {
    pub fn ceiling(self, budget: &Budget) -> usize {
        budget.unit * self as usize / 8
    }
}

pub struct Inbox<'a> {
    bytes: Vec<u8>,
    /// How many of them have been run.
    start: usize,
    /// What the unfinished request will come to, as far as is known.
    expected: usize,
    charge: Charge<'a>,
    ticket: Option<Ticket<'a>>,
}

impl<'a> Inbox<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        let charge = Charge::new(&budget.input);
        Self { bytes: Vec::new(), start: 0, expected: 0, charge, ticket: None }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// How many bytes may be read towards `need`, or `None` to wait for the budget.
    #[inline]
    pub fn readable_bytes(
        &mut self,
        need: Need,
        logged_in: bool,
        budget: &'a Budget,
        socket: &Socket,
    ) -> Option<usize> {
        if self.bytes.is_empty() {
            let plenty = logged_in && budget.input.used() < Claim::Large.ceiling(budget);
            return Some(if plenty { SCRATCH_BYTES } else { ALLOWANCE_BYTES });
        }
        self.readable_towards(need, logged_in, budget, socket)
    }

    fn readable_towards(
        &mut self,
        need: Need,
        logged_in: bool,
        budget: &'a Budget,
        socket: &Socket,
    ) -> Option<usize> {
        let held = self.len();
        // A frugal read takes little that belongs to the request after this one.
        let (frugal, modest);
        (self.expected, frugal, modest) = match need {
            Need::Bytes(len) => (len, (len - held).min(SCRATCH_BYTES), len <= MODEST_BYTES),
            Need::Line { limit } => {
                (limit, (limit - held).min(ALLOWANCE_BYTES), held < MODEST_BYTES)
            }
        };
        if self.is_promised() {
            return Some(frugal);
        }
        let fits = |bytes: usize, claim: Claim| {
            let growth = self.capacity_for(bytes) - self.bytes.capacity();
            budget.input.used() + growth <= claim.ceiling(budget)
        };
        let ample =
            if matches!(need, Need::Bytes(ALLOWANCE_BYTES..)) { frugal } else { SCRATCH_BYTES };
        let granted = if logged_in && fits(ample, Claim::Large) {
            Some(ample)
        } else if held < ALLOWANCE_BYTES {
            Some(ALLOWANCE_BYTES - held)
        } else {
            let arrived =
                || need == Need::Bytes(held + frugal) && sys::unread_bytes(socket) >= frugal;
            let may = if logged_in {
                fits(frugal, Claim::Modest) || (modest && fits(frugal, Claim::Arrived) && arrived())
            } else {
                fits(frugal, Claim::Stranger)
            };
            (modest && may).then_some(frugal)
        };
        if granted.is_some() || !logged_in {
            self.ticket.iter_mut().for_each(Ticket::leave_queue);
            return granted;
        }
        let ticket = self.ticket.get_or_insert_with(|| budget.reserve.ticket());
        ticket.claim(self.expected).then_some(frugal)
    }

    /// All the input, `fresh` last. In the usual case nothing is held, and nothing is copied.
    #[inline]
    pub fn joined_with<'s>(&'s mut self, fresh: &'s [u8]) -> &'s [u8] {
        if self.bytes.is_empty() {
            return fresh;
        }
        self.bytes.reserve_exact(self.capacity_for(fresh.len()) - self.bytes.len());
        self.bytes.extend_from_slice(fresh);
        &self.bytes[self.start..]
    }

    /// Keeps what a run on `joined_with(fresh)` has not taken. `unfinished` says that this is the
    /// start of one request.
    #[inline]
    pub fn keep_rest(&mut self, fresh: &[u8], taken: usize, unfinished: bool) {
        if self.bytes.is_empty() {
            if taken == fresh.len() {
                return;
            }
            self.bytes = fresh[taken..].to_vec();
        } else {
            self.start += taken;
            if self.start > 0 && (unfinished || self.len() <= ALLOWANCE_BYTES) {
                self.bytes = self.bytes[self.start..].to_vec();
                (self.start, self.expected, self.ticket) = (0, 0, None);
            }
        }
        let charged = if self.is_promised() { 0 } else { self.bytes.capacity() };
        self.charge.set(charged.saturating_sub(ALLOWANCE_BYTES));
    }

    pub fn holds_budget(&self) -> bool {
        self.bytes.capacity() > ALLOWANCE_BYTES || self.is_promised()
    }

    fn is_promised(&self) -> bool {
        self.ticket.as_ref().is_some_and(Ticket::is_promised)
    }

    /// It grows as bytes arrive, never on a header's word, and by doubling, to copy little.
    fn capacity_for(&self, more: usize) -> usize {
        match self.bytes.len() + more {
            len if len <= self.bytes.capacity() => self.bytes.capacity(),
            len if len <= ALLOWANCE_BYTES => len,
            len => len.max(self.expected.min(2 * self.bytes.capacity())),
        }
    }
}
