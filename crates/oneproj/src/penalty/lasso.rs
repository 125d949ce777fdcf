//! The L1 penalty.

use super::contract::{Curvature, Penalty};

/// `sum strength_j |w_j|`, for positive strengths.
pub struct Lasso(pub Vec<f64>);

impl Penalty for Lasso {
    fn evaluate(&self, _: &[f64], _: &mut [f64]) -> f64 {
        0.0
    }

    fn curvature(&self) -> Curvature<'_> {
        Curvature::Diagonal(&[])
    }

    fn l1(&self) -> &[f64] {
        &self.0
    }

    fn hold(&self, direction: &mut [f64]) {
        direction.fill(0.0);
    }
}
