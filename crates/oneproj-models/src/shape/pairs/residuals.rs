//! The loss of each row as a quadratic in a change `f` of its score: it falls by `residual f - weight f^2 / 2`.

use oneproj::{Link, Loss};

use super::folds::FOLDS;
use crate::data::{Encoded, counted};
use crate::fit::sample;
use crate::wire::mix;

/// More rows than this show only pairs that are too slight to matter.
const MOST_ROWS: usize = 1 << 19;
/// The step of the difference of slopes that gives a curvature.
const SPACING: f64 = 1e-3;

#[derive(Clone, Copy)]
pub struct Row {
    pub residual: f64,
    pub weight: f64,
    pub fold: usize,
}

/// The weights average one, so that a penalty's strength counts in rows.
pub struct Residuals(pub Vec<Row>);

impl Residuals {
    /// At these `scores`, with the positions of the rows that are used. `None` if nothing is left to explain.
    pub fn new(loss: Loss, scores: &[f64], response: &Encoded, seed: u64) -> Option<(Vec<usize>, Self)> {
        let counted: Vec<usize> = counted(scores.len(), response.weights.as_deref()).collect();
        let used: Vec<usize> = sample(counted.len(), MOST_ROWS).map(|at| counted[at]).collect();
        let row = |(&row, at): (&usize, u64)| {
            let (score, target, weight) = (scores[row], response.targets[row], response.weight(row));
            Row {
                residual: -weight * loss.slope(score, target),
                weight: weight * information(loss, score, target),
                fold: mix(mix(seed).wrapping_add(at)) as usize % FOLDS,
            }
        };
        let mut rows: Vec<Row> = used.iter().zip(0..).map(row).collect();
        let unit = rows.iter().map(|row| row.weight).sum::<f64>() / rows.len() as f64;
        rows.iter_mut().for_each(|row| (row.residual, row.weight) = (row.residual / unit, row.weight / unit));
        Some((used, Self(rows))).filter(|found| found.1.dispersion().is_normal())
    }

    /// The fall of the loss that is worth one unit of log-likelihood.
    pub fn dispersion(&self) -> f64 {
        self.0.iter().map(|row| row.residual * row.residual).sum::<f64>() / self.0.len() as f64
    }
}

/// Fisher's information. Where the score is the prediction, it is the same in every row.
fn information(loss: Loss, score: f64, target: f64) -> f64 {
    let target = match loss.link() {
        Link::Identity | Link::Sign => return 1.0,
        Link::Log => loss.mean(score),
        Link::Logit => target,
    };
    ((loss.slope(score + SPACING, target) - loss.slope(score - SPACING, target)) / (2.0 * SPACING)).max(0.0)
}
