//! How well nearest neighbours label held-out rows.

use super::labels::Labels;
use super::neighbours::{Nearest, search};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::Matrix;
use crate::linalg::blocks::{mean_row, remap};
use crate::linalg::vector::max_abs;

/// The weighted share of the `test` rows that the vote of their three nearest `training` rows labels rightly.
/// The search is exact, and a three-way tie goes to the nearest. `None` once `has_time` returns false.
pub fn accuracy(
    training: (&Matrix, &Labels),
    test: (&Matrix, &Labels),
    context: &Context,
    has_time: &mut dyn FnMut() -> bool,
) -> Result<Option<f64>> {
    const VOTERS: usize = 3;
    let ((points, labels), (asking, answers)) = (training, test);
    let cols = points.cols();
    ensure!(asking.cols() == cols && cols > 0, "the test rows have {} features, not {cols}", asking.cols());
    labels.check(points)?;
    answers.check(asking)?;
    let mean = if points.is_sparse() || asking.is_sparse() { vec![0.0; cols] } else { mean_row(points) };
    let entries = (0..points.rows()).flat_map(|row| points.row(row).entries());
    let size = max_abs(entries.map(|(col, value)| value - mean[col])).max(f64::MIN_POSITIVE);
    let [points, asking] = [points, asking]
        .map(|rows| remap(rows, 0..rows.rows(), cols, |col, value| Some((col, (value - mean[col]) / size))));
    let (queries, candidates) = (answers.weighty_rows(), labels.weighty_rows());
    let nearest =
        search((&asking, &queries), (&points, &candidates), VOTERS, |_, _| true, &context.threads, has_time);
    let is_right = |&(&row, nearest): &(&usize, &Nearest)| {
        nearest.vote(VOTERS, &labels.classes) == Some(answers.classes[row])
    };
    Ok(nearest.map(|nearest| {
        let right = queries.iter().zip(&nearest).filter(is_right).map(|(&row, _)| answers.weights[row]);
        right.sum::<f64>() / answers.weights.iter().sum::<f64>()
    }))
}
