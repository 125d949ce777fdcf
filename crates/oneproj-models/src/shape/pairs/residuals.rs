//! The loss of each row as a quadratic in a change `f` of its score: it falls by `residual f - weight f^2 / 2`.

use oneproj::{Link, Loss};

use super::copies;
use super::folds::FOLDS;
use crate::data::{Encoded, Frame, counted};
use crate::fit::sample;
use crate::shape::model::ShapeModel;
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
    /// At the `scores` of a `model`, with the positions of the rows that are used. A row and its copies count as one
    /// heavier row. `None` if nothing is left to explain.
    pub fn new(
        model: &ShapeModel,
        (frame, response): (&Frame, &Encoded),
        scores: &[f64],
        seed: u64,
    ) -> Option<(Vec<usize>, Self)> {
        let (loss, repeats) = (model.options.loss, model.summary.repeats);
        let used = drawn(response, repeats);
        let mut rows: Vec<Option<Row>> = vec![None; used.len()];
        for (&row, first) in used.iter().zip(copies::originals(frame, &response.targets, &used)) {
            let (score, target) = (scores[row], response.targets[row]);
            let weight = if repeats.is_some() { 1.0 } else { response.weight(row) };
            let fold = mix(mix(seed).wrapping_add(first as u64)) as usize % FOLDS;
            let sum = rows[first].get_or_insert(Row { residual: 0.0, weight: 0.0, fold });
            sum.residual -= weight * loss.slope(score, target);
            sum.weight += weight * information(loss, score, target);
        }
        let (used, mut rows): (Vec<usize>, Vec<Row>) =
            used.into_iter().zip(rows).filter_map(|(at, row)| Some((at, row?))).unzip();
        let unit = rows.iter().map(|row| row.weight).sum::<f64>() / rows.len() as f64;
        rows.iter_mut().for_each(|row| (row.residual, row.weight) = (row.residual / unit, row.weight / unit));
        Some((used, Self(rows))).filter(|found| found.1.dispersion().is_normal())
    }

    /// The fall of the loss that is worth one unit of log-likelihood.
    pub fn dispersion(&self) -> f64 {
        self.0.iter().map(|row| row.residual * row.residual).sum::<f64>() / self.0.len() as f64
    }
}

/// The rows that the search sees. Where weights count so many `repeats`, a row comes as often as it stands for.
fn drawn(response: &Encoded, repeats: Option<f64>) -> Vec<usize> {
    let counted: Vec<usize> = counted(response.targets.len(), response.weights.as_deref()).collect();
    let Some(repeats) = repeats else {
        return sample(counted.len(), MOST_ROWS).map(|at| counted[at]).collect();
    };
    let (share, mut due, mut rows) = ((MOST_ROWS as f64 / repeats).min(1.0), 0.5, Vec::new());
    for row in counted {
        due += share * response.weight(row);
        rows.resize(due as usize, row);
    }
    rows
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
