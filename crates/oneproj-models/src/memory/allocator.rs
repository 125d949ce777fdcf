//! The system's allocator, whose failures a front end gets to handle. Rust itself would abort.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

/// The bytes from which a block gets huge pages, as NumPy's do. Small ones take longer to fault in than to fill.
const HUGE: usize = 1 << 22;

#[cfg(target_os = "linux")]
fn ask_for_huge_pages(block: *mut u8, bytes: usize) {
    let before = block.addr() % 4096;
    // SAFETY: the pages are mapped, and this advice changes none of their contents. If it is refused, nothing happens.
    unsafe { libc::madvise(block.wrapping_sub(before).cast(), bytes + before, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: *mut u8, _: usize) {}

/// A global allocator that hands the size of a failed request to a function.
///
/// That function must neither allocate nor panic. If it returns, the request fails.
pub struct Guarded(pub fn(usize));

impl Guarded {
    #[inline]
    fn checked(&self, bytes: usize, block: *mut u8) -> *mut u8 {
        if block.is_null() {
            self.0(bytes);
        } else if bytes >= HUGE {
            ask_for_huge_pages(block, bytes);
        }
        block
    }
}

// SAFETY: every call goes to `System` as it came, and its result comes back unchanged.
unsafe impl GlobalAlloc for Guarded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` asks for.
        self.checked(layout.size(), unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        self.checked(layout.size(), unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`.
        self.checked(size.saturating_sub(layout.size()), unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Asks the system, past any guard, which knows of the limits that it does not tell. The pages are never touched.
pub(super) fn can_reserve(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: the size is not zero.
    let block = black_box(unsafe { System.alloc(layout) });
    if !block.is_null() {
        // SAFETY: `System` has just given out this block for this layout.
        unsafe { System.dealloc(block, layout) };
    }
    !block.is_null()
}
