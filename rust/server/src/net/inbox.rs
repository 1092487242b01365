//! Input that has been read and not yet run, and how much more may be read.

use std::io;
use std::task::Waker;

use memglass_protocol::Need;
use memglass_store::{PAGE_BYTES, Pages, Store, Upload};

use super::transport::Transport;
use crate::budget::{ALLOWANCE_BYTES, Budget, Charge, MEDIUM_BYTES, Shortage, Ticket};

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

/// The whole pages of a large value, which are left out of the request's bytes.
enum Paged {
    Arriving(Upload),
    /// The session has them, but they count here until it has taken the request.
    Supplied(Pages),
}

/// One connection's input, between turns.
pub struct Inbox<'a> {
    bytes: Vec<u8>,
    /// How many of them have been run.
    start: usize,
    paged: Option<Box<Paged>>,
    /// Where they belong in the bytes.
    value_start: usize,
    /// The client has sent much at once. If that was a large value, its next one should not pass
    /// through the worker's buffer, so little is read until the request is known.
    is_wary: bool,
    /// What the unfinished request will come to, as far as is known.
    expected: usize,
    charge: Charge<'a>,
    ticket: Option<Ticket<'a>>,
}

impl<'a> Inbox<'a> {
    /// It holds no memory while it is empty.
    pub fn new(budget: &'a Budget) -> Self {
        let charge = Charge::new(&budget.input);
        let (bytes, paged, ticket) = Default::default();
        Self { bytes, start: 0, paged, value_start: 0, is_wary: false, expected: 0, charge, ticket }
    }

    /// How many bytes have not been run.
    pub fn len(&self) -> usize {
        self.bytes.len() - self.start + self.upload().map_or(0, Upload::filled_bytes)
    }

    /// Those bytes, and any pages that the session has been supplied with, as the client sent them.
    pub fn into_unread(mut self) -> Vec<u8> {
        let paged = match self.paged.as_deref() {
            Some(Paged::Arriving(upload)) => upload.to_vec(),
            Some(Paged::Supplied(pages)) => pages.runs().collect::<Vec<_>>().concat(),
            None => return self.bytes.split_off(self.start),
        };
        let (head, rest) = self.bytes.split_at(self.value_start);
        [head, &paged, rest].concat()
    }

    /// How many bytes may be read towards `need`, or what to wait for. The reserve wakes `waker` itself.
    #[inline]
    pub fn readable_bytes(
        &mut self,
        need: Need,
        logged_in: bool,
        budget: &'a Budget,
        transport: &Transport,
        waker: &Waker,
    ) -> Result<usize, Shortage> {
        if self.bytes.is_empty() {
            let has_budget = logged_in && budget.input.used() < InputClass::Large.ceiling(budget);
            return Ok(if has_budget && !self.is_wary {
                budget.read_bytes
            } else {
                ALLOWANCE_BYTES
            });
        }
        self.readable_towards(need, logged_in, budget, transport, waker)
    }

    fn readable_towards(
        &mut self,
        need: Need,
        logged_in: bool,
        budget: &'a Budget,
        transport: &Transport,
        waker: &Waker,
    ) -> Result<usize, Shortage> {
        let held = self.len();
        // A minimal read takes little that belongs to the request after this one.
        let (minimal, medium);
        let (is_paged, len) = (is_large_value(need), need.bytes());
        self.is_wary = is_paged;
        (self.expected, minimal, medium) = match need {
            // No page is taken for a request that is still within its allowance.
            _ if is_paged && held < ALLOWANCE_BYTES => return Ok(ALLOWANCE_BYTES - held),
            _ if is_paged => (len, (len - held).min(Upload::MAX_READ_BYTES), false),
            Need::Bytes(_) | Need::Value { .. } => {
                (len, (len - held).min(budget.read_bytes), len <= MEDIUM_BYTES)
            }
            Need::Line { .. } => (len, (len - held).min(ALLOWANCE_BYTES), held < MEDIUM_BYTES),
        };
        if self.is_promised() {
            return Ok(minimal);
        }
        let grant = |bytes: usize, class: InputClass| {
            let growth = if is_paged {
                bytes + PAGE_BYTES
            } else {
                self.capacity_for(bytes) - self.bytes.capacity()
            };
            let shortage = Shortage::under(class.ceiling(budget), growth);
            if budget.input.used() < shortage.below { Ok(bytes) } else { Err(shortage) }
        };
        let is_line = matches!(need, Need::Line { .. });
        let generous = if !is_line && len >= ALLOWANCE_BYTES { minimal } else { budget.read_bytes };
        let arrived = || !is_line && len == held + minimal && transport.unread_bytes() >= minimal;
        let granted = match grant(generous, InputClass::Large) {
            Ok(bytes) if logged_in => Ok(bytes),
            _ if held < ALLOWANCE_BYTES => Ok(ALLOWANCE_BYTES - held),
            _ if !logged_in && medium => return grant(minimal, InputClass::BeforeLogin),
            _ if !logged_in => return Err(Shortage { bytes: minimal, below: 0 }),
            _ if medium => match grant(minimal, InputClass::Medium) {
                Err(_) if arrived() => grant(minimal, InputClass::Arrived),
                granted => granted,
            },
            refused => refused,
        };
        if granted.is_ok() {
            self.ticket.iter_mut().for_each(Ticket::withdraw);
            return granted;
        }
        let ticket = self.ticket.get_or_insert_with(|| budget.reserve.ticket());
        if ticket.claim(self.expected, waker) { Ok(minimal) } else { granted }
    }

