//! How well a fit meets its training rows.

use std::f64::consts::TAU;

use super::noise::{Noise, Spent};
use super::smoothness::KINK_WIDTH;
use crate::context::Context;
use crate::glm::family::Form;
use crate::glm::moments::{Inquiry, Moments, Totals};
use crate::glm::{Glm, Source};

/// The figures of a fit as a whole. Those of rows that cannot be read again are `None`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Goodness {
    /// The rows that have any weight.
    pub rows: usize,
    /// The sum of their weights.
    pub weight: f64,
    /// The rows that they stand for, if their weights are counts.
    pub repeats: Option<f64>,
    /// Twice the sum of the rows' losses, with their weights as given.
    pub deviance: Option<f64>,
    /// The sum of Pearson's squared residuals, if the loss is a likelihood.
    pub pearson: Option<f64>,
    /// If the loss is one. A free dispersion is the likeliest under the squared loss, and else Pearson's.
    pub log_likelihood: Option<f64>,
}

impl<S: Source> Glm<S> {
    /// Evaluates the rows at the optimum `point`, which has about this `freedom`. Hessians are then Fisher's
    /// information there, with a kink's curvature as a kernel estimate of the density at it.
    pub(super) fn examine(
        &mut self,
        point: &[f64],
        freedom: f64,
        levels: Vec<Option<[f64; 2]>>,
        context: &mut Context,
    ) -> (Option<Moments>, Goodness) {
        let loss = self.source.loss();
        let mut ask = |dispersion: Option<f64>, width: f64| {
            self.source.inquire(Some(Inquiry { levels: levels.clone(), is_final: true, dispersion }));
            let spread = self.source.revisit(point, width, context).ok()?.spread;
            Some((self.source.moments(), spread))
        };
        let Some((first, spread)) = ask(loss.has_unit_dispersion().then_some(1.0), 0.0) else {
            let Moments { rows, weight, .. } = self.source.moments();
            return (None, Goodness { rows: rows as usize, weight, ..Goodness::default() });
        };
        let repeats = Noise::of(&first, loss, Spent { freedom, parameters: freedom })
            .has_counts
            .then_some(first.weight);
        let (rows, weight, mut totals, mut moments) = (first.rows, first.weight, first.totals, Some(first));
        match (loss.form(), &mut totals) {
            (Form::Kinked(_), totals) => {
                // As many rows as there are degrees of freedom lie on the kink, and must not pass for a density.
                let share = rows.cbrt().recip().max(2.0 * (freedom / rows).sqrt()).min(KINK_WIDTH);
                let width = Some(share * spread).filter(|&width| width > 0.0).unwrap_or(1.0);
                moments = ask(None, width).map(|answer| answer.0);
                totals.iter_mut().for_each(|it| (it.pearson, it.log_likelihood) = (f64::NAN, f64::NAN));
            }
            (Form::Quadratic, Some(totals)) => {
                let (count, log_weights) = repeats.map_or((rows, totals.log_weights), |count| (count, 0.0));
                totals.log_likelihood =
                    0.5 * (log_weights - count * (1.0 + (TAU * totals.deviance / count).ln()));
            }
            (Form::Smooth, Some(totals)) if !loss.has_unit_dispersion() => {
                // These likelihoods take a weight for a precision.
                let dispersion = Some(totals.pearson / (rows - freedom))
                    .filter(|it| it.is_normal() && *it > 0.0 && repeats.is_none());
                let again = dispersion.and_then(|dispersion| ask(Some(dispersion), 0.0)?.0.totals);
                totals.log_likelihood = again.map_or(f64::NAN, |again| again.log_likelihood);
            }
            (Form::Smooth | Form::Quadratic, _) => {}
        }
        let finite = |sum: fn(Totals) -> f64| totals.map(sum).filter(|sum| sum.is_finite());
        let goodness = Goodness {
            rows: rows as usize,
            weight,
            repeats,
            deviance: finite(|totals| totals.deviance),
            pearson: finite(|totals| totals.pearson),
            log_likelihood: finite(|totals| totals.log_likelihood),
        };
        (moments, goodness)
    }
}
