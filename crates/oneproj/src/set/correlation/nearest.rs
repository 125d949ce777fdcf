//! The course of one projection: which solver runs, for how long, and how its answer is made feasible.

use faer::MatRef;

use super::Correlation;
use super::dual::FIXED_TOLERANCE;
use super::effort::{DEFAULT_STEPS, Effort, Ending};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::linalg::vector::{distance, max_abs, norm};
use crate::set::psd::{clears, symmetrise};

/// Above this, the squares of a matrix's eigenvalues may overflow.
const LARGEST_ENTRY: f64 = 1e100;
/// The least weight of a variable, as a share of the greatest. Below it, rounding hides the variable.
const LIGHTEST: f64 = 1e-8;
/// The relative difference between a weight and its mirror image that may be rounding.
const ASYMMETRY: f64 = 1e-9;

impl Correlation {
    /// Replaces `matrix` with the correlation matrix that is nearest under `weights`, of which there
    /// is one a variable or one an entry.
    pub(crate) fn nearest(
        &mut self,
        matrix: &mut [f64],
        weights: Option<&[f64]>,
        effort: &mut Effort,
        context: &Context,
    ) -> Result<Ending> {
        let side = self.side;
        self.cone.check(matrix)?;
        ensure!(
            matrix.iter().all(|entry| entry.abs() <= LARGEST_ENTRY),
            "only a matrix of finite numbers up to {LARGEST_ENTRY:e} has a nearest correlation matrix"
        );
        let weights = weights.map(|weights| self.normalised(weights)).transpose()?;
        symmetrise(matrix, side);
        self.hold(matrix);
        if clears(MatRef::from_column_major_slice(matrix, side, side), 1.0, self.floor, context) {
            self.last = Default::default();
            self.cone.expect_rank(side);
            return Ok(Ending::Converged);
        }

        let (ending, miss) = match weights {
            None => {
                let (last, multipliers) = std::mem::replace(&mut self.last, (matrix.to_vec(), Vec::new()));
                let is_near =
                    !multipliers.is_empty() && distance(&last, matrix) < norm(&multipliers).min(1.0);
                drop(last);
                let warm_start = is_near.then_some(multipliers);
                let outcome = self.solve_dual(matrix, &vec![1.0; side], warm_start, effort, context);
                if outcome.ending == Ending::Converged {
                    self.last.1 = outcome.multipliers;
                    self.cone.expect_rank(outcome.rank);
                }
                (outcome.ending, outcome.miss)
            }
            Some(weights) if weights.len() == side => {
                let outcome = self.solve_dual(matrix, &weights, None, effort, context);
                (outcome.ending, outcome.miss)
            }
            Some(weights) => {
                // Only the dual can prove a conflict, on which the rounds would spend all their steps.
                if !self.fixed.is_empty()
                    && let Some(failure) = self.make_feasible(&mut matrix.to_vec(), context)
                {
                    return Ok(failure);
                }
                (self.solve_weighted(matrix, &weights, effort, context), f64::INFINITY)
            }
        };
        let is_done = miss <= FIXED_TOLERANCE || matches!(ending, Ending::Failed | Ending::Empty(_));
        Ok(if is_done { ending } else { self.make_feasible(matrix, context).unwrap_or(ending) })
    }

    /// Projects without weights or a limit on the steps, since a feasible answer is owed. `None` on success.
    fn make_feasible(&self, matrix: &mut [f64], context: &Context) -> Option<Ending> {
        let effort = &mut Effort { tol: FIXED_TOLERANCE, steps_left: DEFAULT_STEPS, watch: &mut |_| true };
        let outcome = self.solve_dual(matrix, &vec![1.0; self.side], None, effort, context);
        match outcome.ending {
            Ending::Failed | Ending::Empty(_) => Some(outcome.ending),
            _ => (outcome.miss > 2.0 * FIXED_TOLERANCE).then_some(Ending::Failed),
        }
    }

    /// Checks the weights, and divides them by the greatest.
    fn normalised(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let (side, count, greatest) = (self.side, weights.len(), max_abs(weights));
        ensure!(
            count == side || count == side * side,
            "there are {count} weights; give one for each of the {side} variables, or a {side} x {side} matrix"
        );
        let place = |at: usize| match count == side {
            true => format!("of variable {} (counted from 1)", at + 1),
            false => format!("in row {}, column {} (counted from 1)", at / side + 1, at % side + 1),
        };
        for (at, &weight) in weights.iter().enumerate() {
            ensure!(
                weight >= 0.0 && weight.is_finite(),
                "the weight {} is {weight}; it must be finite and not negative",
                place(at)
            );
        }
        ensure!(greatest > 0.0, "every weight is zero");
        let weights: Vec<_> = weights.iter().map(|weight| weight / greatest).collect();
        if count > side {
            for (at, weight) in weights.iter().enumerate() {
                let mirror = weights[at % side * side + at / side];
                ensure!(
                    (weight - mirror).abs() <= ASYMMETRY * weight.max(mirror),
                    "the weight {} differs from its mirror image; the weights must be symmetric",
                    place(at)
                );
            }
        } else if let Some(at) = weights.iter().position(|&weight| weight < LIGHTEST) {
            return Err(Error::Invalid(format!(
                "the weight {} is under {LIGHTEST:e} of the greatest; raise it, or give a matrix of weights, \
                 which may hold zeros",
                place(at)
            )));
        }
        Ok(weights)
    }
}
