//! The only loop over steps, with what all solvers share: limits, the observer, counts and the report.

use std::time::Instant;

use crate::constants::Parameters;
use crate::context::Context;
use crate::error::Result;
use crate::report::{Observer, Phases, Progress, Report, Solution, Status};
use crate::settings::Settings;

/// A method in mid-run, together with its problem.
pub(crate) trait Solver {
    /// Takes one short step. [`Status::Converged`] is final: the solver holds a feasible point that bears it out.
    fn step(&mut self, run: &mut Run) -> Result<Outcome>;

    /// The planned steps, the passes, and what the steps have measured anyway.
    fn progress(&self) -> Progress;

    /// The answer of a run that has stopped with this `status`.
    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer>;
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Continue,
    Stop(Status),
}

/// A solver's part of the [`Solution`].
pub(crate) struct Answer {
    pub status: Status,
    pub algorithm: String,
    pub point: Vec<f64>,
    pub multipliers: Vec<f64>,
    pub objective: Option<f64>,
    pub violation: Option<f64>,
    pub lower_bound: Option<f64>,
    pub gap: Option<f64>,
}

impl Answer {
    /// An answer of which nothing is measured yet.
    pub fn new(status: Status, algorithm: &str, point: Vec<f64>) -> Self {
        let (algorithm, multipliers) = (algorithm.into(), Vec::new());
        Self {
            status,
            algorithm,
            point,
            multipliers,
            objective: None,
            violation: None,
            lower_bound: None,
            gap: None,
        }
    }
}

/// What a run lends to its solver, and what it counts.
pub(crate) struct Run {
    pub context: Context,
    pub phases: Phases,
    pub projections: u64,
    pub exact_repairs: u64,
    /// The proof of emptiness, once a projection has found one.
    pub conflict: Vec<usize>,
    pub warnings: Vec<String>,
    pub parameters: Option<Parameters>,
    clock: Instant,
}

/// Runs `work`, and adds its time to `seconds`.
pub(crate) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let clock = Instant::now();
    let result = work();
    *seconds += clock.elapsed().as_secs_f64();
    result
}

impl Run {
    /// Starts the clock.
    pub fn new(settings: &Settings, observer: &dyn Observer) -> Result<Self> {
        settings.validate()?;
        let context = Context::new(settings.seed, settings.threads)?;
        Ok(Self {
            context: context.with_limits(settings.max_time, observer.interrupt()),
            phases: Phases::default(),
            projections: 0,
            exact_repairs: 0,
            conflict: Vec::new(),
            warnings: Vec::new(),
            parameters: None,
            clock: Instant::now(),
        })
    }

    /// Gives up on the run, and says why.
    pub fn give_up(&mut self, status: Status, cause: &str) -> Outcome {
        self.warnings.push(cause.into());
        Outcome::Stop(status)
    }

    /// Ends a run that can get no further.
    pub fn stall(&mut self) -> Outcome {
        self.give_up(
            Status::StepLimit,
            "the steps stopped gaining before the tolerance could be shown to hold",
        )
    }

    /// Steps until the solver, a limit or the observer ends the run.
    pub fn drive(
        mut self,
        solver: &mut dyn Solver,
        most_steps: Option<u64>,
        observer: &mut dyn Observer,
    ) -> Result<Solution> {
        let (most_steps, mut steps) = (solver.progress().planned_steps.or(most_steps), 0);
        let status = loop {
            let outcome = solver.step(&mut self)?;
            steps += 1;
            let (seconds, projections) = (self.seconds(), self.projections);
            if observer.observe(&Progress { steps, seconds, projections, ..solver.progress() }).is_break() {
                self.context.interrupt();
            }
            match (outcome, self.context.reason_to_stop()) {
                (Outcome::Stop(status), Some(Status::Interrupted)) if status.has_solution() => {
                    break Status::Interrupted;
                }
                (Outcome::Stop(status), _) | (Outcome::Continue, Some(status)) => break status,
                (Outcome::Continue, None) if most_steps == Some(steps) => break Status::StepLimit,
                (Outcome::Continue, None) => {}
            }
        };
        let answer = solver.finish(status, &mut self)?;
        Ok(self.report(answer, Progress { steps, ..solver.progress() }))
    }

    pub fn seconds(&self) -> f64 {
        self.clock.elapsed().as_secs_f64()
    }

    /// Stops the clock.
    pub fn report(self, answer: Answer, Progress { steps, planned_steps, passes, .. }: Progress) -> Solution {
        let Answer { status, algorithm, point, multipliers, objective, violation, lower_bound, gap } = answer;
        let seconds = self.seconds();
        let Self { mut phases, projections, exact_repairs, conflict, warnings, mut parameters, .. } = self;
        if let Some(parameters) = &mut parameters {
            parameters.error_bound.take_if(|_| !status.has_solution() || planned_steps != Some(steps));
        }
        phases.other = seconds - phases.gradient - phases.preconditioner - phases.repair - phases.projection;
        let report = Report {
            status,
            algorithm,
            objective,
            violation,
            lower_bound,
            gap,
            projections,
            exact_repairs,
            steps,
            passes,
            seconds,
            phases,
            parameters,
        };
        Solution { point, multipliers, conflict, warnings, report }
    }
}
