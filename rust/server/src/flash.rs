//! The threads of flash: the one that writes, and those that read.

use crate::log::Level;
use crate::shared::Shared;
use crate::sys;

/// Where cores are short, eight readers together then get about as much as one worker. The writer
/// holds shards' locks, and so keeps its priority.
const READER_NICENESS: i32 = 10;

/// Moves values to flash until the server stops.
pub fn write(shared: &Shared) {
    let Some((mut mover, tier)) = shared.store.mover().zip(shared.store.tier()) else { return };
    sys::give_way(0);
    while !shared.lifetime.is_winding_down() {
        let worked = mover.step(|| shared.clock.now(), !shared.arrivals.are_from_predecessor());
        if let Some(trouble) = tier.flash().counters().take_trouble() {
            shared.log.throttled(
                &shared.log.flash_errors,
                Level::Warning,
                format_args!("{trouble}"),
            );
        }
        if !worked {
            mover.wait_for_work();
        }
    }
}

/// Reads values for requests, until flash is closed.
pub fn read(shared: &Shared) {
    sys::give_way(READER_NICENESS);
    shared.store.tier().inspect(|tier| tier.flash().serve_reads());
}
