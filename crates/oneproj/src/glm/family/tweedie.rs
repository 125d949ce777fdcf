//! `exp(a z) / a + y exp(-b z) / b - y^a / (a b)`, with `a = 2 - power` and `b = power - 1` both positive.

use libm::lgamma;

use super::contract::{Block, Derivatives, Dual, Family, Form, Parameter};
use super::gamma::Gamma;
use super::poisson::Poisson;
use crate::glm::link::Link;
use crate::linalg::elementary::{exp, ln};

/// The terms of the density's series on either side of the largest. They reach ten standard deviations from it.
const MOST_TERMS: u32 = 40;

#[derive(Clone, Copy)]
pub struct Tweedie {
    pub power: f64,
}

impl Family for Tweedie {
    const NAME: &str = "tweedie";
    const LINK: Link = Link::Log;

    fn form(self) -> Form {
        Form::Smooth
    }

    fn parameter(self) -> Option<Parameter> {
        let objection = (!(1.0..=2.0).contains(&self.power))
            .then_some("the Tweedie power must be from 1 to 2, where the loss is convex");
        Some(Parameter::given("power", self.power, objection))
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        if self.power == 2.0 { Gamma.objection(target) } else { Poisson.objection(target) }
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
        match self.power {
            1.0 => Poisson.at(score, target, 0.0),
            2.0 => Gamma.at(score, target, 0.0),
            _ => self.between(score, target),
        }
    }

    #[inline]
    fn conjugate(self, score: f64, target: f64, _: f64, change: f64) -> Dual {
        let rate = if target == 0.0 { 2.0 - self.power } else { 1.0 };
        Dual::self_concordant(self.at(score, target, 0.0).curvature, rate, change)
    }

    #[inline(always)]
    fn information(self, score: f64, _: f64) -> f64 {
        exp((2.0 - self.power) * score)
    }

    fn escape(self, target: f64) -> f64 {
        if target == 0.0 { -1.0 } else { 0.0 }
    }

    fn log_likelihood(self, score: f64, target: f64, weight: f64, dispersion: f64) -> Option<f64> {
        match self.power {
            1.0 => Poisson.log_likelihood(score, target, weight, dispersion),
            2.0 => Gamma.log_likelihood(score, target, weight, dispersion),
            _ => {
                let precision = weight / dispersion;
                let saturated = if target == 0.0 { 0.0 } else { self.saturated(target, precision) };
                Some(saturated - precision * self.between(score, target).value)
            }
        }
    }

    fn at_block(self, scores: &[f64], targets: &[f64], _: f64, out: &mut Block) {
        match self.power {
            1.0 => Poisson.at_block(scores, targets, 0.0, out),
            2.0 => Gamma.at_block(scores, targets, 0.0, out),
            _ => out.fill(
                scores,
                targets,
                #[inline(always)]
                |score, target| self.between(score, target),
            ),
        }
    }
}

impl Tweedie {
    /// The log-density of a positive target at its own mean: a Poisson mixture of gamma densities (Dunn and Smyth 2005).
    fn saturated(self, target: f64, precision: f64) -> f64 {
        let (a, b) = (2.0 - self.power, self.power - 1.0);
        let (rate, shape) = (precision * target.powf(a) / a, a / b);
        let per_claim = rate.ln() + shape * (rate * shape).ln();
        let term = |claims: f64| claims * per_claim - lgamma(claims + 1.0) - lgamma(claims * shape);
        // The terms form a bell of variance `rate b`, which strides of half its width sum exactly.
        let (peak, stride) = (rate.round().max(1.0), ((rate * b).sqrt() / 2.0).floor().max(1.0));
        let mut sum = term(peak);
        for stride in [stride, -stride] {
            let claims = (1..=MOST_TERMS).map(|step| peak + stride * f64::from(step));
            for next in claims.take_while(|&claims| claims >= 1.0).map(term) {
                let ratio = (-(sum - next).abs()).exp();
                sum = sum.max(next) + ratio.ln_1p();
                if ratio < f64::EPSILON {
                    break;
                }
            }
        }
        sum + stride.ln() - rate / b - target.ln()
    }

    #[inline(always)]
    fn between(self, score: f64, target: f64) -> Derivatives {
        let (a, b) = (2.0 - self.power, self.power - 1.0);
        let rising = exp(a * score);
        let (falling, saturated) = (target * exp(-b * score), exp(a * ln(target)));
        let (falling, saturated) = if target > 0.0 { (falling, saturated) } else { (0.0, 0.0) };
        Derivatives {
            // a + b = 1, so 1 / (a b) = 1 / a + 1 / b.
            value: (rising - saturated) * a.recip() + (falling - saturated) * b.recip(),
            slope: rising - falling,
            curvature: a * rising + b * falling,
            ..Default::default()
        }
    }
}
