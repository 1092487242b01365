//! What all of a server's threads see. A request writes to none of it but its own worker's meter.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use memglass_journal::{ReadFollowers, Subscriber};
use memglass_store::Store;
use memglass_sync::{Mutex, RwLock};

use crate::budget::Budget;
use crate::certificates::Certificates;
use crate::clock::Clock;
use crate::counters::{Meters, Prefixes};
use crate::lifetime::Lifetime;
use crate::log::Log;
use crate::peers::Peers;
use crate::settings::{Settings, SettingsError};
use crate::tasks::TaskQueue;
use crate::users::{Credentials, Users};
use crate::writers::WriterTable;

/// The state of one server.
pub struct Shared {
    pub settings: Settings,
    pub store: Store,
    pub clock: Clock,
    pub lifetime: Lifetime,
    pub log: Log,
    pub users: Users,
    /// `settings.writers`, as last reloaded.
    pub writer_table: RwLock<WriterTable>,
    pub certificates: Option<Certificates>,
    pub budget: Budget,
    pub peers: Peers,
    pub meters: Meters,
    pub prefixes: Prefixes,
    pub tasks: TaskQueue,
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
            clock,
            lifetime: Lifetime::default(),
            log: Log::new(settings.verbosity),
            users: Users::new(users),
            writer_table: RwLock::new(settings.writers.clone()),
            certificates: settings.tls.clone().map(Certificates::load).transpose()?,
            budget: Budget::new(&settings.store),
            peers: Peers::default(),
            meters: Meters::new(settings.store.threads),
            prefixes: Prefixes::new(
                settings.prefix_delimiter.is_some(),
                settings.prefix_delimiter(),
            ),
            tasks: TaskQueue::default(),
            plugins: Mutex::default(),
            followers: AtomicUsize::new(0),
            read_followers: ReadFollowers::default(),
            crawler_enabled: AtomicBool::new(true),
            settings,
        })
    }
}
