//! Asking the processor to load cache lines ahead of their use.

/// Cache lines that may be loaded later, when their memory may have another use.
#[derive(Clone, Copy)]
pub struct Lines {
    pub start: *const u8,
    pub count: usize,
}

impl Lines {
    pub const NONE: Self = Self { start: std::ptr::null(), count: 0 };

    pub fn at<T>(place: &T) -> Self {
        Self { start: std::ptr::from_ref(place).cast(), count: 1 }
    }

    /// All the lines that a slice touches.
    #[inline]
    pub fn of<T>(slice: &[T]) -> Self {
        let (start, bytes) = (slice.as_ptr().cast::<u8>(), size_of_val(slice));
        Self { start, count: if bytes == 0 { 0 } else { (start.addr() % 64 + bytes).div_ceil(64) } }
    }

    pub fn after_first(self) -> Self {
        Self { start: self.start.wrapping_add(64), count: self.count.saturating_sub(1) }
    }

    #[inline]
    pub fn prefetch(self) {
        (0..self.count).for_each(|line| prefetch(self.start.wrapping_add(line * 64)));
    }
}

/// Loads every line of `bytes`. Unlike a long run of prefetches, none of these loads is dropped.
/// It reads four parts at once, since the processor takes a while to speed up along each.
#[inline]
pub fn load<const N: usize>(bytes: &[u8; N]) {
    for offset in (0..N / 4).step_by(64) {
        for part in 0..4 {
            // SAFETY: it is a reference. Being volatile, the read stays although nothing uses it.
            unsafe { std::ptr::read_volatile(&bytes[part * (N / 4) + offset]) };
        }
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
