//! The equalities `A x = b` of a program, which its steps keep by moving only within the null space of `A`.

use faer::Mat;

use super::Cones;
use crate::error::{Error, Result, ensure};
use crate::linalg::blocks::product;
use crate::linalg::eigen::Eigen;
use crate::linalg::vector::{add_scaled, dot, norm};
use crate::linalg::{Singular, SparseRows, Threads};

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
        let (mut rows, mut targets) = (SparseRows::default(), Vec::new());
        for (_, cone) in cones {
            (0..cone.map.rows()).for_each(|row| rows.push_row(cone.map.row(row).entries()));
            targets.extend(cone.offset.iter().map(|offset| -offset));
        }
        let count = targets.len();
        ensure!(
            count.saturating_mul(dim) <= Singular::MOST_ENTRIES,
            "equalities are decomposed as a dense matrix, and {count} x {dim} is too large for that"
        );
        let failure = || Error::Invalid("the equalities could not be decomposed".into());
        let singular = Singular::new(&rows.finish(dim), threads).ok_or_else(failure)?;
        let ((parts, miss), Singular { values, right: axes, .. }) = (singular.split(&targets), singular);
        let projector = product(axes.as_ref(), axes.transpose(), threads);
        let eigen = Eigen::new(projector.as_ref(), threads).ok_or_else(failure)?;
        let coordinates = parts.iter().zip(values).map(|(part, value)| part / value).collect();
        Ok(Self {
            labels: cones.iter().map(|cone| cone.0).collect(),
            null_space: eigen.vectors.subcols(0, dim - axes.ncols()).to_owned(),
            axes,
            coordinates: (miss <= Singular::ROUNDING * norm(&targets)).then_some(coordinates),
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
