//! The system's allocator, except that large blocks are mapped one by one.
//!
//! Once glibc has freed a block of some size, it keeps twice that in each thread's heap for good.
//! Its own setting for this would change the whole process, which may not be ours.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

/// Above the buffers that a worker makes for an ordinary turn.
const LARGE_BYTES: usize = 320 << 10;
/// What any mapping is aligned to.
const PAGE_BYTES: usize = 4096;

/// The global allocator of the extension.
pub struct MappingLarge;

fn is_large(size: usize, layout: Layout) -> bool {
    size > LARGE_BYTES && layout.align() <= PAGE_BYTES
}

fn map(size: usize) -> *mut u8 {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping, at an address of the kernel's choosing, overlaps nothing.
    or_null(unsafe { libc::mmap(ptr::null_mut(), size, access, kind, -1, 0) })
}

fn or_null(address: *mut libc::c_void) -> *mut u8 {
    if address == libc::MAP_FAILED { ptr::null_mut() } else { address.cast() }
}

// SAFETY: a block's layout alone says where it came from, so it goes back the same way. A mapping
// is zeroed, and aligned for every layout that gets one.
unsafe impl GlobalAlloc for MappingLarge {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout) {
            return map(layout.size());
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout) {
            return map(layout.size());
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller has finished with the block, and has given its true layout.
        unsafe {
            if is_large(layout.size(), layout) {
                libc::munmap(block.cast(), layout.size());
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`. The caller promises a valid size, and the copy is within both
        // blocks, which are distinct.
        unsafe {
            match (is_large(layout.size(), layout), is_large(size, layout)) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    or_null(libc::mremap(block.cast(), layout.size(), size, libc::MREMAP_MAYMOVE))
                }
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
