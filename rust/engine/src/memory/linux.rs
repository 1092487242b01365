//! What the pool asks of the kernel. All in this crate that is particular to Linux is here.

use memmap2::{Advice, MmapRaw};

pub fn system_page_bytes() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A kernel without huge pages refuses the hint.
pub fn allow_huge_pages(mapping: &MmapRaw, allowed: bool) {
    let _ = mapping.advise(if allowed { Advice::HugePage } else { Advice::NoHugePage });
}

/// Zeroes whole pages of the system's by giving them back.
pub fn release(bytes: &mut [u8]) {
    let (start, len) = (bytes.as_mut_ptr().cast(), bytes.len());
    // SAFETY: the bytes are ours alone and private, and no neighbour shares a page with them.
    let advise = |advice| unsafe { libc::madvise(start, len, advice) };
    // This splits a huge page. Or all of that would stay in use, until the system ran short.
    advise(libc::MADV_COLD);
    // Locked memory (`-k`) refuses the next, and Linux before 5.18 does not know the last.
    if advise(libc::MADV_DONTNEED) != 0 {
        advise(libc::MADV_DONTNEED_LOCKED);
    }
}
