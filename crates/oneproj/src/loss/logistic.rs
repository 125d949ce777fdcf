//! `ln(1 + exp(-y z))`, through `exp(-|z|)` so that nothing overflows or cancels.

use super::{Derivatives, Pointwise};
use crate::linalg::elementary::{exp, ln_1p};

#[derive(Clone, Copy)]
pub(super) struct Logistic;

impl Pointwise for Logistic {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Derivatives {
        let margin = target * score;
        let odds = exp(-margin.abs());
        let likelier = 1.0 / (1.0 + odds);
        let rarer = odds * likelier;
        let (ramp, miss) = if margin < 0.0 { (-margin, likelier) } else { (0.0, rarer) };
        Derivatives {
            value: ramp + ln_1p(odds),
            slope: -target * miss,
            curvature: rarer * likelier,
            ..Default::default()
        }
    }
}
