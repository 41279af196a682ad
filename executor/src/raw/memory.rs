//! Getting memory from the allocator, and advising the system how to map it.

use std::alloc::{Layout, alloc, handle_alloc_error};
use std::ptr::NonNull;

use super::payload::STEP;

/// The smallest size that a page has. Where pages are larger, the system refuses some advice.
const PAGE: usize = 4096;

pub(super) fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, STEP).expect("the capacity exceeds the address space: lower it")
}

pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0);
    // SAFETY: rule 4 starts here; the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

/// Maps the pages of a new chunk in one call, which costs less than a fault on each.
pub(super) fn prefault(memory: NonNull<u8>, bytes: usize) {
    if bytes >= 8 * PAGE {
        let lead = memory.addr().get() % PAGE;
        let start = memory.as_ptr().wrapping_sub(lead);
        // SAFETY: rule 14: this advice changes no byte, which matters as the first and last pages
        // may hold other allocations.
        unsafe { advise(start, lead + bytes, Advice::MapNow) };
    }
}

/// Says whether the system should map this memory, which starts a page, with huge pages.
pub(super) fn set_huge(memory: NonNull<u8>, bytes: usize, is_huge: bool) {
    let advice = if is_huge { Advice::Huge } else { Advice::Small };
    // SAFETY: rule 14: this advice changes no byte.
    unsafe { advise(memory.as_ptr(), bytes, advice) };
}

/// Gives the system the pages that lie wholly within this memory, which stays allocated.
///
/// # Safety
/// The caller has allocated the memory, and nothing in it is read before it is written again.
pub(super) unsafe fn discard(memory: NonNull<u8>, bytes: usize) {
    // The system rounds the length up, so it must be whole pages of whatever size they have.
    let page = page_size();
    let lead = memory.align_offset(page);
    let len = bytes.saturating_sub(lead) / page * page;
    // SAFETY: rule 14: the pages lie within the memory that the caller has given up.
    unsafe { advise(memory.as_ptr().wrapping_add(lead), len, Advice::Discard) };
}

enum Advice {
    MapNow,
    Huge,
    Small,
    Discard,
}

/// Advice that is refused costs only speed or memory, so its result is ignored.
///
/// # Safety
/// For `Discard`, nothing in the pages is read before it is written again.
#[cfg(all(target_os = "linux", not(miri)))]
unsafe fn advise(start: *mut u8, len: usize, advice: Advice) {
    let advice = match advice {
        Advice::MapNow => libc::MADV_POPULATE_WRITE,
        Advice::Huge => libc::MADV_HUGEPAGE,
        Advice::Small => libc::MADV_NOHUGEPAGE,
        Advice::Discard => libc::MADV_DONTNEED,
    };
    // SAFETY: rule 14, as the caller vouches.
    unsafe { libc::madvise(start.cast(), len, advice) };
}

#[cfg(all(target_os = "linux", not(miri)))]
fn page_size() -> usize {
    // SAFETY: rule 14.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    size.try_into().expect("Linux always has a page size")
}

#[cfg(not(all(target_os = "linux", not(miri))))]
unsafe fn advise(_: *mut u8, _: usize, _: Advice) {}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn page_size() -> usize {
    PAGE
}
