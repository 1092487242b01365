//! One client's turn: read once, run what has come, write once.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use memglass_journal::{Failure, Origin, WriterId};
use memglass_protocol::Need;
use memglass_store::{Key, Now};
use socket2::Socket;

use super::inbox::{Inbox, InputClass};
use super::outbox::Outbox;
use super::parked::{Conversation, Parked};
use super::scratch::{Fresh, Scratch};
use super::tls::{MAX_PENDING_BYTES, Tls};
use super::transport::Transport;
use super::watchdog::{Awaited, Watchdog};
use crate::budget::{ALLOWANCE_BYTES, SCRATCH_BYTES, Shortage, Waiter};
use crate::counters::Count;
use crate::peers::{Activity, Closure, Peer};
use crate::session::{Context, Pause, Replies, Session, Within};
use crate::shared::Shared;
use crate::source::Source;

/// The least and the most between looks at whether a client has read enough for its next reply.
/// No poller announces that, so the wait grows with the time that it has taken.
const READER_WAIT_MS: (u32, u32) = (4, 1000);

/// A client on its way from the acceptor to a worker.
pub struct Arrival {
    pub socket: Socket,
    pub tls: Option<Box<Tls>>,
    pub peer: Arc<Peer>,
}

/// When a connection wants its next turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    WhenReadable,
    WhenWritable,
    /// Before the next poll. It has read only as much of a large value as shows that it is one.
    AtOnce,
    /// After the others that are ready.
    Soon,
    /// Or at the deadline. An event on its socket ends the wait too.
    WhenWoken(Within),
    Never,
}

/// A client's socket, buffers and session.
pub struct Connection<'a> {
    context: Context<'a>,
    /// Before the transport, so that it is dropped first.
    _listing: Listing<'a>,
    transport: Transport<'a>,
    peer: Arc<Peer>,
    session: Session<'a>,
    /// Why the session last stopped.
    pause: Pause,
    inbox: Inbox<'a>,
    outbox: Outbox<'a>,
    watchdog: Watchdog,
    /// From a turn that found no budget until the next.
    waiter: Option<Waiter<'a>>,
}

impl<'a> Connection<'a> {
    /// A connection that has not had a turn yet.
    pub fn new(Arrival { socket, tls, peer }: Arrival, waker: Waker, context: Context<'a>) -> Self {
        let origin = Origin::new(WriterId::NOBODY, Some(peer.source.address()), peer.descriptor);
        let budget = &context.shared.budget;
        Self {
            context,
            _listing: Listing(context.shared, peer.clone()),
            transport: Transport::new(socket, tls, context),
            peer,
            session: Session::new(origin, waker, context.shared),
            pause: Pause::ANY_INPUT,
            inbox: Inbox::new(budget),
            outbox: Outbox::new(budget),
            watchdog: Watchdog::default(),
            waiter: None,
        }
    }

    /// Before its first turn: goes on from where `park` has left off.
    pub fn resume(&mut self, conversation: Conversation) {
        let Conversation { session, unread, unsent, unencrypted, is_over } = conversation;
        self.session.resume(session, self.context.shared);
        self.session.take_login().inspect(|&user| self.peer.log_in(user));
        self.inbox.keep_rest(&unread, 0, false);
        self.outbox.resume(unsent, unencrypted, &self.transport);
        self.pause = if is_over { Pause::Close } else { Pause::Yield };
    }

    /// Between turns. `None` if it cannot go on elsewhere, and has been closed.
    pub fn park(self) -> Option<Parked> {
        let Self { _listing, transport, peer, session, mut inbox, outbox, .. } = self;
        drop(_listing);
        let (session, amendment) = session.park()?;
        inbox.keep_rest(&[], amendment.taken, false);
        let (unsent, mut unencrypted) = outbox.into_unsent();
        unencrypted.extend(amendment.reply);
        let (unread, is_over) =
            ([amendment.request, inbox.into_unread()].concat(), self.pause == Pause::Close);
        let conversation = Conversation { session, unread, unsent, unencrypted, is_over };
        let ((socket, tls), listener) = (transport.into_parts(), peer.listener.to_string());
        Some(Parked { socket, tls, listener, place: peer.place, conversation })
    }

