//! The table's side of compression: handing out values, and changing the form of one in place.

use super::candidate::{Candidate, Form};
use super::{Table, backlog};
use crate::codec::Detached;
use crate::heap::Layout;
use crate::heap::Mark;
use crate::heap::{Handle, Item};
use crate::key::Key;
use crate::memory::Value;
use crate::time::Now;
use memglass_families::FamilyId;

/// The compressor gets about this much in one hold of the lock.
const BATCH_BYTES: usize = 256 << 10;

impl Table {
    /// Whether the compressor has work here that memory is short enough for.
    #[inline]
    pub(crate) fn needs_compressing(&self) -> bool {
        !self.backlog.is_empty() && self.config.pool.is_nearly_full()
    }

    /// Copies of the cold, plain items on one page, and of those that use the dictionary `to_free`.
    /// `None` if no page is due.
    pub(crate) fn take_candidates(
        &mut self,
        to_free: Option<u8>,
        now: Now,
    ) -> Option<Vec<Candidate>> {
        let page = self.backlog.take(&self.policy)?;
        let (mut batch, mut bytes, mut has_hot_items) = (Vec::new(), 0, false);
        for head in self.heap.slabs().heads_on(page) {
            let item = self.heap.item(head);
            // A counter stays plain, so that incr never has to decompress.
            let is_wanted = self.backlog.wants(item, &self.policy) && item.counter().is_none();
            let is_to_be_freed = || to_free.is_some_and(|id| id == item.dictionary_id());
            if self.is_dead(head, now) || !(is_wanted || is_to_be_freed()) {
                continue;
            }
            if is_wanted && self.backlog.is_hot(item, &self.policy) {
                has_hot_items = true;
            } else if bytes >= BATCH_BYTES {
                self.backlog.add(page);
                break;
            } else {
                bytes += item.value_len();
                batch.push(Candidate::of(item, self.hash_of(head)));
            }
        }
        if has_hot_items {
            self.backlog.postpone(page);
        }
        Some(batch)
    }

    /// The key's item, if it is still stored as `copy` and has not been flushed.
    pub(crate) fn find_unchanged(&self, key: Key, copy: &Detached) -> Option<Handle> {
        self.find(key).filter(|&head| !self.is_flushed(head) && self.item(head).is_stored_as(copy))
    }

    /// Stores the same value in another form, and keeps all else. It overdraws the pool if need be.
    /// False if the system has no memory.
    pub(crate) fn convert(
        &mut self,
        head: Handle,
        key: Key,
        mut value: Value,
        form: &Form,
    ) -> bool {
        let old = self.heap.item(head);
        let (mut header, old_layout) = (*old.header(), old.layout());
        value.flags = old.flags();
        let layout = Layout::of(key.bytes.len(), value.flags, value.len());
        if !self.reserve(key.hash(), layout) {
            return false;
        }
        header.set_on_flash(matches!(form, Form::OnFlash));
        if let Form::Compressed(dictionary) = form {
            header.set(Mark::Compressed, true);
            dictionary.iter().for_each(|dictionary| self.heap.retain_dictionary(dictionary));
        }
        let new = self.heap.add(&header, key.bytes, &mut value);
        self.index.replace(key.hash(), head, new);
        self.policy.resize(old_layout.footprint(), layout.footprint());
        self.leave_for_good(head);
        self.heap.free(head);
        self.enter(new);
        true
    }

    /// Whether a read of this item shows that it should be stored plain again.
    pub fn is_getting_hot(&self, item: Item) -> bool {
        if item.is_on_flash() {
            return self.is_read_often(item);
        }
        backlog::is_getting_hot(item.header().recency(), &self.policy)
    }

    /// Puts `plain` in the place of `compressed`, unless the item has changed.
    pub fn decompress(&mut self, key: Key, compressed: &Detached, plain: Value) {
        if let Some(head) = self.find_unchanged(key, compressed) {
            self.convert(head, key, plain, &Form::Plain);
        }
    }

    pub(crate) fn give_up_on(&mut self, head: Handle) {
        self.set_mark(head, Mark::Incompressible, !self.item(head).is_compressed());
    }

    pub(crate) fn set_worth_compressing(&mut self, family: FamilyId, worth: bool) {
        self.backlog.set_wanted(family, worth);
    }

    /// Starts or stops handing out every value, however hot it is and whatever its family.
    pub fn insist_on_compressing(&mut self, on: bool) {
        self.backlog.insist(on);
        if on {
            self.review_every_page();
        }
    }

    pub(crate) fn review_every_page(&mut self) {
        (0..self.page_numbers()).for_each(|page| self.backlog.add(page));
    }
}
