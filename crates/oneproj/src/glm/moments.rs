//! The moments of the rows' slopes, from which the dispersion is estimated.

use serde::{Deserialize, Serialize};

use super::family::Loss;
use super::link::Link;

/// Sums over the rows that have any weight. Checkpoints hold these fields by name.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    /// Of each slope's variance, times the square of its weight.
    variance: f64,
    /// Of each second derivative, times its weight.
    pub curvature: f64,
    rows: f64,
}

impl Moments {
    /// Of one row. The variance of a label follows from its mean.
    pub(crate) fn of(link: Link, slope: f64, curvature: f64) -> Self {
        Self { variance: if link == Link::Logit { curvature } else { slope * slope }, curvature, rows: 1.0 }
    }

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
        self.variance / self.curvature
            * if loss.link() == Link::Logit { 1.0 } else { self.inflation(freedom) }
    }

    /// About how much further a row is from a fit with this `freedom` if the fit leaves it out.
    pub fn inflation(self, freedom: f64) -> f64 {
        self.rows / f64::max(self.rows - 1.0 - freedom, 0.5)
    }
}
