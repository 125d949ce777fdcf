//! `r^2 / 2` of a residual within `delta`, and straight beyond.

use super::contract::{Derivatives, Dual, Family, Form, Kink, Parameter};
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Huber {
    pub delta: f64,
}

impl Family for Huber {
    const NAME: &str = "huber";
    const LINK: Link = Link::Identity;

    fn form(self) -> Form {
        Form::Kinked(self.kink())
    }

    fn parameter(self) -> Option<Parameter> {
        let is_valid = self.delta > 0.0 && self.delta.is_finite();
        let objection = (!is_valid).then_some("the Huber delta must be positive and finite");
        Some(Parameter { name: "delta", value: self.delta, objection })
    }

    fn objection(self, _: f64) -> Option<&'static str> {
        None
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

impl Huber {
    #[inline(always)]
    fn kink(self) -> Kink {
        Kink { height: self.delta, bowl: self.delta, ..Kink::ABSOLUTE }
    }
}
