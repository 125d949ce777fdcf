//! The whole eigendecomposition, guarded against two faults of faer 0.24.4.
//!
//! Its divide-and-conquer routine fails on matrices of low rank with many zero rows, and returns
//! a poor answer as `Ok` when the norm is far from one. Dividing by the largest entry and adding a
//! multiple of the identity avoids both. The residual is checked all the same, and QR iteration,
//! which is slower and has neither fault, takes over if the check fails.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{
    ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd, self_adjoint_evd_scratch,
};
use faer::{Col, Mat, MatRef, Par, Spec};

use super::Real;
use crate::linalg::Threads;
use crate::linalg::vector::{distance, norm};

/// Moves a cluster of eigenvalues off zero, to a place where data are unlikely to have put another.
const SHIFT: f64 = std::f64::consts::FRAC_1_SQRT_2;
/// The residual that a sound decomposition may leave, in roundings for each root of the side.
const ALLOWED_ROUNDINGS: f64 = 200.0;

/// `matrix = vectors * diag(values) * vectors'`, with the values in rising order.
pub(crate) struct Eigen<T> {
    pub values: Vec<f64>,
    pub vectors: Mat<T>,
}

impl<T: Real> Eigen<T> {
    /// Decomposes the symmetric matrix with this lower triangle. `None` if it is not finite.
    pub fn new(matrix: MatRef<T>, threads: &Threads) -> Option<Self> {
        let side = matrix.nrows();
        let mut scale = 0.0f64;
        for (row, col) in (0..side).flat_map(|col| (col..side).map(move |row| (row, col))) {
            let entry: f64 = matrix[(row, col)].into();
            scale = scale.max(entry.is_finite().then_some(entry.abs())?);
        }
        if scale == 0.0 {
            return Some(Self { values: vec![0.0; side], vectors: Mat::identity(side, side) });
        }
        let guarded = Mat::from_fn(side, side, |row, col| match row.cmp(&col) {
            std::cmp::Ordering::Less => T::of(0.0),
            std::cmp::Ordering::Equal => T::of(matrix[(row, col)].into() / scale + SHIFT),
            std::cmp::Ordering::Greater => T::of(matrix[(row, col)].into() / scale),
        });
        let mut eigen = threads.faer((side as f64).powi(3), |par| Self::checked(guarded.as_ref(), par))?;
        eigen.values.iter_mut().for_each(|value| *value = (*value - SHIFT) * scale);
        Some(eigen)
    }

    /// Divide and conquer if its answer holds up, else QR iteration.
    pub(super) fn checked(matrix: MatRef<T>, par: Par) -> Option<Self> {
        [false, true]
            .into_iter()
            .find_map(|by_qr| Self::bare(matrix, by_qr, par).filter(|eigen| eigen.explains(matrix)))
    }

    pub(super) fn bare(matrix: MatRef<T>, by_qr: bool, par: Par) -> Option<Self> {
        let side = matrix.nrows();
        let mut params = Spec::<SelfAdjointEvdParams, T>::default();
        if by_qr {
            params.recursion_threshold = params.recursion_threshold.max(side + 1);
        }
        let (mut values, mut vectors) = (Col::<T>::zeros(side), Mat::zeros(side, side));
        let mut scratch =
            MemBuffer::new(self_adjoint_evd_scratch::<T>(side, ComputeEigenvectors::Yes, par, params));
        let stack = MemStack::new(&mut scratch);
        self_adjoint_evd(matrix, values.as_diagonal_mut(), Some(vectors.as_mut()), par, stack, params)
            .ok()?;
        Some(Self { values: values.iter().map(|&value| value.into()).collect(), vectors })
    }

    /// Whether `A U w = U diag(values) w` and `|U w| = |w|`, for one `w` with a share of every eigenvector.
    pub(super) fn explains(&self, matrix: MatRef<T>) -> bool {
        let side = self.values.len();
        let mut rng = fastrand::Rng::with_seed(0);
        let (mut mix, mut expected, mut product) = (vec![0.0; side], vec![0.0; side], vec![0.0; side]);
        for (col, value) in self.values.iter().enumerate() {
            let sign = if rng.bool() { 1.0 } else { -1.0 };
            for ((mix, expected), &entry) in
                mix.iter_mut().zip(&mut expected).zip(self.vectors.col_as_slice(col))
            {
                *mix += sign * entry.into();
                *expected += sign * value * entry.into();
            }
        }
        for col in 0..side {
            product[col] += matrix[(col, col)].into() * mix[col];
            for row in col + 1..side {
                let entry: f64 = matrix[(row, col)].into();
                product[row] += entry * mix[col];
                product[col] += entry * mix[row];
            }
        }
        let allowed = ALLOWED_ROUNDINGS * T::ROUNDING * side as f64;
        distance(&product, &expected) <= allowed * self.spectral_norm()
            && (norm(&mix) - (side as f64).sqrt()).abs() <= allowed
    }

    /// The largest magnitude of an eigenvalue.
    pub fn spectral_norm(&self) -> f64 {
        crate::linalg::vector::max_abs(&self.values)
    }
}

/// Whether the symmetric matrix with this lower triangle has a Cholesky factor, which overwrites it.
/// That costs some thirty times less than its eigenvalues.
pub(crate) fn is_positive_definite(matrix: &mut Mat<f64>, threads: &Threads) -> bool {
    let side = matrix.nrows();
    threads.faer((side as f64).powi(3) / 6.0, |par| factor(matrix, par))
}

/// Overwrites the lower triangle with its Cholesky factor, and says whether there is one.
pub(crate) fn factor<T: Real>(matrix: &mut Mat<T>, par: Par) -> bool {
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<T>(matrix.nrows(), par, Default::default()));
    cholesky_in_place(
        matrix.as_mut(),
        Default::default(),
        par,
        MemStack::new(&mut scratch),
        Default::default(),
    )
    .is_ok()
}
