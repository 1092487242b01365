//! Changing `-m` while the server runs.

use memglass_store::{ConfigError, Now};

use crate::log::Level;
use crate::shared::Shared;

/// Logs who has changed it. After a cut, the housekeeper evicts.
pub fn set(shared: &Shared, bytes: usize, who: &str, now: Now) -> Result<(), ConfigError> {
    let former = shared.store.memory_bytes();
    shared.store.set_memory_bytes(bytes, now)?;
    log_change(shared, former, who);
    shared.budget.note_freed();
    shared.housekeeping.raise();
    Ok(())
}

/// It logs nothing if the limit is still `former`.
pub fn log_change(shared: &Shared, former: usize, who: &str) {
    let [former, limit] = [former, shared.store.memory_bytes()].map(|it| it as f64 / 1048576.0);
    if limit != former {
        let line = format_args!("{who} changed the memory limit from {former} to {limit} MiB");
        shared.log.write(Level::Info, line);
    }
}
