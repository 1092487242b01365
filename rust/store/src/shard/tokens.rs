//! What clients and events see of an item's CAS token, which `-C` hides.

use memglass_engine::{Item, Now};
use memglass_journal::{Facts, Previous};

#[derive(Clone, Copy)]
pub struct Tokens {
    pub are_shown: bool,
}

impl Tokens {
    #[inline(always)]
    pub fn shown(self, cas: u64) -> u64 {
        if self.are_shown { cas } else { 0 }
    }

    #[inline(always)]
    pub fn of(self, item: Item) -> u64 {
        self.shown(item.header().cas())
    }

    pub fn matches(self, item: Item, cas: u64) -> bool {
        cas != 0 && cas == self.of(item)
    }

    /// An item as events describe it.
    #[inline(always)]
    pub fn facts(self, item: Item, now: Now) -> Facts {
        let (ttl, size) = (item.deadline().event_ttl(now), item.value_len() as u32);
        Facts { flags: item.flags(), ttl, size, cas: self.of(item) }
    }

    /// The same for one that is being replaced or removed.
    #[inline(always)]
    pub fn previous(self, item: Item, now: Now) -> Previous {
        Previous {
            facts: self.facts(item, now),
            writer: item.header().writer(),
            age_ms: now.ms.saturating_sub(item.header().written_ms()),
            idle_seconds: item.idle_seconds(now),
            fetched: item.was_fetched(),
        }
    }
}
