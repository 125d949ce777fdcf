//! The positive definite matrix `M` in which a step measures distance, `|x|^2 = x' M x`.

use std::sync::OnceLock;

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatMut};

use super::blocks::product;
use super::cholesky::{self, PANEL};
use super::ldl::Ldl;
use super::vector::vectorised;
use super::{Augmented, Hessian, SparseRows, Threads};
use crate::context::{Context, Stopped};

/// The share of its diagonal that is added to a Hessian which may be singular. It stays above the
/// rounding of a Gram matrix, and hides only directions whose curvature is smaller still.
pub const RIDGE: f64 = 1e-13;

/// `M`: its diagonal, and whatever else it has.
pub struct Preconditioner {
    /// The square roots of the diagonal: the length of a unit step along each coordinate.
    pub(crate) scales: Vec<f64>,
    pub(crate) coupling: Coupling,
    /// Of a dense factor, the row from which each column is zero. Those of a block-diagonal matrix end with their block.
    ends: Vec<usize>,
}

/// `M` with its diagonal scaled to one.
pub(crate) enum Coupling {
    Identity,
    /// Its Cholesky factor, in the lower triangle.
    Factored(Mat<f64>),
    /// The matrix with its ridge, and its factor once that was needed. Only an interior point can project in it.
    Sparse(Box<Augmented<'static>>, OnceLock<Option<Box<Ldl>>>),
}

impl Preconditioner {
    pub(crate) fn identity(dim: usize) -> Self {
        Self { scales: vec![1.0; dim], coupling: Coupling::Identity, ends: Vec::new() }
    }

    pub(crate) fn diagonal(diagonal: &[f64]) -> Self {
        Self { scales: diagonal.iter().map(|entry| entry.sqrt()).collect(), ..Self::identity(0) }
    }

    /// A positive semidefinite matrix, given by its lower triangle and by its
    /// `diagonal` with the zeros filled in, plus `ridge` times that diagonal, or more if rounding takes it.
    /// `None` if it is not finite, is clearly indefinite, or the run was stopped.
    pub(crate) fn factored(
        matrix: &Mat<f64>,
        diagonal: &[f64],
        ridge: f64,
        context: &Context,
    ) -> Option<Self> {
        let (dim, scales) = (diagonal.len(), Self::diagonal(diagonal).scales);
        let ends = cholesky::envelope(matrix);
        let ridges = (0..4).map(|attempt| ridge + RIDGE * (100f64.powi(attempt) - 1.0));
        let coupling = ridges.into_iter().find_map(|ridge| {
            let mut factor = Mat::zeros(dim, dim);
            for (col, own) in scales.iter().enumerate() {
                let (below, given) =
                    (&mut factor.col_as_slice_mut(col)[col..ends[col]], &matrix.col_as_slice(col)[col..]);
                let entries = below.iter_mut().zip(given).zip(&scales[col..]);
                vectorised(
                    #[inline(always)]
                    || entries.for_each(|((entry, given), scale)| *entry = given / (scale * own)),
                );
                below[0] += ridge;
            }
            let outcome = cholesky::factor(factor.as_mut(), &ends, context);
            outcome.map(|is_definite| is_definite.then_some(Coupling::Factored(factor))).transpose()
        });
        Some(Self { scales, coupling: coupling?.ok()?, ends })
    }

    /// Like [`factored`](Self::factored), for a Hessian in `Sparse` or `Root` form.
    pub(crate) fn sparse(hessian: &Hessian, diagonal: &[f64], ridge: f64) -> Self {
        let scales = Self::diagonal(diagonal).scales;
        let matrix = hessian.augmented(&scales, ridge, usize::MAX).expect("the Hessian is not dense");
        Self { scales, coupling: Coupling::Sparse(Box::new(matrix), OnceLock::new()), ends: Vec::new() }
    }

