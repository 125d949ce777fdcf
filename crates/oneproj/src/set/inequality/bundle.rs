//! The few directions `V` in which a repair holds one block: `V' S(x) V` PSD, a set that contains the true one.
//!
//! Once `V` spans the true multiplier, the projection onto that set is the true projection. So the
//! bundle keeps the range of the last multiplier, and adds the lowest eigenvectors at the last
//! repaired point and at the new one. As the iterates settle, so does `V`.

use faer::{Mat, MatRef};

use crate::context::Context;
use crate::linalg::Matrix;
use crate::linalg::blocks::product;
use crate::linalg::eigen::Eigen;
use crate::set::psd::{DEPTH, SMALL_SIDE, push_orthonormal};
use crate::subproblem::conic::{Cone, packed};

/// Under this side, a relaxation would save nothing.
const TINY_SIDE: usize = 32;
/// The directions that each new point may add. More find the active ones in fewer repairs.
const FRESH: usize = 4;
/// An eigenvalue of the multiplier below this share of the largest is the interior-point method's residue.
const SLIGHT: f64 = 1e-6;
/// A direction with less than this share outside the others adds nothing.
const DEPENDENT: f64 = 1e-10;

pub struct Bundle {
    side: usize,
    /// `V`, column after column. Between repairs, it holds what the next one inherits.
    basis: Vec<f64>,
}

impl Bundle {
    /// `None` if a bundle could be most of the block: the multiplier's rank may reach `sqrt(2 variables)`.
    pub fn new(side: usize, variables: usize) -> Option<Self> {
        let is_worthwhile = side >= SMALL_SIDE || side > TINY_SIDE.max(3 * (2 * variables).isqrt());
        is_worthwhile.then(|| Self { side, basis: Vec::new() })
    }

    fn columns(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.basis, self.side, self.basis.len() / self.side)
    }

    /// Adds what is new in `directions`, up to `most` columns in all.
    fn extend(&mut self, directions: &Mat<f64>, most: usize) {
        for at in 0..directions.ncols() {
            if self.basis.len() < most * self.side {
                push_orthonormal(&mut self.basis, directions.col_as_slice(at).to_vec(), DEPENDENT);
            }
        }
    }

    /// A block Krylov basis of `matrix`, grown from the first `count` directions and some random ones.
    fn krylov(&self, matrix: &Mat<f64>, count: usize, context: &mut Context) -> Self {
        let side = self.side;
        let mut space = Self { side, basis: self.basis[..self.basis.len().min(count * side)].to_vec() };
        let most = (DEPTH * (count + FRESH / 2)).min(side / 2);
        space.extend(&Mat::from_fn(side, FRESH / 2, |_, _| context.normal()), most);
        let mut done = 0;
        while done < space.columns().ncols() && space.columns().ncols() < most && context.check().is_ok() {
            let block = space.columns().subcols(done, space.columns().ncols() - done);
            let images = product(matrix.as_ref(), block, &context.threads);
            done += images.ncols();
            space.extend(&images, most);
        }
        space
    }

    /// Up to `count` directions in which the block is lowest at `point`.
    fn lowest(&self, cone: &Cone, point: &[f64], count: usize, context: &mut Context) -> Mat<f64> {
        let slack = cone.slack(point);
        let first = |matrix: Mat<f64>, context: &Context| match Eigen::new(matrix.as_ref(), &context.threads)
        {
            Some(eigen) => eigen.vectors.subcols(0, count.min(matrix.nrows())).to_owned(),
            None => Mat::zeros(matrix.nrows(), 0),
        };
        let matrix = packed::unpack(self.side, &slack);
        if self.side < SMALL_SIDE {
            return first(matrix, context);
        }
        let space = self.krylov(&matrix, count, context);
        let small = packed::congruence(space.columns(), &slack, &context.threads);
        let weights = first(packed::unpack(space.columns().ncols(), &small), context);
        product(space.columns(), weights.as_ref(), &context.threads)
    }

    /// The relaxed block for a repair of `point`. It never spans more than half the space, so it is no projection in disguise.
    pub fn relax(&mut self, cone: &Cone, point: &[f64], context: &mut Context) -> Cone {
        self.basis.truncate((self.side / 2 - FRESH) * self.side);
        let fresh = self.lowest(cone, point, FRESH, context);
        self.extend(&fresh, self.side / 2);
        if self.basis.is_empty() {
            self.extend(&Mat::identity(self.side, 1), 1);
        }
        let (basis, threads) = (self.columns(), &context.threads);
        let offset = packed::congruence(basis, &cone.offset, threads);
        let terms = Matrix::dense_unchecked(offset.len(), packed::congruences(basis, &cone.map, threads));
        Cone::semidefinite(basis.ncols(), cone.variables.clone(), terms, offset)
    }

    /// Chooses what the next repair inherits from the one that ended at `point`, with the multiplier `dual`.
    pub fn learn(&mut self, cone: &Cone, dual: &[f64], point: &[f64], context: &mut Context) {
        let width = self.columns().ncols();
        let Some(eigen) = Eigen::new(packed::unpack(width, dual).as_ref(), &context.threads) else { return };
        let slight = SLIGHT * eigen.spectral_norm();
        let rank = eigen.values.iter().filter(|&&value| value > slight).count();
        let heaviest = eigen.vectors.subcols(width - rank, rank).reverse_cols();
        let kept = product(self.columns(), heaviest, &context.threads);
        self.basis.clear();
        self.extend(&kept, self.side / 2);
        let fresh = self.lowest(cone, point, rank + FRESH / 2, context);
        self.extend(&fresh, self.side / 2);
    }
}
