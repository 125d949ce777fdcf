//! The Hessian of a wide problem: its exact diagonal, with the correlations of a bounded sample of rows.
//!
//! With `R` the sample's rows `sqrt(c_i) x_i` and `D` the diagonal of all rows, the model is
//! `F R' R F + diag(rest)`. The diagonal `F` lets the sample explain a share of each `D_j` that grows with
//! the number of its rows that hold column `j`, and `rest` makes up the whole. So a sample of all rows is
//! exact, and a column that it barely sees is treated as independent of the others.

use super::batch::Sample;
use super::sums::Request;
use crate::context::Context;
use crate::error::Result;
use crate::glm::source::Source;
use crate::linalg::{Hessian, Matrix, SparseRows};

/// The entries of a sample. With the copies that a Hessian makes, they take about 100 MB.
pub(super) const ENTRIES: f64 = (1 << 21) as f64;
/// The rows at which a sample explains half of a column, for each entry of a row.
const HALF_TRUSTED: f64 = 0.25;

/// The parts `R F` and the `rest`, at the point of `request`, for rows of this total `weight` whose mean
/// Hessian has this `diagonal`. Each row had this `chance` of being sampled.
pub(super) fn hessian(
    sample: &Sample,
    request: &Request,
    (weight, chance): (f64, f64),
    mut diagonal: Vec<f64>,
    context: &mut Context,
) -> Result<(Vec<Matrix<'static>>, Vec<f64>)> {
    let batch = sample.batch(request.scoring.cols)?;
    if batch.weight() == 0.0 {
        return Ok((Vec::new(), diagonal));
    }
    let mut rows = request.rows(&batch)?;
    request.evaluate(&mut rows, &mut vec![0.0; diagonal.len()], context);
    let Ok(root) = rows.hessian(false, None, context) else { return Ok((Vec::new(), diagonal)) };

    let mut counts = vec![0.0; request.scoring.cols];
    sample.indices.iter().for_each(|&col| counts[col as usize] += 1.0);
    counts.resize(diagonal.len(), sample.rows() as f64);
    let doubt = HALF_TRUSTED * (1.0 - chance) * sample.indices.len() as f64 / sample.rows() as f64;
    let mut factors = root.diagonal();
    for ((factor, rest), count) in factors.iter_mut().zip(&mut diagonal).zip(counts) {
        if *factor > 0.0 {
            // A whole sample explains its own rows and no more: the diagonal may also hold earlier ones.
            let most = if chance < 1.0 { f64::INFINITY } else { *factor * batch.weight() / weight };
            let explained = (*rest * count.max(1.0) / (count.max(1.0) + doubt)).min(most);
            (*factor, *rest) = ((explained / *factor).sqrt(), (*rest - explained).max(0.0));
        }
    }
    let Hessian::Root { parts, .. } = root else { return Ok((Vec::new(), diagonal)) };
    let scaled = |part: Matrix| {
        let mut scaled = SparseRows::with_capacity(part.rows(), part.stored());
        for row in 0..part.rows() {
            scaled.push_row(part.row(row).entries().map(|(col, value)| (col, value * factors[col])));
        }
        scaled.finish(part.cols())
    };
    Ok((parts.into_iter().map(scaled).collect(), diagonal))
}
