//! A thread that gives its connections their turns.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::AsRawFd;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use arrayvec::ArrayVec;
use memglass_store::Prefetcher;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use slab::Slab;

use super::connection::{Arrival, Connection, Next};
use super::mailbox::{self, MAIL, Mailbox, Message, Rest};
use super::parked::Parked;
use super::scratch::{Fresh, Input, Scratch};
use super::transport::Transport;
use crate::log::Level;
use crate::optimizer;
use crate::peers::Closure;
use crate::session::{Context, Within};
use crate::shared::Shared;
use crate::spare_buffers::recycle;

const EVENTS_PER_POLL: usize = 256;
/// Turns for connections with more to do, between one look for new requests and the next.
const TURNS_PER_POLL: usize = 8;
/// The most connections that take their turns together.
const GROUP: usize = 16;
/// A longer reply is not worth copying, and is sent at once.
const MAX_HELD_BYTES: usize = 3 << 10;
/// For this long into a stop, clients get their replies and may finish what they are sending.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// After this long, a stop abandons the requests that are left.
const STOP_DEADLINE: Duration = Duration::from_secs(5);
/// For this long into a rest, TLS clients may finish the requests that they have begun.
const TLS_GRACE: Duration = Duration::from_millis(250);

/// How far a worker has come towards its end.
#[derive(Clone, Copy)]
enum Phase {
    Serving,
    /// Until then, each connection closes as soon as it has no more input.
    Draining(Instant),
    /// The grace is over. Until then, the input from before the stop is run, without replies.
    Finishing(Instant),
    /// Until then, each TLS connection closes as soon as it is between requests. Then comes a rest.
    DismissingTls(Instant),
    Resting,
}

struct Slot<'a> {
    connection: Connection<'a>,
    next: Next,
    deadline: Option<Instant>,
}

/// An event loop, and the connections that it serves.
pub struct Worker<'a> {
    phase: Phase,
    context: Context<'a>,
    poll: Poll,
    mailbox: Mailbox,
    /// Given back after a while without turns.
    scratch: Option<Scratch>,
    idle: bool,
    slots: Slab<Slot<'a>>,
    /// To be served before the next poll, each once.
    due: VecDeque<usize>,
    /// Exactly the connections whose `next` is `Soon`. Events do not move them forward.
    soon: VecDeque<usize>,
    /// Those of the slots, with their keys.
    deadlines: BTreeSet<(Instant, usize)>,
}

impl<'a> Worker<'a> {
    /// A worker without connections.
    pub fn new(shared: &'a Shared, number: usize, poll: Poll, mailbox: Mailbox) -> Self {
        Self {
            phase: Phase::Serving,
            context: Context::new(shared, number),
            poll,
            mailbox,
            scratch: None,
            idle: true,
            slots: Slab::new(),
            due: VecDeque::new(),
            soon: VecDeque::new(),
            deadlines: BTreeSet::new(),
        }
    }

