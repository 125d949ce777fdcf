//! What fitting any kind of model gives, and what a supervised one predicts.

use oneproj::{Loss, Matrix, Report};

use crate::classes::Classes;
use crate::error::{Error, Result};
use crate::quality::Quality;

/// The outcome of a well-posed fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit<M> {
    /// The model, if the report's status has a solution.
    pub model: Option<M>,
    /// How the run ended. Its `seconds` include posing the problem and building the model.
    pub report: Report,
    /// If the status is infeasible: constraints that cannot all hold, in words.
    pub conflict: Vec<String>,
    /// What the user should know, whatever the status.
    pub warnings: Vec<String>,
    /// The model's quality on the held-out rows, if there were any.
    pub held_out: Option<Quality>,
}

/// What a model predicts for each row.
#[derive(Clone, Debug, PartialEq)]
pub enum Predictions<'a> {
    /// Of a regression: the score, or under a log link the mean.
    Values(Vec<f64>),
    /// Of a metric: the transformed rows, dense.
    Rows(Matrix<'static>),
    /// Of a classifier.
    Labels {
        /// The two labels.
        classes: &'a Classes,
        /// Whether each row gets the positive label.
        is_positive: Vec<bool>,
        /// For the logistic loss, the probability of the positive label.
        probabilities: Option<Vec<f64>>,
    },
}

impl<'a> Predictions<'a> {
    pub(crate) fn of(scores: &[f64], loss: Loss, classes: Option<&'a Classes>) -> Self {
        let means = || scores.iter().map(|&score| loss.mean(score)).collect();
        let Some(classes) = classes else { return Self::Values(means()) };
        let is_positive = scores.iter().map(|&score| score > 0.0).collect();
        Self::Labels { classes, is_positive, probabilities: matches!(loss, Loss::Logistic).then(means) }
    }
}

/// Fails at a score whose parts overflowed and left no number, which a classifier would call negative.
pub(crate) fn without_nan(scores: Vec<f64>) -> Result<Vec<f64>> {
    match scores.iter().position(|score| score.is_nan()) {
        Some(row) => {
            Err(Error::Row { row, cause: "its values are so large that the score overflows".into() })
        }
        None => Ok(scores),
    }
}
