//! `y ln(y / m) - (y + theta) ln((y + theta) / (m + theta))` of a count with mean `m = exp(z)` and variance
//! `m + m^2 / theta`.
//!
//! That is the binomial loss of `y` events and `theta` others at the log-odds `z - ln theta`, a form that keeps its
//! digits all the way to the Poisson loss of a large `theta`.

use libm::lgamma;

use super::binomial::{conjugate, cross_entropy, entropy};
use super::contract::{Derivatives, Dual, Family, Form, Parameter};
use crate::glm::link::Link;
use crate::linalg::elementary::{exp, ln};

/// From here on, four terms of Stirling's series are exact to rounding.
const STIRLING_FROM: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct NegativeBinomial {
    pub theta: f64,
    pub estimated: bool,
}

impl Family for NegativeBinomial {
    const NAME: &str = "negative-binomial";
    const LINK: Link = Link::Log;
    const HAS_UNIT_DISPERSION: bool = true;

    fn form(self) -> Form {
        Form::Smooth
    }

    fn parameter(self) -> Option<Parameter> {
        let is_valid = self.theta > 0.0 && self.theta.is_normal();
        let objection = (!is_valid).then_some("theta must be positive and finite");
        Some(Parameter { is_estimated: self.estimated, ..Parameter::given("theta", self.theta, objection) })
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (target < 0.0).then_some("a target that is not negative")
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
        let here = cross_entropy(score - ln(self.theta), target, self.theta);
        Derivatives { value: here.value - entropy(target, self.theta), ..here }
    }

    #[inline]
    fn conjugate(self, score: f64, target: f64, _: f64, change: f64) -> Dual {
        conjugate(score - ln(self.theta), target + self.theta, change)
    }

    #[inline(always)]
    fn information(self, score: f64, _: f64) -> f64 {
        (exp(-score) + self.theta.recip()).recip()
    }

    fn escape(self, target: f64) -> f64 {
        if target == 0.0 { -1.0 } else { 0.0 }
    }

    fn log_likelihood(self, score: f64, target: f64, weight: f64, _: f64) -> Option<f64> {
        let choices = if target == 0.0 { 0.0 } else { ln_rising(self.theta, target) - lgamma(target + 1.0) };
        Some(weight * (choices - cross_entropy(score - ln(self.theta), target, self.theta).value))
    }
}

/// `ln Gamma(from + count) - ln Gamma(from)`, without the cancellation of a large `from`.
fn ln_rising(from: f64, count: f64) -> f64 {
    let to = from + count;
    if from < STIRLING_FROM {
        return lgamma(to) - lgamma(from);
    }
    let series = |x: f64| {
        let square = (x * x).recip();
        (1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square / 1680.0))) / x
    };
    count * (from.ln() - 1.0) + (to - 0.5) * (count / from).ln_1p() + series(to) - series(from)
}
