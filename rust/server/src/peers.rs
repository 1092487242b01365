//! Who is connected: for the connection limit, the choice of a worker, `stats conns` and `clients`.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use memglass_insight::Usage;
use memglass_journal::{Failure, Origin, WriterId, Writers};
use memglass_store::Now;
use memglass_sync::Mutex;

use crate::source::Source;

/// A connection that has been silent for this long counts as idle.
const IDLE: Duration = Duration::from_secs(60);

/// One end of a connection, shown as memcached shows it.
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

/// What a connection is doing.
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

/// Whether a client counts against `-c`, or has a place that is kept for the operator's commands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Ordinary,
    Reserved,
}

/// Why a connection has ended.
#[derive(Clone, Copy)]
pub enum Closure {
    /// Its client had finished.
    ByClient,
    /// It named no key, as a health check or a monitor does not.
    Probe,
    /// It broke.
    Reset,
    /// The server closed it for this, or its last request failed so.
    After(Failure),
}

impl Closure {
    fn name(self) -> &'static str {
        match self {
            Self::ByClient => "by_client",
            Self::Probe => "probe",
            Self::Reset => "reset",
            Self::After(failure) => failure.name(),
        }
    }
}

/// What other threads may know of a connection.
pub struct Peer {
    pub descriptor: RawFd,
    pub source: Source,
    pub address: Endpoint,
    pub listener: Endpoint,
    /// Its listener's.
    pub tag: Option<WriterId>,
    pub worker: usize,
    pub place: Place,
    writer: Mutex<WriterId>,
    /// A turn that was under way when it was renamed goes on as this one.
    former_writer: Mutex<WriterId>,
    /// Then `writer` is its user, whatever a reload says.
    is_logged_in: AtomicBool,
    /// Whether the connection has yet to hear of `writer`, and to look at its rights again.
    renamed: AtomicBool,
    active_ms: AtomicU64,
    activity: AtomicU8,
    requests: AtomicU64,
    /// Only its worker may write `requests`, so a reset notes what to subtract.
    requests_at_reset: AtomicU64,
    pub closure: OnceLock<Closure>,
}

impl Peer {
    /// A client that has no worker and no name yet.
    pub fn new(
        descriptor: RawFd,
        source: Source,
        listener: Endpoint,
        tag: Option<WriterId>,
        place: Place,
        now: Now,
    ) -> Self {
        let address = match source {
            Source::Tcp { client, .. } => Endpoint::Tcp(client),
            Source::Unix { .. } => listener.clone(),
        };
        Self {
            descriptor,
            source,
            address,
            listener,
            tag,
            worker: 0,
            place,
            writer: WriterId::NOBODY.into(),
            former_writer: WriterId::NOBODY.into(),
            is_logged_in: false.into(),
            renamed: false.into(),
            active_ms: now.ms.into(),
            activity: (Activity::Waiting as u8).into(),
            requests: 0.into(),
            requests_at_reset: 0.into(),
            closure: OnceLock::new(),
        }
    }

    /// `choose` runs under a lock, so that of two threads the later sees the later `[writers]`.
    pub fn rename(&self, choose: impl FnOnce() -> WriterId) {
        let mut writer = self.writer.lock();
        if !self.is_logged_in.load(Relaxed) {
            *self.former_writer.lock() = std::mem::replace(&mut *writer, choose());
        }
        self.renamed.store(true, Relaxed);
    }

    /// Names it after the user that it has logged in as.
    pub fn log_in(&self, user: WriterId) {
        let mut writer = self.writer.lock();
        *self.former_writer.lock() = std::mem::replace(&mut *writer, user);
        self.is_logged_in.store(true, Relaxed);
    }

    /// The writer that it was last named as.
    pub fn writer(&self) -> WriterId {
        *self.writer.lock()
    }

    /// Where its requests come from.
    pub fn origin(&self) -> Origin {
        Origin::new(self.writer(), Some(self.source.address()), self.descriptor)
    }

    /// The writers that its requests may still count as.
    pub fn writers(&self) -> [WriterId; 2] {
        [self.writer(), *self.former_writer.lock()]
    }

    /// The writer, if it has been chosen since the last call.
    #[inline]
    pub fn take_new_writer(&self) -> Option<WriterId> {
        (self.renamed.load(Relaxed) && self.renamed.swap(false, Relaxed))
            .then(|| *self.writer.lock())
    }

    /// Notes that the connection has just been served.
    #[inline]
    pub fn set_active(&self, now: Now) {
        self.active_ms.store(now.ms, Relaxed);
    }

    /// Notes how many requests it has made in all.
    #[inline]
    pub fn set_requests(&self, requests: u64) {
        self.requests.store(requests, Relaxed);
    }

    fn usage(&self) -> Usage {
        let (in_all, at_reset) =
            (self.requests.load(Relaxed), self.requests_at_reset.load(Relaxed));
        Usage {
            opened: 1,
            requests: in_all.saturating_sub(at_reset),
            without_login: (in_all > 0 && !self.is_logged_in.load(Relaxed)).into(),
            closed: self.closure.get().map(|it| (it.name(), 1)).into_iter().collect(),
            ..Usage::default()
        }
    }

    /// The time since it was last served.
    pub fn idle(&self, now: Now) -> Duration {
        Duration::from_millis(now.ms.saturating_sub(self.active_ms.load(Relaxed)))
    }

