//! Nesterov's steps on all the tuples, whose size and momentum follow the curvature that they meet.
//!
//! ```text
//! z = y - grad f(y) / H,   x' = restore(z),   y' = x' + momentum (x' - x)
//! ```
//!
//! The caller restores `z`, between [`aim`](Course::aim) and [`advance`](Course::advance).

use std::mem::swap;

use crate::context::Context;
use crate::objective::{Evaluation, MatrixLoss};

/// The first `H`. The objective's coordinates put most curvatures near one, and a few at several times that.
const FIRST_CURVATURE: f64 = 4.0;
/// How `H` falls in a step that meets less curvature, and in one that meets `FAR_BELOW` times less.
const RELAXATION: f64 = 0.95;
const FAST_RELAXATION: f64 = 0.5;
const FAR_BELOW: f64 = 6.0;
/// How far `H` stays above the curvature that is met. Momentum is unstable below three quarters of the largest.
const SAFETY: f64 = 1.3;
/// The width over which the hinge is smoothed at first, and how that narrows each time it is centred anew.
const FIRST_WIDTH: f64 = 2.0;
const NARROWING: f64 = 0.8;
/// A tuple's slope goes from zero to its multiplier over only that share of the width. So where the
/// multipliers are under `SLIGHT`, as when the tuples can all be met, the width grows to make up for it.
const SLIGHT: f64 = 0.25;

pub struct Course {
    /// `x`.
    point: Vec<f64>,
    /// The last `y` that was evaluated, and its gradient.
    pub base: Vec<f64>,
    pub gradient: Vec<f64>,
    pub at_base: Evaluation,
    /// In turn `z`, `x'` and `y'`.
    pub ahead: Vec<f64>,
    pub spare: Vec<f64>,
    pub curvature: f64,
    pub width: f64,
    /// What the width would be if no multiplier were slight.
    plain_width: f64,
    has_base: bool,
    /// How often `H` has had to rise. `None` before the first step, which only measures.
    swings: Option<u32>,
    steps_since_restart: f64,
}

/// The inner products of one step's change in `y` and in the gradient.
#[derive(Clone, Copy, Default)]
pub struct Secant {
    pub step: f64,
    pub cross: f64,
    pub change: f64,
}

/// What the set left of the gradient: the residual `H (y - x')`.
#[derive(Clone, Copy)]
pub struct Residual {
    /// The gap that it would prove if the restoring were exact.
    pub fall: f64,
    /// `|<grad f - residual, y>|`: what the objective gains by `y` being outside the cone.
    pub trespass: f64,
    /// What a step along it gains: `|residual|^2 / (2 H)`.
    pub gain: f64,
}

impl Course {
    pub fn new(objective: &mut dyn MatrixLoss, start: Vec<f64>) -> Self {
        objective.reset_kinks();
        Self {
            gradient: vec![0.0; start.len()],
            spare: vec![0.0; start.len()],
            base: vec![0.0; start.len()],
            ahead: start.clone(),
            point: start,
            at_base: Evaluation::default(),
            curvature: FIRST_CURVATURE,
            width: if objective.has_kinks() { FIRST_WIDTH } else { 0.0 },
            plain_width: FIRST_WIDTH,
            has_base: false,
            swings: None,
            steps_since_restart: 0.0,
        }
    }

    /// Evaluates `y'`, which becomes the base unless the step went uphill through more curvature than it
    /// allowed for. Returns the secant of a step that stands.
    pub fn look(&mut self, objective: &mut dyn MatrixLoss, context: &Context) -> Option<Secant> {
        let here = objective.evaluate(&self.ahead, self.width, &mut self.spare, context);
        let secant = self.has_base.then(|| self.secant()).filter(|secant| secant.step > 0.0);
        if let Some(Secant { step, cross, change }) = secant {
            let allowed = self.curvature;
            self.adapt((change / step).sqrt());
            if !here.smoothed.is_finite() || (here.smoothed > self.at_base.smoothed && cross > allowed * step)
            {
                self.point.copy_from_slice(&self.base);
                self.steps_since_restart = 0.0;
                return None;
            }
        }
        self.settle(here);
        secant
    }

    /// Makes `ahead`, whose gradient is in `spare`, the base.
    pub fn settle(&mut self, here: Evaluation) {
        swap(&mut self.base, &mut self.ahead);
        swap(&mut self.gradient, &mut self.spare);
        (self.at_base, self.has_base) = (here, true);
    }

