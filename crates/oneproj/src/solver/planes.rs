//! A quadratic over a polytope whose rows are found as they are broken.
//!
//! A step asks for rows, and takes one Newton step of the [`Lagrangian`]. After each update of the multipliers `y`,
//! `grad f + A' y` is a residual, which is judged as a first-order method's is. The rows' slack adds `|y' (A x - b)|`.

use super::descent::Evidence;
use super::fista::ROUNDING;
use super::incumbent::Incumbent;
use super::termination::Termination;
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, is_finite, max_abs, norm};
use crate::linalg::{Hessian, Matrix};
use crate::objective::SecondOrder;
use crate::problem::{Problem, or_one};
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver, timed};
use crate::set::Geometry;
use crate::settings::Settings;
use crate::subproblem::cuts::{Lagrangian, Plane, Pool, Update, slight};

/// The steps of a run that sets no limit.
const DEFAULT_STEPS: u64 = 1 << 14;
/// A ray that is still in the set at this many times its first stride is taken to stay there.
const HORIZON: f64 = 1e30;
/// The share of its size by which an affine gradient may be off its Hessian's prediction.
pub const AFFINE: f64 = 1e-6;
pub const ALGORITHM: &str = "augmented-lagrangian";

pub struct Planes<'a> {
    pub problem: Problem<'a>,
    pool: Pool,
    lagrangian: Lagrangian,
    pub point: Vec<f64>,
    /// The gradient at the start, and whether a later one has belied the Hessian.
    first_gradient: Vec<f64>,
    pub is_refuted: bool,
    /// The update that the last step ended with.
    update: Option<Update>,
    evidence: Evidence,
    termination: Termination,
    incumbent: Incumbent,
    progress: Progress,
}

impl<'a> Planes<'a> {
    /// The Hessian of an objective that suits this solver.
    pub fn hessian(objective: &mut dyn SecondOrder, context: &mut Context) -> Option<Matrix<'static>> {
        let profile = objective.profile(context);
        match (profile.is_quadratic && profile.rows == 0).then(|| objective.hessian(false, None, context)) {
            Some(Ok(Hessian::Sparse(hessian))) => Some(hessian),
            _ => None,
        }
    }

    pub fn new(
        mut problem: Problem<'a>,
        hessian: Matrix<'static>,
        settings: &Settings,
        start: Vec<f64>,
        run: &mut Run,
    ) -> Result<Self> {
        let mut gradient = vec![0.0; start.len()];
        let value_at_zero = problem.value(&gradient, run)?.unwrap_or(0.0);
        problem.gradient(&start, 1, &mut gradient, run)?;
        let mut evidence = Evidence::new(start.len(), problem.objective.strong_convexity(), f64::INFINITY);
        evidence.note(&gradient);
        let curvature = or_one(max_abs(&gradient) / or_one(max_abs(&start)));
        Ok(Self {
            problem,
            pool: Pool::default(),
            lagrangian: Lagrangian::new(hessian, curvature, start.clone()),
            update: None,
            evidence,
            termination: Termination::new(settings, value_at_zero, DEFAULT_STEPS),
            incumbent: Incumbent::new(start.clone()),
            point: start,
            first_gradient: gradient,
            is_refuted: false,
            progress: Progress::default(),
        })
    }

    /// Whether the point, which has this `gradient` and the last update's `pull`, is within the tolerance if it `is_feasible`.
    fn is_optimal(&mut self, gradient: &[f64], pull: f64, is_feasible: bool, run: &mut Run) -> Result<bool> {
        let (mut residual, mut slack) = (gradient.to_vec(), 0.0);
        for plane in &self.pool.planes {
            plane.normal().add_to(plane.multiplier, &mut residual);
            slack += plane.multiplier * plane.excess(&self.point).abs();
        }
        self.evidence.note(gradient);
        // The Lagrangian's units, with a mean weight of one.
        let (value, lagrangian) = (self.problem.value(&self.point, run)?, &self.lagrangian);
        let curvature = lagrangian.mean_weight();
        let way = difference(&self.point, &self.incumbent.start);
        let size = lagrangian.length(&self.point).max(lagrangian.length(&way)) / curvature.sqrt();
        let left = (curvature.sqrt() * lagrangian.slope(&residual), residual.iter().copied());
        let mut gaps = self.evidence.gaps(left, (size, value), curvature, &self.termination);
        (gaps.proven, gaps.estimated) =
            (self.evidence.proven(norm(&residual)) + slack, gaps.estimated + slack);
        (self.progress.objective, self.progress.gap) = (value, Some(gaps.predicted()));
        let is_noise = pull * curvature.sqrt() <= ROUNDING * (curvature * size).max(self.evidence.steepest);
        Ok(is_feasible
            && gaps.supported(is_noise) <= self.termination.aim()
            && gaps.test(value, &mut self.termination))
    }

    fn belies_hessian(&self, gradient: &[f64]) -> bool {
        let (way, first) = (difference(&self.point, &self.incumbent.start), &self.first_gradient);
        let misses =
            (0..way.len()).map(|at| gradient[at] - first[at] - self.lagrangian.hessian.row(at).dot(&way));
        !is_finite(gradient) || max_abs(misses) > AFFINE * max_abs(gradient).max(max_abs(first))
    }

    /// Whether the objective falls for ever along `way`, and the set never ends there.
    fn escapes(&mut self, way: &[f64], run: &mut Run) -> Result<bool> {
        let mut far = self.point.clone();
        add_scaled(&mut far, HORIZON, way);
        Ok(self.problem.objective.falls_for_ever(way)
            && self.problem.violation(&far, run)? <= slight(&far, 0.0))
    }
}

