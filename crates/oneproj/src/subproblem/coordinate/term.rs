//! The part of an objective that belongs to one coordinate alone: its bounds, and a kink at zero.

use crate::subproblem::constraints::clamp;

/// `h(x) = slope * x` within `[lower, upper]`, with one slope below zero and another above.
///
/// A bound, an L1 term and the conjugate of either all have this form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub lower: f64,
    pub upper: f64,
    /// They do not fall.
    pub slopes: [f64; 2],
}

impl Term {
    pub const FREE: Self = Self::between(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn between(lower: f64, upper: f64) -> Self {
        Self { lower, upper, slopes: [0.0; 2] }
    }

    /// The conjugate of `between(lower, upper)`: what the multiplier of those limits costs.
    pub fn of_multiplier(lower: f64, upper: f64) -> Self {
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => Self { slopes: [lower, upper], ..Self::FREE },
            (true, false) => Self { upper: 0.0, slopes: [lower; 2], ..Self::FREE },
            (false, true) => Self { lower: 0.0, slopes: [upper; 2], ..Self::FREE },
            (false, false) => Self::between(0.0, 0.0),
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { slopes: self.slopes.map(|slope| factor * slope), ..self }
    }

    #[inline]
    pub fn clamp(self, x: f64) -> f64 {
        clamp(x, self.lower, self.upper)
    }

    #[inline]
    pub fn value(self, x: f64) -> f64 {
        x * self.slopes[usize::from(x > 0.0)]
    }

    /// The least and the largest subgradient at `x`.
    #[inline]
    pub fn subgradients(self, x: f64) -> [f64; 2] {
        [
            if x <= self.lower { f64::NEG_INFINITY } else { self.slopes[usize::from(x > 0.0)] },
            if x >= self.upper { f64::INFINITY } else { self.slopes[usize::from(x >= 0.0)] },
        ]
    }

    /// Whether it has neither a bound nor a kink.
    pub fn is_smooth(self) -> bool {
        self == Self::FREE
    }

    /// Whether `x` is at neither a bound nor a kink.
    #[inline]
    pub fn is_free(self, x: f64) -> bool {
        let [least, most] = self.subgradients(x);
        least == most
    }

    /// The subgradient at `x` that comes nearest to cancelling `slope`.
    #[inline]
    pub fn multiplier(self, x: f64, slope: f64) -> f64 {
        let [least, most] = self.subgradients(x);
        clamp(-slope, least, most)
    }

    /// By how much `slope` is too steep for `x` to be optimal. If negative, by how much it could change first.
    #[inline]
    pub fn violation(self, x: f64, slope: f64) -> f64 {
        let [least, most] = self.subgradients(x);
        f64::max(least + slope, -slope - most)
    }

    /// The straight piece around a free `x`.
    pub fn piece(self, x: f64) -> Self {
        match self.slopes {
            [below, above] if below == above => self,
            _ if x > 0.0 => Self { lower: self.lower.max(0.0), ..self },
            _ => Self { upper: self.upper.min(0.0), ..self },
        }
    }

    /// Where the term plus a parabola is least, if that has this `slope` and `curvature` at `x`.
    #[inline]
    pub fn minimiser(self, x: f64, slope: f64, curvature: f64) -> f64 {
        let [below, above] = self.slopes.map(|own| x - (slope + own) / curvature);
        self.clamp(clamp(0.0, above, below))
    }

    /// The subgradient, at any point, that comes nearest to cancelling `slope`, and its Fenchel-Young gap at `x`.
    #[inline]
    pub fn dual(self, x: f64, slope: f64) -> (f64, f64) {
        let multiplier = clamp(-slope, self.subgradients(f64::MIN)[0], self.subgradients(f64::MAX)[1]);
        let at = match multiplier {
            _ if multiplier < self.slopes[0] => self.lower,
            _ if multiplier > self.slopes[1] => self.upper,
            _ => self.clamp(0.0),
        };
        (multiplier, (self.value(x) - multiplier * x) - (self.value(at) - multiplier * at))
    }
}
