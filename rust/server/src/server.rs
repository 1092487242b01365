//! A server from construction to stop, and its threads.

mod spiller;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use memglass_journal::{Filter, Overflow, Spill, Subscriber};
use memglass_protocol::StatsGroup;
use memglass_store::{Now, Store};
use memglass_sync::Mutex;
use memglass_sync::panic_message;

use crate::certificates::Certificates;
use crate::log::Level;
use crate::net::{Acceptor, Listener, Mailbox, Message, Worker};
use crate::settings::{Settings, SettingsError};
use crate::shared::Shared;
use crate::stats::{self, Fields};
use crate::users::Credentials;
use crate::{housekeeper, memory_limit, name_collector, naming, optimizer};

/// A thread panicked, and the server stopped rather than serve what may be damaged.
#[derive(Debug, thiserror::Error)]
#[error("the server stopped after a panic in {0}")]
pub struct Panic(String);

/// A cache and the threads that serve it. Dropping it stops it.
pub struct Server {
    shared: Arc<Shared>,
    parts: Mutex<Parts>,
    /// A reload that leaves this setting alone does not undo a client's `cache_memlimit`.
    configured_memory: Mutex<usize>,
}

#[derive(Default)]
struct Parts {
    /// Until the acceptor takes them.
    listeners: Vec<Listener>,
    mailboxes: Vec<Mailbox>,
    threads: Vec<JoinHandle<()>>,
    /// Its thread outlasts the others, whose last events it may have to take.
    spill: Option<(Arc<Spill>, JoinHandle<()>)>,
}

impl Server {
    /// Without users, nobody logs in. No thread runs yet.
    pub fn new(settings: Settings, users: &[Credentials]) -> Result<Self, SettingsError> {
        let configured_memory = settings.store.memory_bytes.into();
        let shared = Arc::new(Shared::new(settings, users)?);
        Ok(Self { shared, parts: Mutex::default(), configured_memory })
    }

    /// Before `start`. The socket, TCP or Unix, is already listening.
    pub fn listen(&self, socket: OwnedFd, tag: Option<&str>, tls: bool) -> io::Result<()> {
        let listener = Listener::new(socket.into(), tag, tls, &self.shared)?;
        self.parts.lock().listeners.push(listener);
        Ok(())
    }

    /// Once, before `subscribe`. Events that must wait and do not fit their queue go to this file.
    pub fn spill_to(&self, file: File, max_bytes: u64) -> io::Result<()> {
        let spill = Arc::new(spiller::new_spill(&self.shared, file, max_bytes));
        let for_thread = spill.clone();
        let thread = self.spawn("spill".into(), move |shared| {
            spiller::run(shared, &for_thread);
            Ok(())
        })?;
        self.parts.lock().spill = Some((spill, thread));
        Ok(())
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
        if let Some((spill, _)) = &self.parts.lock().spill {
            spill.add(subscriber.clone());
        }
        self.shared.store.subscribe(&subscriber);
        self.shared.plugins.lock().push(subscriber.clone());
        subscriber
    }

    /// Starts the threads, and so begins to serve.
    pub fn start(&self) -> io::Result<()> {
        let mut parts = self.parts.lock();
        let Parts { listeners, mailboxes, threads, .. } = &mut *parts;
        let workers = (0..self.shared.settings.store.threads).map(|_| Mailbox::new(&self.shared));
        let workers = workers.collect::<io::Result<Vec<_>>>()?;
        mailboxes.extend(workers.iter().map(|(mailbox, ..)| mailbox.clone()));
        // It is made first, because it is what ends the workers, also if the start fails.
        let acceptor = Acceptor::new(std::mem::take(listeners), mailboxes.clone(), &self.shared)?;
        for (number, (mailbox, poll, messages)) in workers.into_iter().enumerate() {
            threads.push(self.spawn(format!("worker {number}"), move |shared| {
                Worker::new(shared, number, poll, mailbox).run(&messages)
            })?);
        }
        threads.push(self.spawn("acceptor".into(), |shared| acceptor.run(shared))?);
        for (name, run) in [
            ("housekeeper", housekeeper::run as fn(&Shared)),
            ("optimizer", optimizer::run),
            ("name collector", name_collector::run),
        ] {
            threads.push(self.spawn(name.into(), move |shared| {
                run(shared);
                Ok(())
            })?);
        }
        Ok(())
    }

    /// Whether serving ends in time: by `stop`, the `shutdown` command or a panic.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.shared.lifetime.wait(timeout)
    }

    /// Runs the requests that have arrived, ends every thread and closes every socket. The cache
    /// stays, to be saved.
    pub fn stop(&self) -> Result<(), Panic> {
        let lifetime = &self.shared.lifetime;
        let mut parts = self.parts.lock();
        lifetime.end();
        self.shared.housekeeping.raise();
        self.shared.store.wake();
        let spill = parts.spill.take();
        for thread in std::mem::take(&mut *parts).threads {
            let _ = thread.join();
        }
        if let Some((spill, thread)) = spill {
            spill.stop();
            let _ = thread.join();
        }
        lifetime.close_wakers();
        lifetime.panic.get().cloned().map_or(Ok(()), |cause| Err(Panic(cause)))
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
        self.shared.users.replace_with(users);
        self.shared.store.set_expected(&settings.store.expected);
        self.shared.store.set_families(settings.store.families.clone());
        self.shared.writer_table.write().clone_from(&settings.writers);
        // A rule may name the address of a client that has had to go by `other` so far.
        for name in settings.store.rules.iter().flat_map(|rule| rule.writers.iter().flatten()) {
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
        stats::report(&self.shared, group, self.now())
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
        if let Some(mailbox) = self.parts.lock().mailboxes.first() {
            mailbox.post(Message::Panic);
        }
    }

    /// However one thread ends, the others end with it.
    fn spawn(
        &self,
        name: String,
        work: impl FnOnce(&Shared) -> io::Result<()> + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        let shared = self.shared.clone();
        thread::Builder::new().name(name.clone()).spawn(move || {
            let work = || work(&shared).expect("the poller failed");
            if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
                shared
                    .lifetime
                    .panic
                    .get_or_init(|| format!("{name}: {}", panic_message(&*payload)));
            }
            shared.lifetime.end();
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
