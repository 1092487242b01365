//! A server's threads: starting them, and ending them for good or for a live restart.

use std::io;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use memglass_journal::Spill;
use memglass_sync::panic_message;

use super::spiller;
use crate::lifetime::Stage;
use crate::net::{Acceptor, Listener, Mailbox, Message, Parked, Rest, Worker};
use crate::shared::Shared;
use crate::warming::{self, Source};
use crate::{flash, housekeeper, name_collector, optimizer};

/// What the threads take at their start, and give back when they come to rest.
#[derive(Default)]
pub struct Equipment {
    pub listeners: Vec<Listener>,
    pub clients: Vec<Parked>,
    pub spill: Option<Arc<Spill>>,
    pub source: Option<Box<dyn Source>>,
}

/// Those that are running.
#[derive(Default)]
pub struct Threads {
    pub mailboxes: Vec<Mailbox>,
    workers: Vec<JoinHandle<Vec<Parked>>>,
    acceptor: Option<JoinHandle<Vec<Listener>>>,
    background: Vec<JoinHandle<()>>,
    warming: Option<JoinHandle<()>>,
    /// They outlast the workers, whose last requests may need them.
    flash_readers: Vec<JoinHandle<()>>,
    /// It outlasts the others, whose last events it may have to take.
    spiller: Option<(Arc<Spill>, JoinHandle<()>)>,
}

impl Threads {
    /// After an error, `stop` ends those that have started.
    pub fn start(&mut self, shared: &Arc<Shared>, equipment: &mut Equipment) -> io::Result<()> {
        if let Some(spill) = equipment.spill.clone() {
            let own = spill.clone();
            let thread = spawn(shared, "spill", move |shared| spiller::run(shared, &own))?;
            self.spiller = Some((spill, thread));
        }
        if let Some(tier) = shared.store.tier() {
            tier.flash().set_closed(false);
            for _ in 0..shared.settings.store.flash.threads {
                self.flash_readers.push(spawn(shared, "flash reader", flash::read)?);
            }
            self.background.push(spawn(shared, "flash writer", flash::write)?);
        }
        if let Some(source) = equipment.source.take() {
            self.warming = Some(spawn(shared, "warming", |shared| warming::run(shared, source))?);
        }
        let workers = (0..shared.settings.store.threads).map(|_| Mailbox::new(shared));
        let workers = workers.collect::<io::Result<Vec<_>>>()?;
        self.mailboxes.extend(workers.iter().map(|(mailbox, ..)| mailbox.clone()));
        // It is made first, because it is what ends the workers, also if the start fails.
        let acceptor =
            Acceptor::new(take(&mut equipment.listeners), self.mailboxes.clone(), shared)?;
        equipment.clients.drain(..).for_each(|client| acceptor.readmit(client, shared));
        for (number, (mailbox, poll, messages)) in workers.into_iter().enumerate() {
            self.workers.push(spawn(shared, &format!("worker {number}"), move |shared| {
                Worker::new(shared, number, poll, mailbox)
                    .run(&messages)
                    .expect("the poller failed")
            })?);
        }
        let accept = |shared: &Shared| acceptor.run(shared).expect("the poller failed");
        self.acceptor = Some(spawn(shared, "acceptor", accept)?);
        for (name, run) in [
            ("housekeeper", housekeeper::run as fn(&Shared)),
            ("optimizer", optimizer::run),
            ("name collector", name_collector::run),
        ] {
            self.background.push(spawn(shared, name, run)?);
        }
        Ok(())
    }

    /// Ends them all, with the clients' last, and keeps the sockets open.
    pub fn rest(&mut self, shared: &Shared, rest: Rest, equipment: &mut Equipment) {
        self.end_background(shared, Stage::WindingDown);
        self.warming.take().map(join);
        shared.lifetime.advance_to(Stage::Resting);
        equipment.listeners.extend(self.acceptor.take().into_iter().flat_map(join));
        self.mailboxes.iter().for_each(|mailbox| mailbox.post(Message::Rest(rest)));
        equipment.clients.extend(self.workers.drain(..).flat_map(join));
        self.end_remaining(shared);
    }

    /// Runs the requests that have arrived, and ends them all.
    pub fn stop(&mut self, shared: &Shared) {
        self.end_background(shared, Stage::Over);
        self.acceptor.take().map(join);
        self.workers.drain(..).map(join).for_each(drop);
        self.end_remaining(shared);
    }

    fn end_background(&mut self, shared: &Shared, stage: Stage) {
        shared.lifetime.advance_to(stage);
        shared.housekeeping.raise();
        shared.store.wake();
        self.background.drain(..).for_each(join);
    }

    fn end_remaining(&mut self, shared: &Shared) {
        self.warming.take().map(join);
        if let Some((spill, thread)) = self.spiller.take() {
            spill.stop();
            join(thread);
        }
        shared.store.tier().inspect(|tier| tier.flash().set_closed(true));
        self.flash_readers.drain(..).for_each(join);
        self.mailboxes.clear();
        shared.lifetime.close_wakers();
    }
}

/// If one thread panics, the others end with it.
fn spawn<T: Default + Send + 'static>(
    shared: &Arc<Shared>,
    name: &str,
    work: impl FnOnce(&Shared) -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let (shared, name) = (shared.clone(), name.to_owned());
    thread::Builder::new().name(name.clone()).spawn(move || {
        catch_unwind(AssertUnwindSafe(|| work(&shared))).unwrap_or_else(|payload| {
            shared.lifetime.panic.get_or_init(|| format!("{name}: {}", panic_message(&*payload)));
            shared.lifetime.end();
            T::default()
        })
    })
}

fn join<T: Default>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_default()
}
