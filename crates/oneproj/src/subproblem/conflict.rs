//! The few rows that a proof of emptiness needs.

use super::active_set::{ActiveSet, Ending, Pivoting};
use super::constraints::{Constraints, Step};
use crate::context::Context;
use crate::linalg::{Preconditioner, SparseRows};

/// Looks for a contradiction among the `count` rows with the largest `suspicions`, which are in the
/// units of multipliers. Pivoting finds one from which no row can be spared.
pub fn search(
    constraints: &Constraints,
    scales: &[f64],
    suspicions: &[f64],
    count: usize,
    context: &Context,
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

    let preconditioner =
        &Preconditioner::diagonal(&cols.iter().map(|&col| scales[col].powi(2)).collect::<Vec<_>>());
    let (origin, multipliers) = (vec![0.0; cols.len()], &mut vec![0.0; rows.len()]);
    let mut step =
        Step { constraints: &part, preconditioner, start: &origin, gradient: &origin, multipliers };
    let mut active = ActiveSet::<f64>::new(&step, context).ok()?;
    match active.sweeps(&mut step, &mut origin.clone(), rows.len(), context).ok()? {
        Ending::Conflict(proof) => Some(proof.into_iter().map(|at| rows[at]).collect()),
        Ending::Exact | Ending::Inexact => None,
    }
}
