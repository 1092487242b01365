//! A server without sockets or threads, for tests and the fuzzer.

use std::task::Waker;

use memglass_journal::Origin;
use memglass_store::Now;

use crate::optimizer;
use crate::session::{Context, Pause, Replies, Session};
use crate::settings::{Settings, SettingsError};
use crate::shared::Shared;
use crate::users::Credentials;

/// A store and its settings, which clients reach by function calls.
pub struct OfflineServer(Shared);

/// One session with an `OfflineServer`.
pub struct OfflineClient<'a> {
    context: Context<'a>,
    session: Session<'a>,
    unread: Vec<u8>,
    out: Replies,
    /// How many bytes of reply fit in one turn, unless a single reply needs more.
    pub room: usize,
    /// Whether the server has closed the connection.
    closed: bool,
}

impl OfflineServer {
    /// Without users, nobody logs in.
    pub fn new(settings: Settings, users: &[Credentials]) -> Result<Self, SettingsError> {
        Shared::new(settings, users).map(Self)
    }

    /// Does all that the background threads would.
    pub fn catch_up(&self, now: Now) {
        let store = &self.0.store;
        while store.optimize(now) | store.compress(now) {}
        store.sweep(now, || true);
        store.shrink(now, || true);
        store.catch_up(now);
    }

    /// Opens a session under this writer's name.
    pub fn connect(&self, writer: &str) -> OfflineClient<'_> {
        let shared = &self.0;
        let origin = Origin::new(shared.store.writers().id(writer.as_bytes()), None, -1);
        OfflineClient {
            context: Context::new(shared, 0),
            session: Session::new(origin, Waker::noop().clone(), shared),
            unread: Vec::new(),
            out: Replies::default(),
            room: 256 << 10,
            closed: false,
        }
    }
}

impl OfflineClient<'_> {
    /// Runs all that can be run once `bytes` have arrived, and appends the replies.
    pub fn send(&mut self, bytes: &[u8], now: Now, replies: &mut Vec<u8>) {
        self.unread.extend_from_slice(bytes);
        let (mut start, mut room) = (0, self.room);
        while !self.closed {
            let input = &self.unread[start..];
            let (taken, pause) = self.session.run(input, &mut self.out, room, now, self.context);
            assert!(self.out.len() <= room, "a turn overran its room");
            self.out.pieces(0..room).for_each(|piece| replies.extend_from_slice(piece));
            self.out.bytes.clear();
            self.out.splices.clear();
            (start, room) = (start + taken, self.room);
            match pause {
                Pause::Wait(_) if optimizer::run_task(self.context.shared, || now) => {}
                Pause::Input(_) | Pause::Wait(_) => break,
                Pause::Yield => {}
                Pause::Room(bytes) => room = bytes,
                Pause::Close => self.closed = true,
            }
        }
        self.unread.drain(..start);
    }
}
