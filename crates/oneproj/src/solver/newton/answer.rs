//! The end of a run of Newton's method: the best feasible point, and what is proven of it.

use super::plan::Tier;
use super::region::Solved;
use super::state::{Incumbent, Newton};
use super::trial::Halt;
use crate::context::Stopped;
use crate::error::Result;
use crate::linalg::Basis;
use crate::objective::Evaluation;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::subproblem::Projection;
use crate::subproblem::rounding::make_feasible;

/// The share of a gap's scale by which a reported bound gives way to the rounding of the sums behind it.
pub const ROUNDING: f64 = 1e-12;

pub const OVERFLOW: &str = "the objective or its derivatives overflow; rescale the data or the offsets";
const STALLED: &str = "the steps stopped gaining before the tolerance was shown to hold";
pub const TAIL: &str = "some rows are fitted all but perfectly, as a level with one class or a far-out value \
    is; a weight that only such rows determine could grow without limit, unless a penalty settles it";
const CANCELS: &str = "the best weights cancel each other in more digits than a double has, so rounding them missed the tolerance";

impl Solver for Newton<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        Ok(match self.advance(run) {
            Ok(()) => Outcome::Continue,
            Err(Halt::With(Status::Converged)) => self.conclude(run),
            Err(Halt::With(status)) => Outcome::Stop(status),
            Err(Halt::Stopped) => Outcome::Stop(run.context.reason_to_stop().unwrap_or(Status::Interrupted)),
            Err(Halt::Overflow | Halt::Stalled) if self.plan.is_special() && self.generalise(run).is_ok() => {
                Outcome::Continue
            }
            Err(Halt::Overflow) if self.incumbent.is_none() && self.restored.is_none() => {
                run.give_up(Status::Diverged, OVERFLOW)
            }
            Err(Halt::Stalled) if self.start_over(run) => Outcome::Continue,
            Err(Halt::Overflow | Halt::Stalled) => run.give_up(Status::StepLimit, STALLED),
        })
    }

    fn progress(&self) -> Progress {
        let evaluation = self.iterate.evaluation;
        let known = self.estimate.map(|estimate| estimate.total()).or(self.bound.map(|_| f64::INFINITY));
        let gap = known.map(|gap| gap.min(self.gap_of(evaluation.value)) / self.scale(evaluation));
        let (objective, passes) = (Some(evaluation.value), self.objective.passes());
        Progress { objective, passes, gap: gap.filter(|gap| gap.is_finite()), ..Progress::default() }
    }

    fn finish(&mut self, mut status: Status, run: &mut Run) -> Result<Answer> {
        let is_cut_short = status.has_solution() && !self.is_optimal(&self.restored);
        if is_cut_short && (self.restored.is_none() || self.basis.is_some()) {
            self.project_iterate(run);
        }
        self.restore(run);
        // A direction of escape means nothing if the set is empty.
        if (is_cut_short || status == Status::Unbounded)
            && self.offer_start(run).is_ok_and(|is_empty| is_empty)
        {
            status = Status::Infeasible;
        }

        let algorithm = self.algorithms.join(",");
        let Some(mut best) = self.restored.take().filter(|_| status.has_solution()) else {
            let point = self.iterate.point.clone();
            let violation = if self.iterate.is_finite() && run.context.check().is_ok() {
                Some(self.region.violation(&point, &mut run.context)?)
            } else {
                None
            };
            return Ok(Answer { violation, ..Answer::new(status.unsolved(), &algorithm, point) });
        };
        self.region.drop_soft_rows(&mut best.multipliers);
        let is_proven = self.bound.map_or(status == Status::Converged, |bound| bound.is_proof);
        let (lower_bound, gap) =
            best.evaluation.filter(|_| is_proven).map(|evaluation| self.proof(evaluation)).unzip();
        run.warnings.extend(
            self.bound.filter(|bound| bound.is_on_tail && status == Status::Converged).map(|_| TAIL.into()),
        );
        Ok(Answer {
            status,
            algorithm,
            violation: Some(self.region.violation(&best.point, &mut run.context)?),
            point: best.point,
            multipliers: best.multipliers,
            objective: best.evaluation.map(|evaluation| evaluation.value),
            lower_bound,
            gap: gap.filter(|gap| gap.is_finite()),
        })
    }
}

