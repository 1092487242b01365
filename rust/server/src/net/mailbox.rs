//! How other threads reach a worker.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{self, Wake};
use std::time::Duration;

use mio::{Events, Poll, Token, Waker};

use super::connection::Arrival;
use super::parked::Conversation;
use crate::peers::Peer;
use crate::shared::Shared;

/// The event that says that there is mail.
pub const MAIL: Token = Token(usize::MAX);

/// What a worker is asked to do.
pub enum Message {
    Serve(Arrival),
    /// Serve a client from before a live restart.
    Resume(Arrival, Box<Conversation>),
    /// What this connection waits for may have come.
    Wake(Arc<Bell>),
    /// Close this client, whose reserved place another needs.
    Disconnect(Arc<Peer>),
    /// It is time to look for clients that have stalled or are idle.
    Check,
    /// No more clients will come: run what has arrived, and end.
    Stop,
    /// No more clients will come: park every connection, and end.
    Rest(Rest),
    /// For tests of what follows a panic.
    Panic,
}

/// What a rest does with TLS connections, which can outlast a fork but not reach another program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    KeepingTls,
    ClosingTls,
}

/// A worker empties it at every poll, and the connection limit bounds the clients in it.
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

    /// For the connection that has this key in the worker.
    pub fn waker_for(&self, key: usize) -> task::Waker {
        Arc::new(Bell { key, mailbox: self.clone(), is_ringing: false.into() }).into()
    }
}

/// A connection's waker. However often it is woken, the mailbox holds one message for it.
pub struct Bell {
    key: usize,
    mailbox: Mailbox,
    is_ringing: AtomicBool,
}

impl Bell {
    /// Lets it ring again, and returns the key. A later connection may have that by now.
    pub fn answer(&self) -> usize {
        self.is_ringing.swap(false, AcqRel);
        self.key
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        if !self.is_ringing.swap(true, AcqRel) {
            self.mailbox.post(Message::Wake(self.clone()));
        }
    }
}

/// Waits for events. Being interrupted by a signal is no error.
pub fn poll(poll: &mut Poll, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
    match poll.poll(events, timeout) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        result => result,
    }
}
