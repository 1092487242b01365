//! Work that the cache can do without, and so does without once it has failed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memglass_sync::{Mutex, panic_message};

/// What has failed, in words for the log.
pub type Failures = Arc<Mutex<Vec<String>>>;

pub struct Fuse {
    work: &'static str,
    is_blown: AtomicBool,
    failures: Failures,
}

impl Fuse {
    pub fn new(work: &'static str, failures: &Failures) -> Self {
        Self { work, is_blown: false.into(), failures: failures.clone() }
    }

    /// `None` if it panics, and ever after, since its state may be half changed.
    pub fn run<R>(&self, step: impl FnOnce() -> R) -> Option<R> {
        let result =
            (!self.is_blown.load(Relaxed)).then(|| catch_unwind(AssertUnwindSafe(step)))?;
        if let Err(panic) = &result
            && !self.is_blown.swap(true, Relaxed)
        {
            let (work, cause) = (self.work, panic_message(&**panic));
            self.failures
                .lock()
                .push(format!("{work} has failed, and is off until a restart: {cause}"));
        }
        result.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_once_and_ends_the_work() {
        let failures = Failures::default();
        let fuse = Fuse::new("guessing", &failures);
        assert_eq!(fuse.run(|| 1), Some(1));
        assert_eq!(fuse.run(|| -> u8 { panic!("no idea") }), None);
        assert_eq!(fuse.run(|| 1), None);
        assert_eq!(*failures.lock(), ["guessing has failed, and is off until a restart: no idea"]);
    }
}
