//! The clock of a whole fit. It keeps the observer and the time limit in force while a problem is posed
//! as well as while it is solved, and remembers the steps.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use oneproj::{Observer, Progress, Settings, Status};

use super::history::StepLog;
use super::outcome::Fit;
use super::record::Recorded;

/// The seconds in which a run that has stopped reading may still fit the rows that it has.
const OVERTIME: f64 = 0.3;

pub(crate) struct Watch<'a> {
    observer: Option<&'a mut dyn Observer>,
    started: Instant,
    max_time: Option<f64>,
    interrupt: Option<Arc<AtomicBool>>,
    /// An observer need ask only once.
    is_interrupted: bool,
    /// The solver's last progress, which a deputy shares.
    latest: Rc<Cell<Progress>>,
    log: StepLog,
    /// The steps of earlier solves, which those of the present one follow.
    pub earlier_steps: u64,
}

impl<'a> Watch<'a> {
    pub fn new(observer: &'a mut dyn Observer, settings: &Settings, started: Instant) -> Self {
        let (max_time, interrupt) = (settings.max_time, observer.interrupt());
        Self { observer: Some(observer), started, max_time, interrupt, ..Self::unlimited() }
    }

    pub fn unlimited() -> Self {
        let (started, latest, log) = (Instant::now(), Rc::default(), StepLog::default());
        Self {
            observer: None,
            started,
            max_time: None,
            interrupt: None,
            is_interrupted: false,
            latest,
            log,
            earlier_steps: 0,
        }
    }

    /// The same limits, for a solver whose rows hold this watch. Its progress is shown between their chunks.
    pub fn deputy(&self) -> Watch<'static> {
        let (interrupt, latest) = (self.interrupt.clone(), Rc::clone(&self.latest));
        Watch { started: self.started, max_time: self.max_time, interrupt, latest, ..Watch::unlimited() }
    }

    /// A deputy for the fit that ends a single pass. A stop may be what ended that pass, and then it gets overtime.
    pub fn overtime(&self) -> Watch<'static> {
        let least = self.seconds() + OVERTIME;
        match self.is_interrupted {
            true => Watch { max_time: Some(least), interrupt: None, ..self.deputy() },
            false => Watch { max_time: self.max_time.map(|limit| limit.max(least)), ..self.deputy() },
        }
    }

    fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn time_left(&self) -> Option<f64> {
        self.max_time.map(|limit| (limit - self.seconds()).max(0.0))
    }

    /// Whether to go on with work that only improves the problem. The observer sees it as step 0.
    pub fn has_time(&mut self) -> bool {
        self.latest.take();
        self.reason_to_stop(0.0).is_none()
    }

    /// Shows the observer the last progress, in the midst of a step and after so many `passes`.
    pub fn reason_to_stop(&mut self, passes: f64) -> Option<Status> {
        let mut progress = self.latest.get();
        progress.passes = passes;
        match self.show(progress) {
            ControlFlow::Break(()) => Some(Status::Interrupted),
            ControlFlow::Continue(()) => (self.time_left() == Some(0.0)).then_some(Status::TimeLimit),
        }
    }

    /// Whether to go on with work that was asked for, which the time limit does not cut short.
    pub fn is_wanted(&mut self) -> bool {
        self.latest.take();
        self.show(Progress::default()).is_continue()
    }

    /// Takes the steps that a `deputy` saw for those of the fit. Those of a pilot, or of any other deputy, are not.
    pub fn adopt_steps(&mut self, deputy: Watch) {
        self.log = deputy.log;
    }

    fn show(&mut self, mut progress: Progress) -> ControlFlow<()> {
        progress.seconds = self.seconds();
        self.is_interrupted |=
            self.observer.as_mut().is_some_and(|observer| observer.observe(&progress).is_break());
        self.is_interrupted |= self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed));
        if self.is_interrupted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// `settings` for a run that starts now, with the time that is left.
    pub fn remaining(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        settings.max_time = self.time_left();
        settings
    }

    /// Stops the clock, and completes the model's record. What no phase of the report accounts for becomes `other`.
    pub fn finish<M: Recorded>(self, mut fit: Fit<M>, settings: &Settings) -> Fit<M> {
        let seconds = self.seconds();
        fit.report.phases.other += seconds - fit.report.seconds;
        fit.report.seconds = seconds;
        if let Some(record) = fit.model.as_mut().map(M::record_mut) {
            (record.settings, record.report) = (settings.clone(), fit.report.clone());
            (record.history.steps, fit.held_out) = (self.log.steps, record.history.held_out.clone());
        }
        fit
    }
}

impl Observer for Watch<'_> {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        let mut progress = *progress;
        progress.steps += self.earlier_steps;
        self.latest.set(progress);
        self.log.record(&progress);
        self.show(progress)
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        self.interrupt.clone()
    }
}
