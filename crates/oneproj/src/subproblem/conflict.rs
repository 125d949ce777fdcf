//! Proofs that a polytope is empty, and the few rows that they need.
//!
//! Weights `y` on the rows give `<A' y, x> <= <y, b>` for every feasible `x`, where `b` takes the
//! limit on each weight's side. If `A' y = 0` and `<y, b> < 0`, there is no such `x` (Farkas).

use super::active_set::{ActiveSet, Step};
use super::constraints::Constraints;
use crate::linalg::vector::max_abs;
use crate::linalg::{Preconditioner, SparseRows, Threads};

/// The share of their own size to which the weighted entries of each column must cancel.
const CANCELLED: f64 = 1e-7;
/// The share of their own size by which the weighted limits must fall short. Less is rounding.
const SHORTFALL: f64 = 1e-10;
/// The shortfall must exceed what is left of the normals by this factor, so that only a point that
/// many times further out than the limits could pay for it.
const REACH: f64 = 1e3;
/// Weights below these shares of the largest may be noise, so a proof is also tried without them.
const NOISE: [f64; 4] = [0.0, 1e-13, 1e-10, 1e-6];

/// What weights on some rows show.
pub enum Finding {
    /// These rows cannot all hold.
    Conflict(Vec<usize>),
    /// The rows depend on each other, and their limits agree.
    Dependence,
    /// The normals do not cancel.
    Nothing,
}

/// Judges `(row, weight, size)` triples, where `size` is that of the weighted row. Each column must
/// cancel by itself, so the finding does not depend on anyone's units.
pub fn judge(constraints: &Constraints, weights: &[(usize, f64, f64)]) -> Finding {
    let largest = max_abs(weights.iter().map(|weight| weight.2));
    let mut finding = Finding::Nothing;
    for noise in NOISE {
        let kept = || weights.iter().filter(|weight| weight.2.abs() > noise * largest);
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
            if -limit / size_of_limit > SHORTFALL.max(REACH * left) {
                let mut rows: Vec<usize> = kept().map(|weight| weight.0).collect();
                rows.sort_unstable();
                return Finding::Conflict(rows);
            }
            finding = Finding::Dependence;
        }
    }
    finding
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
    // The columns that the suspects use, and every row that stays within them.
    let columns = |row: usize| constraints.rows.row(row).entries().map(|entry| entry.0);
    let mut cols: Vec<usize> = suspects.iter().take(count).flat_map(|suspect| columns(suspect.0)).collect();
    cols.sort_unstable();
    cols.dedup();
    if cols.is_empty() {
        return None;
    }
    let is_within =
        |&row: &usize| constraints.restricts(row) && columns(row).all(|col| cols.binary_search(&col).is_ok());
    let neighbours = (0..constraints.len()).filter(is_within).take(3 * count);
    let mut rows: Vec<usize> =
        suspects.iter().take(count).map(|suspect| suspect.0).chain(neighbours).collect();
    rows.sort_unstable();
    rows.dedup();
    let mut matrix = SparseRows::default();
    for &row in &rows {
        let entries = constraints.rows.row(row).entries();
        matrix.push_row(entries.map(|(col, value)| (cols.partition_point(|&used| used < col), value)));
    }
    let pick = |limits: &[f64]| rows.iter().map(|&row| limits[row]).collect();
    let part =
        Constraints::new(matrix.finish(cols.len()), pick(&constraints.lower), pick(&constraints.upper));

    let metric = Preconditioner::diagonal(&cols.iter().map(|&col| scales[col].powi(2)).collect::<Vec<_>>());
    let (origin, multipliers) = (vec![0.0; cols.len()], &mut vec![0.0; rows.len()]);
    let mut active = ActiveSet::new(&part, &metric, multipliers, threads);
    let mut step =
        Step { constraints: &part, metric: &metric, start: &origin, gradient: &origin, multipliers };
    let proof = active.sweeps(&mut step, &mut origin.clone(), rows.len()).contradiction?;
    Some(proof.into_iter().map(|at| rows[at]).collect())
}
