//! A block Krylov basis `Q` of a symmetric matrix `A`, and the negative part of `A` as far as it sees that.
//!
//! With `N` the negative part of `Q' A Q`, negated, `A + Q N Q'` is the projection of `A` onto
//! `{X : Q' X Q is PSD}`, a set that contains the PSD cone.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, MatRef, Par};

use super::blocks::product;
use super::eigen::{Eigen, Real, factor};
use super::vector::max_abs;
use crate::context::Context;

/// The ridges that are tried on a block's Gram matrix, in roundings.
const RIDGES: [f64; 3] = [0.0, 5e2, 5e5];
/// The most rounds of Cholesky QR on a block.
const MOST_ROUNDS: usize = 6;
/// A Ritz value within this many roundings of zero, relative to the largest, is noise.
const NOISE: f64 = 4.0;

/// `A block`.
pub(crate) type Multiply<'a, T> = &'a dyn Fn(MatRef<T>, &Context) -> Mat<T>;

/// Orthonormal columns `Q`, with `A Q` and the lower triangle of `Q' A Q`.
pub(crate) struct Basis<T> {
    pub columns: Mat<T>,
    pub images: Mat<T>,
    small: Mat<T>,
}

impl<T: Real> Basis<T> {
    pub fn new(side: usize) -> Self {
        Self { columns: Mat::zeros(side, 0), images: Mat::zeros(side, 0), small: Mat::new() }
    }

    /// The basis of `block, A block, ...`, to this `depth` unless the numbers break down.
    pub fn grown(mut block: Mat<T>, depth: usize, multiply: Multiply<T>, context: &mut Context) -> Self {
        let ((side, width), mut basis) = (block.shape(), Self::new(block.nrows()));
        basis.columns.reserve(side, width * depth);
        basis.images.reserve(side, width * depth);
        for first in (0..depth).map(|at| at * width) {
            let Some(()) = basis.extend(block, multiply, context) else { break };
            block = basis.images.subcols(first, width).to_owned();
        }
        basis
    }

    /// Adds what is new in `block`. A column with nothing new gives way to a random one.
    pub fn extend(&mut self, mut block: Mat<T>, multiply: Multiply<T>, context: &mut Context) -> Option<()> {
        let (side, known, width) = (block.nrows(), self.columns.ncols(), block.ncols());
        for col in 0..width {
            let column = block.col_as_slice_mut(col);
            let size = max_abs(column.iter().map(|&entry| entry.into()));
            let inverse = if size.is_normal() { size.recip() } else { 1.0 };
            for entry in column {
                *entry = T::of(inverse * (*entry).into() + T::ROUNDING * (context.uniform() - 0.5));
            }
        }
        // Until a round starts from columns that are nearly orthonormal.
        (0..MOST_ROUNDS).find(|_| self.orthonormalise(&mut block, context))?;
        let image = multiply(block.as_ref(), context);
        self.columns.resize_with(side, known + width, |row, col| block[(row, col - known)]);
        self.images.resize_with(side, known + width, |row, col| image[(row, col - known)]);
        let rows = product(image.transpose(), self.columns.as_ref(), &context.threads);
        self.small.resize_with(known + width, known + width, |_, _| T::of(0.0));
        self.small.subrows_mut(known, width).copy_from(rows);
        Some(())
    }

