//! What a fit leaves for its report: how well it fits, and where its shapes hold it back.

use oneproj::Loss;
use serde::{Deserialize, Serialize};

use crate::response::Encoded;

/// How a model fits its training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The rows that have any weight.
    pub rows: usize,
    /// The effective degrees of freedom of the terms and the intercept.
    pub freedom: f64,
    /// Twice the sum of the rows' losses, with their weights as given. `None` if that overflows.
    pub deviance: Option<f64>,
    /// Pearson's estimate, for a loss that is a likelihood, if there are rows to spare.
    pub dispersion: Option<f64>,
    /// The shapes and bounds that the model obeys.
    pub shapes: Vec<Shape>,
}

/// One shape or bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shape {
    /// In words.
    pub text: String,
    /// The column that it runs along. A bound has none.
    pub column: Option<usize>,
    /// The linear constraints that it makes.
    pub constraints: usize,
    /// How many of those have a multiplier that is not zero.
    pub binding: usize,
    /// The first and last node of each stretch on which it binds, on the axis of the column's own term.
    pub spans: Vec<[usize; 2]>,
}

impl Shape {
    pub(super) fn new(text: String, column: Option<usize>) -> Self {
        Self { text, column, constraints: 0, binding: 0, spans: Vec::new() }
    }

    /// Counts a constraint. They must come in order along the column.
    pub(super) fn record(&mut self, span: Option<[usize; 2]>, binds: bool) {
        self.constraints += 1;
        self.binding += usize::from(binds);
        match (span.filter(|_| binds), self.spans.last_mut()) {
            (Some([from, to]), Some(last)) if from <= last[1] => last[1] = to,
            (span, _) => self.spans.extend(span),
        }
    }
}

impl Summary {
    pub(super) fn of(
        scores: &[f64],
        response: &Encoded,
        loss: Loss,
        freedom: f64,
        shapes: Vec<Shape>,
    ) -> Self {
        let weight = |row| response.weight(row);
        let weighted = || (0..scores.len()).filter(|&row| weight(row) > 0.0);
        let sum = |of: &dyn Fn(f64, f64) -> f64| {
            weighted().map(|row| weight(row) * of(scores[row], response.targets[row])).sum::<f64>()
        };
        let of_power =
            |power: f64| sum(&|score, target| (target - loss.mean(score)).powi(2) * (-power * score).exp());
        let pearson = match loss {
            Loss::Squared => Some(of_power(0.0)),
            Loss::Poisson => Some(of_power(1.0)),
            Loss::Gamma => Some(of_power(2.0)),
            Loss::Tweedie { power } => Some(of_power(power)),
            Loss::Logistic => Some(sum(&|score, target| (-target * score).exp())),
            _ => None,
        };
        let rows = weighted().count();
        let spare = rows as f64 - freedom;
        Self {
            rows,
            freedom,
            deviance: Some(2.0 * sum(&|score, target| loss.value(score, target)))
                .filter(|sum| sum.is_finite()),
            dispersion: pearson
                .map(|sum| sum / spare)
                .filter(|dispersion| spare >= 1.0 && dispersion.is_finite()),
            shapes,
        }
    }
}
