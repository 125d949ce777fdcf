//! The pinball loss, `|r| / 2 + (1/2 - level) r` of the residual `r = z - y`.

use super::contract::{Kink, Parameter};
use super::kink::Kinked;
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Quantile {
    pub level: f64,
}

impl Kinked for Quantile {
    const NAME: &str = "quantile";
    const LINK: Link = Link::Identity;

    #[inline(always)]
    fn kink(self) -> Kink {
        Kink { height: 0.5, tilt: 0.5 - self.level, ..Kink::ABSOLUTE }
    }

    fn parameter(self) -> Option<Parameter> {
        let is_valid = self.level > 0.0 && self.level < 1.0;
        let objection = (!is_valid).then_some("the quantile must lie between 0 and 1");
        Some(Parameter::given("quantile", self.level, objection))
    }

    fn objection(self, _: f64) -> Option<&'static str> {
        None
    }
}
