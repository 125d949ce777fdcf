//! Proofs that a polytope is empty, and the few rows that they need.
//!
//! Weights `y` on the rows give `<A' y, x> <= <y, b>` for every feasible `x`, where `b` takes the
//! limit on each weight's side. If `A' y = 0` and `<y, b> < 0`, there is no such `x` (Farkas).

use super::constraints::Constraints;
use crate::linalg::vector::max_abs;

/// The share of their own size to which the weighted normals must cancel.
const CANCELLED: f64 = 1e-7;
/// The share of their own size by which the weighted limits must fall short. Less is rounding.
const SHORTFALL: f64 = 1e-10;

/// Whether these `(row, weight)` pairs show that the rows cannot all hold.
pub fn proves_empty(constraints: &Constraints, weights: &[(usize, f64)]) -> bool {
    let mut normal = vec![0.0; constraints.rows.cols()];
    let (mut size, mut limit, mut size_of_limit) = (0.0, 0.0, 0.0);
    for &(row, weight) in weights {
        constraints.rows.row(row).add_to(weight, &mut normal);
        size += weight.abs() / constraints.inverse_norms[row];
        limit += weight * constraints.limit(row, weight);
        size_of_limit += (weight * constraints.limit(row, weight)).abs();
    }
    // What is left of the normal must not be able to pay for the shortfall at any point within
    // many times the limits' own distance from the origin.
    let (left, short) = (max_abs(&normal) / size, -limit / size_of_limit);
    short > SHORTFALL && left <= CANCELLED && left <= 1e-4 * short
}

/// The rows of a proof, in rising order.
pub fn rows_of(weights: &[(usize, f64)]) -> Vec<usize> {
    let mut rows: Vec<usize> = weights.iter().map(|weight| weight.0).collect();
    rows.sort_unstable();
    rows
}

/// The weightiest rows of a proof, as many as make a `budget`, as a polytope over the columns that they use.
pub fn weightiest(
    constraints: &Constraints,
    weights: &mut [(usize, f64)],
    budget: usize,
) -> (Vec<usize>, Constraints<'static>) {
    let size = |&(row, weight): &(usize, f64)| weight.abs() / constraints.inverse_norms[row];
    weights.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let rows = rows_of(&weights[..budget.min(weights.len())]);
    let mut cols: Vec<usize> =
        rows.iter().flat_map(|&row| constraints.rows.row(row).entries().map(|entry| entry.0)).collect();
    cols.sort_unstable();
    cols.dedup();
    let mut matrix = crate::linalg::SparseRows::default();
    for &row in &rows {
        matrix.push_row(
            constraints
                .rows
                .row(row)
                .entries()
                .map(|(col, value)| (cols.partition_point(|&used| used < col), value)),
        );
    }
    let pick = |limits: &[f64]| rows.iter().map(|&row| limits[row]).collect();
    let part =
        Constraints::new(matrix.finish(cols.len()), pick(&constraints.lower), pick(&constraints.upper));
    (rows, part)
}
