//! `exp(z) - y - y (z - ln y)`.

use libm::lgamma;

use super::contract::{Derivatives, Dual, Family, Form, Parameter};
use crate::glm::link::Link;
use crate::linalg::elementary::{exp, ln};

#[derive(Clone, Copy)]
pub struct Poisson;

impl Family for Poisson {
    const NAME: &str = "poisson";
    const LINK: Link = Link::Log;
    const HAS_UNIT_DISPERSION: bool = true;

    fn form(self) -> Form {
        Form::Smooth
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (target < 0.0).then_some("a target that is not negative")
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
        let mean = exp(score);
        let slope = mean - target;
        Derivatives {
            value: slope - target * (score - ln(target)),
            slope,
            curvature: mean,
            ..Default::default()
        }
    }

    #[inline]
    fn conjugate(self, score: f64, target: f64, _: f64, change: f64) -> Dual {
        Dual::self_concordant(self.at(score, target, 0.0).curvature, 1.0, change)
    }

    fn escape(self, target: f64) -> f64 {
        if target == 0.0 { -1.0 } else { 0.0 }
    }

    fn log_likelihood(self, score: f64, target: f64, weight: f64, _: f64) -> Option<f64> {
        Some(weight * (target * score - score.exp() - lgamma(target + 1.0)))
    }
}
