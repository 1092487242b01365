//! The store's methods for flash.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::task::Waker;

use memglass_engine::{FlashHolding, Key, Now};
use memglass_flash::Flash;

use super::assembly::Store;
use crate::flash::{self, Mover, Purpose, Tier};
use crate::recalls::Recalls;
use crate::stats::held_by_region;

/// Values between the disk and their replies may take this part of the memory limit, beside it.
const READ_SHARE: usize = 64;
const READ_BYTES: (usize, usize) = (16 << 20, 256 << 20);

impl Store {
    /// Once, before any item is stored. The files are locked, and have their sizes.
    pub fn attach_flash(&self, files: Vec<File>) -> io::Result<()> {
        let read_bytes = (self.memory_bytes() / READ_SHARE).clamp(READ_BYTES.0, READ_BYTES.1);
        let tier =
            Tier::new(Flash::new(files, self.shards.pool().clone(), read_bytes)?, self.config());
        self.tier.set(tier.into()).map_err(|_| ErrorKind::AlreadyExists.into())
    }

    /// Its flash, if it has any.
    #[inline(always)]
    pub fn tier(&self) -> Option<&Tier> {
        self.tier.get().map(|tier| &**tier)
    }

    /// One thread should step it continually, for as long as there are requests.
    pub fn mover(&self) -> Option<Mover<'_>> {
        self.tier().map(|tier| Mover::new(&self.shards, tier, self.config()))
    }

    /// After `Fetched::OnFlash` or `Written::needs_value`. `None` if the request can run again at
    /// once, and otherwise the longest that it should wait for `waker`, in milliseconds. The keys
    /// that are `upcoming` are read at the same time.
    pub fn recall<'k>(
        &self,
        needed: (Key, Purpose),
        upcoming: impl Iterator<Item = Key<'k>>,
        caller: (&mut Recalls, &Waker),
        now: Now,
    ) -> Option<u32> {
        let tier = self.tier().expect("a store with a stub has flash");
        flash::recall((&self.shards, tier), needed, upcoming, caller, now)
    }

    /// The same for a write of so many bytes that would evict, while the mover is making room.
    /// `until_ms` is the connection's to keep.
    pub fn hold_write(
        &self,
        bytes: usize,
        (until_ms, waker): (&mut Option<u64>, &Waker),
        now: Now,
    ) -> Option<u32> {
        let held = self.tier()?.hold_write(self.shards.pool(), bytes, until_ms, waker, now);
        held.inspect(|_| self.shards.shortage().raise())
    }

    /// What lives in each region.
    pub fn held_by_region(&self) -> Vec<FlashHolding> {
        held_by_region(&self.shards)
    }
}
