//! A listening socket, and the clients that it has accepted.

use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

use memglass_journal::WriterId;
use socket2::Socket;

use crate::peers::Endpoint;
use crate::settings::SettingsError;
use crate::shared::Shared;
use crate::source::Source;
use crate::sys;

/// A TCP or Unix socket that is listening.
pub struct Listener {
    pub socket: Socket,
    endpoint: Endpoint,
    tag: Option<WriterId>,
    tls: bool,
}

/// A client that has been neither admitted nor refused yet.
pub struct Accepted {
    pub socket: Socket,
    pub source: Source,
    pub listener: Endpoint,
    pub tag: Option<WriterId>,
    pub tls: bool,
}

impl Listener {
    /// Takes a socket that is already listening, and lists it for `stats conns`.
    pub fn new(socket: Socket, tag: Option<&str>, tls: bool, shared: &Shared) -> io::Result<Self> {
        if tls && shared.certificates.is_none() {
            return Err(io::Error::new(ErrorKind::InvalidInput, SettingsError::NoTls));
        }
        socket.set_nonblocking(true)?;
        let endpoint = local_endpoint(&socket)?;
        shared.peers.add_listener(socket.as_raw_fd(), endpoint.clone());
        let tag = tag.map(|tag| shared.store.writers().id(tag.as_bytes()));
        Ok(Self { socket, endpoint, tag, tls })
    }

    /// Its address and its tag, if `stats conns` shows it under this name.
    pub fn if_named(&self, name: &str) -> Option<(Endpoint, Option<WriterId>)> {
        (self.endpoint.to_string() == name).then(|| (self.endpoint.clone(), self.tag))
    }

    /// Takes the next client from the kernel's queue, without waiting.
    pub fn accept(&self) -> io::Result<Accepted> {
        let (socket, remote) = sys::accept(&self.socket)?;
        let set_up = Source::of(&socket, &remote).and_then(|source| {
            if let Source::Tcp { .. } = source {
                socket.set_tcp_nodelay(true)?;
                socket.set_keepalive(true)?;
            }
            Ok(source)
        });
        // These calls fail only if the client has already gone.
        let source = set_up.map_err(|_| ErrorKind::ConnectionAborted)?;
        let Self { tag, tls, .. } = *self;
        Ok(Accepted { socket, source, listener: self.endpoint.clone(), tag, tls })
    }
}

/// Our end of a socket.
pub fn local_endpoint(socket: &Socket) -> io::Result<Endpoint> {
    let local = socket.local_addr()?;
    let path = local.as_pathname().map(|path| path.to_string_lossy().escape_debug().to_string());
    Ok(local.as_socket().map_or(Endpoint::Unix(path.unwrap_or_default().into()), Endpoint::Tcp))
}
