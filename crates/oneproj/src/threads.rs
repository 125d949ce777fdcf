//! The threads of one run.
//!
//! The pool is the run's own, since rayon's global one hangs after a fork. Work is cut into one
//! fixed part a thread and never stolen, so that sums keep their order and results their bits.

use std::num::NonZero;
use std::ops::Range;
use std::sync::OnceLock;

use faer::Par;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Result, ensure};

/// More threads than this is a slip of the keyboard.
const MOST_THREADS: usize = 1024;
/// The multiplications that repay waking one more thread.
const WORK_PER_THREAD: f64 = 1e5;

pub(crate) struct Threads {
    count: usize,
    /// Started on first use, so small problems never pay for it. `None` if the system refused.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        ensure!(count <= MOST_THREADS, "threads must be at most {MOST_THREADS}, not {count}");
        let count =
            if count > 0 { count } else { std::thread::available_parallelism().map_or(1, NonZero::get) };
        Ok(Self { count, pool: OnceLock::new() })
    }

    /// For work that is already one part of many.
    pub fn one() -> Self {
        Self { count: 1, pool: OnceLock::new() }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.pool.get_or_init(|| ThreadPoolBuilder::new().num_threads(self.count).build().ok()).as_ref()
    }

    /// The threads that `work` multiplications can keep busy.
    pub fn share(&self, work: f64) -> usize {
        ((work / WORK_PER_THREAD) as usize).clamp(1, self.count)
    }

    /// Cuts `0..length`, which costs `work` multiplications, into one range a thread.
    pub fn ranges(&self, length: usize, work: f64) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let parts = self.share(work);
        (0..parts).map(move |part| length * part / parts..length * (part + 1) / parts)
    }

    /// Runs `task` on every part at once. The calling thread takes the first.
    pub fn for_each<P: Send>(&self, parts: impl IntoIterator<Item = P>, task: impl Fn(P) + Sync) {
        let mut parts = parts.into_iter().peekable();
        let Some(first) = parts.next() else { return };
        match parts.peek().and_then(|_| self.pool()) {
            None => std::iter::once(first).chain(parts).for_each(task),
            Some(pool) => pool.in_place_scope(|scope| {
                let task = &task;
                parts.for_each(|part| scope.spawn(move |_| task(part)));
                task(first);
            }),
        }
    }

    /// Like [`for_each`](Self::for_each), and returns the results in the order of the parts.
    pub fn map<P: Send, R: Send>(
        &self,
        parts: impl IntoIterator<Item = P>,
        task: impl Fn(P) -> R + Sync,
    ) -> Vec<R> {
        let mut slots: Vec<_> = parts.into_iter().map(|part| (Some(part), None)).collect();
        self.for_each(&mut slots, |(part, result)| *result = part.take().map(&task));
        slots.into_iter().filter_map(|slot| slot.1).collect()
    }

    /// Runs a faer routine of about `work` multiplications, in this pool if that pays.
    pub fn faer<R: Send>(&self, work: f64, routine: impl FnOnce(Par) -> R + Send) -> R {
        // Blocked kernels multiply some 30 times as fast as the loops that `share` has in mind.
        let count = self.share(work / 30.0);
        match (count > 1).then(|| self.pool()).flatten() {
            Some(pool) => pool.install(|| routine(Par::rayon(count))),
            None => routine(Par::Seq),
        }
    }
}
