//! Where a read puts its value.

use std::ops::{Deref, DerefMut};

use crate::memory::Pages;
use crate::table::Item;

/// A reply being written. A value's tail is copied in under the shard's lock, but its whole pages
/// are only shared, so they can be sent or copied after the lock is let go.
pub struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    /// The longest value that may be added.
    pub(super) room: usize,
    /// Pages that belong at an offset in `bytes`.
    pages: Option<(usize, Pages)>,
}

impl<'a> Output<'a> {
    /// A reply that goes on at the end of `bytes`, with `room` for a value.
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>, room: usize) -> Self {
        Self { bytes, room, pages: None }
    }

    /// Appends an item's value. A reply has at most one.
    #[inline]
    pub fn push_value(&mut self, item: Item) {
        match item.inline_value() {
            Some(value) => self.bytes.extend_from_slice(value),
            None => self.push_chained(item),
        }
    }

    fn push_chained(&mut self, item: Item) {
        self.pages = item.pages().map(|pages| (self.bytes.len(), pages.clone()));
        item.tail().for_each(|piece| self.bytes.extend_from_slice(piece));
    }

    /// Copies the shared pages into their place in `bytes`.
    #[inline]
    pub fn copy_pages(&mut self) {
        if let Some((offset, pages)) = self.pages.take() {
            let tail = self.bytes.split_off(offset);
            self.bytes.reserve(pages.len() + tail.len());
            pages.slices().chain([&tail[..]]).for_each(|piece| self.bytes.extend_from_slice(piece));
        }
    }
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
