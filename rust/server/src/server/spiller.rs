//! The thread that moves plugins' overflow to the disk.

use std::collections::HashMap;
use std::fs::File;
use std::mem::discriminant;

use memglass_journal::Spill;

use crate::log::{Level, Throttle};
use crate::shared::Shared;

/// What a burst at full speed makes in about a fifth of a second, so that the thread can be late.
const TRANSIT_BYTES: usize = 64 << 20;
/// An eviction's event is at most this many times the size of the item.
const EVENT_BYTES_PER_ITEM_BYTE: usize = 3;

/// A spill that can take a burst, or all that the largest writes can evict in one instant.
pub fn new_spill(shared: &Shared, file: File, max_bytes: u64) -> Spill {
    let store = &shared.settings.store;
    let evictable = (store.threads * store.max_item_bytes).min(store.memory_bytes);
    Spill::new(file, max_bytes, TRANSIT_BYTES.max(evictable * EVENT_BYTES_PER_ITEM_BYTE))
}

/// Returns once the spill has been stopped.
pub fn run(shared: &Shared, spill: &Spill) {
    let mut throttles = HashMap::<_, Throttle>::new();
    spill.run(|error| {
        if throttles.entry(discriminant(&error)).or_default().allows() {
            let line = format_args!("{error}; a plugin or the audit log may miss events");
            shared.log.write(Level::Warning, line);
        }
    });
}
