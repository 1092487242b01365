//! A thread that gives its connections their turns.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use slab::Slab;

use super::connection::{Arrival, Connection, Next};
use super::transport::Scratch;
use crate::session::Context;
use crate::shared::Shared;

const MAIL: Token = Token(usize::MAX);
const EVENTS_PER_POLL: usize = 256;
/// Turns for connections with more to do, between one look for new requests and the next.
const TURNS_PER_POLL: usize = 8;
/// Connections that wait try again this often. A crowd tries less often, to keep its cost low.
const RETRY: Duration = Duration::from_millis(4);
const RETRY_PER_WAITER: Duration = Duration::from_micros(50);

pub enum Message {
    Serve(Arrival),
    Panic,
}

/// The way to reach a worker. The connection limit bounds what can wait in it.
#[derive(Clone)]
pub struct Mailbox {
    messages: Sender<Message>,
    waker: Arc<Waker>,
}

impl Mailbox {
    /// With the worker's ends.
    pub fn new(shared: &Shared) -> io::Result<(Self, Poll, Receiver<Message>)> {
        let (poll, (messages, receiver)) = (Poll::new()?, mpsc::channel());
        let waker = Arc::new(Waker::new(poll.registry(), MAIL)?);
        shared.lifetime.wake_at_end(waker.clone());
        Ok((Self { messages, waker }, poll, receiver))
    }

    /// A worker that has stopped drops the message.
    pub fn post(&self, message: Message) {
        let _ = self.messages.send(message);
        let _ = self.waker.wake();
    }
}

struct Slot<'a> {
    connection: Connection<'a>,
    next: Next,
    listed_later: bool,
}

pub struct Worker<'a> {
    context: Context<'a>,
    poll: Poll,
    /// Given back after a spell without turns.
    scratch: Option<Scratch>,
    idle: bool,
    slots: Slab<Slot<'a>>,
    /// A key here or in `later` may be stale, and counts only if its slot's `next` agrees.
    soon: VecDeque<usize>,
    later: Vec<usize>,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared, number: usize, poll: Poll) -> Self {
        Self {
            context: Context::new(shared, number),
            poll,
            scratch: None,
            idle: true,
            slots: Slab::new(),
            soon: VecDeque::new(),
            later: Vec::new(),
        }
    }

    pub fn run(mut self, messages: &Receiver<Message>) -> io::Result<()> {
        let shared = self.context.shared;
        let timeouts = [Some(shared.settings.stall_timeout), shared.settings.idle_timeout];
        let check_interval =
            timeouts.into_iter().flatten().fold(Duration::from_secs(4), Duration::min) / 4;
        let mut events = Events::with_capacity(EVENTS_PER_POLL);
        let (mut checked, mut retried) = (Instant::now(), Instant::now());
        while !shared.lifetime.is_over() {
            let now = Instant::now();
            if now >= checked + check_interval {
                self.close_overdue(now);
                if std::mem::replace(&mut self.idle, true) && self.scratch.take().is_some() {
                    shared.budget.note_freed();
                }
                checked = now;
            }
            if now >= retried + self.retry_interval() {
                self.retry();
                retried = now;
            }
            let timeout = if !self.soon.is_empty() {
                Some(Duration::ZERO)
            } else if !self.later.is_empty() {
                Some(retried + self.retry_interval() - now)
            } else {
                (!self.slots.is_empty() || self.scratch.is_some())
                    .then(|| checked + check_interval - now)
            };
            poll(&mut self.poll, &mut events, timeout)?;
            for event in &events {
                if event.token() == MAIL {
                    messages.try_iter().for_each(|message| self.receive(message));
                } else if let Some(slot) = self.slots.get_mut(event.token().0) {
                    slot.connection.transport.note(event);
                    if slot.next != Next::Soon {
                        self.serve(event.token().0);
                    }
                }
            }
            for _ in 0..self.soon.len().min(TURNS_PER_POLL) {
                let key = self.soon.pop_front().expect("counted");
                if self.slots.get(key).is_some_and(|slot| slot.next == Next::Soon) {
                    self.serve(key);
                }
            }
        }
        Ok(())
    }

    fn receive(&mut self, message: Message) {
        let Message::Serve(arrival) = message else { panic!("a panic was asked for") };
        let descriptor = arrival.socket.as_raw_fd();
        let connection = Connection::new(arrival, self.context);
        let key =
            self.slots.insert(Slot { connection, next: Next::WhenReadable, listed_later: false });
        let registry = self.poll.registry();
        if let Err(error) =
            registry.register(&mut SourceFd(&descriptor), Token(key), Interest::READABLE)
        {
            self.close(key, 1, error);
        }
    }

    #[inline]
    fn serve(&mut self, key: usize) {
        self.idle = false;
        let (slot, scratch) = (&mut self.slots[key], self.scratch.get_or_insert_with(Scratch::new));
        let turn = slot.connection.take_turn(scratch).and_then(|next| {
            // Asking all the time to hear of room would wake us for nothing.
            if (next == Next::WhenWritable) != (slot.next == Next::WhenWritable) {
                let both = Interest::READABLE | Interest::WRITABLE;
                let interest = if next == Next::WhenWritable { both } else { Interest::READABLE };
                let source = &mut SourceFd(&slot.connection.peer.descriptor);
                self.poll.registry().reregister(source, Token(key), interest)?;
            }
            slot.next = next;
            Ok(next)
        });
        match turn {
            Ok(Next::WhenReadable | Next::WhenWritable) => {}
            Ok(Next::Soon) => self.soon.push_back(key),
            Ok(Next::Later) if slot.listed_later => {}
            Ok(Next::Later) => {
                slot.listed_later = true;
                self.later.push(key);
            }
            Ok(Next::Never) => self.close(key, 2, "it had finished"),
            Err(error) => self.close(key, 1, error),
        }
    }

    fn retry_interval(&self) -> Duration {
        RETRY + RETRY_PER_WAITER * self.later.len() as u32
    }

    fn retry(&mut self) {
        for key in self.later.drain(..) {
            let Some(slot) = self.slots.get_mut(key) else { continue };
            if std::mem::take(&mut slot.listed_later) && slot.next == Next::Later {
                slot.next = Next::Soon;
                self.soon.push_back(key);
            }
        }
    }

    fn close_overdue(&mut self, instant: Instant) {
        let now = self.context.shared.clock.now();
        let verdict =
            |(key, slot): (usize, &mut Slot)| Some((key, slot.connection.overdue(now, instant)?));
        for (key, cause) in self.slots.iter_mut().filter_map(verdict).collect::<Vec<_>>() {
            self.close(key, 1, cause);
        }
    }

    fn close(&mut self, key: usize, verbosity: u32, cause: impl Display) {
        let peer = &self.slots.remove(key).connection.peer;
        // Closing alone would leave it in the poller, if the process has forked since.
        let _ = self.poll.registry().deregister(&mut SourceFd(&peer.descriptor));
        self.context
            .shared
            .log
            .verbose(verbosity, format_args!("closed {}: {cause}", peer.address));
    }
}

/// A signal is no error.
pub fn poll(poll: &mut Poll, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
    match poll.poll(events, timeout) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => result,
    }
}
