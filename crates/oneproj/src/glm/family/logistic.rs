//! `ln(1 + exp(-y z))`, through `exp(-|z|)` so that nothing overflows or cancels.

use super::binomial;
use super::contract::{Derivatives, Dual, Family, Form, Parameter};
use crate::glm::link::Link;
use crate::linalg::elementary::{exp, ln_1p};

#[derive(Clone, Copy)]
pub struct Logistic;

impl Family for Logistic {
    const NAME: &str = "logistic";
    const LINK: Link = Link::Logit;
    const HAS_CLASSES: bool = true;
    const HAS_UNIT_DISPERSION: bool = true;

    fn form(self) -> Form {
        Form::Smooth
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (target.abs() != 1.0).then_some("a target of -1 or +1")
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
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

    #[inline]
    fn conjugate(self, score: f64, _: f64, _: f64, change: f64) -> Dual {
        binomial::conjugate(score, 1.0, change)
    }

    fn escape(self, target: f64) -> f64 {
        target
    }

    fn log_likelihood(self, score: f64, target: f64, weight: f64, _: f64) -> Option<f64> {
        Some(-weight * self.at(score, target, 0.0).value)
    }
}
