//! The Hessian of a wide problem: its exact diagonal, with the correlations of a bounded sample of rows.
//!
//! With `R` the sample's rows `sqrt(c_i) x_i` and `D` the diagonal of all rows, the model is
//! `F R' R F + diag(rest)`. The diagonal `F` lets the sample explain a share of each `D_j` that grows with
//! the number of its rows that hold column `j`, and `rest` makes up the whole. So a sample of all rows is
//! exact, and a column that it barely sees is treated as independent of the others.

use serde::{Deserialize, Serialize};

use super::sums::{Batch, Request};
use crate::context::Context;
use crate::error::Result;
use crate::glm::source::Source;
use crate::linalg::{Hessian, Matrix, SparseRows};

/// The entries of a sample. With the copies that a Hessian makes, they take about 100 MB.
pub(super) const ENTRIES: f64 = (1 << 21) as f64;
/// The rows at which a sample explains half of a column, for each entry of a row.
const HALF_TRUSTED: f64 = 0.25;

/// Compressed rows. Each weight is over the row's chance of being here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sample {
    lengths: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    targets: Vec<f64>,
    weights: Vec<f64>,
    offsets: Vec<f64>,
}

impl Sample {
    pub fn of(batch: &Batch, chance: f64, seed: usize) -> Self {
        let (mut sample, mut random) = (Self::default(), fastrand::Rng::with_seed(seed as u64));
        for row in (0..batch.targets.len()).filter(|_| random.f64() < chance) {
            let (entries, weight) =
                (batch.features.row(row).entries(), batch.weights.as_ref().map_or(1.0, |it| it[row]));
            sample.lengths.push(entries.len());
            sample.indices.extend(entries.clone().map(|entry| entry.0 as u32));
            sample.values.extend(entries.map(|entry| entry.1));
            sample.targets.push(batch.targets[row]);
            sample.weights.push(weight / chance);
            sample.offsets.push(batch.offsets.as_ref().map_or(0.0, |offsets| offsets[row]));
        }
        sample
    }

    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    pub fn append(&mut self, other: Self) {
        self.lengths.extend(other.lengths);
        self.indices.extend(other.indices);
        self.values.extend(other.values);
        self.targets.extend(other.targets);
        self.weights.extend(other.weights);
        self.offsets.extend(other.offsets);
    }

    /// The parts `R F` and the `rest`, at the point of `request`, for rows of this total `weight` whose mean
    /// Hessian has this `diagonal`. Each row had this `chance` of being sampled.
    pub fn hessian(
        &self,
        request: &Request,
        (weight, chance): (f64, f64),
        mut diagonal: Vec<f64>,
        context: &mut Context,
    ) -> Result<(Vec<Matrix<'static>>, Vec<f64>)> {
        let ends = self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        let starts: Vec<usize> = [0].into_iter().chain(ends).collect();
        let batch = Batch {
            features: Matrix::sparse(request.scoring.cols, starts, &self.indices, &self.values)?,
            targets: (&self.targets).into(),
            weights: Some((&self.weights).into()),
            offsets: Some((&self.offsets).into()),
        };
        if batch.weight() == 0.0 {
            return Ok((Vec::new(), diagonal));
        }
        let mut rows = request.rows(&batch)?;
        request.evaluate(&mut rows, &mut vec![0.0; diagonal.len()], context);
        let Ok(root) = rows.hessian(false, None, context) else { return Ok((Vec::new(), diagonal)) };

        let mut counts = vec![0.0; request.scoring.cols];
        self.indices.iter().for_each(|&col| counts[col as usize] += 1.0);
        counts.resize(diagonal.len(), self.rows() as f64);
        let doubt = HALF_TRUSTED * (1.0 - chance) * self.indices.len() as f64 / self.rows() as f64;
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
}
