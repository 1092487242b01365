//! What is fetched from another node, and when: first what requests wait for, then what has
//! changed there, and in the time that is left, at a bounded rate, everything else.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use memglass_store::{Intake, Placing};

use super::changes::Changes;
use super::fetching::Fetcher;
use super::link::Dialer;
use super::listing::Listing;
use super::review::Review;
use super::rights;
use crate::arrivals::Stage;
use crate::log::{Level, Throttle};
use crate::shared::Shared;

/// The writer of every copy, as `explain` and events show it.
const WRITER: &[u8] = b"warm-from";
/// The requests for a batch fit a socket's buffer, so sending them cannot wait for their replies.
const BATCH_KEYS: usize = 128;
const BATCH_BYTES: usize = 256 << 10;
/// Of keys whose sizes are unknown, and which a request may have to wait behind.
const SMALL_BATCH_KEYS: usize = 32;
const IDLE_POLL: Duration = Duration::from_millis(5);
const STATS_INTERVAL: Duration = Duration::from_millis(500);

/// A node that has let us in.
pub struct Copying {
    fetcher: Fetcher,
    listing: Option<Listing>,
    /// Whether the listing has come to its end.
    has_all_keys: bool,
    changes: Option<Changes>,
    /// The keys that are being fetched again.
    in_doubt: Vec<Box<[u8]>>,
    review: Review,
    review_warnings: Throttle,
    bytes_per_second: usize,
    next_copy: Instant,
    next_stats: Instant,
    unwatched_changes: u64,
}

impl Copying {
    pub fn begin(dialer: &Dialer, bytes_per_second: usize, shared: &Shared) -> io::Result<Self> {
        let mut link = dialer.dial()?;
        let stats = link.stats()?;
        if stats.get("memglass_instance") == Some(&shared.instance) {
            return Err(io::Error::other("it is this server itself"));
        }
        for rule in rights::check(&mut link, &shared.store.rules())? {
            warn(shared, &format!("hides the keys of rule {rule:?}; add warm_user to its readers"));
        }
        let items = stats.get("curr_items").copied().unwrap_or(0);
        shared.arrivals.report(|progress| progress.source_items = items);
        // Before the listing, so that no change falls between the two.
        let changes = Changes::follow(dialer.dial()?)?;
        match changes.as_ref().map(|changes| changes.has_deletes) {
            None => warn(shared, "allows no watch, so its changes are not followed"),
            Some(false) => warn(shared, "does not show its deletes"),
            Some(true) => {}
        }
        Ok(Self {
            fetcher: Fetcher { link, writer: shared.store.writers().id(WRITER) },
            listing: Some(Listing::begin(dialer.dial()?)?),
            has_all_keys: false,
            changes,
            in_doubt: Vec::new(),
            review: Review::default(),
            review_warnings: Throttle::default(),
            bytes_per_second,
            next_copy: Instant::now(),
            next_stats: Instant::now() + STATS_INTERVAL,
            unwatched_changes: unwatched_changes(&stats),
        })
    }

    /// Fetches a batch of each kind, or waits a little if there is none.
    pub fn step(&mut self, intake: &Intake, shared: &Shared) -> io::Result<()> {
        let asked = shared.arrivals.take_asked(BATCH_KEYS);
        let mut cost = self.fetcher.fetch(&asked, Placing::Anywhere, intake, shared)?;
        shared.arrivals.answer(asked.len());
        cost += self.follow(intake, shared)?;
        if Instant::now() >= self.next_copy {
            let copied = self.copy(intake, shared)? + self.review(intake, shared)?;
            let took = Duration::from_secs_f64(copied as f64 / self.bytes_per_second as f64);
            self.next_copy = self.next_copy.max(Instant::now() - IDLE_POLL) + took;
            cost += copied;
        }
        shared.arrivals.report(|progress| progress.stage = self.stage());
        if cost == 0 {
            shared.arrivals.wait_for_asks(IDLE_POLL);
        }
        Ok(())
    }

