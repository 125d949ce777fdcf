//! The negative part of a symmetric matrix `A`, as far as a block Krylov basis `Q` sees it.
//!
//! With `N` the negative part of `Q' A Q`, negated, `A + Q N Q'` is the projection of `A` onto
//! `{X : Q' X Q is PSD}`, a set that contains the PSD cone. Nearly all the work is in the
//! `depth` products of `A` with a block of `width` columns.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::dense::factor;
use super::{Eigen, Real};
use crate::context::Context;

/// The ridge on a block's Gram matrix, in roundings. It shrinks a dependent column instead of failing on it.
const RIDGE: f64 = 30.0;
/// A Ritz value within this many roundings of zero, relative to the largest, is noise.
const NOISE: f64 = 4.0;

pub(crate) struct Krylov<T> {
    /// The columns of a block. More of them make the products run nearer the processor's peak.
    pub width: usize,
    /// The blocks. Small negative eigenvalues hide behind large positive ones, and only depth finds them.
    pub depth: usize,
    basis: Mat<T>,
    /// `A Q`.
    images: Mat<T>,
    /// The last answer.
    factor: Mat<T>,
}

impl<T: Real> Krylov<T> {
    pub fn new(width: usize, depth: usize) -> Self {
        Self { width, depth, basis: Mat::new(), images: Mat::new(), factor: Mat::new() }
    }

    /// A tall `F` such that `matrix + F F'` is nearer than `matrix` to every PSD matrix. Both
    /// triangles are read, and their entries should be of order one.
    ///
    /// The basis never spans more than half the space, so this is never a projection in disguise.
    pub fn negative_factor(&mut self, matrix: MatRef<T>, context: &mut Context) -> MatRef<'_, T> {
        let side = matrix.nrows();
        let depth = self.depth.min(side / 2).max(1);
        let width = self.width.min(side / 2 / depth).max(1);
        let size = width * depth;
        self.basis.resize_with(side, size, |_, _| T::of(0.0));
        self.images.resize_with(side, size, |_, _| T::of(0.0));
        self.seed(width, context);

        let threads = &context.threads;
        let small = threads.faer((side * side * width) as f64, |par| self.grow(matrix, width, par));
        let Some(ritz) = Eigen::new(small.as_ref(), threads) else {
            self.factor.resize_with(side, 0, |_, _| T::of(0.0));
            return self.factor.as_ref();
        };
        let noise = NOISE * T::ROUNDING * ritz.spectral_norm();
        let negative = &ritz.values[..ritz.values.partition_point(|&value| value < -noise)];
        threads.faer((side * size * negative.len()) as f64, |par| {
            self.lift(ritz.vectors.as_ref(), negative, par)
        });
        self.factor.as_ref()
    }

    /// Fills the first block. What the last call repaired is likely to need it again, so up to half
    /// the columns start from that. The rest are random, and find what is new.
    fn seed(&mut self, width: usize, context: &mut Context) {
        let side = self.basis.nrows();
        let kept = if self.factor.nrows() == side { self.factor.ncols().min(width / 2) } else { 0 };
        let spread = (12.0 / side as f64).sqrt();
        for col in 0..width {
            let column = self.basis.col_as_slice_mut(col);
            if col < kept {
                let inverse = T::of(self.factor.col(col).norm_l2().into().recip());
                column
                    .iter_mut()
                    .zip(self.factor.col_as_slice(col))
                    .for_each(|(new, &old)| *new = old * inverse);
            } else {
                column.fill_with(|| T::of(spread * (context.uniform() - 0.5)));
            }
        }
    }

    /// Builds `Q` and `A Q` block by block, and returns the lower triangle of `Q' A Q`.
    fn grow(&mut self, matrix: MatRef<T>, width: usize, par: Par) -> Mat<T> {
        let (size, one) = (self.basis.ncols(), T::of(1.0));
        let (mut small, mut overlaps) = (Mat::zeros(size, size), Mat::zeros(size, width));
        for first in (0..size).step_by(width) {
            let (known, rest) = self.basis.as_mut().split_at_col_mut(first);
            let (known, mut block) = (known.rb(), rest.subcols_mut(0, width));
            if first > 0 {
                // The first round's overlaps, `Q' A Q_last`, are already in the small matrix.
                block.copy_from(self.images.subcols(first - width, width));
                let overlaps = small.submatrix(first - width, 0, width, first).transpose();
                matmul(block.rb_mut(), Accum::Add, known, overlaps, -one, par);
                orthonormalise(block.rb_mut(), par);
            }
            let mut overlaps = overlaps.subrows_mut(0, first);
            matmul(overlaps.rb_mut(), Accum::Replace, known.transpose(), block.rb(), one, par);
            matmul(block.rb_mut(), Accum::Add, known, overlaps.rb(), -one, par);
            orthonormalise(block.rb_mut(), par);

            let mut image = self.images.subcols_mut(first, width);
            matmul(image.rb_mut(), Accum::Replace, matrix, block.rb(), one, par);
            let row = small.submatrix_mut(first, 0, width, first + width);
            matmul(
                row,
                Accum::Replace,
                image.rb().transpose(),
                self.basis.subcols(0, first + width),
                one,
                par,
            );
        }
        small
    }

    /// `F = Q V sqrt(-values)`, scaled so that adding `F F'` is the exact projection onto the
    /// half-space `<X, F F'> >= 0`. The scale is one for an orthonormal `Q`, and keeps the step safe for any other.
    fn lift(&mut self, vectors: MatRef<T>, values: &[f64], par: Par) {
        let (count, one) = (values.len(), T::of(1.0));
        let roots: Vec<_> = values.iter().map(|value| T::of((-value).sqrt())).collect();
        let weights = Mat::from_fn(vectors.nrows(), count, |row, col| vectors[(row, col)] * roots[col]);
        self.factor.resize_with(self.basis.nrows(), count, |_, _| T::of(0.0));
        matmul(self.factor.as_mut(), Accum::Replace, self.basis.as_ref(), weights.as_ref(), one, par);
        let mut gram = Mat::zeros(count, count);
        matmul(gram.as_mut(), Accum::Replace, self.factor.transpose(), self.factor.as_ref(), one, par);
        if count > 0 {
            self.factor *= faer::Scale(T::of(crate::linalg::vector::norm(values) / gram.norm_l2().into()));
        }
    }
}

/// Cholesky QR with a ridge. The columns come out orthonormal where they were independent, and shorter elsewhere.
fn orthonormalise<T: Real>(mut block: MatMut<T>, par: Par) {
    let width = block.ncols();
    let mut gram = Mat::zeros(width, width);
    matmul(gram.as_mut(), Accum::Replace, block.rb().transpose(), block.rb(), T::of(1.0), par);
    let largest = (0..width).map(|at| gram[(at, at)].into()).fold(0.0, f64::max);
    let factored = [1.0, 1e2, 1e4].into_iter().find_map(|more| {
        let mut ridged = gram.clone();
        (0..width).for_each(|at| ridged[(at, at)] += T::of(more * RIDGE * T::ROUNDING * largest));
        factor(&mut ridged, Par::Seq).then_some(ridged)
    });
    match factored {
        Some(lower) => solve_lower_triangular_in_place(lower.as_ref(), block.transpose_mut(), par),
        None => block.fill(T::of(0.0)),
    }
}
