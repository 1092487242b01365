//! Input that has been read and not yet run, and how much more may be read.

use memglass_protocol::Need;
use socket2::Socket;

use crate::budget::{ALLOWANCE_BYTES, Budget, Charge, SCRATCH_BYTES, Ticket};
use crate::sys;

/// Requests up to this size have a part of the budget that larger ones cannot use up.
const MEDIUM_BYTES: usize = 64 << 10;

/// The kinds of input. Each may fill the input's budget up to so many eighths.
#[derive(Clone, Copy)]
pub enum InputClass {
    BeforeLogin = 4,
    Large = 5,
    Medium = 7,
    /// A medium request that is whole in the socket, and so cannot stall.
    Arrived = 8,
}

impl InputClass {
    /// In bytes.
    pub fn ceiling(self, budget: &Budget) -> usize {
        budget.unit * self as usize / 8
    }
}

/// One connection's input, between turns.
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
    /// It holds no memory while it is empty.
    pub fn new(budget: &'a Budget) -> Self {
        let charge = Charge::new(&budget.input);
        Self { bytes: Vec::new(), start: 0, expected: 0, charge, ticket: None }
    }

    /// How many bytes have not been run.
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
            let has_budget = logged_in && budget.input.used() < InputClass::Large.ceiling(budget);
            return Some(if has_budget { SCRATCH_BYTES } else { ALLOWANCE_BYTES });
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
        // A minimal read takes little that belongs to the request after this one.
        let (minimal, medium);
        (self.expected, minimal, medium) = match need {
            Need::Bytes(len) => (len, (len - held).min(SCRATCH_BYTES), len <= MEDIUM_BYTES),
            Need::Line { limit } => {
                (limit, (limit - held).min(ALLOWANCE_BYTES), held < MEDIUM_BYTES)
            }
        };
        if self.is_promised() {
            return Some(minimal);
        }
        let fits = |bytes: usize, claim: InputClass| {
            let growth = self.capacity_for(bytes) - self.bytes.capacity();
            budget.input.used() + growth <= claim.ceiling(budget)
        };
        let generous =
            if matches!(need, Need::Bytes(ALLOWANCE_BYTES..)) { minimal } else { SCRATCH_BYTES };
        let granted = if logged_in && fits(generous, InputClass::Large) {
            Some(generous)
        } else if held < ALLOWANCE_BYTES {
            Some(ALLOWANCE_BYTES - held)
        } else {
            let arrived =
                || need == Need::Bytes(held + minimal) && sys::unread_bytes(socket) >= minimal;
            let may = if logged_in {
                fits(minimal, InputClass::Medium)
                    || (medium && fits(minimal, InputClass::Arrived) && arrived())
            } else {
                fits(minimal, InputClass::BeforeLogin)
            };
            (medium && may).then_some(minimal)
        };
        if granted.is_some() || !logged_in {
            self.ticket.iter_mut().for_each(Ticket::leave_queue);
            return granted;
        }
        let ticket = self.ticket.get_or_insert_with(|| budget.reserve.ticket());
        ticket.claim(self.expected).then_some(minimal)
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

    /// Whether it has more than its allowance.
    pub fn holds_budget(&self) -> bool {
        self.bytes.capacity() > ALLOWANCE_BYTES || self.is_promised()
    }

    fn is_promised(&self) -> bool {
        self.ticket.as_ref().is_some_and(Ticket::is_promised)
    }

    /// It grows only as bytes arrive, whatever a header claims, and by doubling, to copy little.
    fn capacity_for(&self, more: usize) -> usize {
        match self.bytes.len() + more {
            len if len <= self.bytes.capacity() => self.bytes.capacity(),
            len if len <= ALLOWANCE_BYTES => len,
            len => len.max(self.expected.min(2 * self.bytes.capacity())),
        }
    }
}
