//! `(z - y)^2 / 2`.

use std::f64::consts::TAU;

use super::contract::{Derivatives, Dual, Family, Form, Parameter};
use crate::glm::link::Link;

#[derive(Clone, Copy)]
pub struct Squared;

impl Family for Squared {
    const NAME: &str = "squared";
    const LINK: Link = Link::Identity;

    fn form(self) -> Form {
        Form::Quadratic
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, _: f64) -> Option<&'static str> {
        None
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
        let residual = score - target;
        Derivatives {
            value: 0.5 * residual * residual,
            slope: residual,
            curvature: 1.0,
            ..Default::default()
        }
    }

    #[inline]
    fn conjugate(self, _: f64, _: f64, _: f64, change: f64) -> Dual {
        Dual { change, gap: 0.5 * change * change }
    }

    fn escape(self, _: f64) -> f64 {
        0.0
    }

    fn log_likelihood(self, score: f64, target: f64, weight: f64, dispersion: f64) -> Option<f64> {
        let precision = weight / dispersion;
        Some(0.5 * ((precision / TAU).ln() - precision * (target - score).powi(2)))
    }
}