    /// Whether its client has had every reply, and has not begun another request.
    pub fn is_between_requests(&mut self) -> bool {
        self.is_caught_up(self.pause)
            && self.inbox.len() + self.transport.unread_bytes() == 0
            && self.outbox.is_empty()
            && !self.transport.tls().is_some_and(|tls| tls.is_unfinished())
    }

    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    pub fn transport(&mut self) -> &mut Transport<'a> {
        &mut self.transport
    }

    /// A turn begins here. `Break` ends it; after `Continue`, `run` must follow.
    #[inline]
    pub fn receive(&mut self, scratch: &mut Scratch) -> io::Result<ControlFlow<Next, Fresh>> {
        let Context { shared, .. } = self.context;
        self.waiter = None;
        // A client that does not read gets nothing more run, which is what bounds its replies.
        if !self.outbox.is_empty() {
            // A wake-up may have come while it was waiting for its socket.
            if let Pause::Wait(_) = self.pause {
                self.pause = Pause::Yield;
            }
            let are_last = self.pause == Pause::Close;
            self.outbox.flush(are_last, &mut self.transport, &mut scratch.records)?;
            self.peer.set_active(shared.clock.now());
            return Ok(Break(self.next()));
        }
        let logged_in = !self.session.awaits_login();
        let need = match self.pause {
            Pause::Input(need) if self.transport.is_readable() => need,
            Pause::Wait(_) if self.has_input_to_take() => {
                return self.transport.read(ALLOWANCE_BYTES, scratch).map(Continue);
            }
            Pause::Input(_) | Pause::Close => return Ok(Break(self.next())),
            _ => return Ok(Continue(Fresh::NOTHING)),
        };
        let (budget, waker) = (&shared.budget, self.session.waker());
        let limit = self.inbox.readable_bytes(need, logged_in, budget, &self.transport, waker);
        match limit.and_then(|limit| self.check_room_for_a_record().map(|()| limit)) {
            Ok(limit) => {
                let Some(upload) = self.inbox.upload_for(need, &shared.store)? else {
                    return self.transport.read(limit, scratch).map(Continue);
                };
                let rest = self.transport.read_into(upload, limit, scratch)?;
                self.inbox.push(rest);
                Ok(self.after_upload_read(need))
            }
            Err(_) if !logged_in && self.inbox.len() >= ALLOWANCE_BYTES => {
                Err(io::Error::other("there is no room for so long a login"))
            }
            Err(shortage) => {
                self.waiter = Some(budget.input.wait(shortage, self.session.waker()));
                self.excuse_silence(shared.clock.now());
                Ok(Break(Next::WhenWoken(None)))
            }
        }
    }

    /// It is the server that makes the client wait, so this time is neither a stall nor idleness.
    fn excuse_silence(&mut self, now: Now) {
        self.watchdog.restart(Awaited::Upload);
        self.peer.set_active(now);
    }

    /// A follower ignores its input, and a read that waits for a fill must not hold any up.
    fn has_input_to_take(&self) -> bool {
        let awaits_fill = || self.session.awaits_fill() && !self.transport.has_ended();
        self.transport.is_readable() && (self.session.is_following() || awaits_fill())
    }

    /// Until a large value is whole, the session would only ask for the rest again. TLS may have
    /// records to send, though.
    fn after_upload_read(&mut self, need: Need) -> ControlFlow<Next, Fresh> {
        let transport = &self.transport;
        if self.inbox.len() >= need.bytes() || transport.has_ended() || transport.has_tls() {
            return Continue(Fresh::NOTHING);
        }
        self.inbox.charge_what_is_held();
        self.peer.set_active(self.context.shared.clock.now());
        Break(self.next())
    }

    /// A TLS record is decrypted whole, so a long one would outgrow the allowance. Only a
    /// connection that holds none of the budget waits here, or all could wait for one another.
    #[inline]
    fn check_room_for_a_record(&mut self) -> Result<(), Shortage> {
        let budget = &self.context.shared.budget;
        let below = || InputClass::Medium.ceiling(budget);
        let must_wait = self.transport.tls().is_some_and(|tls| {
            tls.pending_bytes() <= ALLOWANCE_BYTES
                && tls.pending_bytes() + tls.missing_bytes().unwrap_or(0) > ALLOWANCE_BYTES
                && !self.inbox.holds_budget()
                && budget.input.used() >= below()
        });
        if must_wait { Err(Shortage { bytes: MAX_PENDING_BYTES, below: below() }) } else { Ok(()) }
    }

    /// The key of what has just come, if that is one request on one key.
    #[inline]
    pub fn lone_key<'s>(&self, fresh: &'s [u8]) -> Option<Key<'s>> {
        self.session.lone_key(fresh, &self.context.shared.store).filter(|_| self.inbox.len() == 0)
    }

    /// Whether its next reply needs more room than an ordinary turn has.
    #[inline]
    pub fn awaits_long_reply(&self) -> bool {
        matches!(self.pause, Pause::Room(bytes) if bytes > SCRATCH_BYTES)
    }

    /// Appends to `replies`, which is empty. After `Continue`, they must be sent.
    #[inline]
    pub fn run(&mut self, fresh: &[u8], replies: &mut Replies, now: Now) -> ControlFlow<Next> {
        let wanted = if let Pause::Room(bytes) = self.pause { bytes } else { 0 };
        let room = match self.outbox.room(wanted, &self.context.shared.budget, &self.transport) {
            Ok(room) => room,
            Err(_) if self.transport.has_failed() => return Break(Next::Never),
            Err((shortage, may_read)) => return Break(self.await_room(shortage, may_read, now)),
        };
        self.peer.set_active(now);
        self.peer.set_activity(Activity::Running);
        if let Some(writer) = self.peer.take_new_writer()
            && self.session.review(writer, self.context.shared).is_break()
        {
            return Break(Next::Never);
        }
        // What a longer reply has beyond this is mostly pages.
        replies.bytes.reserve_exact(room.min(SCRATCH_BYTES));
        if let Some(pages) = self.inbox.take_pages() {
            self.session.supply(pages);
        }
        let input = self.inbox.joined_with(fresh);
        let (taken, pause) = self.session.run(input, replies, room, now, self.context);
        self.peer.set_requests(self.session.requests());
        self.session.take_login().inspect(|&user| self.peer.log_in(user));
        self.inbox.keep_rest(fresh, taken, matches!(pause, Pause::Input(_)));
        let finished = self.transport.has_ended() && self.is_caught_up(pause);
        self.pause = if finished { Pause::Close } else { pause };
        if taken > 0 {
            self.watchdog.restart(Awaited::Upload);
        }
        Continue(())
    }

    #[cold]
    fn await_room(&mut self, shortage: Shortage, may_read: bool, now: Now) -> Next {
        self.session.deny_room();
        self.waiter = Some(self.context.shared.budget.output.wait(shortage, self.session.waker()));
        let ms = (self.peer.idle(now) / 4).as_millis() as u32;
        Next::WhenWoken(may_read.then(|| ms.clamp(READER_WAIT_MS.0, READER_WAIT_MS.1)))
    }

    /// Whether it owes the client nothing more, unless input or events come.
    fn is_caught_up(&self, pause: Pause) -> bool {
        matches!(pause, Pause::Input(_))
            || matches!(pause, Pause::Wait(_)) && self.session.is_following()
    }

    /// `records` has what TLS answered in `receive`.
    #[inline]
    pub fn send(&mut self, replies: &Replies, records: &mut Vec<u8>) -> io::Result<Next> {
        if let Some(bytes) = replies.as_slice().filter(|_| !self.transport.has_tls()) {
            return self.send_bytes(bytes);
        }
        self.outbox.send(replies, self.pause == Pause::Close, &mut self.transport, records)?;
        Ok(self.next())
    }

    /// For replies in one piece, and without TLS.
    #[inline]
    pub fn send_bytes(&mut self, replies: &[u8]) -> io::Result<Next> {
        self.outbox.send_bytes(replies, &mut self.transport)?;
        Ok(self.next())
    }

    #[inline]
    fn next(&mut self) -> Next {
        let (activity, next) = match self.pause {
            _ if self.outbox.is_blocked() => (Activity::Sending, Next::WhenWritable),
            _ if !self.outbox.is_empty() => (Activity::Sending, Next::Soon),
            Pause::Close => (Activity::Waiting, Next::Never),
            Pause::Input(need)
                if self.transport.is_readable() && self.inbox.is_ready_for_pages(need) =>
            {
                (Activity::Receiving, Next::AtOnce)
            }
            Pause::Input(need) => (
                if self.inbox.len() > 0 { Activity::Receiving } else { Activity::Waiting },
                if self.transport.is_readable() { Next::Soon } else { self.await_input(need) },
            ),
            Pause::Yield | Pause::Room(_) => (Activity::Running, Next::Soon),
            Pause::Wait(within) => (
                if self.session.is_following() { Activity::Following } else { Activity::Running },
                if self.has_input_to_take() { Next::Soon } else { Next::WhenWoken(within) },
            ),
        };
        self.peer.set_activity(activity);
        next
    }

    #[inline]
    fn await_input(&mut self, need: Need) -> Next {
        // TLS may hold a part of the value already, and a Unix socket ignores the mark.
        if !self.transport.has_tls() && matches!(self.peer.source, Source::Tcp { .. }) {
            self.transport.await_bytes(self.inbox.awaited_bytes(need));
        }
        Next::WhenReadable
    }

    /// What becomes of `next` during a stop, when a connection does not wait for input or events.
    #[cold]
    pub fn next_while_stopping(&mut self, next: Next) -> Next {
        match self.pause {
            _ if !self.outbox.is_empty() => next,
            Pause::Input(_) if self.transport.finds_input_to_drain() => {
                if next == Next::WhenReadable { Next::Soon } else { next }
            }
            pause if pause == Pause::Close || self.is_caught_up(pause) => Next::Never,
            _ => next,
        }
    }

    /// Why it should be closed, if it has stalled or been idle for too long.
    pub fn overdue(&mut self, now: Now, instant: Instant) -> Option<&'static str> {
        let Context { shared, meter } = self.context;
        if let (Pause::Input(_), Some(_)) | (Pause::Wait(_), _) = (self.pause, &self.waiter)
            && self.outbox.is_empty()
        {
            self.excuse_silence(now);
            return None;
        }
        let awaited = self.awaited();
        // What a slow upload has sent is read now, so that it does not seem idle.
        self.transport.await_bytes(1);
        let idle = matches!(self.pause, Pause::Input(_))
            && self.outbox.is_empty()
            && shared.settings.idle_timeout.is_some_and(|timeout| self.peer.idle(now) > timeout);
        let stalled = self.watchdog.check(awaited, shared.settings.stall_timeout, instant);
        let (count, failure, cause) = match stalled {
            Some(Awaited::Upload) => (
                Count::StalledUploads,
                Failure::StalledUpload,
                "it stalled in the middle of a request",
            ),
            Some(Awaited::Reading) => {
                (Count::StalledReaders, Failure::StalledReader, "it stopped reading its replies")
            }
            None if idle => (Count::IdleKicks, Failure::Idle, "it was idle"),
            None => return None,
        };
        meter.count(count);
        if failure != Failure::Idle || !self.session.is_probe() {
            self.fail(failure, b"");
        }
        Some(cause)
    }

    /// Notes the error that it is about to be closed for.
    #[cold]
    pub fn note_error(&self, error: &io::Error) {
        if error.kind() == io::ErrorKind::InvalidData {
            self.fail(Failure::Tls, error.to_string().as_bytes());
        } else if self.pause != Pause::Close {
            self.note_end(Closure::Reset);
        }
    }

    /// Notes why it has ended, unless more is known than that.
    pub fn note_end(&self, otherwise: Closure) {
        let failure = self.session.last_failure().map(Closure::After);
        let probe = self.session.is_probe().then_some(Closure::Probe);
        self.peer.closure.get_or_init(|| failure.or(probe).unwrap_or(otherwise));
    }

    fn fail(&self, failure: Failure, detail: &[u8]) {
        let Shared { failures, clock, .. } = self.context.shared;
        failures.note(self.peer.origin(), failure, detail, clock.now());
        self.peer.closure.get_or_init(|| Closure::After(failure));
    }

    /// What the client must do to free our memory, and its progress in bytes.
    fn awaited(&mut self) -> Option<(Awaited, u64)> {
        let transport = &mut self.transport;
        let large = match self.pause {
            _ if self.session.is_following() => return None,
            _ if !self.outbox.is_empty() || matches!(self.pause, Pause::Room(_)) => {
                return transport.delivery_under_way().map(|bytes| (Awaited::Reading, bytes));
            }
            Pause::Input(Need::Bytes(len)) => len > ALLOWANCE_BYTES,
            Pause::Input(Need::Value { len, .. }) => len as usize > ALLOWANCE_BYTES,
            Pause::Input(Need::Line { .. }) => self.inbox.len() >= ALLOWANCE_BYTES,
            _ => return None,
        };
        let unfinished = large || transport.tls().is_some_and(|tls| tls.is_unfinished());
        unfinished.then(|| (Awaited::Upload, transport.bytes_arrived()))
    }
}

/// A connection's entry among the peers.
struct Listing<'a>(&'a Shared, Arc<Peer>);

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        self.0.peers.remove_client(&self.1);
        self.0.budget.note_freed();
    }
}
