//! One client's turn: read once, run what has come, write once.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use memglass_protocol::Need;
use memglass_store::{Now, Origin};
use socket2::Socket;

use super::budget::ALLOWANCE_BYTES;
use super::inbox::Inbox;
use super::outbox::Outbox;
use super::peers::{Activity, Peer};
use super::tls::{RECORD_BYTES, Tls};
use super::transport::{Scratch, Transport};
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
        // A record is decrypted whole, however little was asked for.
        let allowance = ALLOWANCE_BYTES + if tls.is_some() { RECORD_BYTES } else { 0 };
        Self {
            context,
            transport: Transport::new(socket, tls, context.meter),
            peer,
            session: Session::new(origin, context.shared),
            pause: Pause::ANY_INPUT,
            inbox: Inbox::new(budget, allowance),
            outbox: Outbox::new(budget),
            watchdog: Watchdog::default(),
        }
    }

    #[inline]
    pub fn take_turn(&mut self, scratch: &mut Scratch) -> io::Result<Next> {
        let Context { shared, .. } = self.context;
        // A client that does not read gets nothing more run, which is what bounds its replies.
        if !self.outbox.is_empty() {
            self.outbox.flush(&mut self.transport)?;
            self.peer.set_active(shared.clock.now());
            return Ok(self.next());
        }
        let (mut read_limit, mut wanted_room) = (0, 0);
        match self.pause {
            Pause::Input(_) if !self.transport.readable => return Ok(self.next()),
            Pause::Input(need) => {
                let logged_in = !self.session.awaits_login();
                let Some(limit) = self.inbox.readable_bytes(need, logged_in, &shared.budget) else {
                    // The delay is ours. A stranger gets no promise, so its time runs on.
                    if logged_in {
                        self.watchdog.forgive(Duty::Send);
                        self.peer.set_active(shared.clock.now());
                    }
                    return Ok(Next::Later);
                };
                read_limit = limit;
            }
            Pause::Events if self.transport.readable => read_limit = ALLOWANCE_BYTES,
            Pause::Room(bytes) => wanted_room = bytes,
            Pause::Close => return Ok(Next::Never),
            Pause::Events | Pause::Yield | Pause::Others => {}
        }
        let Some(room) = self.outbox.room(wanted_room, &shared.budget, &self.transport) else {
            return Ok(if self.transport.failed { Next::Never } else { Next::Later });
        };
        let fresh = match read_limit {
            0 => &[],
            _ => self.transport.read(read_limit, &mut scratch.input, &mut scratch.records)?,
        };
        self.run(fresh, &mut scratch.replies, room);
        self.send(scratch)?;
        Ok(self.next())
    }

    #[inline]
    fn run(&mut self, fresh: &[u8], replies: &mut Vec<u8>, room: usize) {
        // After the read, so that no request is dated before it was sent.
        let now = self.context.shared.clock.now();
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
    }

    #[inline]
    fn send(&mut self, Scratch { replies, records, .. }: &mut Scratch) -> io::Result<()> {
        let Some(tls) = &mut self.transport.tls else {
            return self.outbox.send(replies, &mut self.transport);
        };
        let encrypted = tls.encrypt(replies, self.pause == Pause::Close, records);
        Outbox::recycle(replies);
        self.outbox.send(records, &mut self.transport)?;
        encrypted.map_err(io::Error::other)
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
