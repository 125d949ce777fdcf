//! `y exp(-z) - 1 + z - ln y`.

use super::{Derivatives, Pointwise};
use crate::linalg::elementary::{exp, ln};

#[derive(Clone, Copy)]
pub(super) struct Gamma;

impl Pointwise for Gamma {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Derivatives {
        let log_ratio = ln(target) - score;
        let ratio = exp(log_ratio);
        Derivatives {
            value: ratio - 1.0 - log_ratio,
            slope: 1.0 - ratio,
            curvature: ratio,
            ..Default::default()
        }
    }
}
