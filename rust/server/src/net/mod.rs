//! Sockets: accepting them, and moving bytes between them and sessions within a memory budget.

mod acceptor;
mod connection;
mod inbox;
mod listener;
mod mailbox;
mod outbox;
mod overflow;
mod parked;
mod scratch;
mod tls;
mod transport;
mod watchdog;
mod worker;

pub use acceptor::Acceptor;
pub use listener::Listener;
pub use mailbox::{Mailbox, Message, Rest};
pub use parked::{Conversation, Parked};
pub use worker::Worker;
