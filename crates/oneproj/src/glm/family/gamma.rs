//! `y exp(-z) - 1 + z - ln y`.

use libm::lgamma;

use super::contract::{Derivatives, Dual, Family, Form, Parameter};
use crate::glm::link::Link;
use crate::linalg::elementary::{exp, ln};

#[derive(Clone, Copy)]
pub struct Gamma;

impl Family for Gamma {
    const NAME: &str = "gamma";
    const LINK: Link = Link::Log;

    fn form(self) -> Form {
        Form::Smooth
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (target <= 0.0).then_some("a positive target")
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
        let log_ratio = ln(target) - score;
        let ratio = exp(log_ratio);
        Derivatives {
            value: ratio - 1.0 - log_ratio,
            slope: 1.0 - ratio,
            curvature: ratio,
            ..Default::default()
        }
    }

    #[inline]
    fn conjugate(self, score: f64, target: f64, _: f64, change: f64) -> Dual {
        Dual::self_concordant(self.at(score, target, 0.0).curvature, 1.0, change)
    }

    #[inline(always)]
    fn information(self, _: f64, _: f64) -> f64 {
        1.0
    }

    fn escape(self, _: f64) -> f64 {
        0.0
    }

    fn log_likelihood(self, score: f64, target: f64, weight: f64, dispersion: f64) -> Option<f64> {
        let shape = weight / dispersion;
        Some(shape * (shape.ln() - 1.0 - self.at(score, target, 0.0).value) - lgamma(shape) - target.ln())
    }
}
