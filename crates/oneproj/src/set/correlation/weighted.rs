//! The nearest correlation matrix under one weight an entry, by the augmented Lagrangian method.
//!
//! No scaling turns such weights into the Frobenius norm. With the multiplier `Z` of the cone and a
//! penalty `p`, each round minimises, over the entries that are free,
//!
//! ```text
//! sum w (x - a)^2 / 2 + |(Z - p (X - floor I))+|^2 / (2 p)
//! ```
//!
//! and the positive part becomes the next `Z`. In `Y = -p (X - A)` this is [`newton`](super::newton)'s `phi`.

use faer::Mat;

use super::Correlation;
use super::effort::{Effort, Ending};
use super::newton::{Kind, Potential};
use super::pattern::Pattern;
use crate::context::Context;
use crate::gap;
use crate::linalg::blocks::product;
use crate::linalg::vector::{norm, scale};

/// The penalty, for weights with a mean of one. A higher one needs fewer rounds, and makes each harder.
const FIRST_PENALTY: f64 = 10.0;
const HIGHEST_PENALTY: f64 = 1e5;
/// It grows so much after a round that was easy, yet left a large share of the violation.
const GROWTH: f64 = 5.0;
const EASY_STEPS: usize = 4;
const LARGE_SHARE: f64 = 0.125;
/// A round ends when its gradient is this share of the change in `Z` over `sqrt p`, or after so many steps.
const FORCING: f64 = 0.1;
const MOST_STEPS: usize = 30;

impl Correlation {
    /// Moves the free entries of a symmetric `matrix`, which ends nearly feasible if this converges.
    pub(super) fn solve_weighted(
        &self,
        matrix: &mut [f64],
        weights: &[f64],
        effort: &mut Effort,
        context: &Context,
    ) -> Ending {
        let side = self.side;
        let is_free = |&(row, col): &_| self.fixed_at(row, col).is_none();
        let entries = (0..side).flat_map(|row| (0..row).map(move |col| (row, col)));
        let pattern = Pattern { side, entries: entries.filter(is_free).collect() };
        let mut stiffness: Vec<_> =
            pattern.entries.iter().map(|(row, col)| weights[row * side + col]).collect();
        let mean = stiffness.iter().sum::<f64>() / stiffness.len() as f64;
        if !mean.is_normal() {
            // Nothing that can move counts, so every feasible matrix is as near as any other.
            return Ending::Converged;
        }
        let lightest =
            stiffness.iter().filter(|&&weight| weight > 0.0).fold(mean, |least, &weight| least.min(weight))
                / mean;
        scale(&mut stiffness, (mean * FIRST_PENALTY).recip());

        let (mut multiplier, mut point) = (Mat::<f64>::zeros(side, side), vec![0.0; stiffness.len()]);
        let (mut penalty, mut last_violation) = (FIRST_PENALTY, f64::INFINITY);
        let ending = 'rounds: loop {
            let base = Mat::from_fn(side, side, |row, col| {
                let entry = matrix[col * side + row] - if row == col { self.floor } else { 0.0 };
                multiplier[(row, col)] - penalty * entry
            });
            let kind = Kind::Sprung { stiffness: &stiffness };
            let potential = Potential { base, pattern: &pattern, kind, context };
            let Some(mut here) = potential.at(point.clone()) else { return Ending::Failed };
            let mut steps = 0;
            let violation = loop {
                point.clone_from(&here.point);
                let factor = here.factor();
                let next = product(factor.as_ref(), factor.transpose(), &context.threads);
                let (violation, residual) = ((&next - &multiplier).norm_l2() / penalty, norm(&here.gradient));
                let least = effort.tol.max(here.noise());
                // The gap is at most `residual^2 / (2 lightest)`. Beside one heavy weight, the rest all fall under `tol`.
                let squares: f64 = stiffness.iter().zip(&point).map(|(stiffness, y)| stiffness * y * y).sum();
                let bearable = (effort.tol * lightest * gap::scale(squares / penalty, lightest)).sqrt();
                let enough = effort.tol.min(bearable).max(here.noise());
                if residual <= enough && violation <= least {
                    break 'rounds if residual <= bearable { Ending::Converged } else { Ending::Stalled };
                }
                if !effort.may_step(residual.max(violation), context) {
                    break 'rounds Ending::Stopped;
                }
                let goal = enough.max(FORCING * violation * penalty.sqrt());
                let wants_step = residual > goal && steps < MOST_STEPS;
                match wants_step.then(|| potential.step(&here, goal)) {
                    Some(Some(better)) => (here, steps) = (better, steps + 1),
                    Some(None) if context.check().is_err() => break 'rounds Ending::Stopped,
                    Some(None) if violation <= least => break 'rounds Ending::Stalled,
                    _ => {
                        multiplier = next;
                        break violation;
                    }
                }
            };
            if violation > LARGE_SHARE * last_violation && steps <= EASY_STEPS && penalty < HIGHEST_PENALTY {
                penalty *= GROWTH;
                scale(&mut point, GROWTH);
                scale(&mut stiffness, GROWTH.recip());
            }
            last_violation = violation;
        };
        for (row, col, value) in pattern.values(&point) {
            matrix[row * side + col] -= value / penalty;
            matrix[col * side + row] = matrix[row * side + col];
        }
        ending
    }
}
