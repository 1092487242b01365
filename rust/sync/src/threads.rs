//! Telling threads apart, to give each its own stripe of something.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A small number that stays the same for this thread. Threads get them in turn.
pub fn thread_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static OWN: usize = THREADS.fetch_add(1, Relaxed));
    OWN.with(|own| *own)
}