    /// `met` lies between the mean curvature along a step and the largest, to which it leans as a
    /// stiff direction starts to swing. Each such swing makes `H` slower to fall again.
    fn adapt(&mut self, met: f64) {
        let allowed = self.curvature;
        (self.curvature, self.swings) = match self.swings {
            swings if !met.is_finite() => (FAR_BELOW * allowed, swings),
            None => (met.max(RELAXATION * allowed), Some(0)),
            Some(swings) if SAFETY * met > allowed => (SAFETY * met, Some(swings + 1)),
            Some(0) if FAR_BELOW * met < allowed => (FAST_RELAXATION * allowed, Some(0)),
            Some(swings) => (RELAXATION.powf(f64::from(swings + 1).sqrt().recip()) * allowed, Some(swings)),
        };
    }

    /// From the base to `ahead`, whose gradient is in `spare`.
    pub fn secant(&self) -> Secant {
        let (points, gradients) = (self.ahead.iter().zip(&self.base), self.spare.iter().zip(&self.gradient));
        points.zip(gradients).fold(Secant::default(), |sum, ((to, from), (new, old))| Secant {
            step: sum.step + (to - from) * (to - from),
            cross: sum.cross + (to - from) * (new - old),
            change: sum.change + (new - old) * (new - old),
        })
    }

    /// Writes `z` for this `H` into `ahead`.
    pub fn aim(&mut self, curvature: f64) {
        let size = curvature.recip();
        for ((target, base), slope) in self.ahead.iter_mut().zip(&self.base).zip(&self.gradient) {
            *target = base - size * slope;
        }
    }

    /// Takes `ahead` as `x'`, and leaves `y'` there.
    pub fn advance(&mut self, objective: &dyn MatrixLoss) -> Residual {
        let (mut uphill, mut squares, mut trespass) = (0.0, 0.0, 0.0);
        let points = self.ahead.iter().zip(&self.point).zip(&self.base);
        for ((((new, old), base), slope), residual) in points.zip(&self.gradient).zip(&mut self.spare) {
            *residual = self.curvature * (base - new);
            uphill += *residual * (new - old);
            squares += *residual * *residual;
            trespass += (slope - *residual) * base;
        }
        let fall = objective.possible_fall(&self.spare);
        self.steps_since_restart = if uphill > 0.0 { 1.0 } else { self.steps_since_restart + 1.0 };
        // The penalty's curvature along the residual says how much momentum is of use. More only
        // amplifies the noise of the repairs.
        let root = if fall > 0.0 { (squares / (2.0 * fall * self.curvature)).sqrt().min(1.0) } else { 1.0 };
        let momentum = ((self.steps_since_restart - 1.0) / (self.steps_since_restart + 2.0))
            .min((1.0 - root) / (1.0 + root));
        for (new, old) in self.ahead.iter_mut().zip(&mut self.point) {
            (*new, *old) = (*new + momentum * (*new - *old), *new);
        }
        Residual { fall, trespass: trespass.abs(), gain: squares / (2.0 * self.curvature) }
    }

    /// Brings the smoothed hinge nearer the true one, and narrows it if it `is_blunt`. The base must be the
    /// point last evaluated.
    pub fn sharpen(&mut self, objective: &mut dyn MatrixLoss, is_blunt: bool, context: &Context) {
        let typical = objective.recentre(self.width);
        self.plain_width *= if is_blunt { NARROWING } else { 1.0 };
        self.width = self.plain_width * (SLIGHT / typical).max(1.0);
        self.at_base = objective.evaluate(&self.base, self.width, &mut self.gradient, context);
    }

    /// Goes on from `point`, whose gradient is in `spare`.
    pub fn restart(&mut self, point: &[f64], here: Evaluation) {
        self.point.copy_from_slice(point);
        self.base.copy_from_slice(point);
        swap(&mut self.gradient, &mut self.spare);
        (self.at_base, self.has_base, self.steps_since_restart) = (here, true, 0.0);
    }
}

/// The point after so many `steps` that ignore the cone. `None` if the time ran out first.
pub fn unconstrained(
    objective: &mut dyn MatrixLoss,
    steps: u64,
    context: &Context,
    has_time: &mut dyn FnMut() -> bool,
) -> Option<Vec<f64>> {
    let start = objective.start();
    let mut course = Course::new(objective, start);
    for _ in 0..steps {
        has_time().then_some(())?;
        course.look(objective, context);
        course.aim(course.curvature);
        course.advance(objective);
    }
    Some(course.point)
}
