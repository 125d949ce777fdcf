//! A first-order solver's view of its problem: two oracles, with every call timed and every projection counted.

use crate::error::Result;
use crate::linalg::Direction;
use crate::linalg::vector::{add_scaled, dot, is_finite, norm};
use crate::objective::Objective;
use crate::report::Status;
use crate::run::{Answer, Outcome, Run, timed};
use crate::set::{Cut, Geometry, Projection, Set};
use crate::subproblem::Projector;

pub(crate) struct Problem<'a, O: ?Sized = dyn Objective + 'a> {
    pub objective: &'a mut O,
    pub set: &'a mut dyn Set,
}

/// Where a projection left its point.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reached {
    Nearest,
    /// In the set, though the run's time cut the projection short.
    Feasible,
    /// Cut short outside the set, for this reason.
    Overdue(Status),
    /// The projection gave up by itself.
    Outside,
    /// The set is empty, or the point is not finite.
    Failure(Status),
}

impl Reached {
    pub fn is_feasible(self) -> bool {
        matches!(self, Self::Nearest | Self::Feasible)
    }

    /// Whether steps can go on from the point.
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Overdue(status) | Self::Failure(status) => Outcome::Stop(status),
            _ => Outcome::Continue,
        }
    }

    /// The status of a run that ends without a feasible point.
    pub fn status(self, run: &mut Run) -> Status {
        let Outcome::Stop(status) = self.outcome() else {
            run.warnings.push("the final projection did not reach a feasible point".into());
            return Status::Diverged;
        };
        status.unsolved()
    }
}

/// The one door to a set's exact projection, so that the count is true.
pub(crate) fn project(set: &mut dyn Set, point: &mut [f64], run: &mut Run) -> Result<Reached> {
    run.projections += 1;
    let outcome = timed(&mut run.phases.projection, || set.project(point, &mut run.context))?;
    Ok(match (outcome, run.context.check().err().and(run.context.reason_to_stop())) {
        (Projection::Empty { conflict }, _) => {
            run.conflict = conflict;
            Reached::Failure(Status::Infeasible)
        }
        _ if !is_finite(point) => {
            run.warnings.push("a projection returned a point that is not finite".into());
            Reached::Failure(Status::Diverged)
        }
        (Projection::Exact, _) => Reached::Nearest,
        (_, None) => Reached::Outside,
        _ if set.violation(point, &mut run.context)? == 0.0 => Reached::Feasible,
        (_, Some(status)) => Reached::Overdue(status),
    })
}

fn sample_gradient<'a, O: Objective + ?Sized>(
    objective: &'a mut O,
    point: &[f64],
    batch: usize,
    run: &mut Run,
) -> Result<Direction<'a>> {
    let gradient =
        timed(&mut run.phases.gradient, || objective.sample_gradient(point, batch, &mut run.context))?;
    gradient.check(point.len(), "gradient")?;
    Ok(gradient)
}

