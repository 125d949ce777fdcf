//! Rows of several classes, as a design with a column for any intercept, and their products with a matrix of weights.
//!
//! Scores and slopes have a column for each row, so a dense block of rows takes one GEMM each way.

use std::ops::Range;

use faer::Mat;

use super::softmax::normalise;
use crate::context::{Context, Stopped};
use crate::glm::stream::Batch;
use crate::linalg::blocks::{add_multiple, add_product, map_sparse, multiply};
use crate::linalg::vector::vectorised;
use crate::linalg::{Basis, Matrix, SparseRows, Threads};

/// The rows that stay in cache between their scores and their part of the gradient.
const BLOCK: usize = 128;
/// The memory that the threads' own copies of a sum may take, in entries.
const COPIES_BUDGET: usize = 1 << 24;

/// Only those that have any weight.
pub struct Rows {
    pub design: Matrix<'static>,
    pub labels: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Rows {
    /// Of a `batch` less any `centre`, in `basis`, and with its weights over `unit`.
    pub fn new(batch: &Batch, centre: Option<&[f64]>, basis: Option<&Basis>, unit: f64) -> Self {
        let weight = |row: usize| batch.weights.as_ref().map_or(1.0, |weights| weights[row]) / unit;
        let rows: Vec<usize> = (0..batch.targets.len()).filter(|&row| weight(row) > 0.0).collect();
        let design = match centre {
            Some(centre) => centred(&batch.features, &rows, centre),
            None => batch.features.mapped(&rows, |_, value| value),
        };
        Self {
            design: basis.map(|basis| basis.data(&design, 0..rows.len(), None)).unwrap_or(design),
            labels: rows.iter().map(|&row| batch.targets[row] as usize).collect(),
            weights: rows.into_iter().map(weight).collect(),
        }
    }

    /// Lets `add` sum each block of rows, a range of them on each thread, and returns each thread's sum. A `new` one has
    /// this `size`.
    pub fn sum<S: Send>(
        &self,
        (classes, size): (usize, usize),
        context: &Context,
        new: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, Range<usize>) + Sync,
    ) -> Result<Vec<S>, Stopped> {
        let (threads, work) = (&context.threads, (classes * self.design.stored()) as f64 / 4.0);
        let work = if threads.share(work) * size > COPIES_BUDGET { 0.0 } else { work };
        let sums = threads.map(threads.ranges(self.labels.len(), work), |range| {
            let mut sum = new();
            for first in range.clone().step_by(BLOCK).take_while(|_| context.check().is_ok()) {
                add(&mut sum, first..range.end.min(first + BLOCK));
            }
            sum
        });
        context.check().map(|()| sums)
    }

    /// The scores of some `rows` under `map`, which has a row for each class.
    pub fn scores(&self, map: &Mat<f64>, rows: Range<usize>) -> Mat<f64> {
        let mut scores = Mat::zeros(map.nrows(), rows.len());
        match self.design.as_dense() {
            Some(design) => {
                let block = design.subrows(rows.start, rows.len()).transpose();
                multiply(scores.as_mut(), map.as_ref(), block, &Threads::one());
            }
            None => rows
                .enumerate()
                .for_each(|(at, row)| map_sparse(map, self.design.row(row), scores.col_as_slice_mut(at))),
        }
        scores
    }

    /// The probabilities of all rows under `map`.
    pub fn probabilities(&self, map: &Mat<f64>, context: &Context) -> Result<Vec<f64>, Stopped> {
        let add = |all: &mut Vec<f64>, rows| {
            let mut scores = self.scores(map, rows);
            vectorised(
                #[inline(always)]
                || {
                    for at in 0..scores.ncols() {
                        normalise(scores.col_as_slice_mut(at));
                        all.extend_from_slice(scores.col_as_slice(at));
                    }
                },
            );
        };
        Ok(self.sum((map.nrows(), 0), context, Vec::new, add)?.concat())
    }

    /// Adds each of some `rows` to each class's row of `sum`, times its `factors`.
    pub fn add_rows(&self, rows: Range<usize>, factors: &Mat<f64>, sum: &mut Mat<f64>) {
        if let Some(design) = self.design.as_dense() {
            let block = design.subrows(rows.start, rows.len()).transpose();
            return add_product(sum.as_mut(), factors.as_ref(), block, &Threads::one());
        }
        vectorised(
            #[inline(always)]
            || {
                for (at, row) in rows.enumerate() {
                    for (col, value) in self.design.row(row).entries() {
                        add_multiple(sum.col_as_slice_mut(col), value, factors.col_as_slice(at));
                    }
                }
            },
        );
    }
}

/// These `rows` of `features` less `centre`, and then a column of ones.
fn centred(features: &Matrix, rows: &[usize], centre: &[f64]) -> Matrix<'static> {
    let (cols, each) = (centre.len(), rows.iter().map(|&row| features.row(row)));
    if !features.is_sparse() {
        let mut values = Vec::with_capacity(rows.len() * (cols + 1));
        for row in each {
            values.extend(row.values.iter().zip(centre).map(|(value, centre)| value - centre));
            values.push(1.0);
        }
        return Matrix::dense_unchecked(cols + 1, values);
    }
    let shifts: Vec<_> =
        centre.iter().map(|centre| -centre).chain([1.0]).enumerate().filter(|it| it.1 != 0.0).collect();
    let (mut design, mut entries) = (SparseRows::default(), Vec::new());
    for row in each {
        entries.extend(row.entries().chain(shifts.iter().copied()));
        entries.sort_by_key(|entry| entry.0);
        let columns = entries.chunk_by(|a, b| a.0 == b.0);
        design.push_row(columns.map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum())));
        entries.clear();
    }
    design.finish(cols + 1)
}
