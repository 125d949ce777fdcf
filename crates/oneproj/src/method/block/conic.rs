//! `block` for a smooth objective with a Hessian, on a set with a conic form.
//!
//! Each step minimises the objective's quadratic model over the set. That is a projection in the
//! Hessian's metric, and is counted as one. For a quadratic or linear objective it is the whole
//! solve. Other losses take a handful, with a line search between feasible points.

use crate::error::Result;
use crate::linalg::Hessian;
use crate::linalg::vector::{add_scaled, difference, dot};
use crate::method::give_up;
use crate::method::{Problem, Review, Stepper, timed};
use crate::objective::{Curved, Survey};
use crate::report::{Progress, Status};
use crate::settings::Settings;
use crate::subproblem::conic::{End, Goal, Model, Optimum, Program};

/// The share of the tolerance that a projection aims for. Two more digits cost it about one more iteration.
const AIM: f64 = 1e-2;
/// The share of `f(0)` that scales the gap when the optimum is smaller still.
const NEAR_ZERO: f64 = 1e-6;
/// The steps after which a run gives up: on a quadratic, where they only mend rounding, and on other losses.
const MOST_STEPS: (u32, u32) = (3, 100);
/// The share of the fall that its slope promises which a step must deliver, and the halvings that may seek it.
const SUFFICIENT: f64 = 1e-2;
const MOST_HALVINGS: i32 = 50;
/// The relative decrement down to which a step along an exponential tail is not trusted.
const END_OF_TAIL: f64 = 1e-13;
/// The share of a value by which a bound gives way to the rounding of the sums behind it.
const ROUNDING: f64 = 1e-10;

pub struct Conic {
    program: Program,
    survey: Survey,
    tol: f64,
    point: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
    hessian: Option<Hessian>,
    /// Whether a projection has vouched for the point.
    is_projected: bool,
    gap: Option<f64>,
    lower_bound: Option<f64>,
    steps: u32,
}

impl Conic {
    /// `None` unless both the objective and the set offer what this method needs.
    pub fn new(problem: &mut Problem, settings: &Settings, start: &[f64]) -> Result<Option<Self>> {
        let Some(objective) = crate::method::curved(problem.objective) else { return Ok(None) };
        let Some(program) =
            Program::of(start.len(), problem.set.geometry().cones(), &problem.context.threads)?
        else {
            return Ok(None);
        };
        let survey = objective.survey(&problem.context);
        Ok((!survey.is_kinked).then(|| Self {
            program,
            survey,
            tol: settings.tol,
            point: start.to_vec(),
            value: f64::NAN,
            gradient: vec![0.0; start.len()],
            hessian: None,
            is_projected: false,
            gap: None,
            lower_bound: None,
            steps: 0,
        }))
    }

    fn scale(&self, value: f64) -> f64 {
        value.abs().max(NEAR_ZERO * self.survey.value_at_zero.abs())
    }

    fn move_to(&mut self, problem: &mut Problem, point: Vec<f64>) {
        let Problem { objective, phases, context, .. } = problem;
        let evaluate =
            |objective: &mut dyn Curved| objective.evaluate(&point, 0.0, &mut self.gradient, context).value;
        self.value =
            timed(&mut phases.gradient, || crate::method::curved(*objective).map_or(f64::NAN, evaluate));
        self.point = point;
    }

    /// Evaluates the start. A line search needs it feasible, and a quadratic only on the equalities.
    fn begin(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        let mut point = self.point.clone();
        if let Some(conflict) = self.program.flatten(&mut point) {
            problem.conflict = conflict;
            return Ok(Some(Status::Infeasible));
        }
        if !self.survey.is_quadratic
            && !self.program.admits(&point, &problem.context.threads)
            && let Some(status) = problem.project_on_the_way(&mut point)?
        {
            return Ok(Some(status));
        }
        self.move_to(problem, point);
        Ok(None)
    }

    fn minimise_model(&mut self, problem: &mut Problem) -> End {
        let Problem { objective, phases, context, projections, .. } = problem;
        if self.hessian.is_none() || !self.survey.is_quadratic {
            let form = |objective: &mut dyn Curved| objective.hessian(true, None, context);
            self.hessian = timed(&mut phases.preconditioner, || crate::method::curved(*objective).map(form));
        }
        let model = Model {
            origin: &self.point,
            gradient: &self.gradient,
            hessian: self.hessian.as_ref(),
            ridge: 0.0,
        };
        let scale = |_: &[f64], change: f64| self.scale((self.value + change).max(self.survey.floor));
        let goal = Goal { share: AIM * self.tol, scale: &scale, is_centred: false };
        *projections += 1;
        timed(&mut phases.projection, || self.program.minimise(&model, &goal, context))
    }

