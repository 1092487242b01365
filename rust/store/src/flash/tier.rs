//! What requests and the mover share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::task::Waker;

use memglass_engine::{Now, PAGE_BYTES, Pool, Stub};
use memglass_flash::{Count, Flash};
use memglass_sync::Mutex;

use crate::config::Config;

/// The mover keeps this part of memory free, within a limit, and room for a few of the largest items.
const HEADROOM_SHARE: usize = 32;
const MAX_HEADROOM_PAGES: usize = (64 << 20) / PAGE_BYTES;
const MAX_HEADROOM_SHARE: usize = 8;
/// So many writes may pass the check for room at the same moment.
const MAX_RIVALS: usize = 4;
/// What each may take beyond its value: a page for its head, its tail and the index.
const EXTRA_PAGES: usize = 4;
/// In place of an age.
const NEVER: u32 = u32::MAX;

/// A setting that memcached's `extstore` command changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// Shorter values stay in memory.
    ItemSize(u32),
    /// Values that are idle for so many seconds move even while memory has room.
    ItemAge(u32),
    /// Whether values that are read often return to memory.
    Recache(bool),
}

/// A store's flash.
pub struct Tier {
    flash: Flash,
    item_size: AtomicU32,
    item_age: AtomicU32,
    recaches: AtomicBool,
    write_wait_ms: u64,
    rivals: usize,
    max_item_pages: usize,
    /// The most pages that a write has needed, if its value can move.
    largest_write: AtomicUsize,
    /// Whether a write that waits for the mover can expect room soon.
    keeps_up: AtomicBool,
    waiting_writes: Mutex<Vec<Waker>>,
}

impl Tier {
    pub(crate) fn new(flash: Flash, config: &Config) -> Self {
        Self {
            flash,
            item_size: config.flash.item_size.into(),
            item_age: config.flash.item_age.unwrap_or(NEVER).into(),
            recaches: config.flash.recache.into(),
            write_wait_ms: (config.flash.write_wait * 1000.0) as u64,
            rivals: config.threads.min(MAX_RIVALS),
            max_item_pages: config.max_item_bytes.min(Stub::MAX_VALUE_LEN) / PAGE_BYTES,
            largest_write: 0.into(),
            keeps_up: false.into(),
            waiting_writes: Mutex::default(),
        }
    }

    /// The files.
    pub fn flash(&self) -> &Flash {
        &self.flash
    }

    /// Changes a setting until the next start.
    pub fn tune(&self, tuning: Tuning) {
        match tuning {
            Tuning::ItemSize(bytes) => self.item_size.store(bytes, Relaxed),
            Tuning::ItemAge(seconds) => self.item_age.store(seconds, Relaxed),
            Tuning::Recache(on) => self.recaches.store(on, Relaxed),
        }
    }

    /// See `Tuning`.
    pub fn item_size(&self) -> u32 {
        self.item_size.load(Relaxed)
    }

    /// See `Tuning`.
    pub fn item_age(&self) -> Option<u32> {
        Some(self.item_age.load(Relaxed)).filter(|&age| age != NEVER)
    }

    /// See `Tuning`.
    pub fn recaches(&self) -> bool {
        self.recaches.load(Relaxed)
    }

    pub(crate) fn keeps_up(&self) -> bool {
        self.keeps_up.load(Relaxed)
    }

    /// The pages that the mover keeps free.
    pub(crate) fn headroom(&self, pool: &Pool) -> usize {
        let for_bursts = (pool.limit() / HEADROOM_SHARE).min(MAX_HEADROOM_PAGES);
        let usual = for_bursts + self.rivals * self.max_item_pages;
        // A write that does not fit in it would evict, however long it had waited.
        let least = self.largest_write.load(Relaxed).min(pool.limit() / 2);
        usual.min(pool.limit() / MAX_HEADROOM_SHARE).max(least)
    }

    /// For how long a write of so many bytes should wait, rather than evict. `until_ms` is the
    /// connection's to keep.
    pub(crate) fn hold_write(
        &self,
        pool: &Pool,
        bytes: usize,
        until_ms: &mut Option<u64>,
        waker: &Waker,
        now: Now,
    ) -> Option<u32> {
        let (deadline, pages) = (until_ms.take(), bytes / PAGE_BYTES + EXTRA_PAGES);
        if pages > self.largest_write.load(Relaxed) && bytes <= Stub::MAX_VALUE_LEN {
            self.largest_write.fetch_max(pages, Relaxed);
            pool.set_headroom(self.headroom(pool));
        }
        let wanted = self.rivals * pages;
        if pool.spare() >= 0 || pool.balance() >= wanted as isize || !self.keeps_up() {
            return None;
        }
        // After the limit was lowered, every write would wait in vain until all has moved.
        if -pool.balance() > self.headroom(pool) as isize {
            return None;
        }
        self.flash.counters().add(Count::WriteWaits, deadline.is_none().into());
        let deadline = deadline.unwrap_or(now.ms + self.write_wait_ms);
        if now.ms >= deadline {
            self.flash.counters().add(Count::WriteTimeouts, 1);
            self.keeps_up.store(false, Relaxed);
            return None;
        }
        self.waiting_writes.lock().push(waker.clone());
        *until_ms = Some(deadline);
        Some((deadline - now.ms) as u32)
    }

    /// The mover has ended a step. With `took_ms`, it can go on making room at that pace.
    pub(crate) fn end_step(&self, took_ms: Option<u64>) {
        self.keeps_up.store(took_ms.is_some_and(|ms| ms < self.write_wait_ms), Relaxed);
        let waiting = std::mem::take(&mut *self.waiting_writes.lock());
        waiting.into_iter().for_each(Waker::wake);
    }
}
