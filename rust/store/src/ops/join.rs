//! The value that an append or a prepend makes.

use std::sync::Arc;

use memglass_engine::{Detached, Item, PAGE_BYTES, Pages, Pieces, Pool, Upload, Value};

/// Copying more than this is worth letting go of the lock for.
const MAX_BYTES_UNDER_LOCK: usize = 64 << 10;
/// After so many races lost, a plain value is joined under the lock, so that the write gets through.
const MAX_TRIES: u32 = 2;

/// What a request adds to a value.
#[derive(Clone, Copy)]
pub struct Addition<'a> {
    pub added: Pieces<'a>,
    pub is_prepend: bool,
    pub pool: &'a Arc<Pool>,
}

/// The new value, or its end.
pub struct Joined {
    pages: Pages,
    tail: Vec<u8>,
    /// Whether the old value's whole pages come first. That is why an append costs only what is
    /// appended.
    pub keeps_pages: bool,
}

impl Addition<'_> {
    /// Whether the lock should be let go for joining.
    pub fn should_let_go(self, old: Option<Item>, tries: u32) -> bool {
        let copied = self.added.len() + old.filter(|_| self.is_prepend).map_or(0, Item::value_len);
        old.is_some_and(Item::is_compressed) || (copied > MAX_BYTES_UNDER_LOCK && tries < MAX_TRIES)
    }

    /// Under the lock, for a plain value. `None` if the system has no memory for it.
    pub fn to_item(self, old: Option<Item>) -> Option<Joined> {
        match old {
            None => self.join(0, [], false),
            Some(old) if self.is_prepend => self.join(old.value_len(), old.stored_pieces(), false),
            Some(old) => self.join(old.value_len() % PAGE_BYTES, old.tail(), true),
        }
    }

    /// The same with the lock let go, for any value.
    pub fn to_copy(self, old: Option<&Detached>) -> Option<Joined> {
        match old {
            None => self.to_item(None),
            Some(old) if old.is_compressed() => self.join(old.plain_len(), [&*old.plain()], false),
            Some(old) if self.is_prepend => self.join(old.plain_len(), old.pieces().iter(), false),
            Some(old) => self.join(old.pieces().rest.len(), [old.pieces().rest], true),
        }
    }

    fn join<'a>(
        self,
        old_len: usize,
        old: impl IntoIterator<Item = &'a [u8]>,
        keeps_pages: bool,
    ) -> Option<Joined> {
        let len = old_len + self.added.len();
        // Most have no whole page, and then touch nothing that threads share.
        let mut upload = (len >= PAGE_BYTES).then(|| Upload::new(len, self.pool));
        let mut tail = Vec::with_capacity(len % PAGE_BYTES);
        let mut push = |piece: &[u8]| {
            let rest = upload.as_mut().map_or(Ok(piece), |upload| upload.extend(piece));
            rest.ok().map(|rest| tail.extend_from_slice(rest))
        };
        if self.is_prepend {
            self.added.iter().try_for_each(&mut push)?;
        }
        old.into_iter().try_for_each(&mut push)?;
        if !self.is_prepend {
            self.added.iter().try_for_each(&mut push)?;
        }
        Some(Joined {
            pages: upload.map(Upload::into_pages).unwrap_or_default(),
            tail,
            keeps_pages,
        })
    }
}

impl Joined {
    /// The value to store. It takes the pages, so that they can merge with the old value's.
    pub fn take_value(&mut self, flags: u32) -> Value<'_> {
        Value { flags, pages: std::mem::take(&mut self.pages), tail: &self.tail }
    }
}

/// Whether the key's item is still the one that was copied.
pub fn is_unchanged(item: Option<Item>, copy: Option<&Detached>) -> bool {
    match (item, copy) {
        (Some(item), Some(copy)) => item.is_stored_as(copy),
        (item, copy) => item.is_none() && copy.is_none(),
    }
}
