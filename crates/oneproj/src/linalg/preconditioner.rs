//! The positive definite matrix `M` in which a step measures distance, `|x|^2 = x' M x`.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatMut};

use super::vector::{add_scaled, dot};
use super::{Hessian, Matrix, Threads};
use crate::context::Context;

/// The share of its diagonal that is added to a Hessian which may be singular. It stays above the
/// rounding of a Gram matrix, and hides only directions whose curvature is smaller still.
pub const RIDGE: f64 = 1e-13;

/// A metric: its diagonal, and whatever else it has.
pub struct Preconditioner {
    /// The square roots of the diagonal: the length of a unit step along each coordinate.
    pub(crate) scales: Vec<f64>,
    pub(crate) coupling: Coupling,
}

/// The metric with its diagonal scaled to one.
pub(crate) enum Coupling {
    Identity,
    /// Its Cholesky factor, in the lower triangle, and the ridge that went into it.
    Factored(Mat<f64>, f64),
    /// Both triangles. It has no factor, so only an interior-point projection can use it.
    Sparse(Matrix<'static>),
}

impl Preconditioner {
    pub(crate) fn diagonal(diagonal: &[f64]) -> Self {
        Self { scales: diagonal.iter().map(|entry| entry.sqrt()).collect(), coupling: Coupling::Identity }
    }

    /// The metric of a positive semidefinite matrix, given by its lower triangle and by its
    /// `diagonal` with the zeros filled in, plus `damping` times that diagonal.
    /// `None` if it is not finite, is clearly indefinite, or the run was stopped.
    pub(crate) fn factored(
        matrix: &Mat<f64>,
        diagonal: &[f64],
        damping: f64,
        context: &Context,
    ) -> Option<Self> {
        context.check().ok()?;
        let (dim, scales) = (diagonal.len(), Self::diagonal(diagonal).scales);
        let ridges = (0..4).map(|attempt| damping + RIDGE * 100f64.powi(attempt));
        let coupling = ridges.into_iter().find_map(|ridge| {
            let mut factor = Mat::from_fn(dim, dim, |row, col| {
                let entry = if row >= col { matrix[(row, col)] / (scales[row] * scales[col]) } else { 0.0 };
                if row == col { entry + ridge } else { entry }
            });
            let outcome = context.threads.faer((dim as f64).powi(3) / 6.0, |par| {
                let mut scratch =
                    MemBuffer::new(cholesky_in_place_scratch::<f64>(dim, par, Default::default()));
                cholesky_in_place(
                    factor.as_mut(),
                    Default::default(),
                    par,
                    MemStack::new(&mut scratch),
                    Default::default(),
                )
            });
            outcome.ok().map(|_| Coupling::Factored(factor, ridge))
        })?;
        Some(Self { scales, coupling })
    }

    /// Like [`factored`](Self::factored), for a Hessian in `Sparse` or `Root` form.
    pub(crate) fn sparse(hessian: &Hessian, diagonal: &[f64], damping: f64) -> Self {
        let matrix = hessian.to_sparse(usize::MAX).expect("the Hessian is not dense");
        let scales = Self::diagonal(diagonal).scales;
        let mut scaled = super::SparseRows::with_capacity(matrix.rows(), matrix.stored());
        for row in 0..matrix.rows() {
            let entry = |(col, value): (usize, f64)| {
                (col, value / (scales[row] * scales[col]) + if col == row { damping } else { 0.0 })
            };
            scaled.push_row(matrix.row(row).entries().map(entry));
        }
        Self { scales, coupling: Coupling::Sparse(scaled.finish(matrix.cols())) }
    }

    /// Applies `M^-1`.
    pub(crate) fn solve(&mut self, vector: &mut [f64]) {
        self.whiten(vector);
        if let Coupling::Sparse(matrix) = &self.coupling {
            let mut upper = super::SparseRows::default();
            let mut diagonal = vec![RIDGE; vector.len()];
            for (row, sum) in diagonal.iter_mut().enumerate() {
                *sum += matrix.row(row).entries().find(|entry| entry.0 == row).map_or(0.0, |entry| entry.1);
                let beyond = matrix.row(row).entries().filter(|entry| entry.0 > row);
                upper.push_row([(row, *sum)].into_iter().chain(beyond));
            }
            if let Some(mut factor) = super::ldl::Ldl::new(&upper.finish(vector.len())) {
                factor.factor(&diagonal);
                factor.solve(vector);
            }
        }
        self.unwhiten(vector);
    }

    /// With `M = L L'`, applies `L^-1`: takes a gradient or a normal to where the metric is Euclidean.
    pub(crate) fn whiten(&self, vector: &mut [f64]) {
        self.unscale(vector);
        if let Coupling::Factored(factor, _) = &self.coupling {
            for col in 0..vector.len() {
                if vector[col] != 0.0 {
                    let (column, (pivot, below)) =
                        (&factor.col_as_slice(col)[col..], vector[col..].split_at_mut(1));
                    pivot[0] /= column[0];
                    add_scaled(below, -pivot[0], &column[1..]);
                }
            }
        }
    }

    /// [`whiten`](Self::whiten) for many vectors, laid end to end.
    pub(crate) fn whiten_many(&self, vectors: &mut [f64], threads: &Threads) {
        let (dim, count) = (self.scales.len(), vectors.len() / self.scales.len());
        vectors.chunks_exact_mut(dim).for_each(|vector| self.unscale(vector));
        if let Coupling::Factored(factor, _) = &self.coupling {
            let vectors = MatMut::from_column_major_slice_mut(vectors, dim, count);
            threads.faer((dim * dim * count) as f64 / 2.0, |par| {
                solve_lower_triangular_in_place(factor.as_ref(), vectors, par)
            });
        }
    }

    /// Applies `L'^-1`: takes a step back from where the metric is Euclidean.
    pub(crate) fn unwhiten(&self, vector: &mut [f64]) {
        if let Coupling::Factored(factor, _) = &self.coupling {
            for col in (0..vector.len()).rev() {
                let column = &factor.col_as_slice(col)[col..];
                vector[col] = (vector[col] - dot(&column[1..], &vector[col + 1..])) / column[0];
            }
        }
        self.unscale(vector);
    }

    fn unscale(&self, vector: &mut [f64]) {
        vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value /= scale);
    }
}
