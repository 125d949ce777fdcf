//! `y ln(y / p) + (1 - y) ln((1 - y) / (1 - p))` of a share `y`, where `z` is the log-odds of `p`.

use libm::lgamma;

use super::contract::{Derivatives, Dual, Family, Form, Parameter};
use crate::glm::link::Link;
use crate::linalg::elementary::{exp, ln, ln_1p};

#[derive(Clone, Copy)]
pub struct Binomial;

impl Family for Binomial {
    const NAME: &str = "binomial";
    const LINK: Link = Link::Logit;
    const HAS_UNIT_DISPERSION: bool = true;

    fn form(self) -> Form {
        Form::Smooth
    }

    fn parameter(self) -> Option<Parameter> {
        None
    }

    fn objection(self, target: f64) -> Option<&'static str> {
        (!(0.0..=1.0).contains(&target)).then_some("a share from 0 to 1 (the events over the trials)")
    }

    #[inline(always)]
    fn at(self, score: f64, target: f64, _: f64) -> Derivatives {
        let here = cross_entropy(score, target, 1.0 - target);
        Derivatives { value: here.value - entropy(target, 1.0 - target), ..here }
    }

    #[inline]
    fn conjugate(self, score: f64, _: f64, _: f64, change: f64) -> Dual {
        conjugate(score, 1.0, change)
    }

    fn escape(self, target: f64) -> f64 {
        f64::from(target == 1.0) - f64::from(target == 0.0)
    }

    /// The weight is the number of trials.
    fn log_likelihood(self, score: f64, target: f64, weight: f64, _: f64) -> Option<f64> {
        let (events, others) = (weight * target, weight * (1.0 - target));
        let choices = lgamma(weight + 1.0) - lgamma(events + 1.0) - lgamma(others + 1.0);
        Some(choices - cross_entropy(score, events, others).value)
    }
}

/// `-events ln p - others ln(1 - p)` at the log-odds of `p`, through `exp(-|log_odds|)` so that nothing overflows.
#[inline(always)]
pub fn cross_entropy(log_odds: f64, events: f64, others: f64) -> Derivatives {
    let odds = exp(-log_odds.abs());
    let likelier = 1.0 / (1.0 + odds);
    let rarer = odds * likelier;
    let (missed, slope) = match log_odds < 0.0 {
        true => (events, others * rarer - events * likelier),
        false => (others, others * likelier - events * rarer),
    };
    Derivatives {
        value: missed * log_odds.abs() + (events + others) * ln_1p(odds),
        slope,
        curvature: (events + others) * rarer * likelier,
        ..Default::default()
    }
}

/// The conjugate of [`cross_entropy`] for so many `trials`. A change of the slope moves `p`, which may go anywhere from
/// 0 to 1, and the gap is a relative entropy, which is below the chi-square distance.
#[inline]
pub fn conjugate(log_odds: f64, trials: f64, change: f64) -> Dual {
    let odds = exp(-log_odds.abs());
    let likelier = 1.0 / (1.0 + odds);
    let rarer = odds * likelier;
    let (down, up) = if log_odds < 0.0 { (rarer, likelier) } else { (likelier, rarer) };
    let curvature = trials * rarer * likelier;
    if curvature > 0.0 {
        let change = change.min(trials * up).max(-trials * down);
        Dual { change, gap: change * (change / curvature) }
    } else {
        Dual::default()
    }
}

/// The least [`cross_entropy`], in the same terms, so that the two cancel however unequal the counts are.
#[inline(always)]
pub fn entropy(events: f64, others: f64) -> f64 {
    let (fewer, more) = if events < others { (events, others) } else { (others, events) };
    (events + others) * ln_1p(fewer / more) - fewer * ln(fewer / more)
}