    /// `M` with its diagonal scaled to one.
    pub(crate) fn scaled(&self, context: &Context) -> Result<Augmented<'_>, Stopped> {
        let (dim, mut upper) = (self.scales.len(), SparseRows::default());
        let factor = match &self.coupling {
            Coupling::Identity => return Ok(Augmented::scalar(dim, 1.0)),
            Coupling::Sparse(matrix, _) => return Ok(matrix.view()),
            Coupling::Factored(factor) => factor,
        };
        for first in (0..dim).step_by(PANEL) {
            context.check()?;
            let end = dim.min(first + PANEL);
            let (below, own) = (factor.get(first.., ..end), factor.get(first..end, ..end));
            let panel = product(below, own.transpose(), &context.threads);
            for at in 0..panel.ncols() {
                let entries = (first..).zip(panel.col_as_slice(at).iter().copied()).skip(at);
                upper.push_row(entries.filter(|entry| entry.1 != 0.0));
            }
        }
        Ok(Augmented::from_upper(upper, dim))
    }

    /// Makes the factor that [`solve`](Self::solve) would make on first use, but within the run's limits.
    /// False if it is too large to lay out.
    pub(crate) fn prepare(&self, context: &Context) -> Result<bool, Stopped> {
        let Coupling::Sparse(matrix, factor) = &self.coupling else { return Ok(true) };
        let made = if factor.get().is_none() { matrix.factor(context)? } else { None };
        Ok(factor.get_or_init(|| made.map(Box::new)).is_some())
    }

    /// Applies `M^-1`. A sparse `M` whose factor is too large to lay out stands for its diagonal.
    pub(crate) fn solve(&self, vector: &mut [f64]) {
        self.whiten(vector);
        if let Coupling::Sparse(matrix, factor) = &self.coupling {
            let unlimited = || matrix.factor(&Context::new(0, 1).ok()?).ok()?.map(Box::new);
            factor.get_or_init(unlimited).iter().for_each(|factor| factor.solve(vector));
        }
        self.unwhiten(vector);
    }

    /// The lower triangular `R` with `R' R = M^-1`. Without a dense factor, `M` stands for its diagonal.
    pub(crate) fn inverse_root(&self, context: &Context) -> Mat<f64> {
        let side = self.scales.len();
        let mut root = Mat::identity(side, side);
        if let Coupling::Factored(factor) = &self.coupling {
            context.threads.faer((side as f64).powi(3) / 6.0, |par| {
                invert_lower_triangular(root.as_mut(), factor.as_ref(), par)
            });
        }
        for (col, scale) in self.scales.iter().enumerate() {
            let (above, below) = root.col_as_slice_mut(col).split_at_mut(col);
            above.fill(0.0);
            below.iter_mut().for_each(|entry| *entry /= scale);
        }
        root
    }

    /// With `M = L L'`, applies `L^-1`: takes a gradient or a normal to where the norm is Euclidean.
    pub(crate) fn whiten(&self, vector: &mut [f64]) {
        self.unscale(vector);
        if let Coupling::Factored(factor) = &self.coupling {
            cholesky::forward(|col| &factor.col_as_slice(col)[col..self.ends[col]], vector);
        }
    }

    /// [`whiten`](Self::whiten) for many vectors, laid end to end.
    pub(crate) fn whiten_many(&self, vectors: &mut [f64], threads: &Threads) {
        let (dim, count) = (self.scales.len(), vectors.len() / self.scales.len());
        vectors.chunks_exact_mut(dim).for_each(|vector| self.unscale(vector));
        if let Coupling::Factored(factor) = &self.coupling {
            let vectors = MatMut::from_column_major_slice_mut(vectors, dim, count);
            threads.faer((dim * dim * count) as f64 / 2.0, |par| {
                solve_lower_triangular_in_place(factor.as_ref(), vectors, par)
            });
        }
    }

    /// Applies `L'^-1`: takes a step back from where the norm is Euclidean.
    pub(crate) fn unwhiten(&self, vector: &mut [f64]) {
        if let Coupling::Factored(factor) = &self.coupling {
            cholesky::backward(|col| &factor.col_as_slice(col)[col..self.ends[col]], vector);
        }
        self.unscale(vector);
    }

    fn unscale(&self, vector: &mut [f64]) {
        vector.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value /= scale);
    }
}
