//! Where a read puts its value.

use std::ops::{Deref, DerefMut};

use memglass_engine::{Detached, Item, Pages, Pieces};

use crate::fetch::Fetched;
use crate::recalls::{Recalled, Recalls};

/// A value that is put in its place once the lock is let go.
pub(crate) enum Deferred {
    Compressed(Detached),
    OnFlash(Recalled),
}

/// A reply being written. A value's tail is copied in under the shard's lock, but its whole pages
/// are only shared, so they can be sent after the lock is let go. A value that is compressed, or
/// has come from flash, is put in its place then.
pub struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    /// The longest value that may be added.
    room: usize,
    /// Pages that belong at an offset in `bytes`.
    pages: Option<(usize, Pages)>,
    /// A value that belongs at an offset.
    deferred: Option<(usize, Deferred)>,
    /// Whether that value is in such frequent use that it should be stored plain.
    is_hot: bool,
    recalls: Option<&'a mut Recalls>,
}

impl<'a> Output<'a> {
    /// A reply that goes on at the end of `bytes`, with `room` for a value.
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>, room: usize) -> Self {
        Self { bytes, room, pages: None, deferred: None, is_hot: false, recalls: None }
    }

    /// Gives it the values that the connection has asked flash for.
    #[inline]
    pub fn with_recalls(self, recalls: &'a mut Recalls) -> Self {
        Self { recalls: Some(recalls), ..self }
    }

    /// Appends an item's value. A reply has at most one.
    #[inline(always)]
    pub fn push_value(&mut self, item: Item) {
        match item.inline_value() {
            _ if item.is_compressed() => {
                let (value, may_be_hot) = defer(item, self.recalls.as_deref_mut());
                (self.deferred, self.is_hot) = (Some((self.bytes.len(), value)), may_be_hot);
            }
            Some(value) => self.bytes.extend_from_slice(value),
            None => self.pages = push_chained(self.bytes, item),
        }
    }

    /// Why the item's value cannot be added now.
    #[inline(always)]
    pub(crate) fn obstacle_to(&mut self, item: Item) -> Option<Fetched> {
        if item.is_on_flash() && !claim(item, self.recalls.as_deref_mut()) {
            return Some(Fetched::OnFlash);
        }
        (item.value_len() > self.room).then(|| Fetched::NoRoom(item.value_len()))
    }

    pub(crate) fn set_hot(&mut self, is_hot: bool) {
        self.is_hot &= is_hot;
    }

    /// If the value was deferred, puts it in its place. Returns a hot one, and what the bytes have of it.
    #[inline(always)]
    pub(crate) fn complete(&mut self) -> Option<(Deferred, &[u8])> {
        let (start, value) = self.deferred.take()?;
        let end;
        (end, self.pages) = insert(self.bytes, start, &value);
        self.is_hot.then(|| (value, &self.bytes[start..end]))
    }

    /// The value's whole pages, if it has any, and the offset in the bytes where they belong.
    #[inline]
    pub fn take_pages(&mut self) -> Option<(usize, Pages)> {
        self.pages.take()
    }
}

#[cold]
fn claim(item: Item, recalls: Option<&mut Recalls>) -> bool {
    item.stub().zip(recalls).is_some_and(|(stub, recalls)| recalls.claim(stub))
}

/// Also says whether the value may be stored plain, if it is hot.
#[inline]
fn defer(item: Item, recalls: Option<&mut Recalls>) -> (Deferred, bool) {
    if !item.is_on_flash() {
        return (Deferred::Compressed(item.detach()), true);
    }
    let (value, may_return) = recalls.and_then(Recalls::take).expect("the gate has claimed it");
    (Deferred::OnFlash(value), may_return)
}

/// Returns where the value ends in the bytes, and any pages that belong before those.
#[inline(never)]
fn insert(bytes: &mut Vec<u8>, start: usize, value: &Deferred) -> (usize, Option<(usize, Pages)>) {
    match value {
        Deferred::Compressed(value) => {
            let (end, after) = (start + value.plain_len(), start..bytes.len());
            bytes.resize(end + after.len(), 0);
            bytes.copy_within(after, end);
            value.decompress_into(&mut bytes[start..end]);
            (end, None)
        }
        Deferred::OnFlash(Recalled { value, .. }) => {
            let (Pieces { pages, rest }, after) = (value.pieces(), bytes.split_off(start));
            bytes.extend_from_slice(rest);
            bytes.extend(after);
            (start + rest.len(), pages.map(|pages| (start, pages.clone())))
        }
    }
}

#[inline(never)]
fn push_chained(bytes: &mut Vec<u8>, item: Item) -> Option<(usize, Pages)> {
    let pages = item.pages().map(|pages| (bytes.len(), pages.clone()));
    item.tail().for_each(|piece| bytes.extend_from_slice(piece));
    pages
}

impl Deref for Output<'_> {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        self.bytes
    }
}

impl DerefMut for Output<'_> {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        self.bytes
    }
}
