//! The line search that keeps a poor model from doing harm.
//!
//! Iterates are not feasible, so the objective itself may rightly rise along a step. What must fall
//! is the objective plus a penalty on the violations, each weighted above its multiplier. A step `s`
//! solves `g + H s + A' y = 0` and ends on the limits that `y` holds, so that sum starts to fall at
//! the rate `s' H s`, plus the weighted room and violation that the step takes up. A step that
//! may break other rows gets no credit for those: it must lower the Lagrangian of `y`.

use super::oracles::{Anchor, Oracles};
use crate::linalg::vector::{difference, dot};
use crate::set::Support;

/// The share of the fall that its slope promises which a step must deliver.
const SUFFICIENT: f64 = 0.05;
/// By how many multipliers a violation's weight exceeds its own. More lets a step to feasibility cost more.
const PENALTY: f64 = 10.0;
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
    ends_feasible: bool,
    width: f64,
) -> (Anchor, f64) {
    let step = difference(&full.point, &anchor.point);
    let mut residual = vec![0.0; step.len()];
    let Support { slack, unsettled } = oracles.residual(&anchor.point, &anchor.gradient, &mut residual);
    let (room, violation) = ((unsettled + slack) / 2.0, (unsettled - slack) / 2.0);
    let promised =
        bend.max(-dot(&residual, &step)) + if ends_feasible { room + PENALTY * violation } else { 0.0 };
    let (slope, value) = (dot(&anchor.gradient, &step), anchor.evaluation.smoothed);

    let (mut trial, mut share) = (full, 1.0);
    for _ in 0..MOST_TRIALS {
        // The constraints are linear, so the sum rises above its tangent as the objective does.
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
