//! One client's turn: read once, run what has come, write once.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use memglass_journal::{Origin, WriterId};
use memglass_protocol::Need;
use memglass_store::{Key, Now, prefetch_whole};
use socket2::Socket;

use super::inbox::{Inbox, InputClass};
use super::outbox::Outbox;
use super::scratch::{Fresh, Scratch};
use super::tls::Tls;
use super::transport::Transport;
use super::watchdog::{Awaited, Watchdog};
use crate::budget::{ALLOWANCE_BYTES, SCRATCH_BYTES};
use crate::counters::Count;
use crate::peers::{Activity, Peer};
use crate::session::{Context, Pause, Replies, Session};
use crate::source::Source;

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
    /// It waits for something that no poller announces: the budget, the housekeeper or events.
    Later,
    Never,
}

/// A client's socket, buffers and session.
pub struct Connection<'a> {
    context: Context<'a>,
    pub transport: Transport<'a>,
    pub peer: Arc<Peer>,
    session: Session<'a>,
    /// Why the session last stopped.
    pause: Pause,
    inbox: Inbox<'a>,
    outbox: Outbox<'a>,
    watchdog: Watchdog,
}

impl<'a> Connection<'a> {
    /// A connection that has not had a turn yet.
    pub fn new(Arrival { socket, tls, peer }: Arrival, context: Context<'a>) -> Self {
        let origin = Origin::new(WriterId::NOBODY, Some(peer.source.address()), peer.descriptor);
        let budget = &context.shared.budget;
        Self {
            context,
            transport: Transport::new(socket, tls, context.meter, context.shared),
            peer,
            session: Session::new(origin, context.shared),
            pause: Pause::ANY_INPUT,
            inbox: Inbox::new(budget),
            outbox: Outbox::new(budget),
            watchdog: Watchdog::default(),
        }
    }

    /// A turn begins here. `Break` ends it; after `Continue`, `run` must follow.
    #[inline]
    pub fn receive(&mut self, scratch: &mut Scratch) -> io::Result<ControlFlow<Next, Fresh>> {
        let Context { shared, .. } = self.context;
        // A client that does not read gets nothing more run, which is what bounds its replies.
        if !self.outbox.is_empty() {
            let are_last = self.pause == Pause::Close;
            self.outbox.flush(are_last, &mut self.transport, &mut scratch.records)?;
            self.peer.set_active(shared.clock.now());
            return Ok(Break(self.next()));
        }
        let logged_in = !self.session.awaits_login();
        let limit = match self.pause {
            Pause::Input(need) if self.transport.readable => {
                let limit = self.inbox.readable_bytes(
                    need,
                    logged_in,
                    &shared.budget,
                    &self.transport.socket,
                );
                limit.filter(|_| !self.must_wait_for_a_record())
            }
            Pause::Events if self.transport.readable => Some(ALLOWANCE_BYTES),
            Pause::Input(_) | Pause::Close => return Ok(Break(self.next())),
            _ => return Ok(Continue(Fresh::NOTHING)),
        };
        if let Some(limit) = limit {
            // It arrives during the system call.
            prefetch_whole(&*self.peer);
            if let Pause::Input(need) = self.pause
                && let Some(upload) = self.inbox.upload_for(need, &shared.store)?
            {
                let rest = self.transport.read_into(upload, limit, scratch)?;
                self.inbox.push(rest);
                return Ok(self.after_upload_read(need));
            }
            return self.transport.read(limit, scratch).map(Continue);
        }
        if !logged_in && self.inbox.len() >= ALLOWANCE_BYTES {
            return Err(io::Error::other("there is no room for so long a login"));
        }
        // It is the server that makes the client wait, so this time does not count as a stall.
        self.watchdog.restart(Awaited::Upload);
        self.peer.set_active(shared.clock.now());
        Ok(Break(Next::Later))
    }

    /// Until a large value is whole, the session would only ask for the rest again. TLS may have
    /// records to send, though.
    fn after_upload_read(&mut self, need: Need) -> ControlFlow<Next, Fresh> {
        let Transport { ended, tls, .. } = &self.transport;
        if self.inbox.len() >= need.bytes() || *ended || tls.is_some() {
            return Continue(Fresh::NOTHING);
        }
        self.inbox.charge_what_is_held();
        self.peer.set_active(self.context.shared.clock.now());
        Break(self.next())
    }

