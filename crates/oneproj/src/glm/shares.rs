//! Many columns that add up to a constant but for their rounding, as the shares of a lattice do in a file.
//!
//! The intercept then nearly depends on all of them at once, which no [screening](super::conditioning) of a few columns
//! can see. If the constraints let those weights move together, their sum is taken out of the intercept's column.

use super::conditioning::MOST_COLUMNS;
use crate::linalg::vector::max_abs;
use crate::linalg::{Basis, Elimination, Matrix, Row};

/// The rows that are looked at.
const SAMPLE: usize = 512;
/// How far the sums may differ from their mean, as a share of it. Smaller differences gain nothing within the reach of a
/// proof, and larger ones trouble no solver.
const SPREAD: std::ops::Range<f64> = 1e-9..1e-2;

/// The basis, if these `rows` of `features`, less their `centre`, call for one.
pub fn basis(
    features: &Matrix,
    rows: impl Iterator<Item = usize> + Clone,
    centre: &[f64],
    constraints: &Matrix,
) -> Option<Basis> {
    let cols = features.cols();
    if cols <= MOST_COLUMNS || features.codes().is_some() || constraints.cols() > cols {
        return None;
    }
    // A centred column is an ordinary feature, unless it is compared with others.
    let mut is_share: Vec<bool> = centre.iter().map(|&at| at == 0.0).collect();
    let limits = || (0..constraints.rows()).map(|row| constraints.row(row));
    let comparisons = limits().filter(|row| row.values.iter().sum::<f64>() == 0.0);
    comparisons.flat_map(Row::nonzeros).for_each(|(col, _)| is_share[col] = true);

    let shares = |row| Row::entries(row).filter(|entry| is_share[entry.0]);
    let sample = rows.clone().step_by(rows.count().div_ceil(SAMPLE)).map(|row| features.row(row));
    let sums: Vec<f64> =
        sample.map(|row| shares(row).map(|(col, value)| value - centre[col]).sum()).collect();
    let mean = sums.iter().sum::<f64>() / sums.len() as f64;
    let is_needed = mean.is_normal()
        && SPREAD.contains(&max_abs(sums.iter().map(|sum| sum / mean - 1.0)))
        && limits().all(|row| shares(row).map(|entry| entry.1).sum::<f64>() == 0.0);
    is_needed.then(|| {
        let terms = (0..cols).filter(|&col| is_share[col]).map(|col| (col, mean.recip())).collect();
        Basis { eliminations: vec![Elimination { column: cols, terms }], nulls: Vec::new() }
    })
}
