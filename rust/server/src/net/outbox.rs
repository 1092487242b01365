//! Replies that the socket has not taken yet, and how much more may be produced.

use std::io::{self, IoSlice};

use arrayvec::ArrayVec;
use memglass_store::PAGE_BYTES;

use super::transport::Transport;
use crate::budget::{ALLOWANCE_BYTES, Budget, Charge, SCRATCH_BYTES, Shortage};
use crate::session::Replies;
use crate::spare_buffers::recycle;

/// The most in one write, which holds nobody up for long.
const MAX_WRITE_BYTES: usize = 2 << 20;
const MAX_PIECES: usize = MAX_WRITE_BYTES / PAGE_BYTES;
/// A longer reply is encrypted this much at a time, as the socket takes it.
const TLS_STEP_BYTES: usize = SCRATCH_BYTES;

/// One connection's replies, between turns.
pub struct Outbox<'a> {
    /// What is ready for the wire, and so goes first.
    bytes: Vec<u8>,
    /// How many of them have been sent.
    start: usize,
    /// Replies that have pages or are yet to be encrypted, and how far they have got.
    backlog: Option<Box<(Replies, usize)>>,
    /// The socket did not take all that it was last offered.
    is_blocked: bool,
    charge: Charge<'a>,
}

impl<'a> Outbox<'a> {
    /// It holds no memory while it is empty.
    pub fn new(budget: &'a Budget) -> Self {
        let charge = Charge::new(&budget.output);
        Self { bytes: Vec::new(), start: 0, backlog: None, is_blocked: false, charge }
    }

    /// What is ready for the wire, and the replies after that.
    pub fn into_unsent(mut self) -> (Vec<u8>, Vec<u8>) {
        let (replies, start) = self.backlog.map(|backlog| *backlog).unwrap_or_default();
        let later = replies.pieces(start..replies.len()).collect::<Vec<_>>().concat();
        (self.bytes.split_off(self.start), later)
    }

    /// Takes what `into_unsent` has given.
    pub fn resume(&mut self, bytes: Vec<u8>, later: Vec<u8>, transport: &Transport) {
        let later = Replies { bytes: later, ..Replies::default() };
        self.backlog = (later.len() > 0).then(|| Box::new((later, 0)));
        (self.is_blocked, self.bytes) = (!bytes.is_empty(), bytes);
        self.settle(transport);
    }

    /// Whether everything has been sent.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.backlog.is_none()
    }

    /// Whether what is left must wait for the socket.
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    /// How many bytes a turn may produce, at least `wanted`. Or else what to wait for, and whether
    /// the client might end the wait sooner, by reading what the kernel holds for it.
    #[inline]
    pub fn room(
        &mut self,
        wanted: usize,
        budget: &Budget,
        transport: &Transport,
    ) -> Result<usize, (Shortage, bool)> {
        // What a turn leaves unsent is charged afterwards, so that most turns charge nothing.
        if wanted <= SCRATCH_BYTES && budget.output.used() < budget.unit {
            return Ok(SCRATCH_BYTES);
        }
        if wanted <= ALLOWANCE_BYTES {
            return Ok(ALLOWANCE_BYTES);
        }
        let in_steps = transport.has_tls() && wanted > TLS_STEP_BYTES;
        let held = wanted + if in_steps { TLS_STEP_BYTES } else { 0 };
        // A report can be longer than the whole budget, and then has it to itself.
        let (for_anyone, limit) = (budget.unit + budget.max_item_bytes, budget.output_limit());
        if self.charge.try_set(held.min(for_anyone), for_anyone) {
            return Ok(wanted);
        }
        let mut shortage = Shortage::under(for_anyone, held.min(for_anyone));
        shortage.below = shortage.below.max(if wanted <= SCRATCH_BYTES { budget.unit } else { 0 });
        // The rest is for clients that keep up, whose reply the kernel will take at once.
        if budget.output.used() + held <= limit {
            let (space, unsent) = transport.send_space();
            if wanted > space {
                return Err((shortage, unsent > 0));
            } else if self.charge.try_set(held, limit) {
                return Ok(wanted);
            }
        }
        shortage.below = shortage.below.max(Shortage::under(limit, held).below);
        Err((shortage, false))
    }

    /// Sends bytes that are ready for the wire, and keeps what the socket does not take.
    #[inline]
    pub fn send_bytes(&mut self, bytes: &[u8], transport: &mut Transport) -> io::Result<()> {
        self.write_bytes(bytes, transport)?;
        self.settle(transport);
        Ok(())
    }

    /// Does the same for any replies. Under TLS they follow `records`, and if they are the last,
    /// the client is told so.
    pub fn send(
        &mut self,
        replies: &Replies,
        are_last: bool,
        transport: &mut Transport,
        records: &mut Vec<u8>,
    ) -> io::Result<()> {
        // The kernel's copy is slow from main memory. More than this would not stay in the cache.
        if replies.splices.len() <= SCRATCH_BYTES {
            replies.splices.load();
        }
        let end = self.write_from(0, replies, are_last, transport, records)?;
        if end < replies.len() {
            self.backlog = Some(Box::new(replies.rest_after(end)));
        }
        self.settle(transport);
        Ok(())
    }

    /// Sends more of what it has kept.
    pub fn flush(
        &mut self,
        are_last: bool,
        transport: &mut Transport,
        records: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.start += transport.write(&self.bytes[self.start..])?;
        if self.start == self.bytes.len() {
            (self.bytes, self.start, self.is_blocked) = (Vec::new(), 0, false);
            if let Some(mut backlog) = self.backlog.take() {
                let (replies, start) = &mut *backlog;
                *start = self.write_from(*start, replies, are_last, transport, records)?;
                self.backlog = (*start < replies.len()).then_some(backlog);
            }
        }
        self.settle(transport);
        Ok(())
    }

    /// Writes once, and returns how far that has got in `replies`.
    fn write_from(
        &mut self,
        start: usize,
        replies: &Replies,
        are_last: bool,
        transport: &mut Transport,
        records: &mut Vec<u8>,
    ) -> io::Result<usize> {
        let Some(tls) = transport.tls() else {
            let end = replies.len().min(start + MAX_WRITE_BYTES);
            let pieces: ArrayVec<_, MAX_PIECES> =
                replies.pieces(start..end).take(MAX_PIECES).map(IoSlice::new).collect();
            let sent = transport.write_vectored(&pieces)?;
            self.is_blocked = sent < pieces.iter().map(|piece| piece.len()).sum();
            return Ok(start + sent);
        };
        let end = replies.len().min(start + TLS_STEP_BYTES);
        let encrypted =
            tls.encrypt(replies.pieces(start..end), are_last && end == replies.len(), records);
        let sent = self.write_bytes(records, transport);
        recycle(records);
        sent.and(encrypted.map_err(io::Error::other)).map(|()| end)
    }

    #[inline]
    fn write_bytes(&mut self, bytes: &[u8], transport: &mut Transport) -> io::Result<()> {
        let sent = transport.write(bytes)?;
        self.is_blocked = sent < bytes.len();
        if self.is_blocked {
            self.bytes = bytes[sent..].to_vec();
        }
        Ok(())
    }

    /// Pages are charged in full, since their item may be replaced or evicted at any time.
    #[inline]
    fn settle(&mut self, transport: &Transport) {
        let held = match &self.backlog {
            None => self.bytes.capacity(),
            Some(backlog) if transport.has_tls() => backlog.0.len() + TLS_STEP_BYTES,
            Some(backlog) => backlog.0.len(),
        };
        self.charge.set(held.saturating_sub(ALLOWANCE_BYTES));
    }
}
