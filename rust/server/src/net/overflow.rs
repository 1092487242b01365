//! Local clients that arrive when `-c` is used up, held until their first bytes show whether they
//! are one of the operator's commands.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use super::listener::Accepted;
use crate::sys;

/// The `memglass` commands send this as an argument of their first `version`, or under TLS as
/// their ALPN protocol, which the first message carries in clear.
const OPERATOR_MARK: &[u8] = b"memglass-operator";
/// How long a client that sends nothing waits for its refusal.
const MAX_WAIT: Duration = Duration::from_millis(200);
/// Past this many, the oldest is refused early. They use descriptors that `-c` does not count.
const MAX_WAITING: usize = 64;

/// What a client has turned out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Operator,
    Ordinary,
}

/// The clients that wait, oldest first, each with its deadline.
#[derive(Default)]
pub struct Overflow(VecDeque<(Accepted, Instant)>);

impl Overflow {
    /// Holds a client, whose first bytes will wake the poller.
    pub fn hold(&mut self, client: Accepted, registry: &Registry) {
        // If this fails, its bytes are still seen at the deadline.
        let source = &mut SourceFd(&client.socket.as_raw_fd());
        let _ = registry.register(source, Token(0), Interest::READABLE);
        self.0.push_back((client, Instant::now() + MAX_WAIT));
    }

    /// How long the poller may sleep.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.front().map(|(_, deadline)| deadline.saturating_duration_since(Instant::now()))
    }

    /// The oldest client, if it may not wait any longer.
    pub fn take_overdue(&mut self, registry: &Registry) -> Option<(Accepted, Kind)> {
        let (oldest, deadline) = self.0.front()?;
        if self.0.len() <= MAX_WAITING && Instant::now() < *deadline {
            return None;
        }
        let kind = kind_of(oldest).unwrap_or(Kind::Ordinary);
        Some((self.remove(0, registry)?, kind))
    }

    /// A client that has sent something, or has left.
    pub fn take_known(&mut self, registry: &Registry) -> Option<(Accepted, Kind)> {
        let mut clients = self.0.iter().enumerate();
        let (place, kind) = clients.find_map(|(at, (client, _))| Some((at, kind_of(client)?)))?;
        Some((self.remove(place, registry)?, kind))
    }

    fn remove(&mut self, place: usize, registry: &Registry) -> Option<Accepted> {
        let (client, _) = self.0.remove(place)?;
        let _ = registry.deregister(&mut SourceFd(&client.socket.as_raw_fd()));
        Some(client)
    }
}

/// `None` if the client has sent nothing yet.
fn kind_of(client: &Accepted) -> Option<Kind> {
    let mut buffer = [0; 4096];
    let sent = match sys::peek(&client.socket, &mut buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
        peeked => &buffer[..peeked.unwrap_or(0)],
    };
    let is_marked = if client.tls {
        memchr::memmem::find(sent, OPERATOR_MARK).is_some()
    } else {
        sent.strip_prefix(b"version ").is_some_and(|rest| rest.starts_with(OPERATOR_MARK))
    };
    Some(if is_marked { Kind::Operator } else { Kind::Ordinary })
}
