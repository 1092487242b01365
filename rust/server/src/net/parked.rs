//! A connection that has no worker, during a live restart.

use socket2::Socket;

use super::tls::Tls;
use crate::peers::Place;
use crate::session::ParkedSession;

/// All that another worker needs in order to go on with a connection.
pub struct Parked {
    pub socket: Socket,
    /// It cannot pass to another program.
    pub tls: Option<Box<Tls>>,
    /// As `stats conns` shows it.
    pub listener: String,
    pub place: Place,
    pub conversation: Conversation,
}

/// Where a connection's exchange with its client stands.
#[derive(Default)]
pub struct Conversation {
    pub session: ParkedSession,
    /// Input that has been read and not run.
    pub unread: Vec<u8>,
    /// Output that is ready for the wire.
    pub unsent: Vec<u8>,
    /// The replies after that, which TLS has yet to encrypt.
    pub unencrypted: Vec<u8>,
    /// It is to be closed once its output is sent.
    pub is_over: bool,
}
