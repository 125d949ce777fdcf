//! `max(0, 1 - y z)`. As `y` is -1 or +1, that is `(|r| - y r) / 2` of the residual `r = z - y`.

use super::contract::{Derivatives, Dual, Family, Form, Kink, Parameter};
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Hinge;

impl Family for Hinge {
    const NAME: &str = "hinge";
    const LINK: Link = Link::Sign;

    fn form(self) -> Form {
        Form::Kinked(self.kink())
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (target.abs() != 1.0).then_some("a target of -1 or +1")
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

    fn pearson(self, _: f64, _: f64) -> Option<f64> {
        None
    }
}

impl Hinge {
    #[inline(always)]
    fn kink(self) -> Kink {
        Kink { height: 0.5, tilt_per_target: -0.5, range: 4.0, ..Kink::ABSOLUTE }
    }
}
