//! Sockets: accepting them, and moving bytes between them and sessions within a memory budget.

mod acceptor;
mod budget;
mod certificates;
mod connection;
mod inbox;
mod mailbox;
mod outbox;
mod peers;
mod scratch;
#[allow(unsafe_code)]
pub mod sys;
mod tls;
mod transport;
mod watchdog;
mod worker;

pub use acceptor::{Acceptor, Listener};
pub use budget::Budget;
pub use certificates::Certificates;
pub use mailbox::{Mailbox, Message};
pub use peers::{Endpoint, Peers};
pub use worker::Worker;