impl Newton<'_> {
    /// The lower bound, and the relative gap of a feasible point.
    fn proof(&self, evaluation: Evaluation) -> (f64, f64) {
        let (value, scale) = (evaluation.value, self.scale(evaluation));
        let gap = self.gap_of(value).max(0.0);
        let bound = (value - gap - ROUNDING * scale.max(value.abs())).max(self.plan.profile.floor);
        (bound, if gap > 0.0 { gap / self.least_scale(evaluation, gap) } else { 0.0 })
    }

    /// Where the steps have got to, which need not be feasible.
    pub fn into_point(mut self, run: &mut Run) -> Vec<f64> {
        self.end_of_round(None).map(|trial| self.take(trial, run));
        self.restore(run);
        self.iterate.point
    }

    /// Offers the projection of where the steps have got to.
    fn project_iterate(&mut self, run: &mut Run) {
        if let Some(trial) = self.end_of_round(None) {
            self.take(trial, run).ok();
        }
        if self.plan.tier == Tier::Dual && self.incumbent.is_none() {
            self.project_primal(run).ok();
        }
        if self.incumbent.as_ref().is_some_and(|best| best.point == self.iterate.point)
            || self.estimate.is_none()
        {
            return;
        }
        // A whole Newton step could overshoot with nothing left to check it, unless the model is exact.
        let (mut point, mut gradient, multipliers) =
            (self.iterate.point.clone(), self.iterate.gradient.clone(), self.multipliers());
        if (self.accelerated.is_none() && !self.plan.is_exact()) || self.plan.tier == Tier::Coordinate {
            gradient.fill(0.0);
        }
        let scale = self.scale(self.iterate.evaluation);
        let solved = self.region.project(&self.model, &mut point, &gradient, self.tol, &|_| scale, run);
        // If time ran out, an iterate that is all but feasible may only need rounding.
        if matches!(solved, Ok(Solved::As(Projection::Exact))) || {
            point.clone_from(&self.iterate.point);
            let scales = &self.model.preconditioner.scales;
            self.region
                .projector()
                .is_some_and(|it| make_feasible(&it.constraints, &multipliers, scales, 0.0, &mut point))
        } {
            let evaluation = self.evaluate(point.clone(), 0.0, run).ok().map(|iterate| iterate.evaluation);
            Incumbent { point, evaluation, multipliers }.offer(&mut self.incumbent);
        }
    }

    /// Ends a run that has converged in its own coordinates, unless the point misses the tolerance in the original ones.
    fn conclude(&mut self, run: &mut Run) -> Outcome {
        let has_nulls = self.basis.as_ref().is_some_and(|basis| !basis.nulls.is_empty());
        self.restore(run);
        if self.is_optimal(&self.restored) {
            Outcome::Stop(Status::Converged)
        } else if has_nulls
            && !std::mem::replace(&mut self.is_literal, true)
            && self.condition(run).and_then(|()| self.generalise(run)).is_ok()
        {
            // The constraints sent the point so far along a null column that what was taken for rounding has an effect.
            Outcome::Continue
        } else {
            run.give_up(Status::StepLimit, CANCELS)
        }
    }

    /// Takes the incumbent back to the original coordinates. Rounding moves it, so it is evaluated anew.
    pub(super) fn restore(&mut self, run: &mut Run) {
        let mut best = self.incumbent.take();
        if let Some(basis) = self.basis.take() {
            self.iterate.point = basis.to_original(&self.iterate.point);
            best = best.and_then(|Incumbent { point, multipliers, .. }| {
                let point = self.region.restore(
                    &basis,
                    &point,
                    &multipliers,
                    &self.model.preconditioner.scales,
                    run,
                )?;
                let conditioned = basis.to_conditioned(&point);
                if basis.nulls.iter().any(|null| conditioned[null.column] != 0.0) {
                    self.objective.rebase(Some(&Basis { nulls: Vec::new(), ..basis }));
                }
                let evaluation = self.evaluate(conditioned, 0.0, run).ok().map(|iterate| iterate.evaluation);
                Some(Incumbent { point, evaluation, multipliers })
            });
            self.objective.rebase(None);
        }
        best.into_iter().for_each(|best| best.offer(&mut self.restored));
    }

    /// Offers the projected start, and returns whether that shows the set to be empty.
    fn offer_start(&mut self, run: &mut Run) -> Result<bool, Stopped> {
        let mut point = self.start.0.clone();
        let outcome = self.region.project_plainly(&mut point, run)?;
        // Where the steps' end could not be evaluated it is the better guess, even if the start's value is known.
        let is_rival = |best: &Incumbent| {
            best.evaluation.is_some() && (point != self.start.0 || self.start.1 < best.value())
        };
        match outcome {
            Projection::Empty { conflict } if self.restored.is_none() => run.conflict = conflict,
            Projection::Exact if self.restored.as_ref().is_none_or(is_rival) => {
                let evaluation =
                    self.evaluate(point.clone(), 0.0, run).ok().map(|iterate| iterate.evaluation);
                Incumbent { point, evaluation, multipliers: self.multipliers() }.offer(&mut self.restored);
            }
            _ => {}
        }
        Ok(!run.conflict.is_empty())
    }
}
