//! Proofs that a polytope is empty, and the few rows that they need.
//!
//! Weights `y` on the rows give `<A' y, x> <= <y, b>` for every feasible `x`, where `b` takes the
//! limit on each weight's side. If `A' y = 0` and `<y, b> < 0`, there is no such `x` (Farkas).

use super::active_set::{ActiveSet, Step};
use super::constraints::Constraints;
use crate::linalg::{Metric, SparseRows, Threads};

/// The share of their own size to which the weighted normals must cancel.
const CANCELLED: f64 = 1e-7;
/// The share of their own size by which the weighted limits must fall short. Less is rounding.
const SHORTFALL: f64 = 1e-10;
/// The shortfall must exceed what is left of the normals by this factor, so that no point within
/// that many times the limits' own distance from the origin can pay for it.
const REACH: f64 = 1e4;

/// Whether these `(row, weight)` pairs show that the rows cannot all hold. The normals must cancel
/// both in the user's units and in those of `scales`.
pub fn proves_empty(constraints: &Constraints, scales: &[f64], weights: &[(usize, f64)]) -> bool {
    let (mut normal, mut sizes) = (vec![0.0; scales.len()], vec![0.0; scales.len()]);
    let (mut limit, mut size_of_limit) = (0.0, 0.0);
    for &(row, weight) in weights {
        for (col, value) in constraints.rows.row(row).entries() {
            normal[col] += weight * value;
            sizes[col] += (weight * value).abs();
        }
        limit += weight * constraints.limit(row, weight);
        size_of_limit += (weight * constraints.limit(row, weight)).abs();
    }
    let left_in = |unit: &dyn Fn(usize) -> f64| {
        let largest =
            |values: &[f64]| (0..values.len()).map(|col| values[col].abs() / unit(col)).fold(0.0, f64::max);
        largest(&normal) / largest(&sizes)
    };
    let (left, short) = (left_in(&|_| 1.0).max(left_in(&|col| scales[col])), -limit / size_of_limit);
    short > SHORTFALL && left <= CANCELLED && REACH * left <= short
}

/// The rows of a proof, in rising order.
pub fn rows_of(weights: &[(usize, f64)]) -> Vec<usize> {
    let mut rows: Vec<usize> = weights.iter().map(|weight| weight.0).collect();
    rows.sort_unstable();
    rows
}

/// Looks for a contradiction among the `count` rows with the largest `suspicions`, which are in the
/// units of multipliers. Pivoting finds one from which no row can be spared.
pub fn search(
    constraints: &Constraints,
    scales: &[f64],
    suspicions: &[f64],
    count: usize,
    threads: &Threads,
) -> Option<Vec<usize>> {
    let inverse_norms = constraints.inverse_norms_in(scales);
    let suspects = suspicions.iter().enumerate().filter(|suspect| *suspect.1 != 0.0);
    let mut suspects: Vec<_> =
        suspects.map(|(row, suspicion)| (row, suspicion.abs() / inverse_norms[row])).collect();
    suspects.sort_by(|a, b| b.1.total_cmp(&a.1));
    let rows = rows_of(&suspects[..count.min(suspects.len())]);

    // The suspects by themselves, over the columns that they use.
    let mut cols: Vec<usize> =
        rows.iter().flat_map(|&row| constraints.rows.row(row).entries().map(|entry| entry.0)).collect();
    cols.sort_unstable();
    cols.dedup();
    if cols.is_empty() {
        return None;
    }
    let mut matrix = SparseRows::default();
    for &row in &rows {
        let entries = constraints.rows.row(row).entries();
        matrix.push_row(entries.map(|(col, value)| (cols.partition_point(|&used| used < col), value)));
    }
    let pick = |limits: &[f64]| rows.iter().map(|&row| limits[row]).collect();
    let part =
        Constraints::new(matrix.finish(cols.len()), pick(&constraints.lower), pick(&constraints.upper));

    let metric = Metric::diagonal(&cols.iter().map(|&col| scales[col].powi(2)).collect::<Vec<_>>());
    let (origin, multipliers) = (vec![0.0; cols.len()], &mut vec![0.0; rows.len()]);
    let mut active = ActiveSet::new(&part, &metric, multipliers, threads);
    let mut step =
        Step { constraints: &part, metric: &metric, start: &origin, gradient: &origin, multipliers };
    let proof = active.sweeps(&mut step, &mut origin.clone(), rows.len()).contradiction?;
    Some(rows_of(&proof).into_iter().map(|at| rows[at]).collect())
}
