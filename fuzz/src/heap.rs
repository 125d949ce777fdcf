//! libFuzzer sees allocations only through a sanitizer, which needs a nightly compiler.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// An allocator of limited size. To ask for more aborts the process, which the fuzzer reports.
pub struct Heap {
    free: AtomicUsize,
}

impl Heap {
    pub const fn of_megabytes(count: usize) -> Self {
        Self { free: AtomicUsize::new(count << 20) }
    }
}

// SAFETY: every block comes from `System`, and goes back to it with the same layout.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(layout.size())) {
            Ok(_) => unsafe { System.alloc(layout) },
            Err(_) => ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.free.fetch_add(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}
