//! A thread that gives its connections their turns.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io;
use std::net::Shutdown;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use arrayvec::ArrayVec;
use memglass_store::{Prefetcher, prefetch_whole};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use slab::Slab;

use super::connection::{Arrival, Connection, Next};
use super::mailbox::{self, MAIL, Message};
use super::scratch::{Fresh, Scratch};
use crate::housekeeper;
use crate::log::Level;
use crate::session::Context;
use crate::shared::Shared;
use crate::spare_buffers::recycle;

const EVENTS_PER_POLL: usize = 256;
/// Turns for connections with more to do, between one look for new requests and the next.
const TURNS_PER_POLL: usize = 8;
/// The most connections that take their turns together.
const GROUP: usize = 16;
/// A longer reply is not worth copying, and is sent at once.
const MAX_HELD_BYTES: usize = 3 << 10;
/// Connections that wait try again this often. A crowd tries less often, to keep its cost low.
const RETRY: Duration = Duration::from_millis(4);
const RETRY_PER_WAITER: Duration = Duration::from_micros(50);
/// For this long into a stop, clients get their replies and may finish what they are sending.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// After this long, a stop abandons the requests that are left.
const STOP_DEADLINE: Duration = Duration::from_secs(5);

/// How far a worker has come towards its end.
#[derive(Clone, Copy)]
enum Phase {
    Serving,
    /// It has been told to stop, and its connections have not.
    StopRequested,
    /// Since then, each connection closes as soon as it has no more input.
    Draining(Instant),
    /// The grace is over. Only the input from before the stop is run, and without replies.
    Finishing(Instant),
}

struct Slot<'a> {
    connection: Connection<'a>,
    next: Next,
    listed_later: bool,
}

/// An event loop, and the connections that it serves.
pub struct Worker<'a> {
    phase: Phase,
    context: Context<'a>,
    poll: Poll,
    /// Given back after a spell without turns.
    scratch: Option<Scratch>,
    idle: bool,
    slots: Slab<Slot<'a>>,
    /// To be served before the next poll, each once.
    due: VecDeque<usize>,
    /// Exactly the connections whose `next` is `Soon`. Events do not move them forward.
    soon: VecDeque<usize>,
    /// A key here may be stale, and counts only if its slot agrees.
    later: Vec<usize>,
    later_since: Option<Instant>,
}

impl<'a> Worker<'a> {
    /// A worker without connections.
    pub fn new(shared: &'a Shared, number: usize, poll: Poll) -> Self {
        Self {
            phase: Phase::Serving,
            context: Context::new(shared, number),
            poll,
            scratch: None,
            idle: true,
            slots: Slab::new(),
            due: VecDeque::new(),
            soon: VecDeque::new(),
            later: Vec::new(),
            later_since: None,
        }
    }

    /// Serves until it has stopped cleanly, or until another thread has panicked.
    pub fn run(mut self, messages: &Receiver<Message>) -> io::Result<()> {
        let shared = self.context.shared;
        let mut events = Events::with_capacity(EVENTS_PER_POLL);
        while shared.lifetime.panic.get().is_none() && self.advance_stop().is_continue() {
            let until_retry = self.retry_if_due();
            let timeout = if !self.soon.is_empty() {
                Some(Duration::ZERO)
            } else if !matches!(self.phase, Phase::Serving) {
                Some(RETRY)
            } else {
                until_retry
            };
            mailbox::poll(&mut self.poll, &mut events, timeout)?;
            for event in events.iter().filter(|event| event.token() != MAIL) {
                if let Some(slot) = self.slots.get_mut(event.token().0) {
                    prefetch_whole(slot);
                    slot.connection.transport.note(event);
                    if slot.next != Next::Soon {
                        self.due.push_back(event.token().0);
                    }
                }
            }
            self.due.extend(self.soon.drain(..self.soon.len().min(TURNS_PER_POLL)));
            self.serve_due();
            // Last, since a message may close a connection, which must not be due then.
            if events.iter().any(|event| event.token() == MAIL) {
                messages.try_iter().for_each(|message| self.receive(message));
            }
        }
        Ok(())
    }

