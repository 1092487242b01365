//! A connection's subscription to the journal.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use memglass_journal::{Batch, Subscriber};

use crate::shared::Shared;

/// The lines of `watch`, or the JSON of `tail`.
#[derive(Clone, Copy)]
pub enum Format {
    Watch,
    Json,
}

/// It unsubscribes, and frees its place for another, when it is dropped.
pub struct Follower<'a> {
    pub shared: &'a Shared,
    pub subscriber: Arc<Subscriber>,
    pub format: Format,
    pub batch: Batch,
    /// How much of the batch has been sent.
    pub sent_bytes: usize,
    pub sent_lines: u64,
}

impl Drop for Follower<'_> {
    fn drop(&mut self) {
        // A shard's lock may be poisoned then, and a second panic would abort the process.
        if !std::thread::panicking() {
            self.shared.store.unsubscribe(&self.subscriber);
        }
        self.shared.read_followers.unsubscribe(&self.subscriber);
        self.shared.followers.fetch_sub(1, Relaxed);
    }
}