    /// One round of Cholesky QR. Returns whether it lost no digits.
    fn orthonormalise(&self, block: &mut Mat<T>, context: &Context) -> bool {
        let (width, threads) = (block.ncols(), &context.threads);
        let overlaps = product(self.columns.transpose(), block.as_ref(), threads);
        threads.faer((block.nrows() * self.columns.ncols() * width) as f64, |par| {
            matmul(block.as_mut(), Accum::Add, self.columns.as_ref(), overlaps.as_ref(), T::of(-1.0), par);
        });
        let mut is_sound = true;
        for col in 0..width {
            let length: f64 = block.col(col).squared_norm_l2().into();
            is_sound &= length > overlaps.col(col).squared_norm_l2().into();
            let inverse = T::of(length.sqrt().recip());
            block.col_as_slice_mut(col).iter_mut().for_each(|entry| *entry *= inverse);
        }
        let gram = product(block.transpose(), block.as_ref(), threads);
        let factored = RIDGES.into_iter().find_map(|ridge| {
            let mut lower = gram.clone();
            (0..width).for_each(|at| lower[(at, at)] += T::of(ridge * T::ROUNDING));
            factor(&mut lower, Par::Seq).then_some(lower)
        });
        let Some(lower) = factored else { return false };
        solve_lower_triangular_in_place(lower.as_ref(), block.as_mut().transpose_mut(), Par::Seq);
        is_sound && (0..width).all(|at| lower[(at, at)].into() > 0.7)
    }

    pub fn ritz(&self, context: &Context) -> Option<Eigen<T>> {
        Eigen::new(self.small.as_ref(), &context.threads)
    }
}

/// A search of fixed cost for negative eigenvalues, however many there are, in single precision.
pub(crate) struct NegativePart {
    /// The columns of a block. More of them make the products run nearer the processor's peak.
    width: usize,
    /// The blocks. Small negative eigenvalues hide behind large positive ones, and only depth finds them.
    depth: usize,
    /// The last answer.
    factor: Mat<f32>,
}

impl NegativePart {
    pub fn new(width: usize, depth: usize) -> Self {
        Self { width, depth, factor: Mat::new() }
    }

    /// A tall `F` such that `matrix + F F'` is nearer than `matrix` to every PSD matrix. Both
    /// triangles are read, and their entries should be of order one.
    ///
    /// The basis never spans more than half the space, so this is never a projection in disguise.
    pub fn factor(&mut self, matrix: MatRef<f32>, context: &mut Context) -> MatRef<'_, f32> {
        let side = matrix.nrows();
        let depth = self.depth.min(side / 2).max(1);
        let width = self.width.min(side / 2 / depth).max(1);
        // What the last call found is likely to be there still. The other columns are random, and find what is new.
        let kept = self.factor.ncols().min(width / 2);
        let block =
            Mat::from_fn(side, width, |row, col| if col < kept { self.factor[(row, col)] } else { 0.0 });
        let multiply = |block: MatRef<f32>, context: &Context| product(matrix, block, &context.threads);
        let basis = Basis::grown(block, depth, &multiply, context);
        self.factor = basis.ritz(context).map_or(Mat::zeros(side, 0), |ritz| {
            let noise = NOISE * f32::ROUNDING * ritz.spectral_norm();
            let count = ritz.values.partition_point(|&value| value < -noise);
            let weighted = |row, col| ritz.vectors[(row, col)] * (-ritz.values[col]).sqrt() as f32;
            let weights = Mat::from_fn(ritz.values.len(), count, weighted);
            product(basis.columns.as_ref(), weights.as_ref(), &context.threads)
        });
        self.factor.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::NegativePart;
    use crate::context::Context;
    use crate::linalg::eigen::Eigen;

    #[test]
    fn a_negative_part_of_low_rank_is_found() {
        for threads in [1, 2] {
            let context = &mut Context::new(0, threads).unwrap();
            let [plus, minus] = [10, 6].map(|rank| Mat::from_fn(400, rank, |_, _| context.normal() as f32));
            let matrix = &plus * plus.transpose() - &minus * minus.transpose();
            let factor = NegativePart::new(32, 4).factor(matrix.as_ref(), context).to_owned();
            // Whether a Ritz value of a few roundings passes for negative depends on the processor's order of sums.
            let is_real = |col: &usize| factor.col(*col).squared_norm_l2() > 1e-5 * factor.squared_norm_l2();
            assert_eq!((0..factor.ncols()).filter(is_real).count(), 6);
            let lowest = |matrix: &Mat<f32>| Eigen::new(matrix.as_ref(), &context.threads).unwrap().values[0];
            assert!(lowest(&(&matrix + &factor * factor.transpose())) > 1e-5 * lowest(&matrix));
        }
    }
}
