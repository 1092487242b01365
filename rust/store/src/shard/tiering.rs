//! A shard's work for flash by which items may leave, or that is counted.

use memglass_engine::{Handle, Item, Key, Now, Stub, Value, Victim};

use super::state::Shard;

impl Shard {
    /// See `Table::offer_victims`.
    pub fn offer_victims(
        &mut self,
        is_wanted: impl Fn(Item) -> bool,
        take: impl FnMut(Victim) -> bool,
        now: Now,
    ) -> bool {
        let (table, mut hook) = self.table_and_hook();
        table.offer_victims(is_wanted, take, now, &mut hook)
    }

    /// Removes an item for lack of room, or as dead if it is that.
    pub fn evict(&mut self, head: Handle, now: Now) {
        let (table, mut hook) = self.table_and_hook();
        table.evict_at(head, now, &mut hook);
    }

    /// The same for a key, if it still has this stub.
    pub fn evict_stub(&mut self, key: Key, stub: Stub, now: Now) -> bool {
        self.table.find_stub(key, stub).map(|head| self.evict(head, now)).is_some()
    }

    /// Puts a value in the place of its stub, and says whether it could.
    pub fn bring_back(&mut self, key: Key, stub: Stub, plain: Value) -> bool {
        let has_returned = self.table.bring_back(key, stub, plain);
        if has_returned {
            self.observers.counters.count_return();
        }
        has_returned
    }
}
