//! Replies that the socket has not taken yet, and how much more may be produced.

use std::io;

use super::budget::{ALLOWANCE_BYTES, Budget, Charge, SCRATCH_BYTES};
use super::transport::Transport;

/// A worker's buffer is kept up to this size, which fits the default largest item.
const KEPT_BYTES: usize = 5 * SCRATCH_BYTES;

pub struct Outbox<'a> {
    bytes: Vec<u8>,
    /// How many of them have been sent.
    start: usize,
    charge: Charge<'a>,
}

impl<'a> Outbox<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { bytes: Vec::new(), start: 0, charge: Charge::new(&budget.output) }
    }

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

    /// Empties a worker's buffer into the socket, and keeps what that does not take.
    #[inline]
    pub fn send(&mut self, out: &mut Vec<u8>, transport: &mut Transport) -> io::Result<()> {
        let sent = transport.write(out);
        let start = *sent.as_ref().unwrap_or(&out.len());
        if out.capacity() > KEPT_BYTES {
            (self.bytes, self.start) = (std::mem::take(out), start);
            self.bytes.shrink_to_fit();
        } else if start < out.len() {
            (self.bytes, self.start) = (out[start..].to_vec(), 0);
        }
        out.clear();
        self.settle();
        sent.map(drop)
    }

    /// Empties a worker's buffer that is not sent as it is.
    pub fn recycle(out: &mut Vec<u8>) {
        out.clear();
        out.shrink_to(KEPT_BYTES);
    }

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
