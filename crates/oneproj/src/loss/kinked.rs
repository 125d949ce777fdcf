//! The hinge, quantile and Huber losses, which are one shape: `height * v(r) + tilt * r`, `r = z - y`.
//!
//! `v` is `|r|`, rounded to a parabola within `bowl` of zero. Its slope is `r / max(|r|, bowl)`.
//! Smoothing over a `width` replaces that with `r / s`, where `s = hypot(max(|r|, bowl), width)`,
//! so that every row has some curvature.

use super::{Derivatives, Pointwise};

#[derive(Clone, Copy)]
pub(crate) struct Kinked {
    height: f64,
    /// The tilt is `tilt + tilt_per_target * y`.
    tilt: f64,
    tilt_per_target: f64,
    bowl: f64,
    width: f64,
}

/// What the last quadratic model predicts for a row: the slope of `v`, as a line in the residual.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prediction {
    residual: f64,
    slope: f64,
    rate: f64,
    /// Whether a trial step has since carried the row over its kink.
    has_crossed: bool,
}

impl Prediction {
    pub fn note_trial(&mut self, residual: f64) {
        self.has_crossed |= residual * self.residual < 0.0;
    }
}

/// Keeps `0 / 0` out of an unsmoothed kink.
const TINY: f64 = 1e-150;
/// Slopes are of size one. With less curvature than this, their rounding would set a step's length.
const LEAST_BEND: f64 = 1e-11;

impl Kinked {
    /// `max(0, 1 - y z) = (|r| - y r) / 2`, as `y` is -1 or +1.
    pub fn hinge(width: f64) -> Self {
        Self { height: 0.5, tilt: 0.0, tilt_per_target: -0.5, bowl: TINY, width }
    }

    pub fn quantile(level: f64, width: f64) -> Self {
        Self { height: 0.5, tilt: 0.5 - level, tilt_per_target: 0.0, bowl: TINY, width }
    }

    pub fn huber(delta: f64, width: f64) -> Self {
        Self { height: delta, tilt: 0.0, tilt_per_target: 0.0, bowl: delta, width }
    }

    #[inline(always)]
    fn hypotenuse(self, residual: f64) -> f64 {
        let leg = if residual.abs() < self.bowl { self.bowl } else { residual };
        (leg * leg + self.width * self.width).sqrt()
    }

    /// The curvature for a primal-dual Newton step (Chan, Golub and Mulet 1999).
    ///
    /// Plain Newton steps linearise `slope = r / s`, which is so flat away from the kink that they
    /// overshoot it. Linearising `s * slope = r`, with the slope as a variable of its own, gives
    /// `(1 - predicted * r / s) / s`. The two agree once the prediction comes true.
    pub fn newton_curvature(self, residual: f64, prediction: &mut Prediction) -> f64 {
        let hypotenuse = self.hypotenuse(residual);
        let slope = residual / hypotenuse;
        // A row that a rejected step ran over would stop the next one too. A prediction of zero gives
        // it the curvature `1 / s` of a parabola that lies above its kink.
        let was_run_over = prediction.has_crossed && residual * prediction.residual > 0.0;
        let predicted =
            (prediction.slope + prediction.rate * (residual - prediction.residual)).clamp(-1.0, 1.0);
        let predicted = if was_run_over { 0.0 } else { predicted };
        let bend = (1.0 - predicted * slope).max(0.5 * (self.width / hypotenuse).powi(2)).max(LEAST_BEND);
        let rate = if residual.abs() < self.bowl { 1.0 } else { bend } / hypotenuse;
        *prediction = Prediction { residual, slope, rate, has_crossed: false };
        self.height * rate
    }
}

impl Pointwise for Kinked {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Derivatives {
        let residual = score - target;
        let in_bowl = residual.abs() < self.bowl;
        let inside = if in_bowl { residual.abs() } else { self.bowl };
        let exact = 0.5 * inside * inside * self.bowl.recip() + (residual.abs() - inside);

        let (hypotenuse, rim) = (self.hypotenuse(residual), self.hypotenuse(0.0));
        let smoothed = 0.5 * inside * inside * rim.recip() + (hypotenuse - rim);
        let inverse = hypotenuse.recip();
        let slope = residual * inverse;
        let bend = if in_bowl { 1.0 } else { (self.width * inverse) * (self.width * inverse) };

        let tilt = self.tilt + self.tilt_per_target * target;
        Derivatives {
            value: self.height * exact + tilt * residual,
            slope: self.height * slope + tilt,
            curvature: self.height * bend * inverse,
            smoothing: self.height * (smoothed - exact),
            // The conjugate of v is bowl * slope^2 / 2.
            slack: self.height * (exact - slope * residual + 0.5 * self.bowl * slope * slope),
        }
    }
}