impl<O: Objective + ?Sized> Problem<'_, O> {
    pub fn sample_gradient(&mut self, point: &[f64], batch: usize, run: &mut Run) -> Result<Direction<'_>> {
        sample_gradient(self.objective, point, batch, run)
    }

    /// [`sample_gradient`](Self::sample_gradient), written out in full.
    pub fn gradient(&mut self, point: &[f64], batch: usize, out: &mut [f64], run: &mut Run) -> Result<()> {
        match self.sample_gradient(point, batch, run)? {
            Direction::Dense(values) => out.copy_from_slice(values),
            direction => {
                out.fill(0.0);
                direction.add_to(1.0, out);
            }
        }
        Ok(())
    }

    pub fn value(&mut self, point: &[f64], run: &mut Run) -> Result<Option<f64>> {
        timed(&mut run.phases.gradient, || self.objective.value(point, &mut run.context))
    }

    pub fn oracle(&mut self, point: &[f64], run: &mut Run) -> Result<Cut<'_>> {
        let cut = timed(&mut run.phases.repair, || self.set.oracle(point, &mut run.context))?;
        cut.subgradient.check(point.len(), "subgradient")?;
        Ok(cut)
    }

    pub fn repair(&mut self, point: &mut [f64], run: &mut Run) -> Result<()> {
        timed(&mut run.phases.repair, || self.set.repair(point, &mut run.context))?;
        run.exact_repairs += u64::from(self.set.was_repair_exact());
        Ok(())
    }

    pub fn track(&mut self, point: &mut [f64], is_noisy: bool, run: &mut Run) -> Result<bool> {
        timed(&mut run.phases.repair, || self.set.track(point, is_noisy, &mut run.context))
    }

    pub fn violation(&mut self, point: &[f64], run: &mut Run) -> Result<f64> {
        timed(&mut run.phases.repair, || self.set.violation(point, &mut run.context))
    }

    pub fn project(&mut self, point: &mut [f64], run: &mut Run) -> Result<Reached> {
        project(self.set, point, run)
    }

    /// The answer of a run that ends on `point`. It is feasible if the `status` has a solution,
    /// and the objective there is `value`.
    pub fn answer(
        &mut self,
        mut status: Status,
        point: Vec<f64>,
        value: Option<f64>,
        run: &mut Run,
    ) -> Result<Answer> {
        let is_measurable = is_finite(&point) && (status.has_solution() || run.context.check().is_ok());
        let violation = if is_measurable { Some(self.violation(&point, run)?) } else { None };
        for (figure, name) in [(value, "the objective"), (violation, "the set's violation")] {
            if status.has_solution() && figure.is_some_and(|figure| !figure.is_finite()) {
                run.warnings.push(format!("{name} is not finite at the projected point"));
                status = Status::Diverged;
            }
        }
        let mut multipliers = Vec::new();
        if let Some(whole) = self.objective.exact_batch()
            && status.has_solution()
            && let Geometry::Rows(rows) = self.set.geometry()
            && rows.len() > 0
        {
            let mut gradient = vec![0.0; point.len()];
            sample_gradient(self.objective, &point, whole, run)?.add_to(1.0, &mut gradient);
            multipliers = Projector::estimate_multipliers(rows, &point, &gradient);
        }
        Ok(Answer {
            multipliers,
            objective: value.filter(|_| status.has_solution()),
            violation: violation.filter(|violation| violation.is_finite()),
            ..Answer::new(status, "", point)
        })
    }

    /// The answer of a run that stopped with `status`: the projection of `point`.
    pub fn conclude(&mut self, mut status: Status, mut point: Vec<f64>, run: &mut Run) -> Result<Answer> {
        if !is_finite(&point) {
            status = Status::Diverged;
        } else if status.has_solution() || status == Status::Unbounded {
            // A direction of escape means nothing if the set is empty.
            let reached = self.project(&mut point, run)?;
            status = if reached.is_feasible() { status } else { reached.status(run) };
        }
        let value = if status.has_solution() { self.value(&point, run)? } else { None };
        self.answer(status, point, value, run)
    }

    /// The gradient at `start + length * direction / |direction|`.
    pub fn probe(
        &mut self,
        start: &[f64],
        direction: &[f64],
        length: f64,
        batch: usize,
        run: &mut Run,
    ) -> Result<Vec<f64>> {
        let (mut point, mut gradient) = (start.to_vec(), vec![0.0; start.len()]);
        add_scaled(&mut point, length / norm(direction), direction);
        self.gradient(&point, batch, &mut gradient, run)?;
        Ok(gradient)
    }

    /// How far the objective keeps falling along `-gradient`, to within a factor of four. If it
    /// never turns, or never falls, the problem has no length of its own and the start's stands in.
    pub fn turning_distance(
        &mut self,
        start: &[f64],
        gradient: &[f64],
        batch: usize,
        run: &mut Run,
    ) -> Result<f64> {
        /// Twenty factors of four span twelve orders of magnitude, either way.
        const TRIALS: usize = 20;
        let unit = or_one(norm(start));
        if !norm(gradient).is_normal() {
            return Ok(unit);
        }
        let mut falls = |length: f64| {
            self.probe(start, gradient, -length, batch, run).map(|there| dot(&there, gradient) > 0.0)
        };
        let (mut length, falls_at_first) = (unit, falls(unit)?);
        for _ in 0..TRIALS {
            let next = if falls_at_first { 4.0 * length } else { length / 4.0 };
            if falls(next)? != falls_at_first {
                return Ok(length.min(next));
            }
            length = next;
        }
        Ok(unit)
    }
}

/// Any scale serves where the problem has shown none.
pub(crate) fn or_one(scale: f64) -> f64 {
    if scale.is_normal() { scale } else { 1.0 }
}
