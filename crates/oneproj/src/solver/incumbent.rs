//! The best feasible point that a run knows, and the answer of a run that stops early.

use std::mem::take;

use crate::error::Result;
use crate::linalg::vector::is_finite;
use crate::objective::Objective;
use crate::problem::{Problem, Reached};
use crate::report::Status;
use crate::run::{Answer, Outcome, Run};

#[derive(Default)]
pub struct Incumbent {
    pub start: Vec<f64>,
    /// The value there, if the solver has computed it anyway, and by how much that must win to be more than rounding.
    pub at_start: Option<f64>,
    pub rounding: f64,
    /// Empty until a feasible point has been offered.
    point: Vec<f64>,
    value: Option<f64>,
    /// The run's count of projections when the point was offered.
    projections: u64,
    /// Whether the point is within the tolerance.
    is_optimal: bool,
    /// What the last exact projection returned, in case there is no time for another.
    latest: Vec<f64>,
}

impl Incumbent {
    pub fn new(start: Vec<f64>) -> Self {
        Self { start, ..Self::default() }
    }

    /// Keeps `point`, which the last projection returned, if it is the best so far or `is_optimal`.
    /// Without values, the later of two points counts as the better.
    pub fn offer(&mut self, point: &[f64], value: Option<f64>, is_optimal: bool, run: &Run) {
        if is_optimal || self.value.zip(value).is_none_or(|(old, new)| new <= old || old.is_nan()) {
            point.clone_into(&mut self.point);
            (self.value, self.projections, self.is_optimal) = (value, run.projections, is_optimal);
        }
    }

    /// Whether the last exact projection returned `point`.
    pub fn is_latest(&self, point: &[f64]) -> bool {
        self.latest == point
    }

    /// A projection in mid-run, which need not be exact.
    pub fn project<O: Objective + ?Sized>(
        &mut self,
        problem: &mut Problem<O>,
        point: &mut [f64],
        run: &mut Run,
    ) -> Result<Outcome> {
        let reached = problem.project(point, run)?;
        if reached == Reached::Nearest {
            point.clone_into(&mut self.latest);
        }
        Ok(reached.outcome())
    }

    /// The answer of a run that stopped with `status`. It is never worse than a feasible start. Unless a point
    /// is known to be optimal, it is the best of those offered, the projected start, and the projection of `iterate`,
    /// whose value `evaluate` gives.
    pub fn finish<O: Objective + ?Sized>(
        &mut self,
        problem: &mut Problem<O>,
        status: Status,
        mut iterate: Vec<f64>,
        run: &mut Run,
        evaluate: impl FnOnce(&mut Problem<O>, &[f64], Reached, &mut Run) -> Result<Option<f64>>,
    ) -> Result<Answer> {
        if !status.has_solution() || !is_finite(&iterate) {
            return problem.conclude(status, iterate, run);
        }
        let (start, latest) = (take(&mut self.start), take(&mut self.latest));
        let at_start = if self.at_start.is_some() { self.at_start } else { problem.value(&start, run)? };
        if self.is_optimal {
            if self.loses_to(at_start)
                && problem.oracle(&start, run)?.value <= 0.0
                && problem.violation(&start, run)? == 0.0
            {
                (self.point, self.value, self.projections) = (start, at_start, 0);
            }
        } else {
            let is_outside = at_start.is_some() && problem.oracle(&start, run)?.value > 0.0;
            // The likely winner is projected last, unless the time may not suffice for both.
            let is_start_first = is_outside && run.context.reason_to_stop().is_none();
            if is_start_first {
                self.offer_projection(problem, start.clone(), run)?;
            }
            match problem.project(&mut iterate, run)? {
                reached @ (Reached::Nearest | Reached::Feasible) => {
                    self.offer(&iterate, evaluate(problem, &iterate, reached, run)?, false, run);
                }
                Reached::Overdue(_) => {}
                Reached::Outside if !self.point.is_empty() => {}
                failure => return problem.answer(failure.status(run), iterate, None, run),
            }
            if run.context.check().is_err() && !latest.is_empty() && self.projections != run.projections {
                self.offer(&latest, problem.value(&latest, run)?, false, run);
            }
            let may_win = self.point.is_empty() || self.loses_to(at_start);
            if may_win && !is_outside && problem.violation(&start, run)? == 0.0 {
                (self.point, self.value, self.projections) = (start, at_start, 0);
            } else if (may_win || is_outside) && !is_start_first {
                self.offer_projection(problem, start, run)?;
            }
            if self.point.is_empty() {
                return problem.answer(
                    run.context.reason_to_stop().unwrap_or(status).unsolved(),
                    iterate,
                    None,
                    run,
                );
            }
        }
        if self.projections != run.projections {
            // A set may describe its last projection, as the PSD cone does by a factor.
            problem.project(&mut self.point.clone(), run)?;
        }
        problem.answer(status, take(&mut self.point), self.value, run)
    }

    fn loses_to(&self, value: Option<f64>) -> bool {
        value.zip(self.value).is_some_and(|(value, best)| value + self.rounding < best || best.is_nan())
    }

    fn offer_projection<O: Objective + ?Sized>(
        &mut self,
        problem: &mut Problem<O>,
        mut point: Vec<f64>,
        run: &mut Run,
    ) -> Result<()> {
        if run.context.check().is_ok() && problem.project(&mut point, run)?.is_feasible() {
            self.offer(&point, problem.value(&point, run)?, false, run);
        }
        Ok(())
    }
}
