//! `r^2 / 2` of a residual within `delta`, and straight beyond.

use super::contract::{Kink, Parameter};
use super::kink::Kinked;
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Huber {
    pub delta: f64,
}

impl Kinked for Huber {
    const NAME: &str = "huber";
    const LINK: Link = Link::Identity;

    #[inline(always)]
    fn kink(self) -> Kink {
        Kink { height: self.delta, bowl: self.delta, ..Kink::ABSOLUTE }
    }

    fn parameter(self) -> Option<Parameter> {
        let is_valid = self.delta > 0.0 && self.delta.is_finite();
        let objection = (!is_valid).then_some("the Huber delta must be positive and finite");
        Some(Parameter::given("delta", self.delta, objection))
    }

    fn objection(self, _: f64) -> Option<&'static str> {
        None
    }
}
