//! The thread that accepts clients, names them, and hands them to workers.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use memglass_journal::{Address, Origin, WriterId};
use memglass_protocol::error::TOO_MANY_CONNECTIONS;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use socket2::{SockAddr, Socket};

use super::connection::Arrival;
use super::tls::Tls;
use super::{Endpoint, Mailbox, Message, sys};
use crate::log::{Level, Throttle};
use crate::settings::SettingsError;
use crate::shared::Shared;
use crate::stats::Count;

/// The rest after an error that leaves the client in the queue, to be met again at once.
const PAUSE: Duration = Duration::from_millis(50);

pub struct Listener {
    socket: Socket,
    endpoint: Endpoint,
    tag: Option<WriterId>,
    tls: bool,
}

impl Listener {
    pub fn new(socket: Socket, tag: Option<&str>, tls: bool, shared: &Shared) -> io::Result<Self> {
        if tls && shared.certificates.is_none() {
            return Err(io::Error::new(ErrorKind::InvalidInput, SettingsError::NoTls));
        }
        socket.set_nonblocking(true)?;
        let local = socket.local_addr()?;
        let path =
            local.as_pathname().map(|path| path.to_string_lossy().escape_debug().to_string());
        let endpoint = local
            .as_socket()
            .map_or(Endpoint::Unix(path.unwrap_or_default().into()), Endpoint::Tcp);
        shared.peers.add_listener(socket.as_raw_fd(), endpoint.clone());
        let tag = tag.map(|tag| shared.store.writers.id(tag.as_bytes()));
        Ok(Self { socket, endpoint, tag, tls })
    }

    /// Sets a client's socket up, and finds its name and addresses.
    fn greet(
        &self,
        socket: &Socket,
        remote: &SockAddr,
        shared: &Shared,
    ) -> io::Result<(Origin, Endpoint)> {
        let (name, address, endpoint) = if let Some(remote) = remote.as_socket() {
            socket.set_tcp_nodelay(true)?;
            socket.set_keepalive(true)?;
            let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
            (remote.ip().to_string(), Address::Ip(remote), Endpoint::Tcp(remote))
        } else {
            let peer = sys::peer_credentials(socket)?;
            (format!("uid:{}", peer.uid), Address::Pid(peer.pid as u32), self.endpoint.clone())
        };
        // A stranger makes no events, and must not be able to use up the writers' names.
        let writer = match self.tag {
            _ if shared.users.must_log_in => WriterId::NOBODY,
            Some(tag) => tag,
            None => shared.store.writers.id(name.as_bytes()),
        };
        Ok((Origin::new(writer, Some(address), socket.as_raw_fd()), endpoint))
    }
}

pub struct Acceptor {
    poll: Poll,
    listeners: Vec<Listener>,
    workers: Vec<Mailbox>,
    /// A descriptor to give up when there are none, so that a client can still be told.
    spare: Option<File>,
    warnings: Throttle,
}

impl Acceptor {
    pub fn new(
        listeners: Vec<Listener>,
        workers: Vec<Mailbox>,
        shared: &Shared,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        shared.lifetime.wake_at_end(Arc::new(Waker::new(poll.registry(), Token(0))?));
        for listener in &listeners {
            let source = &mut SourceFd(&listener.socket.as_raw_fd());
            poll.registry().register(source, Token(0), Interest::READABLE)?;
        }
        Ok(Self { poll, listeners, workers, spare: open_spare(), warnings: Throttle::default() })
    }

    pub fn run(mut self, shared: &Shared) -> io::Result<()> {
        let mut events = Events::with_capacity(16);
        while !shared.lifetime.is_over() {
            // One from each in turn, so that a flood on one listener starves no other.
            let busy =
                (0..self.listeners.len()).filter(|&number| self.accept(number, shared)).count();
            if busy == 0 {
                super::worker::poll(&mut self.poll, &mut events, None)?;
            }
        }
        Ok(())
    }

    /// False if nobody was waiting.
    fn accept(&mut self, number: usize, shared: &Shared) -> bool {
        let listener = &self.listeners[number];
        let accept = || listener.socket.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        let mut warn = |line: std::fmt::Arguments| {
            if self.warnings.allows() {
                shared.log.write(Level::Warning, line);
            }
        };
        let limit = shared.settings.max_connections;
        let result = match accept() {
            Ok((socket, _)) if shared.peers.count() >= limit => {
                warn(format_args!("refusing clients: the limit of {limit} (-c) is reached"));
                refuse(socket, listener, shared);
                Ok(())
            }
            Ok((socket, remote)) => {
                // It fails only if the client has already gone.
                let _ = admit(socket, &remote, listener, &self.workers, shared);
                Ok(())
            }
            Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                self.spare = None;
                let refused = accept().map(|(socket, _)| {
                    warn(format_args!("refusing clients: {error}"));
                    refuse(socket, listener, shared);
                });
                self.spare = open_spare();
                refused
            }
            Err(error) => Err(error),
        };
        match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) if error.kind() != ErrorKind::ConnectionAborted => {
                warn(format_args!("cannot accept a client: {error}"));
                rest(shared);
            }
            _ => {}
        }
        true
    }
}

fn admit(
    socket: Socket,
    remote: &SockAddr,
    listener: &Listener,
    workers: &[Mailbox],
    shared: &Shared,
) -> io::Result<()> {
    let (origin, address) = listener.greet(&socket, remote, shared)?;
    let certificates = shared.certificates.as_ref().filter(|_| listener.tls);
    let tls = certificates.map(|certificates| Tls::new(certificates.config()).map(Box::new));
    let tls = tls.transpose().map_err(io::Error::other)?;
    shared.log.verbose(2, format_args!("{address} connected"));
    shared.meters.of_acceptor().count(Count::Connections);
    let ends = [address, listener.endpoint.clone()];
    let (peer, worker) =
        shared.peers.add_client(socket.as_raw_fd(), ends, workers.len(), shared.clock.now());
    workers[worker].post(Message::Serve(Arrival { socket, tls, origin, peer }));
    Ok(())
}

fn refuse(mut socket: Socket, listener: &Listener, shared: &Shared) {
    shared.meters.of_acceptor().count(Count::RejectedConnections);
    if !listener.tls {
        // Closing on unread input would reset the connection, and the client could miss the line.
        let _ = socket.read(&mut [0; 4096]);
        let line = format!("{}\r\n", TOO_MANY_CONNECTIONS.line);
        let _ = socket.send_with_flags(line.as_bytes(), libc::MSG_NOSIGNAL);
    }
}

fn rest(shared: &Shared) {
    let meter = shared.meters.of_acceptor();
    meter.count(Count::AcceptPauses);
    shared.peers.accept_paused.store(true, Relaxed);
    shared.lifetime.wait(PAUSE);
    shared.peers.accept_paused.store(false, Relaxed);
    meter.add(Count::AcceptPauseMicros, PAUSE.as_micros() as usize);
}

fn open_spare() -> Option<File> {
    File::open("/").ok()
}
