//! The value that an append or a prepend makes.

use crate::codec::Detached;
use crate::table::Item;

/// Copying more than this is worth letting go of the lock for.
const MAX_BYTES_UNDER_LOCK: usize = 64 << 10;
/// After so many races lost, a plain value is joined under the lock, so that the write gets through.
const MAX_TRIES: u32 = 2;

pub struct Joined {
    old: Option<Detached>,
    /// The new value, or its end.
    pub bytes: Vec<u8>,
    /// Whether the old value's whole pages come before `bytes`. That is why an append costs only
    /// what is appended.
    pub keeps_pages: bool,
}

impl Joined {
    pub fn new(old: Option<Detached>, added: &[u8], is_prepend: bool) -> Self {
        let keeps_pages = !is_prepend && old.as_ref().is_some_and(|old| old.prefix.is_none());
        let bytes = match &old {
            None => added.to_vec(),
            Some(old) if keeps_pages => [&old.tail, added].concat(),
            Some(old) if is_prepend => [added, &old.plain()].concat(),
            Some(old) => [&old.plain(), added].concat(),
        };
        Self { old, bytes, keeps_pages }
    }

    /// Whether the lock should be let go for making one.
    pub fn should_let_go(old: Option<Item>, added: &[u8], is_prepend: bool, tries: u32) -> bool {
        let copied = added.len() + old.filter(|_| is_prepend).map_or(0, Item::value_len);
        old.is_some_and(Item::is_compressed) || (copied > MAX_BYTES_UNDER_LOCK && tries < MAX_TRIES)
    }

    pub fn is_based_on(&self, item: Option<Item>) -> bool {
        match (item, &self.old) {
            (Some(item), Some(old)) => item.is_stored_as(old),
            (item, old) => item.is_none() && old.is_none(),
        }
    }
}
