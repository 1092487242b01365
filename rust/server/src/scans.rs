//! The commands that walk over all keys: dumps and `delete_matching`. A walk cannot pass from one
//! process to the next, so a live restart bars them first.

use std::sync::Arc;

use memglass_sync::Mutex;

/// A scan runs for as long as it holds this.
pub type Permit = Arc<()>;

#[derive(Default)]
pub struct Scans {
    are_barred: Mutex<bool>,
    permit: Permit,
}

impl Scans {
    /// `None` while they are barred.
    pub fn begin(&self) -> Option<Permit> {
        let are_barred = self.are_barred.lock();
        (!*are_barred).then(|| self.permit.clone())
    }

    /// Bars new ones, or lets them begin again. Returns how many are running.
    pub fn bar(&self, on: bool) -> usize {
        *self.are_barred.lock() = on;
        Arc::strong_count(&self.permit) - 1
    }
}
