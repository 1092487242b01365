//! Where requests meet the items that are still on their way here, after a live restart or with
//! `--warm-from`. A request waits until each of its keys has arrived or is known not to come.

mod asks;
mod claims;
mod progress;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;
use std::time::Duration;

use memglass_store::{Key, Now, Store};
use memglass_sync::{Mutex, Signal};

pub use claims::Claim;
pub use progress::{Progress, Stage};

use self::asks::{Asks, Waiting};
use self::claims::{Claims, Selection};
use crate::settings::Settings;

/// How long a request waits for another node.
const NODE_PATIENCE_MS: u64 = 250;

/// What kind of source the items come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// Its items are this cache's own, so a request waits for as long as it lives.
    Predecessor,
    /// It goes on with a life of its own, and its items are only better than misses.
    Node,
}

/// What requests and the warming thread share.
#[derive(Default)]
pub struct Arrivals {
    are_due: AtomicBool,
    /// `None` while no request needs to wait.
    asks: Mutex<Option<Asks>>,
    has_asks: Signal,
    claims: OnceLock<Claims>,
    /// `None` if there has been no source.
    progress: Mutex<Option<Progress>>,
}

// For requests
impl Arrivals {
    /// Unless this is so, a request has nothing more to do here.
    #[inline(always)]
    pub fn are_due(&self) -> bool {
        self.are_due.load(Acquire)
    }

    /// Asks the source for those of the keys that may yet come. If the request must wait, `waker`
    /// is woken with the last answer.
    pub fn await_keys<'k>(
        &self,
        keys: impl Iterator<Item = Key<'k>>,
        store: &Store,
        waker: &Waker,
        now: Now,
    ) -> Result<(), Waiting> {
        let may_come = |&key: &Key| !store.holds(key) && self.with_claim(key, |it| it.is_none());
        let absent: Vec<_> = keys.filter(may_come).collect();
        if absent.is_empty() {
            return Ok(());
        }
        let asked = self.asks.lock().as_mut().map_or(Ok(()), |asks| asks.ask(&absent, waker, now));
        asked.inspect_err(|_| self.has_asks.raise())
    }

    /// Whether some of this cache's own items are still with its predecessor.
    pub fn are_from_predecessor(&self) -> bool {
        self.are_due() && self.claims.get().is_none()
    }

    /// Between the wait for a key and the change to it.
    pub fn claim(&self, key: Key, claim: Claim) {
        self.claims.get().inspect(|claims| claims.add(key, claim));
    }

    /// Before the keys of a pattern are deleted.
    pub fn claim_matching(&self, deleted: Selection) {
        if let Some(claims) = self.claims.get() {
            claims.add_pattern(deleted);
        }
    }

    pub fn progress(&self) -> Option<Progress> {
        self.progress.lock().clone()
    }

    pub fn stage(&self) -> Option<Stage> {
        self.progress.lock().as_ref().map(|progress| progress.stage)
    }
}

// For the source
impl Arrivals {
    /// Before any request is served.
    pub fn begin(&self, sender: Sender, progress: Progress, settings: &Settings) {
        let patience_ms = (sender == Sender::Node).then_some(NODE_PATIENCE_MS);
        *self.asks.lock() = Some(Asks::new(settings.requests_per_turn, patience_ms));
        if sender == Sender::Node {
            self.claims.get_or_init(|| Claims::new(settings.store.memory_bytes));
        }
        *self.progress.lock() = Some(progress);
        self.are_due.store(true, Release);
    }

    /// Up to `most` keys that the source has not been asked for yet, oldest first.
    pub fn take_asked(&self, most: usize) -> Vec<Box<[u8]>> {
        self.asks.lock().as_mut().map(|asks| asks.take(most)).unwrap_or_default()
    }

    /// Returns once there may be more to take, or after `timeout`.
    pub fn wait_for_asks(&self, timeout: Duration) {
        self.has_asks.wait(timeout);
    }

    /// Whatever the source has for the oldest `count` of the keys that were taken is stored now.
    pub fn answer(&self, count: usize) {
        self.asks.lock().iter_mut().for_each(|asks| asks.answer(count));
    }

    /// Runs `work` with the key's claim, and lets no client claim the key meanwhile.
    pub fn with_claim<R>(&self, key: Key, work: impl FnOnce(Option<Claim>) -> R) -> R {
        match self.claims.get() {
            Some(claims) => claims.with(key, work),
            None => work(None),
        }
    }

    /// Whether every key counts as claimed, for want of room.
    pub fn has_lost_claims(&self) -> bool {
        self.claims.get().is_some_and(Claims::is_full)
    }

    /// Changes what `stats` reports.
    pub fn report(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.lock().as_mut().map(change);
    }

    /// Lets every request run on what is here.
    pub fn stop_asking(&self) {
        *self.asks.lock() = None;
    }

    /// Once nothing more can arrive.
    pub fn end(&self) {
        self.are_due.store(false, Release);
        self.stop_asking();
        self.claims.get().inspect(|claims| claims.clear());
    }
}
