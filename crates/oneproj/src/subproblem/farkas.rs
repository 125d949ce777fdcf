//! Proofs that a polytope is empty.
//!
//! Weights `y` on the rows give `<A' y, x> <= <y, b>` for every feasible `x`, where `b` takes the
//! limit on each weight's side. If `A' y = 0` and `<y, b> < 0`, there is no such `x` (Farkas).

use super::constraints::Constraints;
use crate::linalg::vector::max_abs;

/// The share of their own size to which the weighted entries of each column must cancel.
const CANCELLED: f64 = 1e-7;
/// The share of their own size by which the weighted limits must fall short. Less is rounding.
const SHORTFALL: f64 = 1e-10;
/// The shortfall must exceed what is left of the normals by this factor, so that only a point that
/// many times further out than the limits could pay for it.
const REACH: f64 = 1e3;
/// Weights below these shares of the largest may be noise, so a proof is also tried without them.
const NOISE: [f64; 8] = [0.0, 1e-28, 1e-24, 1e-20, 1e-16, 1e-13, 1e-10, 1e-6];

/// What weights on some rows show.
pub enum Finding {
    /// These rows cannot all hold.
    Conflict(Vec<usize>),
    /// These rows depend on each other, and their limits agree.
    Dependence(Vec<usize>),
    /// The normals do not cancel.
    Nothing,
}

/// Judges `(row, weight, size)` triples, where `size` is that of the weighted row. Each column must
/// cancel by itself, so the finding does not depend on anyone's units.
pub fn judge(constraints: &Constraints, weights: &[(usize, f64, f64)]) -> Finding {
    let largest = max_abs(weights.iter().map(|weight| weight.2));
    let (mut finding, mut count) = (Finding::Nothing, 0);
    for noise in NOISE {
        let kept = || weights.iter().filter(|weight| weight.2.abs() > noise * largest);
        if std::mem::replace(&mut count, kept().count()) == count {
            continue;
        }
        let mut columns = vec![(0.0, 0.0); constraints.rows.cols()];
        let (mut limit, mut size_of_limit) = (0.0, 0.0);
        for &(row, weight, _) in kept() {
            for (col, value) in constraints.rows.row(row).entries() {
                columns[col] = (columns[col].0 + weight * value, columns[col].1 + (weight * value).abs());
            }
            limit += weight * constraints.limit(row, weight);
            size_of_limit += (weight * constraints.limit(row, weight)).abs();
        }
        let left = max_abs(columns.iter().filter(|column| column.1 > 0.0).map(|(sum, size)| sum / size));
        if left <= CANCELLED {
            let mut rows: Vec<usize> = kept().map(|weight| weight.0).collect();
            rows.sort_unstable();
            if -limit / size_of_limit > SHORTFALL.max(REACH * left) {
                return Finding::Conflict(rows);
            }
            finding = Finding::Dependence(rows);
        }
    }
    finding
}
