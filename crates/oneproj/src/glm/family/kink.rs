//! Losses that are a [`Kink`], and their smoothing.
//!
//! The slope of `v` is `r / max(|r|, bowl)`. Smoothing over a `width` replaces that with `r / s`, where
//! `s = hypot(max(|r|, bowl), width)`, so that every row has some curvature. The conjugate of `v` is
//! `bowl a^2 / 2`, for slopes `a` from -1 to 1.

use super::contract::{Derivatives, Dual, Family, Form, Kink, Parameter};
use crate::glm::link::Link;

/// A family whose loss is a [`Kink`], from which the rest of [`Family`] follows. The other items are as there.
pub trait Kinked: Copy {
    const NAME: &str;
    const LINK: Link;

    fn kink(self) -> Kink;

    fn parameter(self) -> Option<Parameter>;

    fn objection(self, target: f64) -> Option<&'static str>;
}

impl<K: Kinked> Family for K {
    const NAME: &str = <K as Kinked>::NAME;
    const LINK: Link = <K as Kinked>::LINK;
    const HAS_CLASSES: bool = matches!(<K as Kinked>::LINK, Link::Sign);

    fn form(self) -> Form {
        Form::Kinked(self.kink())
    }

    fn parameter(self) -> Option<Parameter> {
        Kinked::parameter(self)
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        Kinked::objection(self, target)
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, width: f64) -> Derivatives {
        self.kink().at(score, target, width)
    }

    #[inline]
    fn conjugate(self, score: f64, target: f64, width: f64, change: f64) -> Dual {
        self.kink().conjugate(score - target, width, change)
    }

    fn escape(self, _: f64) -> f64 {
        0.0
    }

    fn log_likelihood(self, _: f64, _: f64, _: f64, _: f64) -> Option<f64> {
        None
    }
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

/// Slopes are of size one. With less curvature than this, their rounding would set a step's length.
const LEAST_BEND: f64 = 1e-11;

impl Kink {
    /// `|r|`. Its bowl only keeps `0 / 0` away.
    pub const ABSOLUTE: Self =
        Self { height: 1.0, tilt: 0.0, tilt_per_target: 0.0, bowl: 1e-150, range: f64::INFINITY };

    #[inline(always)]
    fn hypotenuse(self, residual: f64, width: f64) -> f64 {
        let leg = if residual.abs() < self.bowl { self.bowl } else { residual };
        (leg * leg + width * width).sqrt()
    }

    /// The Fenchel-Young gap of `v` at this `slope`, in terms that cannot cancel however large the residual is.
    #[inline(always)]
    fn gap(self, residual: f64, slope: f64) -> f64 {
        let (inside, sign) = if residual.abs() < self.bowl {
            (residual.abs(), residual * self.bowl.recip())
        } else {
            (self.bowl, 1f64.copysign(residual))
        };
        (residual.abs() - inside) * (1.0 - slope * sign) + 0.5 * self.bowl * (slope - sign) * (slope - sign)
    }

    #[inline(always)]
    pub fn at(self, score: f64, target: f64, width: f64) -> Derivatives {
        let residual = score - target;
        let in_bowl = residual.abs() < self.bowl;
        let (inside, leg) = if in_bowl { (residual.abs(), self.bowl) } else { (self.bowl, residual.abs()) };
        let exact = 0.5 * inside * inside * self.bowl.recip() + (residual.abs() - inside);

        let (hypotenuse, rim) = (self.hypotenuse(residual, width), self.hypotenuse(0.0, width));
        let excess = |hypotenuse: f64, leg: f64| width * width / (hypotenuse + leg);
        let smoothing = 0.5 * inside * inside * (rim.recip() - self.bowl.recip())
            + (excess(hypotenuse, leg) - excess(rim, self.bowl));
        let (slope, inverse) = (residual / hypotenuse, hypotenuse.recip());
        let bend = if in_bowl { 1.0 } else { (width * inverse) * (width * inverse) };

        let tilt = self.tilt + self.tilt_per_target * target;
        Derivatives {
            value: self.height * exact + tilt * residual,
            slope: self.height * slope + tilt,
            curvature: self.height * bend * inverse,
            smoothing: self.height * smoothing,
            slack: self.height * self.gap(residual, slope),
        }
    }

    #[inline]
    pub fn conjugate(self, residual: f64, width: f64, change: f64) -> Dual {
        let slope = residual / self.hypotenuse(residual, width);
        let change = (change / self.height).clamp(-1.0 - slope, 1.0 - slope);
        Dual { change: self.height * change, gap: self.height * self.gap(residual, slope + change) }
    }

    /// The curvature for a primal-dual Newton step (Chan, Golub and Mulet 1999).
    ///
    /// Plain Newton steps linearise `slope = r / s`, which is so flat away from the kink that they
    /// overshoot it. Linearising `s * slope = r`, with the slope as a variable of its own, gives
    /// `(1 - predicted * r / s) / s`. The two agree once the prediction comes true.
    pub fn newton_curvature(self, residual: f64, width: f64, prediction: &mut Prediction) -> f64 {
        let hypotenuse = self.hypotenuse(residual, width);
        let slope = residual / hypotenuse;
        // A row that a rejected step ran over would stop the next one too. A prediction of zero gives
        // it the curvature `1 / s` of a parabola that lies above its kink.
        let was_run_over = prediction.has_crossed && residual * prediction.residual > 0.0;
        let predicted =
            (prediction.slope + prediction.rate * (residual - prediction.residual)).clamp(-1.0, 1.0);
        let predicted = if was_run_over { 0.0 } else { predicted };
        let bend = (1.0 - predicted * slope)
            .max(0.5 * (width / hypotenuse).powi(2))
            .max((width / self.range).powi(2).clamp(LEAST_BEND, 1e-4));
        let rate = if residual.abs() < self.bowl { 1.0 } else { bend } / hypotenuse;
        *prediction = Prediction { residual, slope, rate, has_crossed: false };
        self.height * rate
    }
}
