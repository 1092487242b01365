//! One client's turn: read once, run what has come, write once.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use memglass_journal::Origin;
use memglass_protocol::Need;
use memglass_store::{Key, Now};
use socket2::Socket;

use super::budget::ALLOWANCE_BYTES;
use super::inbox::{Claim, Inbox};
use super::outbox::Outbox;
use super::peers::{Activity, Peer};
use super::scratch::{self, Fresh, Scratch};
use super::tls::Tls;
use super::transport::Transport;
use super::watchdog::{Duty, Watchdog};
use crate::session::{Context, Pause, Session};
use crate::stats::Count;

/// A client on its way from the acceptor to a worker.
pub struct Arrival {
    pub socket: Socket,
    pub tls: Option<Box<Tls>>,
    pub origin: Origin,
    pub peer: Arc<Peer>,
}

/// When a connection wants its next turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    WhenReadable,
    WhenWritable,
    /// After the others that are ready.
    Soon,
    /// It waits for something that no poller announces: the budget, a plugin or events.
    Later,
    Never,
}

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
    pub fn new(Arrival { socket, tls, origin, peer }: Arrival, context: Context<'a>) -> Self {
        let budget = &context.shared.budget;
        Self {
            context,
            transport: Transport::new(socket, tls, context.meter, budget),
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
            self.outbox.flush(&mut self.transport)?;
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
            return self.transport.read(limit, scratch).map(Continue);
        }
        if !logged_in && self.inbox.len() >= ALLOWANCE_BYTES {
            return Err(io::Error::other("there is no room for so long a login"));
        }
        // The delay is ours.
        self.watchdog.forgive(Duty::Send);
        self.peer.set_active(shared.clock.now());
        Ok(Break(Next::Later))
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
                && budget.input.used() >= Claim::Modest.ceiling(budget)
        })
    }

    /// The key of what has just come, if that is one request on one key.
    #[inline]
    pub fn lone_key<'s>(&self, fresh: &'s [u8]) -> Option<Key<'s>> {
        self.session.lone_key(fresh, &self.context.shared.store).filter(|_| self.inbox.len() == 0)
    }

    /// Appends to `replies`, which is empty. After `Continue`, `send` must follow.
    #[inline]
    pub fn run(&mut self, fresh: &[u8], replies: &mut Vec<u8>, now: Now) -> ControlFlow<Next> {
        let wanted = if let Pause::Room(bytes) = self.pause { bytes } else { 0 };
        let Some(room) = self.outbox.room(wanted, &self.context.shared.budget, &self.transport)
        else {
            return Break(if self.transport.failed { Next::Never } else { Next::Later });
        };
        self.peer.set_active(now);
        self.peer.set_activity(Activity::Running);
        replies.reserve_exact(room);
        let input = self.inbox.joined_with(fresh);
        let (taken, pause) = self.session.run(input, replies, room, now, self.context);
        self.inbox.keep_rest(fresh, taken, matches!(pause, Pause::Input(_)));
        let finished = self.transport.ended && matches!(pause, Pause::Input(_) | Pause::Events);
        self.pause = if finished { Pause::Close } else { pause };
        if taken > 0 {
            self.watchdog.forgive(Duty::Send);
        }
        Continue(())
    }

    /// `records` has what TLS answered in `receive`.
    #[inline]
    pub fn send(&mut self, replies: &[u8], records: &mut Vec<u8>) -> io::Result<Next> {
        let Some(tls) = &mut self.transport.tls else {
            self.outbox.send(replies, &mut self.transport)?;
            return Ok(self.next());
        };
        let encrypted = tls.encrypt(replies, self.pause == Pause::Close, records);
        let sent = self.outbox.send(records, &mut self.transport);
        scratch::recycle(records);
        sent.and(encrypted.map_err(io::Error::other)).map(|()| self.next())
    }

    #[inline]
    fn next(&self) -> Next {
        let (activity, next) = match self.pause {
            _ if !self.outbox.is_empty() => (Activity::Sending, Next::WhenWritable),
            Pause::Close => (Activity::Waiting, Next::Never),
            Pause::Input(_) => (
                if self.inbox.len() > 0 { Activity::Receiving } else { Activity::Waiting },
                if self.transport.readable { Next::Soon } else { Next::WhenReadable },
            ),
            Pause::Yield | Pause::Room(_) => (Activity::Running, Next::Soon),
            Pause::Others => (Activity::Running, Next::Later),
            Pause::Events => (Activity::Following, Next::Later),
        };
        self.peer.set_activity(activity);
        next
    }

    /// Why it should be closed, if it has stalled or been idle for too long.
    pub fn overdue(&mut self, now: Now, instant: Instant) -> Option<&'static str> {
        let Context { shared, meter } = self.context;
        let owed = self.owed();
        let idle = matches!(self.pause, Pause::Input(_))
            && self.outbox.is_empty()
            && shared.settings.idle_timeout.is_some_and(|timeout| self.peer.idle(now) > timeout);
        let (count, cause) = match self.watchdog.check(owed, shared.settings.stall_timeout, instant)
        {
            Some(Duty::Send) => (Count::StalledUploads, "it stalled in the middle of a request"),
            Some(Duty::Read) => (Count::StalledReaders, "it stopped reading its replies"),
            None if idle => (Count::IdleKicks, "it was idle"),
            None => return None,
        };
        meter.count(count);
        Some(cause)
    }

    /// What the client must do to free our memory, and its progress in bytes.
    fn owed(&self) -> Option<(Duty, u64)> {
        let transport = &self.transport;
        let large = match self.pause {
            _ if self.session.is_following() => return None,
            _ if !self.outbox.is_empty() || matches!(self.pause, Pause::Room(_)) => {
                return transport.delivery_under_way().map(|bytes| (Duty::Read, bytes));
            }
            Pause::Input(Need::Bytes(len)) => len > ALLOWANCE_BYTES,
            Pause::Input(Need::Line { .. }) => self.inbox.len() >= ALLOWANCE_BYTES,
            _ => return None,
        };
        let unfinished = large || transport.tls.as_ref().is_some_and(|tls| tls.is_unfinished());
        unfinished.then_some((Duty::Send, transport.bytes_read))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.context.shared.peers.remove_client(&self.peer);
        self.context.shared.budget.note_freed();
    }
}
