//! What fitting any kind of model gives, and what a supervised one predicts.

use oneproj::{Link, Loss, Matrix, Report, Status};

use crate::error::{Error, Result};
use crate::wire::{Classes, Quality};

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

impl<M> Fit<M> {
    pub(crate) fn new(
        model: Option<M>,
        report: Report,
        conflict: Vec<String>,
        warnings: Vec<String>,
    ) -> Self {
        Self { model, report, conflict, warnings, held_out: None }
    }

    /// The same fit, with its model in another form.
    pub(crate) fn map<N>(self, convert: impl FnOnce(M) -> N) -> Fit<N> {
        let Self { model, report, conflict, warnings, held_out } = self;
        Fit { model: model.map(convert), report, conflict, warnings, held_out }
    }

    /// Voids the figures that describe something less than all the rows. `Converged` is kept only if that `is_exact`.
    pub(crate) fn void_objective(&mut self, is_exact: bool) {
        let report = &mut self.report;
        (report.objective, report.lower_bound, report.gap) = (None, None, None);
        if report.status == Status::Converged && !is_exact {
            report.status = Status::StepLimit;
        }
    }

    /// The same fit, from rows whose reading a `stop` may have cut short.
    pub(crate) fn cut_short(mut self, stop: Option<Status>) -> Self {
        if let Some(status) = stop.filter(|_| self.report.status.has_solution()) {
            self.report.status = status;
            self.void_objective(false);
        }
        self
    }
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
        /// The probability of the positive label, if the loss gives one.
        probabilities: Option<Vec<f64>>,
    },
}

impl<'a> Predictions<'a> {
    /// What `scores` predict under a `loss`, whose model has `classes` if it is a classifier.
    pub fn of(scores: &[f64], loss: Loss, classes: Option<&'a Classes>) -> Self {
        let means = || scores.iter().map(|&score| loss.mean(score)).collect();
        let Some(classes) = classes else { return Self::Values(means()) };
        let is_positive = scores.iter().map(|&score| score > 0.0).collect();
        let probabilities = match loss.link() {
            Link::Logit => Some(means()),
            Link::Sign | Link::Identity | Link::Log => None,
        };
        Self::Labels { classes, is_positive, probabilities }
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
