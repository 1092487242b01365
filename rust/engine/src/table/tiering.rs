//! The table's side of flash: which values go there, which come back, and which stubs stay.

use memglass_eviction::{OCTAVE, Profile, Rank};
use zerocopy::IntoBytes;

use super::candidate::{Candidate, Form};
use super::leaving::{Cause, Leaving};
use super::stubs::Stubs;
use super::{MAX_STEPS, Table};
use crate::heap::{Handle, Item, Stub};
use crate::key::Key;
use crate::memory::Value;
use crate::time::Now;

/// Items in the sample that the worth of a place on flash is judged by.
const SAMPLE: usize = 512;
/// A value is written again only if it is worth twice as much as this share of those on flash.
const WORST_SHARE: f32 = 0.25;
/// As in the policy: the clock ticks so often while each item is used once.
const TICKS_PER_ROUND: usize = 1024;
/// A value is read often if its reads are closer than one use each of this part of those in memory.
const OFTEN: usize = 8;

/// What has come of an item that eviction has chosen.
pub enum Victim {
    /// It stays until its value is on flash.
    Copied(Candidate),
    /// It had no place there, and has freed so many bytes.
    Evicted(usize),
}

impl Table {
    pub fn stubs(&self) -> &Stubs {
        &self.stubs
    }

    // From memory to flash

    /// Sets the threshold anew, if that is due, so that the tables can be compared. No value that
    /// is shorter than `min_value_len` can move.
    pub fn review_threshold(&mut self, min_value_len: usize, now: Now) {
        self.sparing.set_min_value_len(min_value_len);
        self.renew_threshold(now);
    }

    /// No value can move until the next `review_threshold`, so short ones compete with the others.
    pub fn spare_only_stubs(&mut self) {
        self.sparing.set_min_value_len(0);
    }

    /// Goes on as eviction would, until `take` has had enough. A victim that `is_wanted` is only
    /// copied. False if nothing is left under the threshold.
    pub fn offer_victims(
        &mut self,
        is_wanted: impl Fn(Item) -> bool,
        mut take: impl FnMut(Victim) -> bool,
        now: Now,
        on_leave: &mut impl FnMut(Leaving),
    ) -> bool {
        for _ in 0..MAX_STEPS {
            if self.policy.needs_threshold() {
                return false;
            }
            let Some(victim) = self.next_victim(now) else { continue };
            let item = self.item(victim);
            let offer = if !self.is_dead(victim, now) && can_move(item) && is_wanted(item) {
                Victim::Copied(Candidate::of(item, self.hash_of(victim)))
            } else {
                let bytes = item.layout().footprint();
                self.evict_at(victim, now, on_leave);
                Victim::Evicted(bytes)
            };
            if !take(offer) {
                break;
            }
        }
        true
    }

    /// Removes an item for lack of room, or as dead if it is that.
    pub fn evict_at(&mut self, head: Handle, now: Now, on_leave: &mut impl FnMut(Leaving)) {
        self.evict_item(head, Cause::Evicted, now, on_leave);
    }

    /// Copies of the live items on a page that could move to flash, and are wanted there.
    pub fn candidates_on(
        &self,
        page: usize,
        is_wanted: impl Fn(Item) -> bool,
        now: Now,
    ) -> impl Iterator<Item = Candidate> {
        let live = self.heads_on(page).filter(move |&head| !self.is_dead(head, now));
        live.filter(move |&head| can_move(self.item(head)) && is_wanted(self.item(head)))
            .map(|head| Candidate::of(self.item(head), self.hash_of(head)))
    }

    /// Leaves a stub in the place of a value that has been written, unless the item has changed.
    pub fn leave_stub(&mut self, candidate: &Candidate, stub: Stub) {
        if let Some(head) = self.find_unchanged(candidate.key(), &candidate.value) {
            let value = Value { tail: stub.as_bytes(), ..Value::default() };
            self.convert(head, candidate.key(), value, &Form::OnFlash);
        }
    }

    // From flash to memory

    /// The key's item, if it has not been flushed and still has this stub.
    pub fn find_stub(&self, key: Key, stub: Stub) -> Option<Handle> {
        self.find(key).filter(|&it| !self.is_flushed(it) && self.item(it).stub() == Some(stub))
    }

    /// Whether a read of this item on flash shows that it should be in memory again.
    pub(super) fn is_read_often(&self, item: Item) -> bool {
        let (all, pool) = (self.policy.items(), &self.config.pool);
        let often_ticks = TICKS_PER_ROUND * (all - self.stubs.items()) / all / OFTEN;
        let is_soon = self.policy.age(item.header().recency().stamp) as usize <= often_ticks;
        item.header().was_used() && (is_soon || !pool.is_nearly_full())
    }

    /// Puts a value in the place of its stub, and says whether it could.
    pub fn bring_back(&mut self, key: Key, stub: Stub, plain: Value) -> bool {
        let found = self.find_stub(key, stub);
        found.is_some_and(|head| self.convert(head, key, plain, &Form::Plain))
    }

    // Emptying a region

    /// The live items on the next page that point into a region, and that page's number. It goes
    /// round, since compaction moves stubs. `None` once there are none.
    pub fn stubs_into(&mut self, region: usize, first_page: usize) -> Option<(usize, Vec<Handle>)> {
        self.stubs.by_region().get(region).filter(|held| held.items > 0)?;
        let page = (self.stubs.next_page(region, first_page))
            .or_else(|| self.stubs.next_page(region, 0))?;
        let points_there = |&head: &Handle| {
            !self.is_flushed(head) && self.item(head).stub().is_some_and(|it| it.region() == region)
        };
        let heads: Vec<_> = self.heads_on(page).filter(points_there).collect();
        if heads.is_empty() {
            self.stubs.forget(region, page);
        }
        Some((page, heads))
    }

    /// The worth that an item needs in order to stay on a flash that is full.
    pub fn flash_threshold(&mut self) -> Rank {
        let drawn = self.heap.sample(SAMPLE, self.policy.items(), &mut self.random);
        let rank = |(head, count): (Handle, f32)| {
            let bytes = self.item(head).stub()?.footprint() as f32;
            Some((self.flash_worth(head), count * bytes))
        };
        let mut sample: Vec<_> = drawn.into_iter().filter_map(rank).collect();
        sample.sort_unstable_by_key(|&(rank, _)| rank);
        let mut left = sample.iter().map(|(_, bytes)| bytes).sum::<f32>() * WORST_SHARE;
        let worst = sample.into_iter().find(|(_, bytes)| {
            left -= bytes;
            left <= 0.0
        });
        worst.map_or(Rank::MAX, |(rank, _)| rank + OCTAVE)
    }

    /// An item's expected hits for the bytes that it takes on flash. A reserve counts there too.
    pub fn flash_worth(&self, head: Handle) -> Rank {
        let item = self.item(head);
        let bytes = item.stub().map_or(1, |stub| stub.footprint().max(1) as usize);
        let is_reserved = self.policy.quotas().protects(item.header().family());
        self.policy.merit(&Profile { bytes, ..item.profile() })
            + Rank::from(is_reserved) * 64 * OCTAVE
    }

    /// Points an item at a new record of its value, unless it has changed.
    pub fn replace_stub(&mut self, key: Key, old: Stub, new: Stub) {
        if let Some(head) = self.find_stub(key, old) {
            self.leave(head);
            self.heap.set_stub(head, new);
            self.enter(head);
        }
    }
}

/// A counter stays in memory, so that incr never has to wait.
fn can_move(item: Item) -> bool {
    !item.is_on_flash() && item.value_len() <= Stub::MAX_VALUE_LEN && item.counter().is_none()
}
