//! The thread that accepts clients, enforces `-c`, and hands those that it admits to workers. It
//! also keeps time for the workers, since a poll with a timeout costs them more than one without.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use memglass_journal::{Failure, Origin};
use memglass_protocol::error::TOO_MANY_CONNECTIONS;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};

use super::connection::Arrival;
use super::listener::{Accepted, Listener, local_endpoint};
use super::mailbox::{self, Mailbox, Message};
use super::overflow::{Kind, Overflow};
use super::parked::Parked;
use super::tls::Tls;
use crate::counters::Count;
use crate::lifetime::Stage;
use crate::log::{Level, Throttle};
use crate::peers::{Peer, Place};
use crate::shared::Shared;
use crate::source::Source;
use crate::{naming, sys};

/// The pause after an error that leaves the client in the queue, to be met again at once.
const BACK_OFF: Duration = Duration::from_millis(50);
/// The workers are told to check their clients this often.
const CHECK_INTERVALS: Range<Duration> = Duration::from_millis(2)..Duration::from_secs(1);
/// How many of the operator's commands may be connected beyond `-c`.
const RESERVED_PLACES: usize = 8;

/// Owns the listeners. Dropping it closes them, and tells the workers to finish.
pub struct Acceptor {
    poll: Poll,
    listeners: Vec<Listener>,
    workers: Vec<Mailbox>,
    overflow: Overflow,
    /// A descriptor to give up when there are none, so that a client can still be told.
    spare: Option<File>,
    warnings: Throttle,
}

impl Acceptor {
    /// Registers the listeners. Nobody is accepted before `run`.
    pub fn new(
        listeners: Vec<Listener>,
        workers: Vec<Mailbox>,
        shared: &Shared,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        shared.lifetime.wake_at_end(Arc::new(Waker::new(poll.registry(), Token(0))?));
        for listener in &listeners {
            let source = &mut SourceFd(&listener.socket.as_raw_fd());
            poll.registry().register(source, Token(0), Interest::READABLE)?;
        }
        let (overflow, warnings) = (Overflow::default(), Throttle::default());
        Ok(Self { poll, listeners, workers, overflow, spare: open_spare(), warnings })
    }

    /// Gives a worker a client from before a live restart, whatever `-c` is now.
    pub fn readmit(&self, client: Parked, shared: &Shared) {
        let Parked { socket, tls, listener, place, conversation } = client;
        let known = self.listeners.iter().find_map(|other| other.if_named(&listener));
        let listener = known.map_or_else(|| local_endpoint(&socket).map(|it| (it, None)), Ok);
        let source = socket.peer_addr().and_then(|remote| Source::of(&socket, &remote));
        // These fail only if the client has reset its connection.
        let (Ok((listener, tag)), Ok(source)) = (listener, source) else { return };
        let peer = Peer::new(socket.as_raw_fd(), source, listener, tag, place, shared.clock.now());
        let peer = self.enlist(peer, shared);
        let arrival = Arrival { socket, tls, peer };
        self.workers[arrival.peer.worker].post(Message::Resume(arrival, Box::new(conversation)));
    }

    /// Accepts clients until the server stops, and then those that were already waiting. For a
    /// rest it leaves them waiting, and returns the listeners.
    pub fn run(mut self, shared: &Shared) -> io::Result<Vec<Listener>> {
        let mut events = Events::with_capacity(16);
        let mut checked = Instant::now();
        while !shared.lifetime.has_reached(Stage::Resting) {
            let is_idle = !self.accept_round(shared);
            while is_idle
                && let Some((client, kind)) = self.overflow.take_known(self.poll.registry())
            {
                self.settle(client, kind, shared);
            }
            let interval = check_interval(shared);
            if checked.elapsed() >= interval {
                self.workers.iter().for_each(|worker| worker.post(Message::Check));
                checked = Instant::now();
            }
            if is_idle {
                let until_check = interval.saturating_sub(checked.elapsed());
                let timeout = self.overflow.timeout().map_or(until_check, |it| it.min(until_check));
                mailbox::poll(&mut self.poll, &mut events, Some(timeout))?;
            }
        }
        if !shared.lifetime.is_over() {
            self.workers.clear();
            return Ok(std::mem::take(&mut self.listeners));
        }
        // The kernel's queue holds one more than the backlog, and is first in, first out.
        for _ in 0..=shared.settings.backlog {
            if !self.accept_round(shared) {
                break;
            }
        }
        Ok(Vec::new())
    }

    /// Takes one client from each listener, so that a flood on one starves no other. False if
    /// nobody was waiting.
    fn accept_round(&mut self, shared: &Shared) -> bool {
        let busy = (0..self.listeners.len()).filter(|&number| self.accept(number, shared)).count();
        while let Some((client, kind)) = self.overflow.take_overdue(self.poll.registry()) {
            self.settle(client, kind, shared);
        }
        busy > 0
    }

