//! The line search that keeps a poor model from doing harm.
//!
//! Iterates are not feasible, so the objective itself may rightly rise along a step. But a step `s`
//! solves `g + H s + A' y = 0`, which makes it a Newton step on the Lagrangian of its own
//! multipliers `y`, and that must fall.

use super::oracles::{Anchor, Oracles};
use crate::linalg::vector::{difference, dot};

/// The share of the fall that its slope promises which the Lagrangian must deliver.
const SUFFICIENT: f64 = 0.05;
/// Differences of values smaller than this share of them may be rounding. Slopes then decide.
const NOISE: f64 = 1e-8;
/// Trials at least halve the step, so after this many nothing is left of it.
const MOST_TRIALS: usize = 60;

/// The furthest acceptable point from `anchor` towards `full`, and its share of the way.
/// `bend` is the model's `s' H s`, if that is known. The point returned is the last one evaluated.
pub fn backtrack(
    oracles: &mut Oracles,
    anchor: &Anchor,
    full: Anchor,
    bend: f64,
    width: f64,
) -> (Anchor, f64) {
    let step = difference(&full.point, &anchor.point);
    let mut residual = vec![0.0; step.len()];
    oracles.residual(&anchor.point, &anchor.gradient, &mut residual);
    let promised = bend.max(-dot(&residual, &step));
    let (slope, value) = (dot(&anchor.gradient, &step), anchor.evaluation.smoothed);

    let (mut trial, mut share) = (full, 1.0);
    for _ in 0..MOST_TRIALS {
        // The constraints are linear, so the Lagrangian rises above its tangent as the objective does.
        let turn = dot(&trial.gradient, &step) - slope;
        let rise = if share * turn < NOISE * value.abs() {
            turn / 2.0
        } else {
            (trial.evaluation.smoothed - value) / share - slope
        };
        let is_idle = share * turn.abs() <= f64::EPSILON * value.abs();
        if trial.is_finite() && (rise.min(turn) <= (1.0 - SUFFICIENT) * promised || is_idle) {
            return (trial, share);
        }
        share *= if trial.is_finite() { (promised / turn).clamp(0.1, 0.5) } else { 0.01 };
        trial = oracles.evaluate(
            anchor.point.iter().zip(&step).map(|(from, step)| from + share * step).collect(),
            width,
        );
    }
    (oracles.evaluate(anchor.point.clone(), width), 0.0)
}
