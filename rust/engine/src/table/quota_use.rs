//! A table's part in the quotas: it reports what the families of rules hold, and where.

use std::sync::Arc;

use memglass_families::FamilyId;

use super::family_hand::FamilyHand;
use super::inventory::Inventory;
use crate::heap::Handle;
use crate::heap::Item;
use memglass_eviction::{Debt, Quotas};

pub struct QuotaUse {
    /// Set by an item that has taken its family over its cap.
    debt: Option<Debt>,
    /// By family, and empty as long as no rule has had one.
    hands: Vec<Option<Box<FamilyHand>>>,
    quotas: Arc<Quotas>,
}

impl QuotaUse {
    pub fn new(quotas: Arc<Quotas>) -> Self {
        Self { debt: None, hands: Vec::new(), quotas }
    }

    /// Starts or stops following a family, while it has no items.
    pub fn follow(&mut self, family: FamilyId, on: bool) {
        if on {
            self.hands.resize_with(FamilyId::COUNT, || None);
        }
        if let Some(hand) = self.hands.get_mut(family.index()) {
            *hand = on.then(|| Box::new(FamilyHand::new(family)));
        }
    }

    #[inline]
    pub fn hand(&mut self, family: FamilyId) -> Option<&mut FamilyHand> {
        self.hands.get_mut(family.index())?.as_deref_mut()
    }

    #[inline(always)]
    pub fn enter(&mut self, item: Item, head: Handle) {
        let family = item.header().family();
        let Some(hand) = self.hand(family) else { return };
        hand.note(head.page());
        self.quotas.add(family, item.stored_bytes() as i64);
        if self.quotas.excess(family) > 0 {
            self.debt = Some(Debt { family, bytes: item.stored_bytes() as u64 });
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, item: Item) {
        if self.hand(item.header().family()).is_some() {
            self.quotas.add(item.header().family(), -(item.stored_bytes() as i64));
        }
    }

    #[inline]
    pub fn take_debt(&mut self) -> Option<Debt> {
        // A bare `take` would write to the cache line on every read.
        self.debt?;
        self.debt.take()
    }

    /// Everything in the inventory is about to leave at once.
    pub fn flush(&self, inventory: &Inventory) {
        for (index, _) in self.hands.iter().enumerate().filter(|(_, hand)| hand.is_some()) {
            let bytes = inventory.of_family(FamilyId::from_index(index)).bytes;
            self.quotas.add(FamilyId::from_index(index), -(bytes as i64));
        }
    }
}
