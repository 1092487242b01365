//! Telling threads apart, to give each its own stripe of something.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A small number that stays the same for this thread. Threads get them in turn.
fn thread_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static OWN: usize = THREADS.fetch_add(1, Relaxed));
    OWN.with(|own| *own)
}

/// `N` values on cache lines of their own, so that threads seldom meet at one.
pub struct Striped<T, const N: usize>([Stripe<T>; N]);

#[derive(Default)]
#[repr(align(128))]
struct Stripe<T>(T);

impl<T: Default, const N: usize> Default for Striped<T, N> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Stripe::default()))
    }
}

impl<T, const N: usize> Striped<T, N> {
    /// This thread's stripe, which others may share.
    #[inline]
    pub fn own(&self) -> &T {
        &self.0[thread_number() % N].0
    }

    /// Every stripe, this thread's first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (before, from_own) = self.0.split_at(thread_number() % N);
        from_own.iter().chain(before).map(|stripe| &stripe.0)
    }
}
