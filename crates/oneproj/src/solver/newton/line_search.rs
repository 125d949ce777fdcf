//! Iterates, and the backtracking that keeps a poor model from doing harm.

use crate::context::{Context, Stopped};
use crate::linalg::vector::{difference, dot};
use crate::objective::{Evaluation, SecondOrder};

/// The share of the promised fall that a step must deliver (Armijo).
const SUFFICIENT: f64 = 0.05;
/// Differences of values smaller than this share of them may be rounding. Slopes then decide.
const NOISE: f64 = 1e-11;
/// Trials at least halve the step, so after this many nothing is left of it.
const MOST_TRIALS: usize = 60;

/// A point at which the objective was evaluated on all the data, with its kinks smoothed over `width`.
#[derive(Clone, Default)]
pub struct Iterate {
    pub point: Vec<f64>,
    pub width: f64,
    pub gradient: Vec<f64>,
    pub evaluation: Evaluation,
}

impl Iterate {
    pub fn at(
        objective: &mut dyn SecondOrder,
        point: Vec<f64>,
        width: f64,
        context: &mut Context,
    ) -> Result<Self, Stopped> {
        let mut gradient = vec![0.0; point.len()];
        let evaluation = objective.evaluate(&point, width, &mut gradient, context)?;
        Ok(Self { point, width, gradient, evaluation })
    }

    pub fn is_finite(&self) -> bool {
        self.evaluation.smoothed.is_finite() && self.gradient.iter().all(|slope| slope.is_finite())
    }
}

/// The furthest acceptable point from `from` towards `full`, and its share of the way. It is the last one evaluated.
///
/// The merit is the smoothed objective plus terms that are linear along the step, and `promised` is the rate at which
/// it starts to fall. So it rises above its tangent just as the objective does.
pub fn backtrack(
    from: &Iterate,
    full: Iterate,
    promised: f64,
    evaluate: &mut dyn FnMut(Vec<f64>) -> Result<Iterate, Stopped>,
) -> Result<(Iterate, f64), Stopped> {
    let step = difference(&full.point, &from.point);
    let (slope, value) = (dot(&from.gradient, &step), from.evaluation.smoothed);
    let (mut trial, mut share) = (full, 1.0);
    for _ in 0..MOST_TRIALS {
        let turn = dot(&trial.gradient, &step) - slope;
        let rise = match share * turn < NOISE * value.abs() {
            true => turn / 2.0,
            false => (trial.evaluation.smoothed - value) / share - slope,
        };
        let is_idle = share * turn.abs() <= f64::EPSILON * from.evaluation.scale;
        if trial.is_finite() && (rise.min(turn) <= (1.0 - SUFFICIENT) * promised || is_idle) {
            return Ok((trial, share));
        }
        share *= if trial.is_finite() { (promised / turn).clamp(0.1, 0.5) } else { 0.01 };
        trial = evaluate(from.point.iter().zip(&step).map(|(from, step)| from + share * step).collect())?;
    }
    Ok((evaluate(from.point.clone())?, 0.0))
}
