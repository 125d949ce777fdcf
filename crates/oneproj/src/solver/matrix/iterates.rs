//! [`Fista`] on a [`MatrixLoss`], with the smoothing of its kinks and the bound that a projection proves.

use crate::context::Context;
use crate::linalg::vector::dot;
use crate::objective::{Evaluation, MatrixLoss};
use crate::solver::fista::{Fista, Secant};

/// The first `L`. The objective's coordinates put most curvatures near one, and a few at several times that.
const FIRST_CURVATURE: f64 = 4.0;
/// The width over which the hinge is smoothed at first, and how that narrows each time it is centred anew.
const FIRST_WIDTH: f64 = 2.0;
const NARROWING: f64 = 0.8;
/// A tuple's slope goes from zero to its multiplier over only that share of the width. So where the
/// multipliers are under `SLIGHT`, as when the tuples can all be met, the width grows to make up for it.
const SLIGHT: f64 = 0.25;

pub struct Iterates {
    pub fista: Fista,
    pub at_base: Evaluation,
    pub width: f64,
    /// What the width would be if no multiplier were slight.
    plain_width: f64,
}

/// What the set left of the gradient: the residual `L (y - x')`.
#[derive(Clone, Copy)]
pub struct Residual {
    /// The gap that it would prove if the repair were exact.
    pub gap: f64,
    /// `|<grad f - residual, y>|`: what the objective gains by `y` being outside the cone.
    pub complementarity: f64,
    /// What a step along it gains: `|residual|^2 / (2 L)`.
    pub gain: f64,
}

impl Iterates {
    /// Evaluates the start.
    pub fn new(objective: &mut dyn MatrixLoss, start: Vec<f64>, context: &Context) -> Self {
        objective.reset_kinks();
        let width = if objective.has_kinks() { FIRST_WIDTH } else { 0.0 };
        let mut fista = Fista::new(start, FIRST_CURVATURE);
        let at_base = objective.evaluate(&fista.next, width, &mut fista.next_gradient, context);
        fista.settle();
        Self { fista, at_base, width, plain_width: width }
    }

    pub fn evaluate_next(&mut self, objective: &mut dyn MatrixLoss, context: &Context) -> Evaluation {
        objective.evaluate(&self.fista.next, self.width, &mut self.fista.next_gradient, context)
    }

    /// Measures the residual of the restored step in `next`, and adds the momentum.
    pub fn extrapolate(&mut self, objective: &dyn MatrixLoss) -> Residual {
        let Fista { base, gradient, next, next_gradient: residual, curvature, .. } = &mut self.fista;
        for ((residual, base), new) in residual.iter_mut().zip(&*base).zip(&*next) {
            *residual = *curvature * (base - new);
        }
        let (gap, gain) = (objective.possible_fall(residual), dot(residual, residual) / (2.0 * *curvature));
        let complementarity = (dot(gradient, base) - dot(residual, base)).abs();
        // The penalty's curvature along the residual says how much momentum is of use. More only
        // amplifies the noise of the repairs.
        let root = (gain / gap).sqrt().min(1.0);
        self.fista.extrapolate((1.0 - root) / (1.0 + root));
        Residual { gap, complementarity, gain }
    }

    /// Evaluates `y'`, and returns the secant of a step that stands.
    pub fn advance(&mut self, objective: &mut dyn MatrixLoss, context: &Context) -> Option<Secant> {
        let here = self.evaluate_next(objective, context);
        self.fista.advance().inspect(|_| self.at_base = here)
    }

    /// Brings the smoothed hinge nearer the true one, and narrows it if it `is_blunt`. The base must be the
    /// point last evaluated.
    pub fn sharpen(&mut self, objective: &mut dyn MatrixLoss, is_blunt: bool, context: &Context) {
        let typical = objective.recentre(self.width);
        self.plain_width *= if is_blunt { NARROWING } else { 1.0 };
        self.width = self.plain_width * (SLIGHT / typical).max(1.0);
        self.at_base = objective.evaluate(&self.fista.base, self.width, &mut self.fista.gradient, context);
    }

    /// Evaluates `point`, the projection of the step from `y` for this `curvature`, and bounds the optimum.
    /// Its gradient is left in `next_gradient`.
    pub fn certify(
        &mut self,
        objective: &mut dyn MatrixLoss,
        point: &[f64],
        curvature: f64,
        context: &Context,
    ) -> (Evaluation, f64) {
        let Fista { base, gradient, next: residual, next_gradient, .. } = &mut self.fista;
        let here = objective.evaluate(point, self.width, next_gradient, context);
        // Every feasible `u` has `<n, u - x> >= 0`. The gradient at `y` gives one bound, and that at `x` another.
        let mut lean = 0.0;
        for (((residual, x), y), slope) in residual.iter_mut().zip(point).zip(&*base).zip(&*gradient) {
            *residual = curvature * (y - x);
            lean += (slope - *residual) * (x - y);
        }
        let from_base = self.at_base.value - self.at_base.slack + lean - objective.possible_fall(residual);
        for ((residual, new), old) in residual.iter_mut().zip(&*next_gradient).zip(&*gradient) {
            *residual += new - old;
        }
        (here, from_base.max(here.value - here.slack - objective.possible_fall(residual)))
    }

    /// Goes on from `point`, whose gradient is in `next_gradient`.
    pub fn restart(&mut self, point: &[f64], here: Evaluation) {
        self.fista.point.copy_from_slice(point);
        self.fista.next.copy_from_slice(point);
        self.fista.settle();
        self.fista.restart();
        self.at_base = here;
    }
}

/// The point after so many `steps` that ignore the cone. `None` if the time ran out first.
pub fn unconstrained(
    objective: &mut dyn MatrixLoss,
    steps: u64,
    context: &Context,
    has_time: &mut dyn FnMut() -> bool,
) -> Option<Vec<f64>> {
    let start = has_time().then(|| objective.start())?;
    let mut iterates = Iterates::new(objective, start, context);
    for step in 1..=steps {
        iterates.fista.descend(iterates.fista.curvature);
        iterates.extrapolate(objective);
        if step < steps {
            has_time().then(|| iterates.advance(objective, context))?;
        }
    }
    Some(iterates.fista.point)
}