    /// How much input is worth waking for. A value of several reads would otherwise take a turn for
    /// each packet. For a shorter one, going to sleep in the middle costs more than those turns.
    #[inline]
    pub fn awaited_bytes(&self, need: Need) -> u32 {
        let is_long = matches!(need, Need::Value { .. }) && need.bytes() > Upload::MAX_READ_BYTES;
        let missing = if is_long { need.bytes() - self.len() } else { 0 };
        missing.clamp(1, Upload::MAX_READ_BYTES) as u32
    }

    /// Whether the next read begins an upload.
    #[inline]
    pub fn is_ready_for_pages(&self, need: Need) -> bool {
        self.paged.is_none() && is_large_value(need) && self.len() >= ALLOWANCE_BYTES
    }

    /// Where to read to, if `need` is a large value and a read beyond the allowance was granted.
    #[inline]
    pub fn upload_for(&mut self, need: Need, store: &Store) -> io::Result<Option<&mut Upload>> {
        let Need::Value { start, size, .. } = need else { return Ok(None) };
        if self.is_ready_for_pages(need) {
            let mut upload = store.upload(size as usize);
            let (head, value) = self.bytes[self.start..].split_at(start as usize);
            (self.bytes, self.start) = ([head, upload.extend(value)?].concat(), 0);
            (self.paged, self.value_start) =
                (Some(Box::new(Paged::Arriving(upload))), start as usize);
        }
        Ok(match self.paged.as_deref_mut() {
            Some(Paged::Arriving(upload)) => Some(upload),
            Some(Paged::Supplied(_)) | None => None,
        })
    }

    /// The pages of an upload, once all of its request has arrived.
    #[inline]
    pub fn take_pages(&mut self) -> Option<Pages> {
        self.upload().filter(|_| self.len() >= self.expected)?;
        let Paged::Arriving(upload) = *self.paged.take()? else { return None };
        let pages = upload.into_pages();
        self.paged = Some(Box::new(Paged::Supplied(pages.clone())));
        Some(pages)
    }

    /// Adds to input that is held already.
    pub fn push(&mut self, fresh: &[u8]) {
        self.bytes.reserve_exact(self.capacity_for(fresh.len()) - self.bytes.len());
        self.bytes.extend_from_slice(fresh);
    }

    /// All the input, `fresh` last. In the usual case nothing is held, and nothing is copied.
    #[inline]
    pub fn joined_with<'s>(&'s mut self, fresh: &'s [u8]) -> &'s [u8] {
        if self.bytes.is_empty() {
            if fresh.len() >= ALLOWANCE_BYTES {
                self.is_wary = fresh.len() >= MEDIUM_BYTES;
            }
            return fresh;
        }
        self.push(fresh);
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
            self.paged.take_if(|_| taken > 0);
            if self.start > 0 && (unfinished || self.len() <= ALLOWANCE_BYTES) {
                self.bytes = self.bytes[self.start..].to_vec();
                (self.start, self.expected, self.ticket) = (0, 0, None);
            }
        }
        self.charge_what_is_held();
    }

    /// Brings its part of the budget up to date.
    #[inline]
    pub fn charge_what_is_held(&mut self) {
        let charged = if self.is_promised() { 0 } else { self.held_bytes() };
        self.charge.set(charged.saturating_sub(ALLOWANCE_BYTES));
    }

    /// Whether it has more than its allowance.
    pub fn holds_budget(&self) -> bool {
        self.held_bytes() > ALLOWANCE_BYTES || self.is_promised()
    }

    fn held_bytes(&self) -> usize {
        self.bytes.capacity()
            + match self.paged.as_deref() {
                Some(Paged::Arriving(upload)) => upload.held_bytes(),
                Some(Paged::Supplied(pages)) => pages.len(),
                None => 0,
            }
    }

    #[inline]
    fn upload(&self) -> Option<&Upload> {
        match self.paged.as_deref()? {
            Paged::Arriving(upload) => Some(upload),
            Paged::Supplied(_) => None,
        }
    }

    fn is_promised(&self) -> bool {
        self.ticket.as_ref().is_some_and(Ticket::is_promised)
    }

    /// It grows only as bytes arrive, whatever a header claims, and by doubling, to copy little.
    fn capacity_for(&self, more: usize) -> usize {
        match self.bytes.len() + more {
            len if len <= self.bytes.capacity() => self.bytes.capacity(),
            len if len <= ALLOWANCE_BYTES || self.paged.is_some() => len,
            len => len.max(self.expected.min(2 * self.bytes.capacity())),
        }
    }
}

#[inline]
fn is_large_value(need: Need) -> bool {
    matches!(need, Need::Value { len, .. } if len as usize > MEDIUM_BYTES)
}
