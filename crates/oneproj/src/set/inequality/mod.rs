//! Linear matrix inequalities: `S(x) = sum x_i F_i - F_0` is positive semidefinite, block by block.
//!
//! `g(x) = -lambda_min(S(x))`, with the subgradient `-(v' F_i v)` for the lowest eigenvector `v`.
//! The projection is a [`Program`], and the repair a small one over a [`bundle`] of directions.

mod bundle;

use std::sync::Arc;

use self::bundle::Bundle;
use super::{Cut, FEASIBLE, Geometry, Projection, Set};
use crate::context::Context;
use crate::error::{Result, check_length, ensure};
use crate::linalg::eigen::Lanczos;
use crate::linalg::vector::{is_finite, max_abs};
use crate::linalg::{Direction, Matrix, SparseRows};
use crate::subproblem::conic::{Allowance, Cone, Cones, Program, lowest, packed};

/// The asymmetry, relative to the largest entry, that rounding may have left in a matrix.
const SLACK: f64 = 1e-10;
/// The projection works with dense matrices of both these sides, of 2 GB each at the most.
const MOST_ROWS: usize = 16384;

/// The points `x` for which `sum x_i F_i - F_0` is positive semidefinite in every block.
///
/// With a [`Quadratic`](crate::Quadratic) whose `P` is zero, it makes a semidefinite program.
///
/// ```
/// use oneproj::{Matrix, MatrixInequality, Quadratic, Settings, solve};
///
/// // The least x for which x I - F_0 is PSD is the largest eigenvalue of F_0.
/// let constant = Matrix::dense(2, 2, vec![1.0, 2.0, 2.0, 1.0])?;
/// let identity = Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 1.0])?;
/// let mut set = MatrixInequality::new(&constant, &[identity])?;
/// let mut objective = Quadratic::new(Matrix::dense(1, 1, vec![0.0])?, vec![1.0])?;
/// let solution = solve(&mut objective, &mut set, &Settings::default(), &mut ())?;
/// assert!((solution.point[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub struct MatrixInequality {
    blocks: Vec<Block>,
    /// Built by the first projection, and kept for its warm start.
    program: Option<Program>,
    /// Whether a repair has met a relaxation without a point.
    seems_empty: bool,
    was_repair_exact: bool,
    subgradient: Vec<f64>,
}

struct Block {
    side: usize,
    cone: Arc<Cone>,
    lanczos: Lanczos,
    /// `None` if the block is so small that a repair takes it whole.
    bundle: Option<Bundle>,
}

/// The nonzeros of a symmetric matrix, [`packed`].
fn pack(matrix: &Matrix, side: usize, term: usize, block: usize) -> Result<Vec<(usize, f64)>> {
    let (rows, cols) = (matrix.rows(), matrix.cols());
    ensure!(
        (rows, cols) == (side, side),
        "F_{term} of block {block} must be {side} x {side}, not {rows} x {cols}"
    );
    let slack = SLACK * max_abs((0..side).flat_map(|row| matrix.row(row).values));
    let mut entries = Vec::new();
    for row in 0..side {
        for (col, value) in matrix.row(row).nonzeros() {
            let mirror = matrix.row(col).at(row);
            ensure!(
                (value - mirror).abs() <= slack,
                "F_{term} of block {block} must be symmetric, with both triangles given, but has {value} at ({row}, {col}) and {mirror} at ({col}, {row})"
            );
            ensure!(
                (value * value).is_finite(),
                "F_{term} of block {block} has an entry too large to square; rescale it"
            );
            entries.extend((col <= row).then(|| (packed::place(row, col), packed::weight(row, col) * value)));
        }
    }
    Ok(entries)
}

impl MatrixInequality {
    /// One block, from `F_0` and one `F_i` for each coordinate. All are symmetric, dense or sparse,
    /// with both triangles given. The set may be empty.
    pub fn new(constant: &Matrix, coefficients: &[Matrix]) -> Result<Self> {
        let dim = coefficients.len();
        ensure!(
            (1..=MOST_ROWS).contains(&dim),
            "a matrix inequality must have 1 to {MOST_ROWS} variables, not {dim}"
        );
        let set = Self {
            blocks: Vec::new(),
            program: None,
            seems_empty: false,
            was_repair_exact: false,
            subgradient: vec![0.0; dim],
        };
        set.with_block(constant, coefficients)
    }