impl Solver for Planes<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        self.termination.steps += 1;
        let Geometry::Planes(separator) = self.problem.set.geometry() else {
            unreachable!("a set keeps its geometry")
        };
        let mut gradient = vec![0.0; self.point.len()];
        // Distances are in the Lagrangian's units, so that a coordinate in small ones is held as tightly as any.
        let lagrangian = &self.lagrangian;
        let root = lagrangian.mean_weight().sqrt();
        let scaled = |point: &[f64]| -> Vec<f64> {
            point
                .iter()
                .zip(&lagrangian.weights)
                .map(|(entry, weight)| entry * weight.sqrt() / root)
                .collect()
        };
        let slight = slight(&scaled(&self.point), max_abs(scaled(&self.incumbent.start)));
        let unit = |plane: &Plane| root * lagrangian.squared_normal(plane).sqrt();
        let found = timed(&mut run.phases.repair, || {
            self.pool.separate(separator, &self.point, (slight, &unit), &mut run.context)
        })?;
        self.progress.violation = Some(found.violation);
        self.problem.gradient(&self.point, 1, &mut gradient, run)?;
        self.is_refuted |= self.belies_hessian(&gradient);
        if let Some(Update { way, pull, .. }) = self.update.take() {
            if self.is_optimal(&gradient, pull, found.violation <= slight, run)? {
                return Ok(Outcome::Stop(Status::Converged));
            } else if self.escapes(&way, run)? {
                return Ok(Outcome::Stop(Status::Unbounded));
            }
        }
        if self.lagrangian.has_stalled() || found.violation.is_infinite() {
            // The projection tells whether the set is empty.
            return Ok(run.stall());
        }
        let step = timed(&mut run.phases.preconditioner, || {
            self.lagrangian.step((&mut self.pool, found.is_new), &mut self.point, gradient, &run.context)
        });
        Ok(match (step, run.context.reason_to_stop()) {
            (Ok(update), _) if is_finite(&self.point) => {
                self.update = update;
                self.termination.limit(Outcome::Continue)
            }
            (Ok(_), _) => run.give_up(Status::Diverged, "a step was not finite"),
            (Err(_), Some(status)) => Outcome::Stop(status),
            (Err(_), None) => {
                run.give_up(Status::StepLimit, "the factor of the rows was too large for memory")
            }
        })
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        let Self { problem, incumbent, .. } = self;
        let point = self.point.clone();
        let answer = match status {
            Status::Converged => problem.conclude(status, point, run)?,
            _ => incumbent
                .finish(problem, status, point, run, |problem, point, _, run| problem.value(point, run))?,
        };
        Ok(self.termination.sign(answer, ALGORITHM.into()))
    }
}
