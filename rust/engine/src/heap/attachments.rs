//! What items refer to outside their chunks: whole pages, and dictionaries.

use std::sync::Arc;

use slab::Slab;

use super::handle::Handle;
use crate::codec::Dictionary;
use crate::memory::Pages;

/// The whole pages of an item.
pub struct Large {
    pub head: Handle,
    pub pages: Pages,
}

#[derive(Default)]
pub struct Attachments {
    pub large: Slab<Large>,
    /// By id, each with the number of items here that need it.
    dictionaries: Vec<Option<(Arc<Dictionary>, usize)>>,
}

impl Attachments {
    pub fn dictionary(&self, id: u8) -> Option<&Arc<Dictionary>> {
        self.dictionaries.get(usize::from(id))?.as_ref().map(|(dictionary, _)| dictionary)
    }

    pub fn retain_dictionary(&mut self, dictionary: &Arc<Dictionary>) {
        let id = usize::from(dictionary.id);
        self.dictionaries.resize(self.dictionaries.len().max(id + 1), None);
        self.dictionaries[id].get_or_insert_with(|| (dictionary.clone(), 0)).1 += 1;
    }

    pub fn release_dictionary(&mut self, id: u8) {
        if let Some(slot) = self.dictionaries.get_mut(usize::from(id)) {
            slot.take_if(|(_, items)| {
                *items -= 1;
                *items == 0
            });
        }
    }

    pub fn release_all_dictionaries(&mut self) {
        self.dictionaries.clear();
    }
}
