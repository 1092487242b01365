//! What all of a server's threads see. Unless it fails, a request writes only to its worker's meter.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use memglass_journal::{ReadFollowers, Subscriber};
use memglass_store::{Now, Store};
use memglass_sync::{Mutex, RwLock, Signal};
use ring::rand::{self, SystemRandom};

use crate::arrivals::Arrivals;
use crate::budget::Budget;
use crate::certificates::Certificates;
use crate::clock::Clock;
use crate::counters::{Meters, Prefixes};
use crate::failures::Failures;
use crate::lifetime::Lifetime;
use crate::log::Log;
use crate::peers::Peers;
use crate::scans::Scans;
use crate::settings::{Settings, SettingsError};
use crate::spare_buffers::SpareBuffers;
use crate::tasks::TaskQueue;
use crate::users::{Credentials, Users};
use crate::writers::WriterTable;

/// The state of one server.
pub struct Shared {
    /// Tells this run of this server from any other, whatever address it is reached at.
    pub instance: u64,
    /// The child of a live restart reports its parent's, which is the one to signal.
    pub pid: u32,
    pub settings: Settings,
    pub store: Store,
    pub arrivals: Arrivals,
    pub scans: Scans,
    pub clock: Clock,
    pub lifetime: Lifetime,
    pub log: Log,
    pub users: Users,
    /// `settings.writers`, as last reloaded.
    pub writer_table: RwLock<WriterTable>,
    pub certificates: Option<Certificates>,
    pub budget: Budget,
    pub spare_buffers: SpareBuffers,
    pub peers: Peers,
    pub failures: Failures,
    pub meters: Meters,
    /// The monotonic millisecond from which the counters count.
    pub reset_ms: AtomicU64,
    pub prefixes: Prefixes,
    pub tasks: TaskQueue,
    /// Has the housekeeper begin its next round at once.
    pub housekeeping: Signal,
    pub plugins: Mutex<Vec<Arc<Subscriber>>>,
    /// Connections in `watch` or `tail`.
    pub followers: AtomicUsize,
    /// Those of them that follow reads.
    pub read_followers: ReadFollowers,
    /// What `lru_crawler` last asked for. Tools read it back, but expiry is always on.
    pub crawler_enabled: AtomicBool,
}

impl Shared {
    /// Makes the store and reads the TLS files.
    pub fn new(settings: Settings, users: &[Credentials]) -> Result<Self, SettingsError> {
        let clock = Clock::new();
        Ok(Self {
            store: Store::new(settings.store.clone(), clock.now())?,
            instance: random_number(),
            arrivals: Arrivals::default(),
            scans: Scans::default(),
            pid: std::process::id(),
            clock,
            lifetime: Lifetime::default(),
            log: Log::new(settings.verbosity),
            users: Users::new(users, &settings),
            writer_table: RwLock::new(settings.writers.clone()),
            certificates: settings.tls.clone().map(Certificates::load).transpose()?,
            budget: Budget::new(&settings.store),
            spare_buffers: SpareBuffers::default(),
            peers: Peers::default(),
            failures: Failures::default(),
            meters: Meters::new(settings.store.threads),
            reset_ms: Now::START_MS.into(),
            prefixes: Prefixes::new(
                settings.prefix_delimiter.is_some(),
                settings.prefix_delimiter(),
            ),
            tasks: TaskQueue::default(),
            housekeeping: Signal::default(),
            plugins: Mutex::default(),
            followers: AtomicUsize::new(0),
            read_followers: ReadFollowers::default(),
            crawler_enabled: AtomicBool::new(true),
            settings,
        })
    }
}

/// From the system, since forked processes would share the state of any generator of ours.
fn random_number() -> u64 {
    let bytes = rand::generate(&SystemRandom::new()).expect("the system has random numbers");
    u64::from_le_bytes(bytes.expose())
}
