//! `exp(a z) / a + y exp(-b z) / b - y^a / (a b)`, with `a = 2 - power` and `b = power - 1` both positive.

use super::{Derivatives, Pointwise};
use crate::linalg::elementary::{exp, ln};

#[derive(Clone, Copy)]
pub(super) struct Tweedie {
    pub power: f64,
}

impl Pointwise for Tweedie {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Derivatives {
        let (a, b) = (2.0 - self.power, self.power - 1.0);
        let rising = exp(a * score);
        let (falling, saturated) = (target * exp(-b * score), exp(a * ln(target)));
        let (falling, saturated) = if target > 0.0 { (falling, saturated) } else { (0.0, 0.0) };
        Derivatives {
            // a + b = 1, so 1 / (a b) = 1 / a + 1 / b.
            value: (rising - saturated) * a.recip() + (falling - saturated) * b.recip(),
            slope: rising - falling,
            curvature: a * rising + b * falling,
            ..Default::default()
        }
    }
}
