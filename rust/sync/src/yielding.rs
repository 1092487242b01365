//! A mutex that a thread with endless work can share with others.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// The standard mutex is not fair: a thread that locks it again at once keeps the others out.
/// This one counts those who wait, so that such a thread can let them pass.
#[repr(C)]
pub struct YieldingMutex<T> {
    mutex: Mutex<T>,
    arrived: AtomicU32,
    served: AtomicU32,
}

impl<T> YieldingMutex<T> {
    /// An unlocked one.
    pub fn new(value: T) -> Self {
        Self { mutex: value.into(), arrived: 0.into(), served: 0.into() }
    }

    /// Waits for the lock. A panic under it may have left the value half changed, so after one
    /// nobody gets it again.
    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.wait())
    }

    /// The lock, unless another thread has it.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.mutex.try_lock().ok()
    }

    /// For a thread that has just let go of the lock.
    pub fn lock_after_waiters(&self) -> MutexGuard<'_, T> {
        self.yield_to_waiters();
        self.lock()
    }

    /// Returns once as many have had the lock as are waiting for it now. The caller does not hold it.
    pub fn yield_to_waiters(&self) {
        let arrived = self.arrived.load(Relaxed);
        while arrived.wrapping_sub(self.served.load(Relaxed)).cast_signed() > 0 {
            std::thread::yield_now();
        }
    }

    #[cold]
    fn wait(&self) -> MutexGuard<'_, T> {
        self.arrived.fetch_add(1, Relaxed);
        let locked = self.mutex.lock();
        self.served.fetch_add(1, Relaxed);
        locked.expect("another thread panicked")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_comes_before_one_who_has_yielded() {
        for _ in 0..100 {
            let order = YieldingMutex::new(Vec::new());
            std::thread::scope(|scope| {
                let held = order.lock();
                scope.spawn(|| order.lock().push("waiter"));
                while order.arrived.load(Relaxed) == 0 {
                    std::thread::yield_now();
                }
                drop(held);
                order.lock_after_waiters().push("worker");
            });
            assert_eq!(*order.lock(), ["waiter", "worker"]);
        }
    }
}
