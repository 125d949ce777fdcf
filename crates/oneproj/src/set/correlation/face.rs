//! Blocks in which every entry is fixed.
//!
//! If such a block has a negative eigenvalue, the set is empty. If it has the null vector `v`, as a
//! sample correlation of few rows does, then `X v = 0` for every feasible `X`. No finite multipliers
//! exist then, unless the cone is cut down to its face `{Q R Q' : R PSD}`, with `Q` orthogonal to all such `v`.

use faer::{Mat, MatRef};

use super::Correlation;
use super::pattern::Pattern;
use crate::linalg::Threads;
use crate::linalg::blocks::product;
use crate::linalg::eigen::Eigen;
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::set::psd::rounding;

/// The roundings within which a block's eigenvalue is zero.
const ZERO: f64 = 8.0;
/// The eigenvalue of `sum v v'`, for unit vectors `v`, under which a direction is orthogonal to them all.
const ORTHOGONAL: f64 = 1e-11;
/// How far [`Face::sharpen`] leans. The proof's error falls with it, and its rounding grows.
const LEAN: f64 = 1e6;

pub struct Face {
    /// `Q`.
    basis: Mat<f64>,
    /// `sum v v'`, which lies on the pattern and is orthogonal to every feasible matrix.
    normal: Vec<f64>,
}

impl Face {
    /// The eigenpairs of `Q Q' matrix Q Q'` that lie in the face. `None` if it is not finite.
    pub fn decompose(&self, matrix: MatRef<f64>, threads: &Threads) -> Option<Eigen<f64>> {
        let basis = self.basis.as_ref();
        let inner = product(basis.transpose(), product(matrix, basis, threads).as_ref(), threads);
        let Eigen { values, vectors } = Eigen::new(inner.as_ref(), threads)?;
        Some(Eigen { values, vectors: product(basis, vectors.as_ref(), threads) })
    }

    /// Turns a proof of a conflict on the face into one on the whole cone.
    pub fn sharpen(&self, ray: &mut [f64]) {
        add_scaled(ray, -LEAN * norm(ray), &self.normal);
    }
}

impl Correlation {
    /// The face for the variables scaled by `roots`, if it is not the whole cone. An `Err` holds the
    /// places of fixed entries that conflict.
    pub(super) fn face(
        &self,
        pattern: &Pattern,
        roots: &[f64],
        threads: &Threads,
    ) -> Result<Option<Face>, Vec<usize>> {
        let mut normal = None;
        for block in self.blocks() {
            let entry = |row: usize, col: usize| self.fixed_at(block[row], block[col]);
            let whole = Mat::from_fn(block.len(), block.len(), |row, col| {
                entry(row, col).map_or(1.0 - self.floor, |fixed| fixed.value)
            });
            let leading = |size: usize| Eigen::new(whole.submatrix(0, 0, size, size), threads);
            let Some(eigen) = leading(block.len()) else { continue };
            let zero = ZERO * rounding(block.len(), eigen.spectral_norm());
            if eigen.values[0] < -zero {
                let holds = |&size: &usize| leading(size).is_some_and(|eigen| eigen.values[0] >= -zero);
                let size = 2 + Vec::from_iter(2..block.len()).partition_point(holds);
                let pairs = (0..size).flat_map(|row| (0..row).map(move |col| (row, col)));
                return Err(pairs.filter_map(|(row, col)| Some(entry(row, col)?.place)).collect());
            }
            for null in eigen.vectors.col_iter().take(eigen.values.partition_point(|&value| value < zero)) {
                let mut null: Vec<_> =
                    null.iter().zip(&block).map(|(entry, &at)| entry / roots[at]).collect();
                let length = norm(&null);
                scale(&mut null, length.recip());
                let normal = normal.get_or_insert_with(|| Mat::<f64>::zeros(self.side, self.side));
                for (&col, right) in block.iter().zip(&null) {
                    block.iter().zip(&null).for_each(|(&row, left)| normal[(row, col)] += left * right);
                }
            }
        }
        Ok(normal.and_then(|normal| {
            let eigen = Eigen::new(normal.as_ref(), threads)?;
            let size = eigen.values.partition_point(|&value| value < ORTHOGONAL);
            let basis = eigen.vectors.subcols(0, size).to_owned();
            (size > 0).then(|| Face { basis, normal: pattern.read(|row, col| normal[(row, col)]) })
        }))
    }

    /// Blocks grown greedily until each variable with a fixed entry is in one, and the pairs that are singular
    /// by themselves. To find every block would be to list a graph's cliques.
    fn blocks(&self) -> Vec<Vec<usize>> {
        let (mut neighbours, mut blocks) = (vec![Vec::new(); self.side], Vec::new());
        for fixed in &self.fixed {
            neighbours[fixed.row].push(fixed.col);
            neighbours[fixed.col].push(fixed.row);
            if fixed.value.abs() >= 1.0 - self.floor - f64::EPSILON {
                blocks.push(vec![fixed.col, fixed.row]);
            }
        }
        let mut is_covered: Vec<_> = neighbours.iter().map(Vec::is_empty).collect();
        while let Some(seed) = is_covered.iter().position(|is_covered| !is_covered) {
            let mut block = vec![seed];
            for &next in &neighbours[seed] {
                if block.iter().all(|&member| self.fixed_at(member, next).is_some()) {
                    block.push(next);
                }
            }
            block.iter().for_each(|&member| is_covered[member] = true);
            blocks.push(block);
        }
        blocks
    }
}
