//! What the search needs of the rows, beside their value and gradient.

use serde::{Deserialize, Serialize};

use super::system::MOST_DENSE;
use crate::context::Context;
use crate::linalg::Hessian;
use crate::loss::Loss;
use crate::objective::{Curved, Linear, Objective};

/// The rows a column from which the Hessian gives the degrees of freedom to about a percent.
const ROWS_PER_COLUMN: usize = 200;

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
        let Self { variance, curvature, rows } = self;
        let unspent = if loss == Loss::Logistic { rows } else { f64::max(rows - 1.0 - freedom, 0.5) };
        variance / curvature * rows / unspent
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
        (0..self.rows()).filter(|&row| self.weight(row) > 0.0).fold(Moments::default(), |sums, row| {
            let at = self.loss.at(self.scores[row], self.targets[row], self.width);
            // The variance of a label follows from its mean.
            let variance = if self.loss == Loss::Logistic { at.curvature } else { at.slope * at.slope };
            sums.plus(self.weight(row), Moments { variance, curvature: at.curvature, rows: 1.0 })
        })
    }

    fn search_hessian(&mut self, context: &mut Context) -> Hessian {
        let rows = Some(ROWS_PER_COLUMN * self.dim()).filter(|&rows| 2 * rows < self.rows());
        self.hessian(self.dim() <= MOST_DENSE, rows, context)
    }
}
