//! `max(0, 1 - y z)`. As `y` is -1 or +1, that is `(|r| - y r) / 2` of the residual `r = z - y`.

use super::contract::{Kink, Parameter};
use super::kink::Kinked;
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Hinge;

impl Kinked for Hinge {
    const NAME: &str = "hinge";
    const LINK: Link = Link::Sign;

    #[inline(always)]
    fn kink(self) -> Kink {
        Kink { height: 0.5, tilt_per_target: -0.5, range: 4.0, ..Kink::ABSOLUTE }
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (target.abs() != 1.0).then_some("a target of -1 or +1")
    }
}
