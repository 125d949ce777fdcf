//! The best feasible point that a run knows, and the answer of a run that stops early.

use crate::error::Result;
use crate::objective::Objective;
use crate::problem::{Problem, is_finite};
use crate::report::Status;
use crate::run::{Answer, Run};

pub struct Incumbent {
    pub start: Vec<f64>,
    /// Empty until a feasible point is known.
    point: Vec<f64>,
    value: Option<f64>,
    /// The run's count of projections when the point was offered.
    projections: u64,
    /// Whether the point is known to be within the tolerance.
    is_optimal: bool,
}

impl Incumbent {
    pub fn new(start: Vec<f64>) -> Self {
        Self { start, point: Vec::new(), value: None, projections: 0, is_optimal: false }
    }

    /// Without values, the later of two points counts as the better.
    fn is_beaten_by(&self, value: Option<f64>) -> bool {
        self.value.zip(value).is_none_or(|(old, new)| new <= old || old.is_nan())
    }

    /// Keeps `point`, which the last projection returned, if it is the best so far or `is_optimal`.
    pub fn offer(&mut self, point: &[f64], value: Option<f64>, is_optimal: bool, run: &Run) {
        if is_optimal || self.is_beaten_by(value) {
            point.clone_into(&mut self.point);
            (self.value, self.projections, self.is_optimal) = (value, run.projections, is_optimal);
        }
    }

    /// The answer of a run that stopped with `status`. Unless a point is known to be optimal, this is the best
    /// of those offered, the projected start, and the projection of `iterate`, whose value `evaluate` gives.
    pub fn finish<O: Objective + ?Sized>(
        &mut self,
        problem: &mut Problem<O>,
        status: Status,
        mut iterate: Vec<f64>,
        run: &mut Run,
        evaluate: &mut dyn FnMut(&mut Problem<O>, &[f64], &mut Run) -> Result<Option<f64>>,
    ) -> Result<Answer> {
        if !status.has_solution() || !is_finite(&iterate) {
            return problem.conclude(status, iterate, run);
        }
        if !self.is_optimal {
            let mut start = std::mem::take(&mut self.start);
            let at_start = problem.value(&start, run)?;
            let is_outside = at_start.is_some() && problem.oracle(&start, run)?.value > 0.0;
            // The likely winner is projected last, unless the time may not suffice for both.
            let is_late = run.context.reason_to_stop().is_some();
            if is_outside && !is_late {
                self.offer_projection(problem, &mut start, run)?;
            }
            let failure = problem.project(&mut iterate, run)?.err();
            match failure {
                None => self.offer(&iterate, evaluate(problem, &iterate, run)?, false, run),
                Some(status @ (Status::Infeasible | Status::Diverged)) if self.point.is_empty() => {
                    return problem.answer(status, iterate, None, run);
                }
                Some(_) => {}
            }
            if is_outside && is_late {
                self.offer_projection(problem, &mut start, run)?;
            } else if (self.point.is_empty()
                || (at_start.is_some() && self.is_beaten_by(at_start) && at_start != self.value))
                && !is_outside
            {
                match problem.violation(&start, run)? {
                    0.0 => (self.point, self.value, self.projections) = (start, at_start, 0),
                    _ => self.offer_projection(problem, &mut start, run)?,
                }
            }
            if self.point.is_empty() {
                return problem.answer(status.unsolved(), iterate, None, run);
            }
        }
        if self.projections != run.projections && run.context.check().is_ok() {
            // A set may describe its last projection, as the PSD cone does by a factor.
            problem.try_project(&mut self.point.clone(), run)?.ok();
        }
        problem.answer(status, std::mem::take(&mut self.point), self.value, run)
    }

    fn offer_projection<O: Objective + ?Sized>(
        &mut self,
        problem: &mut Problem<O>,
        point: &mut [f64],
        run: &mut Run,
    ) -> Result<()> {
        if run.context.check().is_ok() && problem.try_project(point, run)? == Ok(true) {
            self.offer(point, problem.value(point, run)?, false, run);
        }
        Ok(())
    }
}
