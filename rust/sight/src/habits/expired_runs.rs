//! Families whose values always arrive expired. One that does so now and then is sound: a token
//! may be stored just as it runs out.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use memglass_families::FamilyId;

const TELLING_RUN: u8 = 20;

/// For each family, its latest writes in a row that were expired already. All shards share it.
pub struct ExpiredRuns([AtomicU8; FamilyId::COUNT]);

impl Default for ExpiredRuns {
    fn default() -> Self {
        Self([const { AtomicU8::new(0) }; _])
    }
}

impl ExpiredRuns {
    /// One more has come. True if that can no longer be chance.
    #[cold]
    pub(crate) fn extend(&self, family: FamilyId) -> bool {
        let longer = |run: u8| (run + 1 < TELLING_RUN).then_some(run + 1);
        self.0[family.index()].fetch_update(Relaxed, Relaxed, longer).is_err()
    }

    /// A value has been kept. It only reads, unless there is a run to end.
    #[inline]
    pub(crate) fn end(&self, family: FamilyId) {
        let run = &self.0[family.index()];
        if run.load(Relaxed) > 0 {
            run.store(0, Relaxed);
        }
    }
}
