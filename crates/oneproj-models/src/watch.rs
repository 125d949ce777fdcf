//! The clock of a whole fit. It keeps the observer and the time limit in force while a problem is posed
//! as well as while it is solved, and remembers the steps.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use oneproj::{Observer, Progress, Report, Settings, Status};

use crate::fit::Fit;
use crate::history::Course;
use crate::record::Recorded;

pub(crate) struct Watch<'a> {
    observer: &'a mut dyn Observer,
    clock: Instant,
    building: Duration,
    max_time: Option<f64>,
    /// An observer need ask only once.
    is_interrupted: bool,
    course: Course,
}

impl<'a> Watch<'a> {
    /// `building` is the time that the problem has taken already.
    pub fn new(observer: &'a mut dyn Observer, settings: &Settings, building: Duration) -> Self {
        let (clock, max_time) = (Instant::now(), settings.max_time);
        Self { observer, clock, building, max_time, is_interrupted: false, course: Course::default() }
    }

    pub fn seconds(&self) -> f64 {
        (self.building + self.clock.elapsed()).as_secs_f64()
    }

    fn time_left(&self) -> Option<f64> {
        self.max_time.map(|limit| (limit - self.seconds()).max(0.0))
    }

    /// Whether to go on with work that only improves the problem. The observer sees it as step 0.
    pub fn has_time(&mut self) -> bool {
        self.reason_to_stop(&Progress::default()).is_none()
    }

    /// Shows `progress` to the observer, in the midst of a step.
    pub fn reason_to_stop(&mut self, progress: &Progress) -> Option<Status> {
        match self.observe(progress) {
            ControlFlow::Break(()) => Some(Status::Interrupted),
            ControlFlow::Continue(()) => (self.time_left() == Some(0.0)).then_some(Status::TimeLimit),
        }
    }

    /// The same for work that was asked for, which the time limit does not cut short.
    pub fn is_wanted(&mut self) -> bool {
        self.observe(&Progress::default()).is_continue()
    }

    /// `settings` for a run that starts now, with the time that is left.
    pub fn remaining(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        settings.max_time = self.time_left();
        settings
    }

    /// Stops the clock. What no phase of the solver's `report` accounts for becomes `other`.
    pub fn finish<M: Recorded>(
        self,
        mut model: Option<M>,
        mut report: Report,
        conflict: Vec<String>,
        warnings: Vec<String>,
    ) -> Fit<M> {
        let seconds = self.seconds();
        report.phases.other += seconds - report.seconds;
        report.seconds = seconds;
        let held_out = model.as_mut().map(M::record_mut).and_then(|record| {
            (record.report, record.history.steps) = (report.clone(), self.course.steps);
            record.history.held_out.clone()
        });
        Fit { model, report, conflict, warnings, held_out }
    }
}

impl Observer for Watch<'_> {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        self.course.record(progress);
        let mut progress = *progress;
        progress.seconds = self.seconds();
        self.is_interrupted |= self.observer.observe(&progress).is_break();
        if self.is_interrupted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        self.observer.interrupt()
    }
}

/// Hands a solver the interrupt of an observer that is busy elsewhere, and leaves its progress for that.
pub(crate) struct Relay<'a> {
    pub interrupt: Option<Arc<AtomicBool>>,
    pub progress: &'a std::cell::Cell<Progress>,
}

impl Observer for Relay<'_> {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        self.progress.set(*progress);
        ControlFlow::Continue(())
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        self.interrupt.clone()
    }
}
