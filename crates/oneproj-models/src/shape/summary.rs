//! What a fit leaves for its report: how well it fits, and where its shapes hold it back.

use oneproj::{Loss, Matrix};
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
    /// Twice the sum of the rows' losses, with their weights as given. `None` if that overflows, or the rows were read only once.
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

/// Sums over the rows that have any weight. NaN is a sum that is not known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    rows: usize,
    losses: f64,
    pearson: f64,
}

impl Totals {
    pub(super) fn of(design: &Matrix, point: &[f64], response: &Encoded, loss: Loss) -> Self {
        let mut totals = Self::default();
        for (row, &target) in response.targets.iter().enumerate() {
            let weight = response.weights.as_ref().map_or(1.0, |weights| weights[row]);
            if weight == 0.0 {
                continue;
            }
            let score =
                design.row(row).dot(point) + response.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
            let of_power = |power: f64| (target - loss.mean(score)).powi(2) * (-power * score).exp();
            let pearson = match loss {
                Loss::Squared => (target - score).powi(2),
                Loss::Poisson => of_power(1.0),
                Loss::Gamma => of_power(2.0),
                Loss::Tweedie { power } => of_power(power),
                Loss::Logistic => (-target * score).exp(),
                _ => f64::NAN,
            };
            totals.add(Self {
                rows: 1,
                losses: weight * loss.value(score, target),
                pearson: weight * pearson,
            });
        }
        totals
    }

    /// Of rows that cannot be read again.
    pub(super) fn unknown(rows: usize) -> Self {
        Self { rows, losses: f64::NAN, pearson: f64::NAN }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.losses += other.losses;
        self.pearson += other.pearson;
    }
}

impl Summary {
    pub(super) fn new(Totals { rows, losses, pearson }: Totals, freedom: f64, shapes: Vec<Shape>) -> Self {
        let spare = rows as f64 - freedom;
        Self {
            rows,
            freedom,
            deviance: Some(2.0 * losses).filter(|sum| sum.is_finite()),
            dispersion: Some(pearson / spare).filter(|dispersion| spare >= 1.0 && dispersion.is_finite()),
            shapes,
        }
    }
}
