//! Where a read puts its value.

use std::ops::{Deref, DerefMut};

use memglass_engine::{Detached, Item, Pages};

/// A reply being written. A value's tail is copied in under the shard's lock, but its whole pages
/// are only shared, so they can be sent after the lock is let go. A compressed value
/// is decompressed into its place then.
pub struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    /// The longest value that may be added.
    room: usize,
    /// Pages that belong at an offset in `bytes`.
    pages: Option<(usize, Pages)>,
    /// A compressed value that belongs at an offset.
    compressed: Option<(usize, Detached)>,
    /// Whether that value is in such frequent use that it should be stored decompressed.
    is_hot: bool,
}

impl<'a> Output<'a> {
    /// A reply that goes on at the end of `bytes`, with `room` for a value.
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>, room: usize) -> Self {
        Self { bytes, room, pages: None, compressed: None, is_hot: false }
    }

    /// Appends an item's value. A reply has at most one.
    #[inline(always)]
    pub fn push_value(&mut self, item: Item) {
        match item.inline_value() {
            _ if item.is_compressed() => {
                self.compressed = Some((self.bytes.len(), item.detach()));
            }
            Some(value) => self.bytes.extend_from_slice(value),
            None => self.pages = push_chained(self.bytes, item),
        }
    }

    #[inline(always)]
    pub(crate) fn has_room_for(&self, item: Item) -> bool {
        item.value_len() <= self.room
    }

    pub(crate) fn set_hot(&mut self, is_hot: bool) {
        self.is_hot = is_hot;
    }

    /// If the value was compressed, puts it in its place. Returns a hot one in both forms.
    #[inline(always)]
    pub(crate) fn decompress(&mut self) -> Option<(Detached, &[u8])> {
        let (start, value) = self.compressed.take()?;
        let (end, after) = (start + value.plain_len(), start..self.bytes.len());
        self.bytes.resize(end + after.len(), 0);
        self.bytes.copy_within(after, end);
        value.decompress_into(&mut self.bytes[start..end]);
        self.is_hot.then(|| (value, &self.bytes[start..end]))
    }

    /// The value's whole pages, if it has any, and the offset in the bytes where they belong.
    #[inline]
    pub fn take_pages(&mut self) -> Option<(usize, Pages)> {
        self.pages.take()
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
