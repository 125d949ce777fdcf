//! What a run lends to its objective and its set: randomness, threads and a deadline.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::report::Status;
use crate::threads::Threads;

/// The time that a run which must stop has left to reach a feasible point.
const GRACE: Duration = Duration::from_millis(700);

/// The seeded random numbers and the threads of one run.
///
/// An oracle that draws all its randomness from here makes the run repeatable.
pub struct Context {
    pub(crate) rng: fastrand::Rng,
    pub(crate) threads: Threads,
    deadline: Option<Instant>,
    interrupt: Option<Arc<AtomicBool>>,
    /// When an interrupt was first seen.
    interrupted: OnceLock<Instant>,
}

/// Work was cut short, because the run [is overdue](Context::check) or its rows can no longer be read.
#[derive(Clone, Copy, Debug)]
pub struct Stopped;

impl Context {
    /// A context for calling an oracle outside [`solve`](crate::solve). Zero threads means one a core.
    pub fn new(seed: u64, threads: usize) -> Result<Self> {
        let (rng, threads) = (fastrand::Rng::with_seed(seed), Threads::new(threads)?);
        Ok(Self { rng, threads, deadline: None, interrupt: None, interrupted: OnceLock::new() })
    }

    /// Stops the run in so many `seconds` from now, or once `interrupt` is set.
    pub(crate) fn with_limits(self, seconds: Option<f64>, interrupt: Option<Arc<AtomicBool>>) -> Self {
        let deadline = seconds
            .and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        Self { deadline, interrupt, ..self }
    }

    pub(crate) fn interrupt(&self) {
        self.interrupted.get_or_init(Instant::now);
    }

    /// Why the run must take no further step, if so.
    pub(crate) fn reason_to_stop(&self) -> Option<Status> {
        if self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            self.interrupt();
        }
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.interrupted.get().map(|_| Status::Interrupted).or(is_late.then_some(Status::TimeLimit))
    }

    /// Fails once the run had to stop and its grace is over. Every long loop asks, several times a second.
    pub(crate) fn check(&self) -> Result<(), Stopped> {
        let since = self.reason_to_stop().and(self.deadline.iter().chain(self.interrupted.get()).min());
        if since.is_some_and(|since| since.elapsed() > GRACE) { Err(Stopped) } else { Ok(()) }
    }

    /// The results of so many tasks, which cost about `work` multiplications in all, shared among the threads.
    #[doc(hidden)]
    pub fn map<R: Send>(&self, count: usize, work: f64, task: impl Fn(usize) -> R + Sync) -> Vec<R> {
        let parts =
            self.threads.map(self.threads.ranges(count, work), |part| Vec::from_iter(part.map(&task)));
        parts.into_iter().flatten().collect()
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