    /// Notes what it is doing.
    #[inline]
    pub fn set_activity(&self, activity: Activity) {
        self.activity.store(activity as u8, Relaxed);
    }

    /// What it was last noted to be doing.
    pub fn activity(&self) -> Activity {
        Activity::ALL[usize::from(self.activity.load(Relaxed))]
    }
}

/// Every listener and client.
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
    /// Those in reserved places, oldest first.
    reserved: Vec<Arc<Peer>>,
    /// What the connections that have closed did. The number of writers is bounded.
    closed: HashMap<WriterId, Usage>,
}

impl Peers {
    /// Lists a listener, which stays listed for good.
    pub fn add_listener(&self, descriptor: RawFd, endpoint: Endpoint) {
        self.listeners.lock().push((descriptor, endpoint));
    }

    /// Lists a client, and assigns it to the one of the `workers` that has the fewest.
    pub fn add_client(&self, peer: Peer, workers: usize) -> Arc<Peer> {
        let Clients { by_descriptor, per_worker, reserved, .. } = &mut *self.clients.lock();
        per_worker.resize(workers, 0);
        let worker = (0..workers).min_by_key(|&worker| per_worker[worker]).unwrap_or(0);
        per_worker[worker] += 1;
        let peer = Arc::new(Peer { worker, ..peer });
        by_descriptor.insert(peer.descriptor, peer.clone());
        if peer.place == Place::Reserved {
            reserved.push(peer.clone());
        }
        peer
    }

    /// Before the socket is closed, since its number is then given to the next client.
    pub fn remove_client(&self, peer: &Peer) {
        let mut clients = self.clients.lock();
        clients.by_descriptor.remove(&peer.descriptor);
        clients.per_worker[peer.worker] -= 1;
        clients.reserved.retain(|other| other.descriptor != peer.descriptor);
        *clients.closed.entry(peer.writer()).or_default() += peer.usage();
    }

    /// Counts a client for which there was no room.
    pub fn count_refused(&self, writer: WriterId) {
        let closed = [(Failure::TooManyConnections.name(), 1)].into();
        *self.clients.lock().closed.entry(writer).or_default() +=
            Usage { closed, ..Usage::default() };
    }

    /// Each writer's connections. One counts wholly for the writer that it was last named as.
    pub fn usage(&self, now: Now) -> HashMap<WriterId, Usage> {
        let (mut usage, open) = {
            let clients = self.clients.lock();
            (clients.closed.clone(), clients.by_descriptor.values().cloned().collect::<Vec<_>>())
        };
        for peer in open {
            let idle = matches!(peer.activity(), Activity::Waiting) && peer.idle(now) >= IDLE;
            *usage.entry(peer.writer()).or_default() +=
                Usage { open: 1, idle: idle.into(), ..peer.usage() };
        }
        usage
    }

    /// Moves the past of the writers that `retire` returns to `other`, before a newcomer with one
    /// of their numbers can add to it.
    pub fn count_as_other(&self, retire: impl FnOnce() -> Vec<WriterId>) {
        let closed = &mut self.clients.lock().closed;
        for writer in retire() {
            if let Some(usage) = closed.remove(&writer) {
                *closed.entry(WriterId::OTHER).or_default() += usage;
            }
        }
    }

    /// Forgets closed connections, and the requests of open ones.
    pub fn reset_usage(&self) {
        let mut clients = self.clients.lock();
        clients.closed.clear();
        for peer in clients.by_descriptor.values() {
            peer.requests_at_reset.store(peer.requests.load(Relaxed), Relaxed);
        }
    }

    /// How many clients are connected.
    pub fn count(&self) -> usize {
        self.clients.lock().by_descriptor.len()
    }

    /// How many clients have this kind of place.
    pub fn count_in(&self, place: Place) -> usize {
        let clients = self.clients.lock();
        match place {
            Place::Ordinary => clients.by_descriptor.len() - clients.reserved.len(),
            Place::Reserved => clients.reserved.len(),
        }
    }

    /// The clients in reserved places, oldest first.
    pub fn reserved(&self) -> Vec<Arc<Peer>> {
        self.clients.lock().reserved.clone()
    }

    /// The address or process that has the most connections, with its writer's name, and how many.
    pub fn largest_holder(&self, writers: &Writers) -> Option<(String, usize)> {
        let mut counts = HashMap::<_, usize>::new();
        for peer in self.clients() {
            let holder = match peer.source {
                Source::Tcp { client, .. } => client.ip().to_string(),
                Source::Unix { pid, .. } => format!("pid {pid}"),
            };
            *counts.entry((holder, peer.writer())).or_default() += 1;
        }
        let ((holder, writer), count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        let described = match writers.names().get(writer).map(String::from_utf8_lossy) {
            Some(name) if name != holder => format!("{holder} ({})", name.escape_debug()),
            _ => holder,
        };
        Some((described, count))
    }

    /// Every listener, with its descriptor.
    pub fn listeners(&self) -> Vec<(RawFd, Endpoint)> {
        self.listeners.lock().clone()
    }

    /// Every client, in the order of their descriptors.
    pub fn clients(&self) -> Vec<Arc<Peer>> {
        self.clients.lock().by_descriptor.values().cloned().collect()
    }
}
