//! `exp(z) - y - y (z - ln y)`.

use super::{Derivatives, Pointwise};
use crate::linalg::elementary::{exp, ln};

#[derive(Clone, Copy)]
pub(super) struct Poisson;

impl Pointwise for Poisson {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Derivatives {
        let mean = exp(score);
        let slope = mean - target;
        Derivatives {
            value: slope - target * (score - ln(target)),
            slope,
            curvature: mean,
            ..Default::default()
        }
    }
}
