//! A failed allocation becomes a `MemoryError`, and the interpreter lives.
//!
//! An allocator cannot unwind. But a run has a thread of its own, so the one that waits for it can raise the error,
//! while the thread that lacks memory sleeps for good. Work on the caller's thread is [checked](check) beforehand.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use oneproj_models::memory::{self, Guarded};
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: Guarded = Guarded(report);

/// The size of a failed request that Python has yet to hear of, or zero.
static SHORTAGE: AtomicUsize = AtomicUsize::new(0);
/// The threads whose runs Python has lately given up. Their siblings may fail too, with nobody left to hear of it.
static ABANDONED: AtomicUsize = AtomicUsize::new(0);

/// Python looks ten times a second. If it has not after this long, nothing waits for this run.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOKS: u32 = 500;
/// How long the other threads of a stopped run may go on.
const WINDING_DOWN: Duration = Duration::from_secs(60);

/// Returns only if no run is there to give up. The request then fails as it would without this allocator.
fn report(bytes: usize) {
    oneproj_cli::on_failed_allocation(bytes);
    SHORTAGE.store(bytes.max(1), SeqCst);
    let is_heard = (0..LOOKS).any(|_| {
        sleep(PATIENCE / LOOKS);
        SHORTAGE.load(SeqCst) == 0
    });
    SHORTAGE.store(0, SeqCst);
    if is_heard || ABANDONED.load(SeqCst) > 0 {
        ABANDONED.fetch_add(1, SeqCst);
        sleep(WINDING_DOWN);
        ABANDONED.fetch_sub(1, SeqCst);
        loop {
            sleep(Duration::MAX);
        }
    }
}

/// The bytes that a run has failed to get since the last call, or zero.
#[pyfunction]
pub fn shortage() -> usize {
    SHORTAGE.swap(0, SeqCst)
}

/// Fails unless there is room for so many `copies` of a vector of this `length`.
pub fn check(copies: usize, length: usize, job: &str) -> oneproj_models::Result<()> {
    memory::check((copies * size_of::<f64>()) as f64 * length as f64, job)
}
