//! The cone of symmetric matrices whose eigenvalues are at least a floor, which is zero by default.
//!
//! `g(X) = floor - lambda_min(X)`, with the subgradient `-v v'` for the lowest eigenvector `v`.
//! The oracle and the repair read the symmetric part of a point, and the projection drops the rest.

mod square;

use faer::{Mat, MatRef};

use self::square::{add_gram, for_each_pair, multiply_symmetric};
use super::{Cut, Projection, Set};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::linalg::eigen::{Eigen, Krylov, Lanczos, is_positive_definite};
use crate::linalg::vector::max_abs;
use crate::linalg::{Direction, Matrix};

/// Under this side, a whole decomposition costs no more than a repair.
const SMALL_SIDE: usize = 128;
/// The blocks of a repair's basis. For a given cost, twice the depth leaves less than half the error.
const DEPTH: usize = 12;
/// The rows for each column of a block, and the limits on those columns. A repair then costs
/// a small share of a projection at any size.
const SIDE_PER_WIDTH: usize = 32;
const NARROWEST: usize = 4;
const WIDEST: usize = 32;

/// The positive semidefinite matrices of one size. A point is the whole matrix, row after row.
///
/// ```
/// use oneproj::{Context, Psd, Set};
///
/// // The eigenvalues are 3 and -1.
/// let mut matrix = [1.0, 2.0, 2.0, 1.0];
/// let mut cone = Psd::new(2)?;
/// cone.project(&mut matrix, &mut Context::new(0, 1)?)?;
/// assert!(matrix.iter().all(|entry| (entry - 1.5).abs() < 1e-12));
/// assert_eq!(cone.factor().map(|factor| factor.rows()), Some(1));
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct Psd {
    side: usize,
    floor: f64,
    lanczos: Lanczos,
    /// Its width and depth set what a repair costs.
    pub(crate) krylov: Krylov<f32>,
    /// The point under repair, less the floor and scaled to entries of at most one.
    single: Vec<f32>,
    factor: Option<Matrix<'static>>,
}

impl Psd {
    /// The cone of `side` x `side` matrices.
    pub fn new(side: usize) -> Result<Self> {
        ensure!((1..=u16::MAX.into()).contains(&side), "a PSD matrix must have 1 to 65535 rows, not {side}");
        let width = (side / SIDE_PER_WIDTH).next_multiple_of(NARROWEST).clamp(NARROWEST, WIDEST);
        let (lanczos, krylov) = (Lanczos::default(), Krylov::new(width, DEPTH));
        Ok(Self { side, floor: 0.0, lanczos, krylov, single: Vec::new(), factor: None })
    }

    /// Keeps every eigenvalue at or above `floor`.
    pub fn with_floor(mut self, floor: f64) -> Result<Self> {
        ensure!(
            floor >= 0.0 && floor.is_finite(),
            "the eigenvalue floor must be finite and not negative, not {floor}"
        );
        (self.floor, self.factor) = (floor, None);
        Ok(self)
    }

    /// The `F` with `F' F + floor I` equal to the last projection, if there was one. Its rows are
    /// orthogonal and the longest come first, so its leading rows are the best factor of a lower rank.
    pub fn factor(&self) -> Option<&Matrix<'static>> {
        self.factor.as_ref()
    }

    fn check(&self, point: &[f64]) -> Result<()> {
        let side = self.side;
        ensure!(point.len() == self.dim(), "{} values do not fill a {side} x {side} matrix", point.len());
        Ok(())
    }

    /// The rounding in a computed eigenvalue of a matrix of this size.
    fn rounding(&self, size: f64) -> f64 {
        4.0 * f64::EPSILON * (self.side as f64).sqrt() * size
    }

    fn decompose(&self, symmetric: MatRef<f64>, context: &Context) -> Result<Eigen<f64>> {
        Eigen::new(symmetric, &context.threads)
            .ok_or_else(|| Error::Invalid("only a matrix of finite numbers has eigenvalues".into()))
    }
}

