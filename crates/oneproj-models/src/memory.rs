//! Refuses a job that cannot fit before it starts, where the system would kill it later.

use std::fmt::Display;
use std::fs;
use std::hint::black_box;

use crate::error::{Result, ensure};

/// Any machine has this much to spare, so smaller jobs skip the look-up.
const ALWAYS_FITS: f64 = 256e6;

/// Fails if `job` needs more `bytes` than this process can have.
pub(crate) fn check(bytes: f64, job: impl Display) -> Result<()> {
    ensure!(
        bytes <= ALWAYS_FITS || (bytes <= capacity() && can_reserve(bytes)),
        "{job} would need about {:.1} GB of memory, which is more than there is",
        bytes / 1e9
    );
    Ok(())
}

/// The lesser of the machine's memory and its container's, where Linux tells them.
fn capacity() -> f64 {
    let number = |path, label| {
        let text = fs::read_to_string(path).ok()?;
        text.strip_prefix(label)?.split_whitespace().next()?.parse::<f64>().ok()
    };
    let machine = number("/proc/meminfo", "MemTotal:").map(|kibibytes| 1024.0 * kibibytes);
    machine.into_iter().chain(number("/sys/fs/cgroup/memory.max", "")).fold(f64::INFINITY, f64::min)
}

/// Asks the allocator, which knows of other systems' limits. The pages are never touched.
fn can_reserve(bytes: f64) -> bool {
    black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_ok()
}