    /// Adds a block of any size, in the same variables. A conflict names blocks, counted from 0.
    pub fn with_block(mut self, constant: &Matrix, coefficients: &[Matrix]) -> Result<Self> {
        let (block, side, dim) = (self.blocks.len(), constant.rows(), self.dim());
        ensure!((1..=MOST_ROWS).contains(&side), "block {block} must have 1 to {MOST_ROWS} rows, not {side}");
        ensure!(
            coefficients.len() == dim,
            "there are {dim} variables, but block {block} has {} matrices F_i",
            coefficients.len()
        );
        let mut offset = vec![0.0; packed::length(side)];
        pack(constant, side, 0, block)?.into_iter().for_each(|(place, value)| offset[place] = -value);
        let (mut terms, mut variables) = (SparseRows::default(), Vec::new());
        for (variable, matrix) in coefficients.iter().enumerate() {
            let entries = pack(matrix, side, variable + 1, block)?;
            if !entries.is_empty() {
                terms.push_row(entries.into_iter());
                variables.push(variable);
            }
        }
        let (bundle, terms) = (Bundle::new(side, variables.len()), terms.finish(offset.len()).compact());
        let cone = Arc::new(Cone::semidefinite(side, variables, terms, offset));
        self.blocks.push(Block { side, cone, lanczos: Lanczos::default(), bundle });
        self.program = None;
        Ok(self)
    }

    fn check(&self, point: &[f64]) -> Result<()> {
        check_length("matrix inequality", self.dim(), point)
    }

    /// Whether every block holds, to this `share` of its entries and the point's.
    fn holds(&self, point: &[f64], share: f64, context: &Context) -> bool {
        let holds = |cone: &Cone| {
            let slack = cone.slack(point);
            let allowance = Allowance { of_slack: share * max_abs(&slack), of_point: share * max_abs(point) };
            cone.holds(&slack, allowance, &context.threads)
        };
        is_finite(point) && self.blocks.iter().all(|block| holds(&block.cone))
    }

    fn labelled(&self) -> Cones {
        self.blocks.iter().map(|block| Arc::clone(&block.cone)).enumerate().collect()
    }
}

impl Set for MatrixInequality {
    fn dim(&self) -> usize {
        self.subgradient.len()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.check(point)?;
        let (mut value, mut worst) = (f64::NEG_INFINITY, 0);
        for (at, Block { side, cone, lanczos, .. }) in self.blocks.iter_mut().enumerate() {
            let miss = -lowest(lanczos, &packed::unpack(*side, &cone.slack(point)), context);
            if miss > value || miss.is_nan() {
                (value, worst) = (miss, at);
            }
        }
        let Block { side, cone, lanczos, .. } = &self.blocks[worst];
        let vector = lanczos.vector();
        self.subgradient.fill(0.0);
        cone.add_adjoint(&packed::pack(*side, |row, col| -vector[row] * vector[col]), &mut self.subgradient);
        Ok(Cut::new(value, Direction::Dense(&self.subgradient)))
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.check(point)?;
        super::check_finite(point)?;
        let program = self
            .program
            .take()
            .map_or_else(|| Program::new(self.dim(), self.labelled(), &context.threads), Ok)?;
        self.seems_empty = false;
        Ok(self.program.insert(program).project(point, context).0)
    }

    /// Projects onto the relaxation `V' S(x) V` PSD, for a few directions `V` in each large block.
    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.check(point)?;
        self.was_repair_exact = self.holds(point, 0.0, context);
        if self.was_repair_exact || !is_finite(point) {
            return Ok(());
        }
        let relax = |block: &mut Block| match &mut block.bundle {
            Some(bundle) => Arc::new(bundle.relax(&block.cone, point, context)),
            None => Arc::clone(&block.cone),
        };
        let cones = self.blocks.iter_mut().map(relax).enumerate().collect();
        let (outcome, duals) = Program::new(point.len(), cones, &context.threads)?.project(point, context);
        self.seems_empty = matches!(outcome, Projection::Empty { .. });
        // The nearest point of a larger set, if it lies in this one, is the nearest here too.
        self.was_repair_exact = outcome == Projection::Exact && self.holds(point, FEASIBLE, context);
        for (block, dual) in self.blocks.iter_mut().zip(&duals) {
            block.bundle.iter_mut().for_each(|bundle| bundle.learn(&block.cone, dual, point, context));
        }
        Ok(())
    }

    /// How far the lowest eigenvalue of any block is below zero.
    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.check(point)?;
        let misses =
            self.blocks.iter().map(|block| block.cone.miss(&block.cone.slack(point), &context.threads));
        Ok(misses.fold(0.0, |most, miss| if miss > most || miss.is_nan() { miss } else { most }))
    }

    fn was_repair_exact(&self) -> bool {
        self.was_repair_exact
    }

    fn projection_algorithm(&self) -> &'static str {
        "interior-point"
    }

    fn is_cheap_to_project(&self) -> bool {
        self.seems_empty || self.blocks.iter().all(|block| block.bundle.is_none())
    }

    fn geometry(&mut self) -> Geometry<'_> {
        Geometry::Cones(self.labelled())
    }
}