    /// Whether it could still hear of a change.
    pub fn follows(&self) -> bool {
        self.changes.is_some()
    }

    /// Removes the copies that may be out of date, since they can no longer be fetched again.
    pub fn end(mut self, intake: &Intake, shared: &Shared) {
        let remove = |keys: Vec<Box<[u8]>>| {
            for key in keys {
                self.fetcher.store(&key, None, Placing::Anywhere, intake, shared);
            }
        };
        remove(self.in_doubt);
        if let Some(changes) = &mut self.changes {
            changes.reader.end();
            remove(changes.take(usize::MAX));
            if changes.take_missed() {
                self.review.demand();
            }
        }
        if !self.review.is_over() {
            warn(shared, "has changes that were missed, so the copies in doubt are removed");
        }
        while !self.review.is_over() {
            remove(self.review.next_copies(SMALL_BATCH_KEYS, self.fetcher.writer, shared));
        }
    }

    fn stage(&self) -> Stage {
        match self.listing {
            None if !self.has_all_keys => Stage::Fetching,
            None if self.review.is_over() => Stage::Following,
            _ => Stage::Copying,
        }
    }

    fn follow(&mut self, intake: &Intake, shared: &Shared) -> io::Result<usize> {
        if self.has_missed_changes()? {
            self.review.demand();
            if self.review_warnings.allows() {
                warn(
                    shared,
                    "was flushed or has changed too fast, so all copies are fetched again",
                );
            }
        }
        let Some(changes) = &self.changes else { return Ok(0) };
        if changes.reader.has_ended() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.in_doubt = changes.take(SMALL_BATCH_KEYS);
        self.settle_doubts(intake, shared)
    }

    /// Since the last call.
    fn has_missed_changes(&mut self) -> io::Result<bool> {
        // This also finds out when a node has gone without a word.
        if Instant::now() >= self.next_stats {
            let count = unwatched_changes(&self.fetcher.link.stats()?);
            self.next_stats = Instant::now() + STATS_INTERVAL;
            if count > std::mem::replace(&mut self.unwatched_changes, count) {
                return Ok(true);
            }
        }
        Ok(self.changes.as_ref().is_some_and(Changes::take_missed))
    }

    fn copy(&mut self, intake: &Intake, shared: &Shared) -> io::Result<usize> {
        let Some(listing) = &self.listing else { return Ok(0) };
        match listing.take(BATCH_KEYS, BATCH_BYTES.min(self.bytes_per_second)) {
            Ok(Some(keys)) => {
                return self.fetcher.fetch(&keys, Placing::InFreeRoom, intake, shared);
            }
            Ok(None) => {
                shared.arrivals.stop_asking();
                self.has_all_keys = true;
            }
            Err(error) => {
                warn(shared, &format!("lists no more keys, so they come on demand: {error}"));
            }
        }
        self.listing = None;
        Ok(0)
    }

    fn review(&mut self, intake: &Intake, shared: &Shared) -> io::Result<usize> {
        self.in_doubt = self.review.next_copies(SMALL_BATCH_KEYS, self.fetcher.writer, shared);
        self.settle_doubts(intake, shared)
    }

    fn settle_doubts(&mut self, intake: &Intake, shared: &Shared) -> io::Result<usize> {
        let cost = self.fetcher.fetch(&self.in_doubt, Placing::Anywhere, intake, shared)?;
        self.in_doubt.clear();
        Ok(cost)
    }
}

/// It grows when memcached is flushed or drops lines before its watchers, neither of which they
/// are told. memglass's `tail` tells of both.
fn unwatched_changes(stats: &HashMap<String, u64>) -> u64 {
    let counts = ["cmd_flush", "log_worker_dropped"].iter().filter_map(|name| stats.get(*name));
    counts
        .filter(|_| !stats.contains_key("memglass_instance"))
        .fold(0, |sum, n| n.saturating_add(sum))
}

fn warn(shared: &Shared, what: &str) {
    shared.arrivals.report(|progress| {
        shared.log.write(Level::Warning, format_args!("warming: {} {what}", progress.source));
    });
}
