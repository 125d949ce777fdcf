//! Which rows a stochastic step reads.

use super::Memory;
use crate::context::Context;
use crate::glm::conditioning::magnitudes;
use crate::glm::source::Source;
use crate::linalg::vector::{dot, vectorised};
use crate::linalg::{Row, Threads};

/// The rows that are looked at to tell whether all matter alike.
const GLANCE: usize = 512;
/// The most that a column's mean square may then exceed the square of its geometric mean. A normal column's does 3.6-fold.
const SPREAD: f64 = 8.0;

/// What sampling needs to know about the rows. Each part is worked out on first use.
#[derive(Default)]
pub(super) struct Sampler {
    /// The running sums of the weights.
    cumulative: Vec<f64>,
    /// Each row's share of the columns that it holds, `weight_i sum_j x_ij^2 / sum_k weight_k x_kj^2`.
    importance: Vec<f32>,
    total: f64,
}

impl Sampler {
    /// One row, drawn in proportion to its weight.
    pub fn draw(&mut self, weights: Option<&[f64]>, rows: usize, context: &mut Context) -> usize {
        let Some(weights) = weights else { return context.index(rows) };
        if self.cumulative.is_empty() {
            self.cumulative.extend(weights.iter().scan(0.0, |sum, weight| {
                *sum += weight;
                Some(*sum)
            }));
        }
        let level = context.uniform() * self.cumulative[rows - 1];
        self.cumulative.partition_point(|&sum| sum <= level).min(rows - 1)
    }
}

impl Memory<'_> {
    /// All rows, or at most about `count`, for an unbiased Hessian, each with its weight over its chance of being taken.
    ///
    /// Chances follow importance, so every column is seen about equally often, and a row that alone
    /// holds a column is always taken.
    pub(super) fn weighted_rows(&mut self, count: Option<usize>, context: &mut Context) -> Vec<(usize, f64)> {
        let Some(count) = count else {
            return self.weighted().map(|row| (row, self.weight(row))).collect();
        };
        let Context { rng, threads, .. } = context;
        if self.cache.sampler.importance.is_empty() {
            let is_even = !self.features().is_sparse() && self.has_even_rows();
            self.rows_read += if is_even { 0 } else { self.rows() };
            self.cache.sampler.importance = if is_even {
                (0..self.rows()).map(|row| self.weight(row) as f32).collect()
            } else {
                self.importance(threads)
            };
            self.cache.sampler.total =
                self.cache.sampler.importance.iter().map(|&share| f64::from(share)).sum();
        }
        let rate = count as f64 / self.cache.sampler.total;
        let parts = threads.ranges(self.rows(), 4.0 * self.rows() as f64).map(|rows| (rows, rng.fork()));
        let taken = threads.map(parts, |(rows, mut rng)| {
            let chances = rows.map(|row| (row, rate * f64::from(self.cache.sampler.importance[row])));
            let taken = chances.filter(|&(_, chance)| rng.f64() < chance);
            taken.map(|(row, chance)| (row, self.weight(row) / chance.min(1.0))).collect::<Vec<_>>()
        });
        taken.concat()
    }

    /// Whether some rows show every column to be well filled and without far-out values, so that all rows matter alike.
    fn has_even_rows(&self) -> bool {
        let rows = self.weighted().step_by(self.rows().div_ceil(GLANCE));
        let (count, [seen, squares, sizes]) =
            (rows.clone().count() as f64, magnitudes(self.features(), rows, self.centre()));
        let is_even =
            |col: usize| seen[col] >= count / 4.0 && squares[col] <= SPREAD * seen[col] * sizes[col].powi(2);
        count > 0.0 && (0..seen.len()).all(is_even)
    }

    /// The square of an entry of a table is close to the entry, which lets two plain passes do.
    fn importance_of_codes(&self, threads: &Threads) -> Vec<f32> {
        let inverse: Vec<f64> =
            self.means().iter().map(|&mean| if mean > 0.0 { mean.recip() } else { 0.0 }).collect();
        let parts = threads.map(threads.ranges(self.rows(), self.features().stored() as f64), |range| {
            let mut shares = vec![0.0; range.len()];
            for (shares, first) in shares.chunks_mut(self.stride()).zip(range.clone().step_by(self.stride()))
            {
                self.features().dot_rows(first..first + shares.len(), &inverse, shares);
            }
            Vec::from_iter(range.zip(shares).map(|(row, share)| (self.weight(row) * share.max(1.0)) as f32))
        });
        parts.concat()
    }

    fn importance(&self, threads: &Threads) -> Vec<f32> {
        if self.codes().is_some() {
            return self.importance_of_codes(threads);
        }
        let (features, zeros) = (self.features(), vec![0.0; self.features().cols()]);
        let roots: Vec<_> = self.weighted().map(|row| (row, self.weight(row).sqrt())).collect();
        let (centre, mut inverse) = (self.centre().unwrap_or(&zeros), self.squares(&roots, threads));
        inverse.iter_mut().for_each(|sum| *sum = if *sum > 0.0 { sum.recip() } else { 0.0 });

        let parts = threads.map(threads.ranges(self.rows(), features.stored() as f64), |range| {
            let mut squares = zeros.clone();
            let mut share = |row: Row| match features.is_sparse() {
                true => row.entries().map(|(col, value)| (value - centre[col]).powi(2) * inverse[col]).sum(),
                false => {
                    let values = squares.iter_mut().zip(row.values).zip(centre);
                    vectorised(|| {
                        values.for_each(|((square, value), centre)| *square = (value - centre).powi(2))
                    });
                    dot(&squares, &inverse)
                }
            };
            // The 1 is the intercept's column, and without one it keeps the total positive.
            range.map(|row| (self.weight(row) * (1.0 + share(features.row(row)))) as f32).collect::<Vec<_>>()
        });
        parts.concat()
    }
}
