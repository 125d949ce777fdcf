//! Keeps the observer and the time limit in force while a problem is posed, and once it is being solved.

use std::ops::ControlFlow;
use std::time::Instant;

use oneproj::{Observer, Progress};

pub(super) struct Watch<'a> {
    observer: &'a mut dyn Observer,
    clock: Instant,
    max_time: Option<f64>,
    /// An observer need ask only once.
    is_interrupted: bool,
}

impl<'a> Watch<'a> {
    pub fn new(observer: &'a mut dyn Observer, max_time: Option<f64>) -> Self {
        Self { observer, clock: Instant::now(), max_time, is_interrupted: false }
    }

    pub fn seconds(&self) -> f64 {
        self.clock.elapsed().as_secs_f64()
    }

    pub fn time_left(&self) -> Option<f64> {
        self.max_time.map(|limit| (limit - self.seconds()).max(0.0))
    }

    /// Whether to go on with work that only improves the problem. The observer sees it as step 0.
    pub fn has_time(&mut self) -> bool {
        self.observe(&Progress::default()).is_continue() && self.time_left() != Some(0.0)
    }
}

impl Observer for Watch<'_> {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        let mut progress = *progress;
        progress.seconds = self.seconds();
        self.is_interrupted |= self.observer.observe(&progress).is_break();
        if self.is_interrupted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
