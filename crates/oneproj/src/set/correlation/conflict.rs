//! Proof that the fixed entries fit no PSD matrix.
//!
//! Every PSD `X` with the entries `b` has `<b, y> = <X, Y> <= trace(X) lambda_max(Y)`, for any `Y` on
//! the pattern. If there is no such `X`, Newton's iterates run off along a `Y` that breaks this.

use faer::Mat;

use super::pattern::{Pattern, stretch};
use crate::linalg::Threads;
use crate::linalg::eigen::Eigen;
use crate::set::psd::rounding;

/// The roundings of an eigenvalue by which the inequality must fail.
const MARGIN: f64 = 16.0;

/// A few of the entries after the diagonal, counted from there, that `ray` shows cannot all hold.
pub fn find(pattern: &Pattern, targets: &[f64], ray: &[f64], threads: &Threads) -> Option<Vec<usize>> {
    let mut suspects: Vec<_> = (pattern.side..ray.len()).collect();
    let refutes = |suspects: &[usize]| refutes(pattern, targets, ray, suspects, threads);
    if suspects.is_empty() || !refutes(&suspects) {
        return None;
    }
    suspects.sort_by(|&a, &b| ray[b].abs().total_cmp(&ray[a].abs()));
    let counts = std::iter::successors(Some(1), |count| Some(count + 1 + count / 4));
    let fewest =
        counts.take_while(|&count| count < suspects.len()).find(|&count| refutes(&suspects[..count]));
    suspects.truncate(fewest.unwrap_or(suspects.len()));
    suspects.sort_unstable();
    Some(suspects.iter().map(|at| at - pattern.side).collect())
}

/// Tries the inequality on the `chosen` entries and the variables that they touch.
fn refutes(pattern: &Pattern, targets: &[f64], ray: &[f64], chosen: &[usize], threads: &Threads) -> bool {
    let mut variables: Vec<_> =
        chosen.iter().flat_map(|&at| <[usize; 2]>::from(pattern.entries[at])).collect();
    variables.sort_unstable();
    variables.dedup();
    let place = |variable: usize| variables.partition_point(|&other| other < variable);
    let (mut matrix, mut gain) = (Mat::zeros(variables.len(), variables.len()), 0.0);
    for &at in variables.iter().chain(chosen) {
        let (row, col) = pattern.entries[at];
        matrix[(place(row), place(col))] = ray[at] / stretch(row, col);
        gain += targets[at] * ray[at];
    }
    let trace: f64 = variables.iter().map(|&at| targets[at]).sum();
    Eigen::<f64>::new(matrix.as_ref(), threads).is_some_and(|eigen| {
        let blur = MARGIN * rounding(variables.len(), eigen.spectral_norm());
        gain > trace * (eigen.values[variables.len() - 1] + blur)
    })
}