    /// A TLS record is decrypted whole, so a long one would outgrow the allowance. Only a
    /// connection that holds none of the budget waits here, or all could wait for one another.
    #[inline]
    fn must_wait_for_a_record(&self) -> bool {
        let budget = &self.context.shared.budget;
        self.transport.tls.as_ref().is_some_and(|tls| {
            tls.pending_bytes() <= ALLOWANCE_BYTES
                && tls.pending_bytes() + tls.missing_bytes().unwrap_or(0) > ALLOWANCE_BYTES
                && !self.inbox.holds_budget()
                && budget.input.used() >= InputClass::Medium.ceiling(budget)
        })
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
        let Some(room) = self.outbox.room(wanted, &self.context.shared.budget, &self.transport)
        else {
            return Break(if self.transport.failed { Next::Never } else { Next::Later });
        };
        self.peer.set_active(now);
        self.peer.set_activity(Activity::Running);
        if let Some(writer) = self.peer.take_new_writer() {
            self.session.set_writer(writer);
        }
        // What a longer reply has beyond this is mostly pages.
        replies.bytes.reserve_exact(room.min(SCRATCH_BYTES));
        if let Some(pages) = self.inbox.take_pages() {
            self.session.supply(pages);
        }
        let input = self.inbox.joined_with(fresh);
        let writer = self.session.writer();
        let (taken, pause) = self.session.run(input, replies, room, now, self.context);
        self.peer.set_requests(self.session.requests());
        if self.session.writer() != writer {
            self.peer.rename(|| self.session.writer());
        }
        self.inbox.keep_rest(fresh, taken, matches!(pause, Pause::Input(_)));
        let finished = self.transport.ended && matches!(pause, Pause::Input(_) | Pause::Events);
        self.pause = if finished { Pause::Close } else { pause };
        if taken > 0 {
            self.watchdog.restart(Awaited::Upload);
        }
        Continue(())
    }

    /// `records` has what TLS answered in `receive`.
    #[inline]
    pub fn send(&mut self, replies: &Replies, records: &mut Vec<u8>) -> io::Result<Next> {
        if let Some(bytes) = replies.as_slice().filter(|_| self.transport.tls.is_none()) {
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
                if self.transport.readable && self.inbox.is_ready_for_pages(need) =>
            {
                (Activity::Receiving, Next::AtOnce)
            }
            Pause::Input(need) => (
                if self.inbox.len() > 0 { Activity::Receiving } else { Activity::Waiting },
                if self.transport.readable { Next::Soon } else { self.await_input(need) },
            ),
            Pause::Yield | Pause::Room(_) => (Activity::Running, Next::Soon),
            Pause::Task => (Activity::Running, Next::Later),
            Pause::Events => (Activity::Following, Next::Later),
        };
        self.peer.set_activity(activity);
        next
    }

    #[inline]
    fn await_input(&mut self, need: Need) -> Next {
        // TLS may hold a part of the value already, and a Unix socket ignores the mark.
        if self.transport.tls.is_none() && matches!(self.peer.source, Source::Tcp { .. }) {
            self.transport.await_bytes(self.inbox.awaited_bytes(need));
        }
        Next::WhenReadable
    }

    /// What becomes of `next` during a stop, when a connection does not wait for input or events.
    #[cold]
    pub fn next_while_stopping(&mut self, next: Next) -> Next {
        match self.pause {
            _ if !self.outbox.is_empty() => next,
            Pause::Input(_) if self.transport.has_input_to_drain() => {
                self.transport.readable = true;
                if next == Next::WhenReadable { Next::Soon } else { next }
            }
            Pause::Input(_) | Pause::Events | Pause::Close => Next::Never,
            Pause::Yield | Pause::Room(_) | Pause::Task => next,
        }
    }

    /// Why it should be closed, if it has stalled or been idle for too long.
    pub fn overdue(&mut self, now: Now, instant: Instant) -> Option<&'static str> {
        let Context { shared, meter } = self.context;
        let awaited = self.awaited();
        // What a slow upload has sent is read now, so that it does not seem idle.
        self.transport.await_bytes(1);
        let idle = matches!(self.pause, Pause::Input(_))
            && self.outbox.is_empty()
            && shared.settings.idle_timeout.is_some_and(|timeout| self.peer.idle(now) > timeout);
        let (count, cause) =
            match self.watchdog.check(awaited, shared.settings.stall_timeout, instant) {
                Some(Awaited::Upload) => {
                    (Count::StalledUploads, "it stalled in the middle of a request")
                }
                Some(Awaited::Reading) => (Count::StalledReaders, "it stopped reading its replies"),
                None if idle => (Count::IdleKicks, "it was idle"),
                None => return None,
            };
        meter.count(count);
        Some(cause)
    }

    /// What the client must do to free our memory, and its progress in bytes.
    fn awaited(&self) -> Option<(Awaited, u64)> {
        let transport = &self.transport;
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
        let unfinished = large || transport.tls.as_ref().is_some_and(|tls| tls.is_unfinished());
        unfinished.then(|| (Awaited::Upload, transport.bytes_arrived()))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.context.shared.peers.remove_client(&self.peer);
        self.context.shared.budget.note_freed();
    }
}
