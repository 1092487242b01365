//! Replies that the socket has not taken yet, and how much more may be produced.

use std::io;

use super::transport::Transport;
use crate::budget::{ALLOWANCE_BYTES, Budget, Charge, SCRATCH_BYTES};

/// One connection's replies, between turns.
pub struct Outbox<'a> {
    bytes: Vec<u8>,
    /// How many of them have been sent.
    start: usize,
    charge: Charge<'a>,
}

impl<'a> Outbox<'a> {
    /// It holds no memory while it is empty.
    pub fn new(budget: &'a Budget) -> Self {
        Self { bytes: Vec::new(), start: 0, charge: Charge::new(&budget.output) }
    }

    /// Whether everything has been sent.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// How many bytes a turn may produce, at least `wanted`, or `None` to wait for the budget.
    #[inline]
    pub fn room(&mut self, wanted: usize, budget: &Budget, transport: &Transport) -> Option<usize> {
        // What a turn leaves unsent is charged afterwards, so that most turns charge nothing.
        if wanted <= SCRATCH_BYTES && budget.output.used() < budget.unit {
            return Some(SCRATCH_BYTES);
        }
        if wanted <= ALLOWANCE_BYTES {
            return Some(ALLOWANCE_BYTES);
        }
        // A report can be longer than the whole budget, and then has it to itself.
        let (for_anyone, limit) = (budget.unit + budget.max_item_bytes, budget.output_limit());
        let granted = self.charge.try_set(wanted.min(for_anyone), for_anyone)
            // The rest is for clients that keep up, whose reply the kernel will take at once.
            || (budget.output.used() + wanted <= limit
                && wanted <= transport.send_space()
                && self.charge.try_set(wanted, limit));
        granted.then_some(wanted)
    }

    /// Keeps what the socket does not take.
    #[inline]
    pub fn send(&mut self, bytes: &[u8], transport: &mut Transport) -> io::Result<()> {
        let sent = transport.write(bytes)?;
        if sent < bytes.len() {
            self.bytes = bytes[sent..].to_vec();
        }
        self.settle();
        Ok(())
    }

    /// Sends as much as the socket takes.
    pub fn flush(&mut self, transport: &mut Transport) -> io::Result<()> {
        self.start += transport.write(&self.bytes[self.start..])?;
        self.settle();
        Ok(())
    }

    #[inline]
    fn settle(&mut self) {
        if self.start == self.bytes.len() {
            (self.bytes, self.start) = (Vec::new(), 0);
        }
        self.charge.set(self.bytes.capacity().saturating_sub(ALLOWANCE_BYTES));
    }
}
