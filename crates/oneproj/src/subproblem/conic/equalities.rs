//! The equalities `A x = b` of a program, which its steps keep by moving only within the null space of `A`.

use faer::Mat;

use super::Cones;
use crate::error::{Error, Result, ensure};
use crate::linalg::blocks::product;
use crate::linalg::eigen::Eigen;
use crate::linalg::vector::{add_scaled, dot, norm};
use crate::linalg::{Singular, SparseRows, Threads};

/// The share of `|b|` that rounding may leave outside the range of `A`.
const ROUNDING: f64 = 1e-12;
/// The most entries of `A`, which is decomposed as a dense matrix: 2 GB of them.
const MOST_ENTRIES: usize = 1 << 28;

/// With `A = U S V'`, they read `V' x = S^-1 U' b`.
pub struct Equalities {
    pub labels: Vec<usize>,
    /// An orthonormal basis of the null space.
    pub null_space: Mat<f64>,
    /// `V`, and `S^-1 U' b` unless no point keeps them all.
    axes: Mat<f64>,
    coordinates: Option<Vec<f64>>,
}

impl Equalities {
    pub fn new(dim: usize, cones: &Cones, threads: &Threads) -> Result<Self> {
        let (mut rows, mut rest) = (SparseRows::default(), Vec::new());
        for (_, cone) in cones {
            (0..cone.map.rows()).for_each(|row| rows.push_row(cone.map.row(row).entries()));
            rest.extend(cone.offset.iter().map(|offset| -offset));
        }
        let count = rest.len();
        ensure!(
            count.saturating_mul(dim) <= MOST_ENTRIES,
            "equalities are decomposed as a dense matrix, and {count} x {dim} is too large for that"
        );
        let failure = || Error::Invalid("the equalities could not be decomposed".into());
        let Singular { left, values, right: axes } =
            Singular::new(&rows.finish(dim), threads).ok_or_else(failure)?;
        let projector = product(axes.as_ref(), axes.transpose(), threads);
        let eigen = Eigen::new(projector.as_ref(), threads).ok_or_else(failure)?;

        let (size, mut coordinates) = (norm(&rest), Vec::new());
        for (at, value) in values.iter().enumerate() {
            let part = dot(left.col_as_slice(at), &rest);
            add_scaled(&mut rest, -part, left.col_as_slice(at));
            coordinates.push(part / value);
        }
        Ok(Self {
            labels: cones.iter().map(|cone| cone.0).collect(),
            null_space: eigen.vectors.subcols(0, dim - axes.ncols()).to_owned(),
            axes,
            coordinates: (norm(&rest) <= ROUNDING * size).then_some(coordinates),
        })
    }

    /// Moves `point` to the nearest that keeps them. False if there is none.
    pub fn project(&self, point: &mut [f64]) -> bool {
        let Some(coordinates) = &self.coordinates else { return false };
        // The second round removes the rounding that a far point leaves.
        for (at, coordinate) in coordinates.iter().enumerate().cycle().take(2 * coordinates.len()) {
            let axis = self.axes.col_as_slice(at);
            add_scaled(point, coordinate - dot(axis, point), axis);
        }
        true
    }
}
