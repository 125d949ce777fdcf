//! The derivative `V` of the positive part of a symmetric matrix `P diag(lambda) P'`, on a pattern.
//!
//! ```text
//! V(H) = P (Omega o P' H P) P',    Omega_kl = (max(lambda_k, 0) - max(lambda_l, 0)) / (lambda_k - lambda_l)
//! ```
//!
//! `Omega` is zero between two negative eigenvalues, so a product needs only the `r` columns of the
//! positive ones, and costs `2 n^2 r`. If the negative ones are fewer, `H - V(H)` has that form instead,
//! provided that `P` spans the whole space and not just a face.

use faer::{Mat, MatRef};

use super::pattern::{Pattern, stretch};
use crate::linalg::Threads;
use crate::linalg::blocks::{cast, product};
use crate::linalg::eigen::{Eigen, Real};
use crate::linalg::vector::difference;

pub struct Jacobian<'a> {
    pattern: &'a Pattern,
    threads: &'a Threads,
    vectors: MatRef<'a, f64>,
    /// The first of the `r` columns.
    first: usize,
    /// Those columns of `Omega`, doubled where they also stand for their mirror image.
    weights: Mat<f64>,
    is_complement: bool,
    /// `P` in single precision, if products may be that coarse.
    single: Option<Mat<f32>>,
}

impl<'a> Jacobian<'a> {
    pub fn new(eigen: &'a Eigen<f64>, pattern: &'a Pattern, is_coarse: bool, threads: &'a Threads) -> Self {
        let Eigen { values, vectors } = eigen;
        let (side, negative) = (values.len(), values.partition_point(|&value| value <= 0.0));
        let is_complement = 2 * negative < side && side == pattern.side;
        let few = if is_complement { 0..negative } else { negative..side };
        let weights = Mat::from_fn(side, few.len(), |row, col| {
            let own = values[few.start + col];
            if few.contains(&row) { 1.0 } else { 2.0 * own / (own - values[row]) }
        });
        let single = is_coarse.then(|| cast(vectors.as_ref()));
        Self { pattern, threads, vectors: vectors.as_ref(), first: few.start, weights, is_complement, single }
    }

    /// `P (Omega o P' thin)`.
    fn weigh<T: Real>(&self, vectors: MatRef<T>, thin: MatRef<T>) -> Mat<T> {
        let inner = product(vectors.transpose(), thin, self.threads);
        let weighted = |row: usize, col: usize| inner[(row, col)] * T::of(self.weights[(row, col)]);
        product(vectors, Mat::from_fn(inner.nrows(), inner.ncols(), weighted).as_ref(), self.threads)
    }

    pub fn apply(&self, direction: &[f64]) -> Vec<f64> {
        let Self { pattern, threads, vectors, .. } = *self;
        let few = vectors.subcols(self.first, self.weights.ncols());
        let thin = pattern.times(direction, few, threads);
        let thin = match &self.single {
            Some(single) => {
                cast(self.weigh(single.as_ref(), cast::<f64, f32>(thin.as_ref()).as_ref()).as_ref())
            }
            None => self.weigh(vectors, thin.as_ref()),
        };
        let image = pattern.read_product(thin.as_ref(), few, threads);
        if self.is_complement { difference(direction, &image) } else { image }
    }

    /// `sum_kl P_ik^2 Omega_kl P_jl^2` for each entry `(i, j)`: the diagonal of `V` where `i = j`, and
    /// its leading term elsewhere.
    pub fn diagonal(&self) -> Vec<f64> {
        let Self { pattern, threads, vectors, .. } = *self;
        let squares = Mat::from_fn(pattern.side, vectors.ncols(), |row, col| vectors[(row, col)].powi(2));
        let left = product(squares.as_ref(), self.weights.as_ref(), threads);
        let sums = pattern.read_product(left.as_ref(), squares.subcols(self.first, left.ncols()), threads);
        let sums = sums.iter().zip(&pattern.entries).map(|(sum, &(row, col))| sum / stretch(row, col));
        sums.map(|sum| if self.is_complement { 1.0 - sum } else { sum }.max(0.0)).collect()
    }
}
