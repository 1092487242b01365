//! Going over every copy, after the source has had changes whose keys are unknown.

use memglass_journal::WriterId;
use memglass_store::Cursor;

use crate::shared::Shared;

/// In one call, so that few copies among many other items keep no request waiting.
const MAX_ITEMS_SEEN: usize = 4096;

#[derive(Default)]
pub struct Review {
    /// How far the round has come that is under way.
    cursor: Option<Cursor>,
    /// Another round must follow.
    is_due: bool,
}

impl Review {
    /// Puts every copy in doubt, also those that the current round has passed.
    pub fn demand(&mut self) {
        self.is_due = true;
    }

    pub fn is_over(&self) -> bool {
        self.cursor.is_none() && !self.is_due
    }

    /// The keys of about `most` items of `writer`. It may find none before it is over.
    pub fn next_copies(
        &mut self,
        most: usize,
        writer: WriterId,
        shared: &Shared,
    ) -> Vec<Box<[u8]>> {
        if self.cursor.is_none() && std::mem::take(&mut self.is_due) {
            self.cursor = Some(Cursor::default());
        }
        let (mut copies, mut seen) = (Vec::new(), 0);
        while let Some(cursor) = self.cursor
            && copies.len() < most
            && seen < MAX_ITEMS_SEEN
        {
            self.cursor = shared.store.scan(cursor, shared.clock.now(), |hit| {
                seen += 1;
                if hit.item.header().writer() == writer {
                    copies.push(hit.item.key().into());
                }
            });
        }
        copies
    }
}