    /// Moves to the next phase of a stop when it is time. `Break` says that the stop is complete.
    fn advance_stop(&mut self) -> ControlFlow<()> {
        let shared = self.context.shared;
        match self.phase {
            Phase::Serving => return Continue(()),
            Phase::StopRequested => {
                self.phase = Phase::Draining(Instant::now());
                self.wake_all(|connection| connection.transport.begin_stop());
            }
            Phase::Draining(since) if since.elapsed() >= STOP_GRACE => {
                self.phase = Phase::Finishing(since);
                self.wake_all(|connection| connection.transport.end_grace());
            }
            Phase::Finishing(since) if since.elapsed() >= STOP_DEADLINE => {
                let (left, seconds) = (self.slots.len(), STOP_DEADLINE.as_secs());
                let line = format_args!(
                    "the stop left requests of {left} clients unfinished after {seconds} s"
                );
                shared.log.write(Level::Warning, line);
                return Break(());
            }
            Phase::Draining(_) | Phase::Finishing(_) => {}
        }
        // The housekeeper has ended, and requests may be waiting behind a task.
        housekeeper::run_task(shared);
        if self.slots.is_empty() { Break(()) } else { Continue(()) }
    }

    /// Applies a change to every connection, and has each decide anew when its next turn is.
    fn wake_all(&mut self, change: impl Fn(&mut Connection)) {
        for key in self.slots.iter().map(|(key, _)| key).collect::<Vec<_>>() {
            change(&mut self.slots[key].connection);
            if self.slots[key].next != Next::Soon {
                self.end_turn(key, Ok(Next::Soon));
            }
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Serve(arrival) => self.add(arrival),
            Message::Disconnect(peer) => {
                let mut connections = self.slots.iter().map(|(_, slot)| &slot.connection);
                // It may be in line for a turn, so it is left to find its socket closed.
                if let Some(found) = connections.find(|other| Arc::ptr_eq(&other.peer, &peer)) {
                    let _ = found.transport.socket.shutdown(Shutdown::Both);
                }
            }
            Message::Check => {
                self.close_overdue();
                if std::mem::replace(&mut self.idle, true) && self.scratch.take().is_some() {
                    self.context.shared.spare_buffers.clear();
                    self.context.shared.budget.note_freed();
                }
            }
            Message::Stop => self.phase = Phase::StopRequested,
            Message::Panic => panic!("a panic was asked for"),
        }
    }