    /// False if nobody was waiting.
    fn accept(&mut self, number: usize, shared: &Shared) -> bool {
        let result = match self.listeners[number].accept() {
            Ok(client) => {
                self.place(client, shared);
                Ok(())
            }
            Err(error) if sys::is_out_of_descriptors(&error) => {
                self.spare = None;
                let client = self.listeners[number].accept();
                let refused = client.map(|client| self.refuse(client, error, shared));
                self.spare = open_spare();
                refused
            }
            Err(error) => Err(error),
        };
        match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) if error.kind() != ErrorKind::ConnectionAborted => {
                let line = format_args!("cannot accept a client: {error}");
                shared.log.throttled(&self.warnings, Level::Warning, line);
                back_off(shared);
            }
            _ => {}
        }
        true
    }

    fn place(&mut self, client: Accepted, shared: &Shared) {
        if shared.peers.count_in(Place::Ordinary) < shared.settings.max_connections {
            self.admit(client, Place::Ordinary, shared);
        } else if client.source.is_local() {
            self.overflow.hold(client, self.poll.registry());
        } else {
            self.settle(client, Kind::Ordinary, shared);
        }
    }

    /// Admits or refuses a client that came when `-c` was used up.
    fn settle(&self, client: Accepted, kind: Kind, shared: &Shared) {
        // Those that were told to make way count until their workers have closed them.
        if kind == Kind::Ordinary || shared.peers.count_in(Place::Reserved) >= 2 * RESERVED_PLACES {
            let limit = shared.settings.max_connections;
            return self.refuse(client, format!("the limit of {limit} (-c) is reached"), shared);
        }
        // The oldest make way, so that not even leaked commands can keep these places.
        for peer in shared.peers.reserved().into_iter().rev().skip(RESERVED_PLACES - 1) {
            self.workers[peer.worker].post(Message::Disconnect(peer));
        }
        self.admit(client, Place::Reserved, shared);
    }

    fn admit(&self, client: Accepted, place: Place, shared: &Shared) {
        let Accepted { socket, source, listener, tag, tls } = client;
        let certificates = shared.certificates.as_ref().filter(|_| tls);
        let tls = certificates.map(|certificates| Tls::new(certificates.config()).map(Box::new));
        let Ok(tls) = tls.transpose() else { return };
        let peer = Peer::new(socket.as_raw_fd(), source, listener, tag, place, shared.clock.now());
        let peer = self.enlist(peer, shared);
        shared.log.verbose(2, format_args!("{} connected", peer.address));
        shared.meters.of_acceptor().count(Count::Connections);
        self.workers[peer.worker].post(Message::Serve(Arrival { socket, tls, peer }));
    }

    fn enlist(&self, peer: Peer, shared: &Shared) -> Arc<Peer> {
        let peer = shared.peers.add_client(peer, self.workers.len());
        naming::name(&peer, shared);
        peer
    }

    fn refuse(&self, mut client: Accepted, cause: impl std::fmt::Display, shared: &Shared) {
        shared.meters.of_acceptor().count(Count::RejectedConnections);
        let writer = naming::before_login(client.tag, client.source, shared);
        let origin = Origin::new(writer, Some(client.source.address()), -1);
        shared.failures.note(origin, Failure::TooManyConnections, b"", shared.clock.now());
        shared.peers.count_refused(writer);
        if self.warnings.allows() {
            let holder = shared.peers.largest_holder(shared.store.writers());
            let holder = holder.map(|(name, count)| format!("; {name} holds the most, {count}"));
            let line = format_args!("refusing clients: {cause}{}", holder.unwrap_or_default());
            shared.log.write(Level::Warning, line);
        }
        if !client.tls {
            // Closing on unread input would reset the connection, and the line could be lost.
            let _ = client.socket.read(&mut [0; 4096]);
            let line = format!("{}\r\n", TOO_MANY_CONNECTIONS.line);
            let _ = client.socket.send_with_flags(line.as_bytes(), sys::NO_SIGNAL);
        }
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.workers.iter().for_each(|worker| worker.post(Message::Stop));
    }
}

/// A quarter of the shortest timeout, while there is a client that could outlast it.
fn check_interval(shared: &Shared) -> Duration {
    let timeouts = [Some(shared.settings.stall_timeout), shared.settings.idle_timeout];
    let shortest = timeouts.into_iter().flatten().min().filter(|_| shared.peers.count() > 0);
    (shortest.unwrap_or(Duration::MAX) / 4).clamp(CHECK_INTERVALS.start, CHECK_INTERVALS.end)
}

fn back_off(shared: &Shared) {
    let meter = shared.meters.of_acceptor();
    meter.count(Count::AcceptPauses);
    shared.peers.accept_paused.store(true, Relaxed);
    shared.lifetime.wait(BACK_OFF);
    shared.peers.accept_paused.store(false, Relaxed);
    meter.add(Count::AcceptPauseMicros, BACK_OFF.as_micros() as usize);
}

fn open_spare() -> Option<File> {
    File::open("/").ok()
}
