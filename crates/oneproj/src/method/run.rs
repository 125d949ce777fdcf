//! The loop of the Newton steps: limits, the observer, stopping, and the final projection.

use std::time::Instant;

use crate::context::Context;
use crate::error::Result;
use crate::method::{self, Problem, Review, Stepper};
use crate::objective::Objective;
use crate::report::{Observer, Progress, Report, Solution, Status};
use crate::set::{Projection, Set};
use crate::settings::Settings;

/// `None` if the problem suits neither form of Newton's method.
pub fn solve(
    objective: &mut dyn Objective,
    set: &mut dyn Set,
    settings: &Settings,
    mut point: Vec<f64>,
    observer: &mut dyn Observer,
) -> Result<Option<Solution>> {
    let clock = Instant::now();
    let mut problem = Problem::new(objective, set, Context::new(settings.seed, settings.threads)?);
    let Some(stepper) = method::stepper(&mut problem, settings, point.clone())? else { return Ok(None) };
    let mut run = Run { problem, stepper, settings, observer, clock, steps: 0 };
    let (status, review) = loop {
        let status = run.step_until_stopped()?;
        if let Some(outcome) = run.conclude(status, &mut point)? {
            break outcome;
        }
    };
    run.into_solution(status, review, point).map(Some)
}

struct Run<'a> {
    problem: Problem<'a>,
    stepper: Box<dyn Stepper>,
    settings: &'a Settings,
    observer: &'a mut dyn Observer,
    clock: Instant,
    steps: u64,
}

impl Run<'_> {
    fn step_until_stopped(&mut self) -> Result<Status> {
        let step_limit = self.stepper.planned_steps().or(self.settings.steps);
        while step_limit.is_none_or(|limit| self.steps < limit) {
            let stop = self.stepper.step(&mut self.problem)?;
            self.steps += 1;
            let progress = Progress {
                steps: self.steps,
                planned_steps: self.stepper.planned_steps(),
                passes: self.problem.objective.passes(),
                seconds: self.clock.elapsed().as_secs_f64(),
                projections: self.problem.projections,
                ..self.stepper.progress()
            };
            if self.observer.observe(&progress).is_break() {
                return Ok(stop.filter(|status| !status.has_solution()).unwrap_or(Status::Interrupted));
            }
            if let Some(status) = stop {
                return Ok(status);
            }
            if self.settings.max_time.is_some_and(|limit| progress.seconds >= limit) {
                return Ok(Status::TimeLimit);
            }
        }
        Ok(Status::StepLimit)
    }

    /// Projects the method's candidate into `point`. `None` means that the method had claimed to
    /// have converged, the projected point does not bear that out, and the run goes on.
    fn conclude(&mut self, status: Status, point: &mut [f64]) -> Result<Option<(Status, Review)>> {
        let failed = |status| Ok(Some((status, Review::default())));
        let is_projected = self.stepper.is_projected();
        let gradient = self.stepper.candidate(&mut self.problem, point)?;
        if status == Status::Diverged || !point.iter().all(|value| value.is_finite()) {
            return failed(Status::Diverged);
        }
        if status == Status::Infeasible {
            return failed(status);
        }
        // An unbounded run projects too: its direction of escape means nothing if the set is empty.
        let candidate = gradient.map(|_| point.to_vec());
        let mut projection =
            if is_projected { Projection::Exact } else { self.problem.project(point, gradient)? };
        // A metric can be too ill-conditioned to project in. A feasible answer is still owed.
        let fallback = candidate.filter(|_| projection == Projection::Inexact);
        if let Some(candidate) = &fallback {
            point.copy_from_slice(candidate);
            projection = self.problem.project(point, None)?;
        }
        match projection {
            Projection::Empty { .. } => return failed(Status::Infeasible),
            _ if status == Status::Unbounded => return failed(status),
            Projection::Exact => {}
            Projection::Inexact => {
                self.problem.warnings.push("the final projection did not reach a feasible point".into());
                return failed(Status::Diverged);
            }
        }
        let (status, review) = match fallback {
            None => (status, self.stepper.review(&mut self.problem, point)?),
            Some(_) => {
                self.problem
                    .warnings
                    .push("the problem is too ill-conditioned to confirm the tolerance".into());
                (
                    if status == Status::Converged { Status::StepLimit } else { status },
                    self.problem.describe(point)?,
                )
            }
        };
        if review.objective.is_some_and(|value| !value.is_finite()) {
            self.problem.warnings.push("the objective is not finite at the projected point".into());
            return failed(Status::Diverged);
        }
        let out_of_time =
            self.settings.max_time.is_some_and(|limit| self.clock.elapsed().as_secs_f64() >= limit);
        Ok(match status {
            Status::Converged if !review.is_converged => out_of_time.then_some((Status::TimeLimit, review)),
            _ => Some((status, review)),
        })
    }

    fn into_solution(mut self, mut status: Status, review: Review, point: Vec<f64>) -> Result<Solution> {
        let is_finite = point.iter().all(|value| value.is_finite());
        let violation = if is_finite { Some(self.problem.violation(&point)?) } else { None };
        if status.has_solution() && !violation.is_some_and(f64::is_finite) {
            self.problem.warnings.push("the set's violation is not finite at the projected point".into());
            status = Status::Diverged;
        }
        let Problem { objective, mut phases, projections, conflict, warnings, mut parameters, .. } =
            self.problem;
        if let Some(parameters) = &mut parameters {
            let is_complete = status.has_solution() && self.stepper.planned_steps() == Some(self.steps);
            parameters.error_bound.take_if(|_| !is_complete);
        }
        let seconds = self.clock.elapsed().as_secs_f64();
        phases.other = seconds - phases.gradient - phases.preconditioner - phases.repair - phases.projection;
        let report = Report {
            status,
            algorithm: String::new(),
            gap: None,
            exact_repairs: 0,
            objective: review.objective,
            violation: violation.filter(|violation| violation.is_finite()),
            lower_bound: review.lower_bound,
            projections,
            steps: self.steps,
            passes: objective.passes(),
            seconds,
            phases,
            parameters,
        };
        Ok(Solution { point, multipliers: review.multipliers, conflict, warnings, report })
    }
}