    fn add(&mut self, arrival: Arrival) {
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

    /// Every system call leaves the processor's caches colder, so several connections read, then
    /// all of them run, and then all of them write.
    fn serve_due(&mut self) {
        while !self.due.is_empty() {
            let mut scratch = self.scratch.take().unwrap_or_else(Scratch::new);
            let group = self.read_group(&mut scratch);
            if !group.is_empty() {
                self.serve_group(&group, &mut scratch);
            }
            (self.scratch, self.idle) = (Some(scratch), false);
        }
    }

    fn serve_group(&mut self, group: &[(usize, Fresh)], scratch: &mut Scratch) {
        let mut prefetcher = Prefetcher::default();
        self.prefetch(group, scratch, &mut prefetcher);
        // After the reads, so that no request is dated before it was sent.
        let now = self.context.shared.clock.now();
        let Scratch { input, replies, held, records } = scratch;
        let spares = &self.context.shared.spare_buffers;
        let mut unsent = ArrayVec::<_, GROUP>::new();
        for &(key, fresh) in group {
            prefetcher.advance();
            let connection = &mut self.slots[key].connection;
            let own_buffer = (connection.awaits_long_reply())
                .then(|| std::mem::replace(&mut replies.bytes, spares.take()));
            if let Break(next) = connection.run(input.bytes(fresh), replies, now) {
                self.end_turn(key, Ok(next));
            } else if replies.len() <= MAX_HELD_BYTES && connection.transport.tls.is_none() {
                unsent.push((key, held.len()..held.len() + replies.len()));
                held.extend_from_slice(&replies.bytes);
            } else {
                let next = connection.send(replies, records);
                self.end_turn(key, next);
            }
            if let Some(own) = own_buffer {
                spares.give_back(std::mem::replace(&mut replies.bytes, own));
            }
            recycle(&mut replies.bytes);
            replies.splices.clear();
        }
        for (key, range) in unsent {
            let next = self.slots[key].connection.send_bytes(&held[range]);
            self.end_turn(key, next);
        }
        held.clear();
        input.clear();
    }

    fn read_group(&mut self, scratch: &mut Scratch) -> ArrayVec<(usize, Fresh), GROUP> {
        let mut group = ArrayVec::new();
        while !group.is_full()
            && scratch.input.has_room_for_a_read()
            && let Some(key) = self.due.pop_front()
        {
            let connection = &mut self.slots[key].connection;
            match connection.receive(scratch) {
                Ok(Continue(fresh)) => {
                    group.push((key, fresh));
                    // The buffers for TLS serve one connection at a time.
                    if connection.transport.tls.is_some() {
                        break;
                    }
                }
                Ok(Break(next)) => self.end_turn(key, Ok(next)),
                Err(error) => self.end_turn(key, Err(error)),
            }
        }
        group
    }

    /// A session overlaps the cache misses of its own pipeline. This does so for lone requests.
    fn prefetch(&self, group: &[(usize, Fresh)], scratch: &Scratch, prefetcher: &mut Prefetcher) {
        let store = &self.context.shared.store;
        let lone_key = |&(key, fresh): &(usize, Fresh)| {
            self.slots[key].connection.lone_key(scratch.input.bytes(fresh))
        };
        let keys: ArrayVec<_, GROUP> = group.iter().filter_map(lone_key).collect();
        if let [key] = &keys[..] {
            store.prefetch_alone(key);
        } else {
            keys.iter().for_each(|key| store.prefetch_bucket(key));
            store.prefetch(&keys, prefetcher);
        }
    }

    #[inline]
    fn end_turn(&mut self, key: usize, next: io::Result<Next>) {
        let slot = &mut self.slots[key];
        let turn = next.and_then(|mut next| {
            if matches!(self.phase, Phase::Draining(_) | Phase::Finishing(_)) {
                next = slot.connection.next_while_stopping(next);
            }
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
            Ok(Next::AtOnce) => self.due.push_back(key),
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

    /// Says how long it is until the next retry, if any connection waits for one.
    fn retry_if_due(&mut self) -> Option<Duration> {
        if self.later.is_empty() {
            return None;
        }
        let waited = self.later_since.get_or_insert_with(Instant::now).elapsed();
        let left = (RETRY + RETRY_PER_WAITER * self.later.len() as u32).checked_sub(waited);
        if left.is_none() {
            self.retry();
        }
        left
    }

    fn retry(&mut self) {
        self.later_since = None;
        for key in self.later.drain(..) {
            let Some(slot) = self.slots.get_mut(key) else { continue };
            if std::mem::take(&mut slot.listed_later) && slot.next == Next::Later {
                slot.next = Next::Soon;
                self.soon.push_back(key);
            }
        }
    }

    fn close_overdue(&mut self) {
        let (now, instant) = (self.context.shared.clock.now(), Instant::now());
        let verdict =
            |(key, slot): (usize, &mut Slot)| Some((key, slot.connection.overdue(now, instant)?));
        for (key, cause) in self.slots.iter_mut().filter_map(verdict).collect::<Vec<_>>() {
            self.close(key, 1, cause);
        }
        self.soon.retain(|&key| self.slots.contains(key));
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
