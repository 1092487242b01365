//! What passes between a table and the compressor, or flash.

use std::sync::Arc;

use memglass_families::FamilyId;

use crate::codec::{Detached, Dictionary};
use crate::heap::Item;
use crate::key::Key;

/// The form in which a value is stored.
pub enum Form {
    Plain,
    Compressed(Option<Arc<Dictionary>>),
    OnFlash,
}

/// A copy of an item that is to be compressed, or written to flash.
pub struct Candidate {
    key: Vec<u8>,
    hash: u64,
    pub family: FamilyId,
    pub written_ms: u64,
    pub value: Detached,
}

impl Candidate {
    pub(crate) fn of(item: Item, hash: u64) -> Self {
        let (family, written_ms) = (item.header().family(), item.header().written_ms());
        Self { key: item.key().to_vec(), hash, family, written_ms, value: item.detach() }
    }

    pub fn key(&self) -> Key<'_> {
        Key::hashed(&self.key, self.hash)
    }
}
