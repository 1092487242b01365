//! How other threads reach a worker.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use mio::{Poll, Token, Waker};

use super::connection::Arrival;
use crate::shared::Shared;

/// The event that says that there is mail.
pub const MAIL: Token = Token(usize::MAX);

pub enum Message {
    Serve(Arrival),
    Panic,
}

/// The connection limit bounds what can wait in it.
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
}
