//! What the search needs of the rows, beside their value and gradient.

use serde::{Deserialize, Serialize};

use super::system::MOST_DENSE;
use crate::context::Context;
use crate::glm::family::{BLOCK, Block, Loss};
use crate::linalg::Hessian;
use crate::objective::{Curved, Linear, Objective};

/// The rows a column in a sampled Hessian. With the fewest, a step still gains a digit or more. With the
/// most, the degrees of freedom are right to a percent.
const FEWEST_ROWS_PER_COLUMN: usize = 40;
const MOST_ROWS_PER_COLUMN: usize = 200;
/// Between those, a Hessian may cost about as much as this many passes.
const PASSES_PER_HESSIAN: usize = 2;

/// The mean loss of some rows, with no penalty matrix.
pub trait Searched: Objective + Curved {
    fn loss(&self) -> Loss;

    /// The coordinates that a penalty spans.
    fn cols(&self) -> usize;

    /// At the point last evaluated, with weights that sum to one.
    fn moments(&self) -> Moments;

    /// At the point last evaluated.
    fn search_hessian(&mut self, context: &mut Context) -> Hessian;
}

/// Sums over the rows that have any weight.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    /// Of each slope's variance, times the square of its weight.
    variance: f64,
    /// Of each second derivative, times its weight.
    pub curvature: f64,
    rows: f64,
}

impl Moments {
    /// With the sums of `other` rows, whose weights are multiplied by `factor`.
    pub fn plus(self, factor: f64, other: Self) -> Self {
        Self {
            variance: self.variance + factor * factor * other.variance,
            curvature: self.curvature + factor * other.curvature,
            rows: self.rows + other.rows,
        }
    }

    /// The variance of the mean slope over the mean curvature, after a fit with this `freedom`. For a GLM
    /// it is the dispersion over the number of rows. As a ratio of sums it serves every loss, and ignores
    /// the unit of the weights.
    pub fn noise(self, loss: Loss, freedom: f64) -> f64 {
        self.variance / self.curvature * if loss == Loss::Logistic { 1.0 } else { self.inflation(freedom) }
    }

    /// About how much further a row is from a fit with this `freedom` if the fit leaves it out.
    pub fn inflation(self, freedom: f64) -> f64 {
        self.rows / f64::max(self.rows - 1.0 - freedom, 0.5)
    }
}

impl Searched for Linear<'_> {
    fn loss(&self) -> Loss {
        self.loss
    }

    fn cols(&self) -> usize {
        self.features.cols()
    }

    fn moments(&self) -> Moments {
        let (mut sums, mut block) = (Moments::default(), Block::new());
        for (scores, first) in self.scores.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            self.loss.at_block(scores, &self.targets[first..first + scores.len()], self.width, &mut block);
            for at in (0..scores.len()).filter(|at| self.weight(first + at) > 0.0) {
                let (slope, curvature) = (block.slope[at], block.curvature[at]);
                // The variance of a label follows from its mean.
                let variance = if self.loss == Loss::Logistic { curvature } else { slope * slope };
                sums = sums.plus(self.weight(first + at), Moments { variance, curvature, rows: 1.0 });
            }
        }
        sums
    }

    fn search_hessian(&mut self, context: &mut Context) -> Hessian {
        // A row of `k` entries costs `2 k` in a pass, and `k^2 / 2` here.
        let (dim, length) = (self.dim(), 1 + self.features.stored() / self.rows());
        let cheap = 4 * PASSES_PER_HESSIAN * self.rows() / length;
        let rows = cheap.clamp(FEWEST_ROWS_PER_COLUMN * dim, MOST_ROWS_PER_COLUMN * dim);
        // A sample would miss the rows near a kink, which are the whole Hessian.
        let rows = if self.loss.kink().is_some() { MOST_ROWS_PER_COLUMN * dim } else { rows };
        let rows = Some(rows).filter(|&rows| 3 * rows < 2 * self.rows());
        self.hessian(self.dim() <= MOST_DENSE, rows, context)
    }
}
