//! What tests check of a table.

use super::Table;
use super::inventory::Inventory;
use super::stubs::Stubs;
use crate::heap::Class;

impl Table {
    /// Asserts what must hold between any two operations, and returns the pages charged.
    pub fn check_invariants(&self) -> usize {
        let heads: Vec<_> = (0..self.page_numbers()).flat_map(|page| self.heads_on(page)).collect();
        let (mut inventory, mut footprint) = (Inventory::new(self.config.track_sizes), 0);
        let mut stubs = Stubs::default();
        for &head in &heads {
            let item = self.item(head);
            assert_eq!(
                self.find(self.config.hasher.key(item.key())),
                Some(head),
                "an item is not indexed"
            );
            let is_readable = !(self.is_flushed(head) || item.is_on_flash());
            assert!(!is_readable || item.value_is(item.detach().plain()[..].into()));
            if item.is_on_flash() && !self.is_flushed(head) {
                stubs.count(item, head, 1);
            }
            inventory.count(item, (!self.is_flushed(head)).into());
            footprint += item.layout().footprint();
        }
        assert_eq!(self.policy.items(), heads.len());
        assert_eq!(self.index.len(), heads.len(), "the index has an entry too many");
        assert!(inventory == self.inventory, "items are miscounted");
        assert_eq!(stubs.items(), self.stubs.items(), "stubs are miscounted");
        assert!(stubs.items() == 0 || stubs.by_region() == self.stubs.by_region());
        let used = |class: Class| {
            let (pages, free_chunks) = self.occupancy(class);
            (pages * class.chunks_per_page() - free_chunks) * class.chunk_bytes()
        };
        assert_eq!(footprint, Class::all().map(used).sum::<usize>(), "a chunk is lost");
        assert_eq!(self.growth(), 0);
        self.charged
    }
}
