//! Standard errors of a linear model's weights, and confidence intervals of its predictions.

use oneproj::{Matrix, Wald};

use super::model::LinearModel;
use super::uncertainty::Uncertainty;
use crate::data::{Frame, Offsets};
use crate::error::Result;
use crate::fit::confidence;

/// Why a model may have none.
pub const IF_ABSENT: &str = "it has an L1 penalty, whose choice of weights they would ignore; or it has \
    over 1,024 weights, or over 256 with a penalty or many constraints; or it was written \
    by oneproj 0.1.0, or its fit was cut short, or it left no residuals to estimate the noise";

impl LinearModel {
    /// Of each weight, and then of any intercept. Infinite for one that the training rows do not determine.
    pub fn standard_errors(&self) -> Option<Vec<f64>> {
        let Uncertainty { root, aliases, .. } = self.uncertainty.as_ref()?;
        let error = |col: usize| match aliases.iter().any(|alias| alias[col] != 0.0) {
            true => f64::INFINITY,
            false => root.iter().fold(0.0, |sum, vector| f64::hypot(sum, vector[col])),
        };
        Some((0..self.width()).map(error).collect())
    }

    /// The chance of so large a `weight` beside its standard `error`, if it were truly zero.
    pub fn p_value(&self, weight: f64, error: f64) -> Option<f64> {
        let test = Wald { statistic: (weight / error).powi(2), freedom: 1.0 };
        confidence::p_value(test, self.uncertainty.as_ref()?.spare).filter(|_| error.is_finite())
    }

    /// The lower and the upper confidence limit of each row's prediction, or of its probability. The arguments are
    /// those of [`scores`](Self::scores).
    pub fn intervals(&self, features: &Matrix, offsets: &Offsets, level: f64) -> Result<Vec<[f64; 2]>> {
        self.around(self.scores(features, offsets)?, features, level)
    }

    /// The same for rows that may hold categories.
    pub fn frame_intervals(&self, frame: &Frame, offsets: &Offsets, level: f64) -> Result<Vec<[f64; 2]>> {
        self.around(self.frame_scores(frame, offsets)?.0, &self.coding.matrix(frame)?, level)
    }

    fn around(&self, scores: Vec<f64>, design: &Matrix, level: f64) -> Result<Vec<[f64; 2]>> {
        let loss = self.options.loss;
        let uncertainty = confidence::for_intervals(loss, self.uncertainty.as_ref(), IF_ABSENT)?;
        let reach = confidence::reach(level, uncertainty.spare)?;
        let categories: Vec<_> =
            self.coding.blocks().filter_map(|(own, category)| Some((own, category?))).collect();
        let interval = |(row, score): (usize, f64)| {
            let (mut combination, mut spread): (Vec<_>, _) = (design.row(row).entries().collect(), 0.0);
            for (own, category) in &categories {
                // A level that the fit never saw has the mean weight, but could have that of any other.
                if !combination.iter().any(|entry| own.contains(&entry.0)) {
                    let weights = &self.weights[own.clone()];
                    let mean: f64 =
                        weights.iter().zip(&category.shares).map(|(weight, share)| weight * share).sum();
                    spread +=
                        weights.iter().map(|weight| (weight - mean).powi(2)).sum::<f64>() / own.len() as f64;
                    combination.extend(own.clone().zip(category.shares.iter().copied()));
                }
            }
            combination.extend(self.options.intercept.then_some((self.weights.len(), 1.0)));
            let half = reach * (uncertainty.variance(&combination) + spread).sqrt();
            [score - half, score + half].map(|limit| loss.mean(limit))
        };
        Ok(scores.into_iter().enumerate().map(interval).collect())
    }
}
