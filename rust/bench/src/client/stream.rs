//! TCP, TLS and Unix sockets, behind one stream that never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::certificate::HOST_NAME;

pub const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Endpoint {
    Tcp(SocketAddr),
    Tls(SocketAddr, Arc<ClientConfig>),
    Unix(PathBuf),
}

pub enum Stream {
    Tcp(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
    Unix(UnixStream),
}

impl Stream {
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let connect = |address| -> Result<TcpStream> {
            let socket = TcpStream::connect(address)?;
            socket.set_nodelay(true)?;
            Ok(socket)
        };
        Ok(match endpoint {
            Endpoint::Tcp(address) => {
                let socket = connect(address)?;
                socket.set_nonblocking(true)?;
                Self::Tcp(socket)
            }
            Endpoint::Tls(address, config) => {
                let mut socket = connect(address)?;
                let mut tls = ClientConnection::new(Arc::clone(config), HOST_NAME.try_into()?)?;
                socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
                tls.complete_io(&mut socket)?;
                socket.set_nonblocking(true)?;
                Self::Tls(Box::new(StreamOwned::new(tls, socket)))
            }
            Endpoint::Unix(path) => {
                let socket = UnixStream::connect(path)?;
                socket.set_nonblocking(true)?;
                Self::Unix(socket)
            }
        })
    }

    /// Takes all that has arrived, if `input` has room for it. `None` means that nothing has.
    pub fn receive(&mut self, input: &mut [u8]) -> io::Result<Option<usize>> {
        match self {
            Self::Tcp(socket) => unless_blocked(socket.read(input)),
            Self::Unix(socket) => unless_blocked(socket.read(input)),
            Self::Tls(tls) => {
                // A read gives one record at a time.
                let mut total = None;
                while let Some(bytes) = unless_blocked(tls.read(&mut input[total.unwrap_or(0)..]))?
                {
                    *total.get_or_insert(0) += bytes;
                    if bytes == 0 {
                        break;
                    }
                }
                Ok(total)
            }
        }
    }

    /// Sends as much of `output` as the socket takes, and returns how much that was.
    pub fn send(&mut self, output: &[u8]) -> io::Result<usize> {
        let writer: &mut dyn Write = match self {
            Self::Tcp(socket) => socket,
            Self::Unix(socket) => socket,
            Self::Tls(tls) => tls,
        };
        let mut sent = 0;
        while sent < output.len()
            && let Some(bytes @ 1..) = unless_blocked(writer.write(&output[sent..]))?
        {
            sent += bytes;
        }
        unless_blocked(writer.flush())?;
        Ok(sent)
    }
}

impl AsRawFd for Stream {
    fn as_raw_fd(&self) -> RawFd {
        match self {
            Self::Tcp(socket) => socket.as_raw_fd(),
            Self::Tls(tls) => tls.sock.as_raw_fd(),
            Self::Unix(socket) => socket.as_raw_fd(),
        }
    }
}

pub fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