    /// Serves until it has stopped cleanly, or until another thread has panicked. After a rest, it
    /// returns its connections.
    pub fn run(mut self, messages: &Receiver<Message>) -> io::Result<Vec<Parked>> {
        let shared = self.context.shared;
        let mut events = Events::with_capacity(EVENTS_PER_POLL);
        while shared.lifetime.panic.get().is_none() && self.advance_stop().is_continue() {
            let timeout = self.wake_those_at_deadline();
            let timeout = if self.soon.is_empty() { timeout } else { Some(Duration::ZERO) };
            mailbox::poll(&mut self.poll, &mut events, timeout)?;
            for event in events.iter().filter(|event| event.token() != MAIL) {
                if let Some(slot) = self.slots.get_mut(event.token().0) {
                    slot.connection.transport().note(event);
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
        let resting = self.slots.into_iter().filter(|_| matches!(self.phase, Phase::Resting));
        Ok(resting.filter_map(|(_, slot)| slot.connection.park()).collect())
    }

    /// Moves to the next phase of a stop or a rest when it is time. `Break` says that it is complete.
    fn advance_stop(&mut self) -> ControlFlow<()> {
        let shared = self.context.shared;
        match self.phase {
            Phase::Serving => return Continue(()),
            Phase::DismissingTls(until) => return self.dismiss_tls(Instant::now() >= until),
            Phase::Resting => return Break(()),
            Phase::Draining(until) if Instant::now() >= until => {
                self.phase = Phase::Finishing(until + (STOP_DEADLINE - STOP_GRACE));
                self.wake_all(Transport::end_grace);
            }
            Phase::Finishing(until) if Instant::now() >= until => {
                let (left, seconds) = (self.slots.len(), STOP_DEADLINE.as_secs());
                let line = format_args!(
                    "the stop left requests of {left} clients unfinished after {seconds} s"
                );
                shared.log.write(Level::Warning, line);
                return Break(());
            }
            Phase::Draining(_) | Phase::Finishing(_) => {}
        }
        // The optimizer has ended, and requests may be waiting behind a task.
        while optimizer::run_task(shared, || shared.clock.now()) {}
        if self.slots.is_empty() { Break(()) } else { Continue(()) }
    }

    fn dismiss_tls(&mut self, is_late: bool) -> ControlFlow<()> {
        let mut are_left = false;
        self.close_each(|connection| {
            let has_tls = connection.transport().has_tls();
            let closes = has_tls && (is_late || connection.is_between_requests());
            are_left |= has_tls && !closes;
            closes.then_some("TLS does not outlast a restart")
        });
        if are_left {
            return Continue(());
        }
        self.phase = Phase::Resting;
        Break(())
    }

    /// Applies a change to every connection's transport, and has each decide anew when its next turn is.
    fn wake_all(&mut self, change: fn(&mut Transport<'a>)) {
        for key in self.slots.iter().map(|(key, _)| key).collect::<Vec<_>>() {
            change(self.slots[key].connection.transport());
            if self.slots[key].next != Next::Soon {
                self.end_turn(key, Ok(Next::Soon));
            }
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Serve(arrival) => drop(self.add(arrival)),
            Message::Resume(arrival, conversation) => {
                if let Some(key) = self.add(arrival) {
                    self.slots[key].connection.resume(*conversation);
                    self.end_turn(key, Ok(Next::Soon));
                }
            }
            Message::Wake(bell) => self.wake(bell.answer()),
            Message::Disconnect(peer) => {
                // It may be in line for a turn, so it is left to find its socket closed.
                let mut all = self.slots.iter_mut().map(|(_, slot)| &mut slot.connection);
                if let Some(found) = all.find(|other| std::ptr::eq(other.peer(), &*peer)) {
                    found.transport().shut_down();
                }
            }
            Message::Check => {
                let (now, instant) = (self.context.shared.clock.now(), Instant::now());
                self.close_each(|connection| connection.overdue(now, instant));
                if std::mem::replace(&mut self.idle, true) && self.scratch.take().is_some() {
                    self.context.shared.spare_buffers.clear();
                    self.context.shared.budget.note_freed();
                }
            }
            Message::Stop => {
                self.phase = Phase::Draining(Instant::now() + STOP_GRACE);
                self.wake_all(Transport::begin_stop);
            }
            Message::Rest(_) if !matches!(self.phase, Phase::Serving) => {}
            Message::Rest(Rest::KeepingTls) => self.phase = Phase::Resting,
            Message::Rest(Rest::ClosingTls) => {
                self.phase = Phase::DismissingTls(Instant::now() + TLS_GRACE);
            }
            Message::Panic => panic!("a panic was asked for"),
        }
    }

    /// Its key, unless it had to be closed.
    fn add(&mut self, arrival: Arrival) -> Option<usize> {
        let descriptor = arrival.socket.as_raw_fd();
        let connection =
            Connection::new(arrival, self.mailbox.waker_for(self.slots.vacant_key()), self.context);
        let key = self.slots.insert(Slot { connection, next: Next::WhenReadable, deadline: None });
        let registry = self.poll.registry();
        if let Err(error) =
            registry.register(&mut SourceFd(&descriptor), Token(key), Interest::READABLE)
        {
            self.close(key, 1, error);
            return None;
        }
        Some(key)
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
        let prefetched =
            if group.len() > 1 { self.prefetch(group, &scratch.input, &mut prefetcher) } else { 0 };
        // After the reads, so that no request is dated before it was sent.
        let now = self.context.shared.clock.now();
        let Scratch { input, replies, held, records } = scratch;
        let spares = &self.context.shared.spare_buffers;
        let mut unsent = ArrayVec::<_, GROUP>::new();
        for (place, &(key, fresh)) in group.iter().enumerate() {
            if prefetched >> place & 1 == 1 {
                prefetcher.advance();
            }
            let connection = &mut self.slots[key].connection;
            let own_buffer = (connection.awaits_long_reply())
                .then(|| std::mem::replace(&mut replies.bytes, spares.take()));
            if let Break(next) = connection.run(input.bytes(fresh), replies, now) {
                self.end_turn(key, Ok(next));
            } else if replies.len() <= MAX_HELD_BYTES && !connection.transport().has_tls() {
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
                    if connection.transport().has_tls() {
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
    /// Returns a bit for each place in the group that has one.
    fn prefetch(&self, group: &[(usize, Fresh)], input: &Input, into: &mut Prefetcher) -> u32 {
        let (store, mut keys, mut places) =
            (&self.context.shared.store, ArrayVec::<_, GROUP>::new(), 0);
        for (place, &(key, fresh)) in group.iter().enumerate() {
            if let Some(key) = self.slots[key].connection.lone_key(input.bytes(fresh)) {
                keys.push(key);
                places |= 1 << place;
            }
        }
        store.prefetch(&keys, into);
        places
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
                let source = &mut SourceFd(&slot.connection.peer().descriptor);
                self.poll.registry().reregister(source, Token(key), interest)?;
            }
            slot.next = next;
            Ok(next)
        });
        match turn {
            Ok(Next::WhenReadable | Next::WhenWritable) => {}
            Ok(Next::AtOnce) => self.due.push_back(key),
            Ok(Next::Soon) => self.soon.push_back(key),
            Ok(Next::WhenWoken(within)) => self.set_deadline(key, within),
            Ok(Next::Never) => self.close(key, 2, "it had finished"),
            Err(error) => {
                self.slots[key].connection.note_error(&error);
                self.close(key, 1, error);
            }
        }
    }

    /// Gives a turn to a connection that waits. Any other will look for itself before it waits.
    fn wake(&mut self, key: usize) {
        if let Some(Slot { next: next @ Next::WhenWoken(_), .. }) = self.slots.get_mut(key) {
            *next = Next::Soon;
            self.soon.push_back(key);
        }
    }

    fn set_deadline(&mut self, key: usize, within: Within) {
        let deadline = within.map(|ms| Instant::now() + Duration::from_millis(ms.into()));
        if let Some(former) = std::mem::replace(&mut self.slots[key].deadline, deadline) {
            self.deadlines.remove(&(former, key));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, key)));
    }

    /// Returns the time to the next deadline, of a connection or of the stop.
    fn wake_those_at_deadline(&mut self) -> Option<Duration> {
        while let Some(&(_, key)) = self.deadlines.first().filter(|it| it.0 <= Instant::now()) {
            self.set_deadline(key, None);
            self.wake(key);
        }
        let first = self.deadlines.first().map(|&(deadline, _)| deadline);
        let next = match self.phase {
            Phase::Serving | Phase::Resting => first?,
            Phase::Draining(until) | Phase::Finishing(until) | Phase::DismissingTls(until) => {
                first.unwrap_or(until).min(until)
            }
        };
        Some(next.saturating_duration_since(Instant::now()))
    }

    /// Closes those for which there is a cause.
    fn close_each(&mut self, mut cause: impl FnMut(&mut Connection) -> Option<&'static str>) {
        let verdict = |(key, slot): (usize, &mut Slot)| Some((key, cause(&mut slot.connection)?));
        for (key, cause) in self.slots.iter_mut().filter_map(verdict).collect::<Vec<_>>() {
            self.close(key, 1, cause);
        }
        self.soon.retain(|&key| self.slots.contains(key));
    }

    fn close(&mut self, key: usize, verbosity: u32, cause: impl Display) {
        self.set_deadline(key, None);
        let (slot, log) = (self.slots.remove(key), &self.context.shared.log);
        slot.connection.note_end(Closure::ByClient);
        let peer = slot.connection.peer();
        // Closing alone would leave it in the poller, if the process has forked since.
        let _ = self.poll.registry().deregister(&mut SourceFd(&peer.descriptor));
        log.verbose(verbosity, format_args!("closed {}: {cause}", peer.address));
    }
}
