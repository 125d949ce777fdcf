//! How the sets of matrices look at a spectrum: in part, in whole, or only at its end.

use faer::{Mat, MatRef};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::linalg::eigen::{Eigen, is_positive_definite};
use crate::linalg::krylov::NegativePart;
use crate::linalg::vector::{add_scaled, dot, norm};

/// Under this side, a whole decomposition costs no more than a Krylov basis from a random start.
pub const SMALL_SIDE: usize = 128;
/// The blocks of a repair's basis. For a given cost, twice the depth leaves less than half the error.
pub const DEPTH: usize = 12;
/// The rows for each column of a block, and the limits on those columns. A repair then costs
/// a small share of a projection at any size.
const SIDE_PER_WIDTH: usize = 32;
const NARROWEST: usize = 4;
const WIDEST: usize = 32;

/// The search that repairs a `side` x `side` matrix.
pub fn repair_search(side: usize) -> NegativePart {
    NegativePart::new((side / SIDE_PER_WIDTH).next_multiple_of(NARROWEST).clamp(NARROWEST, WIDEST), DEPTH)
}

/// The rounding in a computed eigenvalue of a matrix of this side and norm.
pub fn rounding(side: usize, norm: f64) -> f64 {
    4.0 * f64::EPSILON * (side as f64).sqrt() * norm
}

pub fn decompose(symmetric: MatRef<f64>, context: &Context) -> Result<Eigen<f64>> {
    Eigen::new(symmetric, &context.threads)
        .ok_or_else(|| Error::Invalid("only a matrix of finite numbers has eigenvalues".into()))
}

/// Whether no eigenvalue of `sign * (symmetric - limit I)` is below zero by more than its own rounding.
/// A Cholesky factor shows that for much less than the eigenvalues cost.
pub fn clears(symmetric: MatRef<f64>, sign: f64, limit: f64, context: &Context) -> bool {
    let side = symmetric.nrows();
    let mut shifted = Mat::from_fn(side, side, |row, col| sign * symmetric[(row, col)]);
    let shift = rounding(side, symmetric.norm_l2()) - sign * limit;
    (0..side).for_each(|at| shifted[(at, at)] += shift);
    is_positive_definite(&mut shifted, &context.threads)
}

/// Appends to the orthonormal columns of `basis` what is new in `column`, unless that is under this `share` of it.
pub fn push_orthonormal(basis: &mut Vec<f64>, mut column: Vec<f64>, share: f64) {
    let before = norm(&column);
    for _ in 0..2 {
        for known in basis.chunks_exact(column.len()) {
            let overlap = dot(known, &column);
            add_scaled(&mut column, -overlap, known);
        }
    }
    let after = norm(&column);
    if after > share * before {
        basis.extend(column.iter().map(|entry| entry / after));
    }
}
