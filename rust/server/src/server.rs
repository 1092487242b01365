//! A server from construction to stop.

mod spiller;
mod threads;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use memglass_journal::{Filter, Overflow, Subscriber};
use memglass_protocol::StatsGroup;
use memglass_store::{Now, Rule, Store, View};
use memglass_sync::Mutex;

use self::threads::{Equipment, Threads};
use crate::arrivals::{Progress, Sender, Stage};
use crate::certificates::Certificates;
use crate::log::Level;
use crate::net::{Listener, Message, Parked, Rest};
use crate::settings::{Settings, SettingsError, WarmSettings};
use crate::shared::Shared;
use crate::stats::{self, Fields};
use crate::users::Credentials;
use crate::warming::{Node, Source};
use crate::{memory_limit, naming};

/// A thread panicked, and the server stopped rather than serve what may be damaged.
#[derive(Debug, thiserror::Error)]
#[error("the server stopped after a panic in {0}")]
pub struct Panic(String);

/// A cache and the threads that serve it. Dropping it stops it.
pub struct Server {
    shared: Arc<Shared>,
    threads: Mutex<Threads>,
    equipment: Mutex<Equipment>,
    /// A reload that leaves this setting alone does not undo a client's `cache_memlimit`.
    configured_memory: Mutex<usize>,
}

impl Server {
    /// Without users, nobody logs in. No thread runs yet.
    pub fn new(settings: Settings, users: &[Credentials]) -> Result<Self, SettingsError> {
        let configured_memory = settings.store.memory_bytes.into();
        let shared = Arc::new(Shared::new(settings, users)?);
        let (threads, equipment) = Default::default();
        Ok(Self { shared, threads, equipment, configured_memory })
    }

    /// Before `start`. The socket, TCP or Unix, is already listening.
    pub fn listen(&self, socket: OwnedFd, tag: Option<&str>, tls: bool) -> io::Result<()> {
        let listener = Listener::new(socket.into(), tag, tls, &self.shared)?;
        self.equipment.lock().listeners.push(listener);
        Ok(())
    }

    /// Once, before `subscribe`. Events that must wait and do not fit their queue go to this file.
    pub fn spill_to(&self, file: File, max_bytes: u64) {
        let spill = spiller::new_spill(&self.shared, file, max_bytes);
        self.equipment.lock().spill = Some(Arc::new(spill));
    }

    /// A queue for a plugin or the audit log, which `stats` reports on.
    pub fn subscribe(
        &self,
        name: String,
        filter: Filter,
        queue_bytes: usize,
        overflow: Overflow,
    ) -> Arc<Subscriber> {
        let subscriber = Arc::new(Subscriber::new(name, filter, queue_bytes, overflow));
        if let Some(spill) = &self.equipment.lock().spill {
            spill.add(subscriber.clone());
        }
        self.shared.store.subscribe(&subscriber);
        self.shared.plugins.lock().push(subscriber.clone());
        subscriber
    }

    /// Starts the threads, and so begins to serve.
    pub fn start(&self) -> io::Result<()> {
        self.threads.lock().start(&self.shared, &mut self.equipment.lock())
    }

