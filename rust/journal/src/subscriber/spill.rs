//! The thread that moves what does not fit a queue to the disk, and shares out the room there.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use memglass_sync::Mutex;

use super::batch::BATCH_BYTES;
use super::queue::{Overflow, Subscriber};
use super::spill_file::SpillFile;

/// How soon the thread notices that a full or failing disk has recovered.
const RETRY: Duration = Duration::from_millis(250);

/// Why events are being lost, or are about to be.
#[derive(Debug, thiserror::Error)]
pub enum SpillError {
    /// The file is as large as it may be.
    #[error("the spill file has reached spill_size")]
    Full,
    /// The file would grow into the disk's last tenth.
    #[error("the disk of spill_dir is nine tenths full")]
    DiskFull,
    /// The batch stays in memory, to be tried again.
    #[error("cannot write the spill file: {0}")]
    Write(#[from] io::Error),
    /// The batch has become a gap.
    #[error("cannot read the spill file: {0}")]
    Read(io::Error),
}

/// One file of bounded size, shared by the subscribers whose events must wait and not be dropped.
///
/// Any of them may fill it. From then on, whoever holds the most makes way for the others, so a
/// stuck consumer cannot cost a working one its events.
pub struct Spill {
    file: Arc<SpillFile>,
    max_transit_batches: u64,
    subscribers: Mutex<Vec<Arc<Subscriber>>>,
    stopped: AtomicBool,
}

impl Spill {
    /// Takes an empty file. While it has room, a queue may exceed its size by `transit_bytes`, for
    /// the events that come faster than `run` can be scheduled and write them.
    pub fn new(file: File, max_bytes: u64, transit_bytes: usize) -> Self {
        Self {
            file: Arc::new(SpillFile::new(file, max_bytes)),
            max_transit_batches: transit_bytes.div_ceil(BATCH_BYTES) as u64,
            subscribers: Mutex::default(),
            stopped: AtomicBool::new(false),
        }
    }

    /// Whether `file` is on a tmpfs or a ramfs, whose pages the kernel cannot write out and free.
    pub fn would_take_memory(file: &File) -> io::Result<bool> {
        const TMPFS_MAGIC: u32 = 0x0102_1994;
        const RAMFS_MAGIC: u32 = 0x8584_58f6;
        Ok(matches!(rustix::fs::fstatfs(file)?.f_type as u32, TMPFS_MAGIC | RAMFS_MAGIC))
    }

    /// Has this subscriber's overflow wait in the file, unless it asks for it to be dropped.
    pub fn add(&self, subscriber: Arc<Subscriber>) {
        if subscriber.overflow == Overflow::Drop {
            return;
        }
        subscriber.spill_to(self.file.clone());
        let mut subscribers = self.subscribers.lock();
        subscribers.push(subscriber);
        self.share_out(&subscribers, self.file.room().unwrap_or(0));
    }

    /// Spills until `stop`. A trouble is reported again and again for as long as it lasts.
    pub fn run(&self, mut report: impl FnMut(SpillError)) {
        while !self.stopped.swap(false, Relaxed) {
            if !self.step().map_err(&mut report).unwrap_or(false) {
                self.file.wakeup.wait(RETRY);
            }
        }
    }

    /// Ends `run`, which can be called again. What is in the file can still be pulled.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
        self.file.wakeup.raise();
    }

    /// Does a little work, and says whether there was any.
    pub(super) fn step(&self) -> Result<bool, SpillError> {
        if let Some(error) = self.file.read_error.lock().take() {
            return Err(SpillError::Read(error));
        }
        let subscribers = self.subscribers.lock();
        let spilled = self.spill_a_batch_each(&subscribers);
        if matches!(spilled, Err(SpillError::Write(_))) {
            subscribers.iter().for_each(|subscriber| subscriber.allow_in_transit(0));
        } else {
            self.share_out(&subscribers, self.file.room()?);
        }
        Ok(spilled? || self.file.trim()?)
    }

    fn spill_a_batch_each(&self, subscribers: &[Arc<Subscriber>]) -> Result<bool, SpillError> {
        let (mut spilled, mut refused) = (false, false);
        for subscriber in subscribers.iter().filter(|subscriber| subscriber.is_overfull()) {
            if self.file.room()? > 0 || take_slot_from_largest(subscribers, subscriber) {
                subscriber.spill_oldest(&self.file)?;
                spilled = true;
            } else {
                refused = true;
            }
        }
        if spilled || !refused {
            return Ok(spilled);
        }
        Err(if self.file.is_at_limit() { SpillError::Full } else { SpillError::DiskFull })
    }

    /// Lets each queue exceed its size by what the file can take from it.
    fn share_out(&self, subscribers: &[Arc<Subscriber>], room: u64) {
        let most = subscribers.iter().map(|subscriber| subscriber.spilled_batches()).max();
        for subscriber in subscribers {
            let owed = most.unwrap_or(0).saturating_sub(subscriber.spilled_batches()) / 2;
            // The one more makes a queue overfull when there is no room, which gets that logged.
            subscriber.allow_in_transit((room + owed + 1).min(self.max_transit_batches) as usize);
        }
    }
}

/// Frees a slot of whoever holds the most, unless that would leave it with less than `subscriber`.
fn take_slot_from_largest(subscribers: &[Arc<Subscriber>], subscriber: &Subscriber) -> bool {
    let largest = subscribers.iter().max_by_key(|subscriber| subscriber.spilled_batches());
    largest
        .filter(|largest| largest.spilled_batches() >= subscriber.spilled_batches() + 2)
        .is_some_and(|largest| largest.drop_newest_spilled())
}
