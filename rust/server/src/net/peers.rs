//! Who is connected: for the connection limit, the choice of a worker, and `stats conns`.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use memglass_store::Now;
use parking_lot::Mutex;

#[derive(Clone)]
pub enum Endpoint {
    Tcp(SocketAddr),
    /// The listener's path, escaped. A client has none of its own.
    Unix(Arc<str>),
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(SocketAddr::V4(address)) => write!(f, "tcp:{address}"),
            Self::Tcp(SocketAddr::V6(address)) => write!(f, "tcp6:{address}"),
            Self::Unix(path) => write!(f, "unix:{path}"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Activity {
    Waiting,
    Running,
    Receiving,
    Sending,
    Following,
}

impl Activity {
    const ALL: [Self; 5] =
        [Self::Waiting, Self::Running, Self::Receiving, Self::Sending, Self::Following];

    /// The nearest of memcached's states.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "conn_waiting",
            Self::Running => "conn_parse_cmd",
            Self::Receiving => "conn_nread",
            Self::Sending => "conn_mwrite",
            Self::Following => "conn_watch",
        }
    }
}

pub struct Peer {
    pub descriptor: RawFd,
    pub address: Endpoint,
    pub listener: Endpoint,
    worker: usize,
    active_ms: AtomicU64,
    activity: AtomicU8,
}

impl Peer {
    #[inline]
    pub fn set_active(&self, now: Now) {
        self.active_ms.store(now.ms, Relaxed);
    }

    pub fn idle(&self, now: Now) -> Duration {
        Duration::from_millis(now.ms.saturating_sub(self.active_ms.load(Relaxed)))
    }

    #[inline]
    pub fn set_activity(&self, activity: Activity) {
        self.activity.store(activity as u8, Relaxed);
    }

    pub fn activity(&self) -> Activity {
        Activity::ALL[usize::from(self.activity.load(Relaxed))]
    }
}

#[derive(Default)]
pub struct Peers {
    listeners: Mutex<Vec<(RawFd, Endpoint)>>,
    clients: Mutex<Clients>,
    pub accept_paused: AtomicBool,
}

#[derive(Default)]
struct Clients {
    by_descriptor: BTreeMap<RawFd, Arc<Peer>>,
    per_worker: Vec<usize>,
}

impl Peers {
    pub fn add_listener(&self, descriptor: RawFd, endpoint: Endpoint) {
        self.listeners.lock().push((descriptor, endpoint));
    }

    /// Returns the peer, and which of the `workers` has the fewest and so gets it.
    pub fn add_client(
        &self,
        descriptor: RawFd,
        [address, listener]: [Endpoint; 2],
        workers: usize,
        now: Now,
    ) -> (Arc<Peer>, usize) {
        let Clients { by_descriptor, per_worker } = &mut *self.clients.lock();
        per_worker.resize(workers, 0);
        let worker = (0..workers).min_by_key(|&worker| per_worker[worker]).unwrap_or(0);
        per_worker[worker] += 1;
        let (active_ms, activity) = (now.ms.into(), (Activity::Waiting as u8).into());
        let peer = Arc::new(Peer { descriptor, address, listener, worker, active_ms, activity });
        by_descriptor.insert(descriptor, peer.clone());
        (peer, worker)
    }

    /// Before the socket is closed, since its number is then given to the next client.
    pub fn remove_client(&self, peer: &Peer) {
        let mut clients = self.clients.lock();
        clients.by_descriptor.remove(&peer.descriptor);
        clients.per_worker[peer.worker] -= 1;
    }

    pub fn count(&self) -> usize {
        self.clients.lock().by_descriptor.len()
    }

    pub fn listeners(&self) -> Vec<(RawFd, Endpoint)> {
        self.listeners.lock().clone()
    }

    pub fn clients(&self) -> Vec<Arc<Peer>> {
        self.clients.lock().by_descriptor.values().cloned().collect()
    }
}