    /// Moves to the model's optimum, or towards it, and decides how to go on.
    fn advance(&mut self, problem: &mut Problem, found: Optimum) -> Option<Status> {
        let (from, before) = (self.point.clone(), self.value);
        let step = difference(&found.point, &from);
        let slope = dot(&self.gradient, &step);
        self.move_to(problem, found.point);
        self.is_projected = true;

        let (objective, mut scale) = (crate::method::curved(problem.objective)?, self.scale(self.value));
        let fall = objective.possible_fall(&self.program.tangent(&difference(&self.gradient, &found.normal)));
        let bound = self.value - found.slack - fall - ROUNDING * scale;
        if bound.is_finite() && found.gap.is_finite() {
            self.lower_bound = Some(self.lower_bound.unwrap_or(self.survey.floor).max(bound));
        }
        // An exact model errs only by rounding. Any other is trusted once it has nothing left to promise.
        let doubt = if self.survey.is_quadratic { self.value - before - found.change } else { found.change };
        let mut gap = found.gap + doubt.abs().max((self.value - before - found.change).abs());
        if !self.survey.is_quadratic {
            if objective.escapes(&step) && self.program.recedes(&step, &problem.context.threads) {
                return Some(Status::Unbounded);
            }
            // A far-out row can own the Hessian, and hide a large fall behind a small decrement.
            if objective.drifts(&step) && doubt.abs() > (END_OF_TAIL * scale).max(found.gap) {
                gap = f64::INFINITY;
            }
        }
        // A relative gap means nothing at an optimum of zero, so the data's own sizes stand in.
        if self.survey.value_at_zero == 0.0 && self.value.abs() <= 2.0 * gap {
            scale = scale.max(NEAR_ZERO * found.magnitude);
        }
        let gap = gap.min(self.value - self.survey.floor);
        self.gap = Some(gap / scale).filter(|gap| gap.is_finite());
        if self.value.is_finite() && gap <= self.tol * scale {
            return Some(Status::Converged);
        }

        let is_worse = |value: f64, share: f64| value.is_nan() || value > before + SUFFICIENT * share * slope;
        let mut share = 1.0;
        while !self.survey.is_quadratic && is_worse(self.value, share) {
            share = if share > 0.5f64.powi(MOST_HALVINGS) { 0.5 * share } else { 0.0 };
            let mut point = from.clone();
            add_scaled(&mut point, share, &step);
            self.move_to(problem, point);
            if share == 0.0 {
                self.is_projected = self.steps > 1;
                return Some(give_up(problem));
            }
        }
        let most = if self.survey.is_quadratic { MOST_STEPS.0 } else { MOST_STEPS.1 };
        (self.steps >= most).then(|| give_up(problem))
    }
}

impl Stepper for Conic {
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        if self.steps == 0
            && let Some(status) = self.begin(problem)?
        {
            return Ok(Some(status));
        }
        self.steps += 1;
        if !(self.value + dot(&self.gradient, &self.gradient)).is_finite() {
            return Ok(
                problem.diverge("the objective or its derivatives overflow; rescale the data or the offsets")
            );
        }
        Ok(match self.minimise_model(problem) {
            End::Feasible(found) => self.advance(problem, found),
            End::Empty(conflict) if !self.is_projected => {
                problem.conflict = conflict;
                Some(Status::Infeasible)
            }
            End::Unbounded if self.survey.floor == f64::NEG_INFINITY => Some(Status::Unbounded),
            _ => Some(give_up(problem)),
        })
    }

    fn progress(&self) -> Progress {
        Progress {
            objective: Some(self.value).filter(|value| value.is_finite()),
            gap: self.gap,
            ..Progress::default()
        }
    }

    fn candidate(&mut self, _: &mut Problem, point: &mut [f64]) -> Result<Option<&[f64]>> {
        point.copy_from_slice(&self.point);
        Ok(None)
    }

    fn is_projected(&self) -> bool {
        self.is_projected
    }

    fn review(&mut self, problem: &mut Problem, point: &[f64]) -> Result<Review> {
        if !self.is_projected {
            return problem.describe(point);
        }
        // Only a point that a projection has returned is ever claimed.
        Ok(Review {
            objective: Some(self.value),
            lower_bound: self.lower_bound,
            is_converged: true,
            ..Review::default()
        })
    }
}
