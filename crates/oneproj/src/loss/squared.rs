//! `(z - y)^2 / 2`.

use super::{Derivatives, Pointwise};

#[derive(Clone, Copy)]
pub(super) struct Squared;

impl Pointwise for Squared {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Derivatives {
        let residual = score - target;
        Derivatives {
            value: 0.5 * residual * residual,
            slope: residual,
            curvature: 1.0,
            ..Default::default()
        }
    }
}