    /// Whether serving ends in time: by `stop`, the `shutdown` command or a panic.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.shared.lifetime.wait(timeout)
    }

    /// Runs the requests that have arrived, ends every thread and closes every socket. The cache
    /// stays, to be saved.
    pub fn stop(&self) -> Result<(), Panic> {
        self.threads.lock().stop(&self.shared);
        *self.equipment.lock() = Equipment::default();
        self.shared.lifetime.panic.get().cloned().map_or(Ok(()), |cause| Err(Panic(cause)))
    }

    /// Applies the settings that Python's model lists as `RELOADABLE`, and replaces the users.
    /// All that can fail comes first, so that after an error nothing has changed.
    pub fn reload(&self, settings: &Settings, users: &[Credentials]) -> Result<(), SettingsError> {
        self.shared.users.can_replace_with(users)?;
        if self.shared.certificates.is_some() != settings.tls.is_some() {
            return Err(SettingsError::TlsSwitched);
        }
        let certificates = settings.tls.clone().map(Certificates::load).transpose()?;
        let (mut configured, wanted) = (self.configured_memory.lock(), settings.store.memory_bytes);
        if *configured != wanted {
            memory_limit::set(&self.shared, wanted, "a reload", self.now())?;
            *configured = wanted;
        }
        if let Some((in_force, fresh)) = self.shared.certificates.as_ref().zip(certificates) {
            in_force.replace(fresh);
        }
        self.shared.users.replace_with(users, settings);
        self.shared.store.set_expected(&settings.store.expected);
        self.shared.store.set_families(settings.store.families.clone());
        self.shared.writer_table.write().clone_from(&settings.writers);
        // A rule may name the address of a client that has had to go by `other` so far.
        for name in settings.store.rules.iter().flat_map(Rule::names) {
            self.shared.store.writers().id(name.as_bytes());
        }
        for peer in self.shared.peers.clients() {
            naming::name(&peer, &self.shared);
        }
        self.shared.store.set_rules(settings.store.rules.clone(), self.now());
        Ok(())
    }

    /// The cache, for loading and saving a snapshot.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// The time on the cache's clock.
    pub fn now(&self) -> Now {
        self.shared.clock.now()
    }

    /// `None` for a group that is a command, not a report.
    pub fn stats(&self, group: StatsGroup) -> Option<Fields> {
        stats::report(&self.shared, &View::default(), group, self.now())
    }

    /// Removes and returns the lines that have been logged.
    pub fn take_log(&self) -> Vec<(Level, String)> {
        self.shared.log.take()
    }

    /// Moves the clock and removes what has expired. False if the clock cannot go that far.
    pub fn advance(&self, by: Duration) -> bool {
        let moved = self.shared.clock.advance(by);
        self.shared.store.sweep(self.now(), || true);
        moved
    }

    /// To test what follows a panic.
    pub fn panic_in_worker(&self) {
        if let Some(mailbox) = self.threads.lock().mailboxes.first() {
            mailbox.post(Message::Panic);
        }
    }

    /// Before `start`. It reads the TLS files, but connects only once the server serves.
    pub fn warm_from_node(&self, settings: WarmSettings) -> Result<(), SettingsError> {
        let progress = Progress::new(settings.name.clone(), 0);
        self.warm_from(Box::new(Node::new(settings)?), Sender::Node, progress);
        Ok(())
    }

    /// Whether a source has items that are yet to be copied.
    pub fn is_copying(&self) -> bool {
        self.shared.arrivals.stage() == Some(Stage::Copying)
    }

    /// Makes new dumps and deletions by pattern wait, or lets them run. Returns how many are running.
    pub fn bar_scans(&self, on: bool) -> usize {
        self.shared.scans.bar(on)
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.shared
    }

    /// Before `start`.
    pub(crate) fn warm_from(&self, source: Box<dyn Source>, sender: Sender, progress: Progress) {
        self.shared.arrivals.begin(sender, progress, &self.shared.settings);
        self.equipment.lock().source = Some(source);
    }

    /// Ends every thread between requests, until the next `start`. False if serving is over.
    pub(crate) fn rest(&self, rest: Rest) -> bool {
        self.threads.lock().rest(&self.shared, rest, &mut self.equipment.lock());
        // A parked connection keeps none of its reads. After a panic, a shard's lock is poisoned.
        if self.shared.lifetime.panic.get().is_none() {
            let (store, now) = (self.store(), self.now());
            store.note_forgotten_reads(store.fill_horizon_ms(now), now);
        }
        self.shared.lifetime.renew()
    }

    /// At rest: closes the listeners, and gives up the clients.
    pub(crate) fn vacate(&self) -> Vec<Parked> {
        std::mem::take(&mut *self.equipment.lock()).clients
    }

    /// Before `start`: takes a client that another server has given up.
    pub(crate) fn adopt(&self, client: Parked) {
        self.equipment.lock().clients.push(client);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
