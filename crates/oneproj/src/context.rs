//! What a run lends to its objective and its set: randomness and threads.

use std::f64::consts::TAU;

use crate::error::Result;
use crate::linalg::Threads;

/// The seeded random numbers and the threads of one run.
///
/// An oracle that draws all its randomness from here makes the run repeatable.
pub struct Context {
    pub(crate) rng: fastrand::Rng,
    pub(crate) threads: Threads,
}

impl Context {
    /// A context for calling an oracle outside [`solve`](crate::solve). Zero threads means one a core.
    pub fn new(seed: u64, threads: usize) -> Result<Self> {
        Ok(Self { rng: fastrand::Rng::with_seed(seed), threads: Threads::new(threads)? })
    }

    /// A uniform draw from `[0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        self.rng.f64()
    }

    /// A uniform draw from `0..count`. Panics if `count` is zero.
    pub fn index(&mut self, count: usize) -> usize {
        self.rng.u64(..count as u64) as usize
    }

    /// A standard normal draw.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        radius * (TAU * self.uniform()).cos()
    }
}