impl Set for Psd {
    fn dim(&self) -> usize {
        self.side * self.side
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.check(point)?;
        let lowest = self.lanczos.lowest(
            self.side,
            |vector, product| multiply_symmetric(point, vector, product),
            context,
        );
        let vector = self.lanczos.vector();
        Ok(Cut::new(self.floor - lowest, Direction::Outer { scale: -1.0, left: vector, right: vector }))
    }

    /// A symmetric point that is already feasible comes back bit for bit.
    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.check(point)?;
        let side = self.side;
        for_each_pair(side, |lower, upper| {
            point[lower] = point[lower].midpoint(point[upper]);
            point[upper] = point[lower];
        });
        let eigen = self.decompose(MatRef::from_column_major_slice(point, side, side), context)?;
        let rounding = self.rounding(eigen.spectral_norm());
        let kept = (0..side).rev().take_while(|&at| eigen.values[at] > self.floor + rounding);
        let mut rows = Vec::with_capacity(side * kept.clone().count());
        for at in kept {
            let root = (eigen.values[at] - self.floor).sqrt();
            rows.extend(eigen.vectors.col_as_slice(at).iter().map(|entry| root * entry));
        }
        if eigen.values[0] < self.floor - rounding {
            point.fill(0.0);
            point.iter_mut().step_by(side + 1).for_each(|entry| *entry = self.floor);
            add_gram(
                point,
                MatRef::from_column_major_slice(&rows, side, rows.len() / side),
                &context.threads,
            );
        }
        self.factor = Some(Matrix::dense_unchecked(side, rows));
        Ok(Projection::Exact)
    }

    /// Removes the negative part that a block Krylov basis finds, in single precision.
    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.check(point)?;
        let (side, scale) = (self.side, max_abs(&*point).max(self.floor));
        if !scale.is_normal() {
            return Ok(());
        }
        self.single.resize(point.len(), 0.0);
        let (single, inverse) = (&mut self.single[..], scale.recip());
        for_each_pair(side, |lower, upper| {
            let mean = 0.5 * point[lower] + 0.5 * point[upper];
            (point[lower], point[upper]) = (mean, mean);
            (single[lower], single[upper]) = ((inverse * mean) as f32, (inverse * mean) as f32);
        });
        for at in (0..point.len()).step_by(side + 1) {
            single[at] = (inverse * (point[at] - self.floor)) as f32;
        }
        let factor =
            self.krylov.negative_factor(MatRef::from_column_major_slice(single, side, side), context);
        if factor.ncols() > 0 {
            let root = scale.sqrt();
            let factor = Mat::from_fn(side, factor.ncols(), |row, col| root * f64::from(factor[(row, col)]));
            add_gram(point, factor.as_ref(), &context.threads);
        }
        Ok(())
    }

    /// The larger of how far the lowest eigenvalue is below the floor, and an entry from symmetry.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.check(point)?;
        let side = self.side;
        let (mut symmetric, mut asymmetry) = (vec![0.0; point.len()], 0.0f64);
        for_each_pair(side, |lower, upper| {
            symmetric[lower] = point[lower].midpoint(point[upper]);
            symmetric[upper] = symmetric[lower];
            asymmetry = asymmetry.max((point[lower] - symmetric[lower]).abs());
        });
        let symmetric = MatRef::from_column_major_slice(&symmetric, side, side);
        // A Cholesky factor shows, for much less, that no eigenvalue misses by more than its own rounding.
        let (mut shifted, shift) = (symmetric.to_owned(), self.rounding(symmetric.norm_l2()) - self.floor);
        (0..side).for_each(|at| shifted[(at, at)] += shift);
        if is_positive_definite(&mut shifted, &context.threads) {
            return Ok(asymmetry);
        }
        Ok(asymmetry.max(self.floor - self.decompose(symmetric, context)?.values[0]))
    }

    fn is_cheap_to_project(&self) -> bool {
        self.side < SMALL_SIDE
    }
}
