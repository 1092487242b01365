//! Where a connection comes from, as far as the kernel can tell.

use std::io;
use std::net::SocketAddr;

use memglass_journal::Address;
use socket2::{SockAddr, Socket};

use crate::sys::{self, socket_owner};

/// The client's end of a connection.
#[derive(Clone, Copy)]
pub enum Source {
    Tcp { client: SocketAddr, server: SocketAddr },
    Unix { uid: u32, pid: u32 },
}

impl Source {
    /// Of a socket that was accepted from `remote`.
    pub fn of(socket: &Socket, remote: &SockAddr) -> io::Result<Self> {
        let canonical = |address: &SockAddr| {
            address.as_socket().map(|at| SocketAddr::new(at.ip().to_canonical(), at.port()))
        };
        Ok(match canonical(remote).zip(canonical(&socket.local_addr()?)) {
            Some((client, server)) => Self::Tcp { client, server },
            None => {
                let peer = sys::peer_credentials(socket)?;
                Self::Unix { uid: peer.uid, pid: peer.pid as u32 }
            }
        })
    }

    /// Whether the client runs on the server's own host.
    pub fn is_local(self) -> bool {
        match self {
            Self::Tcp { client, server } => client.ip().is_loopback() || client.ip() == server.ip(),
            Self::Unix { .. } => true,
        }
    }

    /// The user that a local client runs as.
    pub fn uid(self) -> io::Result<Option<u32>> {
        match self {
            Self::Tcp { client, server } if self.is_local() => socket_owner::uid(client, server),
            Self::Tcp { .. } => Ok(None),
            Self::Unix { uid, .. } => Ok(Some(uid)),
        }
    }

    /// The address that events show.
    pub fn address(self) -> Address {
        match self {
            Self::Tcp { client, .. } => Address::Ip(client),
            Self::Unix { pid, .. } => Address::Pid(pid),
        }
    }

    /// The writer's name for a client that nothing else names.
    pub fn default_name(self) -> String {
        match self {
            Self::Tcp { client, .. } => client.ip().to_string(),
            Self::Unix { uid, .. } => format!("uid:{uid}"),
        }
    }
}
