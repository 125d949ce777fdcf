//! The pinball loss, `|r| / 2 + (1/2 - level) r` of the residual `r = z - y`.

use super::contract::{Derivatives, Dual, Family, Form, Kink, Parameter};
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Quantile {
    pub level: f64,
}

impl Family for Quantile {
    const NAME: &str = "quantile";
    const LINK: Link = Link::Identity;

    fn form(self) -> Form {
        Form::Kinked(self.kink())
    }

    fn parameter(self) -> Option<Parameter> {
        let is_valid = self.level > 0.0 && self.level < 1.0;
        let objection = (!is_valid).then_some("the quantile must lie between 0 and 1");
        Some(Parameter { name: "quantile", value: self.level, objection })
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

impl Quantile {
    #[inline(always)]
    fn kink(self) -> Kink {
        Kink { height: 0.5, tilt: 0.5 - self.level, ..Kink::ABSOLUTE }
    }
}
