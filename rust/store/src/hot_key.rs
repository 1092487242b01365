//! Noticing that one item takes most of a shard's reads, from more than one thread.

use std::sync::Arc;

use memglass_sync::thread_number;

use crate::table::{Handle, Replica};

/// An item is hot once it leads all others of its shard by so many reads.
const LEAD: u8 = 32;

/// Boyer and Moore's majority vote.
#[derive(Default)]
pub struct HotKey {
    leader: Handle,
    lead: u8,
    is_shared: bool,
    first_reader: u16,
    /// The latest replica. It is kept after its lease has ended, until its hits have been counted.
    pub replica: Option<Arc<Replica>>,
}

impl HotKey {
    /// Counts a read, and says whether its item is hot.
    #[inline(always)]
    pub fn vote(&mut self, head: Handle) -> bool {
        if head != self.leader {
            match self.lead.checked_sub(1) {
                Some(lead) => self.lead = lead,
                None => (self.leader, self.is_shared) = (head, false),
            }
            return false;
        }
        let reader = thread_number() as u16;
        if self.lead == 0 {
            self.first_reader = reader;
        }
        self.is_shared |= reader != self.first_reader;
        self.lead = (self.lead + 1).min(2 * LEAD);
        self.is_shared && self.lead >= LEAD
    }

    /// An item that often changes would cost more in copies than they save.
    #[inline]
    pub fn note_change(&mut self, head: Option<Handle>) {
        if head == Some(self.leader) {
            self.lead = 0;
        }
    }
}
