//! How items leave. Whatever the cause, each passes `depart`, which tells the caller's hook.

use memglass_journal::Reason;

use super::Table;
use super::stubs::Stubs;
use crate::heap::{Handle, Item};
use crate::key::Key;
use crate::memory::Pages;
use crate::time::{Deadline, Now};

/// Why an item leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A request has removed it.
    Deleted,
    /// A request has replaced it with one that had expired already.
    Superseded,
    Expired,
    Flushed,
    /// To make room in the pool.
    Evicted,
    /// To make room within its family's cap.
    OverCap,
}

impl Cause {
    /// What a later miss is told.
    #[inline]
    pub fn reason(self) -> Reason {
        match self {
            Self::Deleted => Reason::Deleted,
            Self::Superseded | Self::Expired => Reason::Expired,
            Self::Flushed => Reason::Flushed,
            Self::Evicted | Self::OverCap => Reason::Evicted,
        }
    }
}

/// An item in its last moment.
pub struct Leaving<'a> {
    pub item: Item<'a>,
    pub hash: u64,
    pub cause: Cause,
    /// When its life ended, which for an expiry is before now.
    pub at: Now,
    /// It was found dead, by no request for its key.
    pub is_reclaimed: bool,
}

impl Table {
    /// The key's live item. A dead one is removed, so that its death is on record before what follows.
    #[inline(always)]
    pub fn find_live(
        &mut self,
        key: Key,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> Result<Handle, Option<Cause>> {
        let head = self.find(key).ok_or(None)?;
        if self.is_dead(head, now) {
            Err(Some(self.remove_dead(head, false, now, on_leave)))
        } else {
            Ok(head)
        }
    }

    /// Removes the key's item for a request.
    pub fn remove(
        &mut self,
        head: Handle,
        key: Key,
        cause: Cause,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) {
        self.depart(head, key.hash(), cause, (now, now.ms), false, on_leave);
    }

    /// An absent key has been sent a value that had expired already.
    pub fn note_expired_on_arrival(&mut self, key: Key, now: Now) {
        self.departures.replace(key.hash(), Reason::Expired, now.ms);
    }

    /// Kills every item written so far, and leaves their removal to the sweep.
    pub fn flush(&mut self, now: Now, on_leave: &mut impl FnMut(Leaving)) {
        self.latest_write_ms = self.latest_write_ms.max(now.ms);
        let postdated = std::mem::take(&mut self.postdated);
        if self.latest_write_ms > self.flushed_through_ms {
            self.flushed_through_ms = self.latest_write_ms;
            self.quota_use.flush(&self.inventory);
            self.inventory.clear();
            self.stubs = Stubs::default();
            return self.heap.flush();
        }
        // A second flush in one millisecond. What was written in between is dated to the next,
        // which must stay free for later writes, so those few items go one by one.
        for hash in postdated {
            if let Some(head) = self.index.find(hash, |head| self.hash_of(head) == hash) {
                self.depart(head, hash, Cause::Flushed, (now, now.ms), false, on_leave);
            }
        }
    }

    /// Removes every item, and leaves no trace of any.
    pub fn clear(&mut self) {
        for page in 0..self.page_numbers() {
            for head in self.heads_on(page).collect::<Vec<_>>() {
                self.take_out(head, self.hash_of(head));
            }
        }
    }

    /// Removes the dead items of one page that was due at `due`. False if none was.
    #[inline]
    pub fn sweep_page(&mut self, due: Now, now: Now, on_leave: &mut impl FnMut(Leaving)) -> bool {
        let Some(page) = self.heap.take_due_page(due) else { return false };
        for head in self.heads_on(page).collect::<Vec<_>>() {
            if self.is_dead(head, now) {
                self.remove_dead(head, true, now, on_leave);
            } else {
                self.schedule_sweep(head);
            }
        }
        true
    }

    /// Halves the memory of why keys left until it fits, and returns its size.
    pub fn shrink_departures(&mut self, bytes: usize, now: Now) -> usize {
        self.departures.shrink(bytes, now)
    }

    /// Removes an item that has expired or been flushed, and says which.
    #[inline(never)]
    pub(super) fn remove_dead(
        &mut self,
        head: Handle,
        is_reclaimed: bool,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> Cause {
        let (header, flushed_ms) = (self.item(head).header(), self.flushed_through_ms);
        let deadline_ms = header.deadline().ms().unwrap_or(u64::MAX);
        let used_ms = u64::from(header.accessed_seconds()) * 1000;
        let (cause, times) = if self.is_flushed(head) && deadline_ms >= flushed_ms {
            (Cause::Flushed, (now, flushed_ms))
        } else if deadline_ms < used_ms {
            // A deadline that was set in the past says nothing of when that was.
            (Cause::Expired, (now, used_ms))
        } else {
            (Cause::Expired, (now.at(deadline_ms), deadline_ms))
        };
        self.depart(head, self.hash_of(head), cause, times, is_reclaimed, on_leave);
        cause
    }

    /// The hook is told the first time, and `departures` keeps the second.
    #[inline(always)]
    pub(super) fn depart(
        &mut self,
        head: Handle,
        hash: u64,
        cause: Cause,
        (at, left_ms): (Now, u64),
        is_reclaimed: bool,
        on_leave: &mut impl FnMut(Leaving),
    ) {
        let item = self.item(head);
        let uses = item.header().recency().uses;
        on_leave(Leaving { item, hash, cause, at, is_reclaimed });
        self.take_out(head, hash);
        self.departures.insert(hash, cause.reason(), uses, self.policy.epoch(), left_ms);
    }

    /// Frees an item, and returns its whole pages.
    pub(super) fn take_out(&mut self, head: Handle, hash: u64) -> Pages {
        self.is_unsettled = true;
        self.leave_for_good(head);
        self.policy.release(&self.heap.item(head).profile());
        self.index.remove(hash, head);
        let pages = self.heap.free(head);
        self.merge_index_if_sparse(hash);
        pages
    }

    pub(super) fn schedule_sweep(&mut self, head: Handle) {
        let due = if self.is_flushed(head) { Deadline::PAST } else { self.item(head).deadline() };
        self.heap.sweep_by(head, due);
    }
}
