//! The nearest point of a set, as a job of its own: checks, warnings and a report around one projection.
//!
//! The report's objective is half the squared [distance](Nearest::distance).

mod gaps;

use oneproj::{Correlation, Matrix, Observer, Psd, Settings, Solution, SpectralBall, project};

use crate::constraints::Constraints;
use crate::error::{Result, ensure};
use crate::fit::Fit;
use crate::memory;
use crate::wire::Columns;

/// The tolerance that a front end should default to.
pub const TOL: f64 = 1e-9;

/// An asymmetry or a miss of the diagonal below this share of the largest entry is rounding, and earns no warning.
const ROUNDING: f64 = 1e-12;
/// The copies of a matrix that each job holds at its peak.
const POLYTOPE_COPIES: f64 = 3.0;
const EIGEN_COPIES: f64 = 9.0;
const NEWTON_COPIES: f64 = 14.0;
const WEIGHTED_COPIES: f64 = 24.0;

/// What a projection gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nearest {
    /// The result, row after row, in the shape of the input.
    pub values: Vec<f64>,
    /// From the entries that were given or mirrored: the root of the sum of the entries' squared moves, times any weights.
    pub distance: f64,
}

/// The limits of [`psd`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PsdOptions {
    /// The least eigenvalue.
    pub floor: f64,
    /// The greatest eigenvalue.
    pub ceiling: Option<f64>,
    /// The greatest trace.
    pub max_trace: Option<f64>,
    /// The trace. It excludes `max_trace`.
    pub exact_trace: Option<f64>,
}

/// The limits and the weights of [`correlation`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CorrelationOptions<'a> {
    /// The least eigenvalue.
    pub floor: f64,
    /// 1 for each entry that must keep its value, else 0. Either triangle may mark it. The diagonal is ignored.
    pub fixed: Option<Matrix<'a>>,
    /// The weight of each entry's squared move. One row or column gives the entry `(i, j)` the weight `w_i w_j`.
    pub weights: Option<Matrix<'a>>,
    /// The entries that were not given, by their place row after row. One whose mirror image is missing too is free.
    pub missing: Vec<usize>,
    /// What to call the variables in messages.
    pub names: Option<Vec<String>>,
}

/// The nearest correlation matrix. The settings' `tol`, `steps`, `max_time` and `threads` count.
pub fn correlation(
    matrix: &Matrix,
    options: &CorrelationOptions,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Fit<Nearest>> {
    let CorrelationOptions { floor, fixed, weights, missing, names } = options;
    let side = side_of(matrix)?;
    ensure!(names.as_ref().is_none_or(|names| names.len() == side), "each variable needs one name");
    let mut values = dense(matrix, NEWTON_COPIES)?;
    ensure!(missing.iter().all(|&at| at < values.len()), "a missing entry is outside the matrix");
    missing.iter().for_each(|&at| values[at] = f64::NAN);
    let mut warnings = Vec::from_iter(gaps::mirror(&mut values, side));
    let mut weights = weights.as_ref().map(|weights| weights_for(weights, side)).transpose()?;
    let fixed = fixed.as_ref().map(|mask| marked(mask, &values, side)).transpose()?.unwrap_or_default();
    let mut set = Correlation::new(side)?.with_floor(*floor)?.with_fixed(fixed.iter().copied())?;

    let free = gaps::free(&mut values, &mut weights, side);
    if free > 0 {
        let pairs = side * (side - 1) / 2;
        warnings.push(format!(
            "no correlation is given for {free} of the {pairs} pairs; they got values that fit the rest"
        ));
    }
    if weights.as_ref().is_some_and(|weights| weights.len() > side) {
        check_memory(matrix, WEIGHTED_COPIES)?;
    }
    warnings.extend(asymmetry(&values, side));
    let miss = values.iter().step_by(side + 1).fold(0.0, |most, entry| (entry - 1.0).abs().max(most));
    if miss > ROUNDING {
        warnings.push(format!(
            "the diagonal differs from 1 by up to {miss:.2e}, and was set to 1; \
             if this is a covariance matrix, divide it by its standard deviations first"
        ));
    }
    let solution = oneproj::nearest_correlation(&mut set, &values, weights.as_deref(), settings, observer)?;
    let name = |at: usize| names.as_ref().map_or_else(|| (at + 1).to_string(), |names| names[at].clone());
    let entries = solution.conflict.iter().map(|&place| fixed[place]);
    let mut conflict: Vec<_> =
        entries.map(|(row, col, value)| format!("entry ({}, {}) = {value}", name(row), name(col))).collect();
    if *floor > 0.0 && !conflict.is_empty() {
        conflict.push(format!("eigenvalues >= {floor}"));
    }
    warnings.extend(lost_floor(&solution, *floor));
    Ok(outcome(solution, conflict, warnings))
}

/// The nearest positive semidefinite matrix.
pub fn psd(matrix: &Matrix, options: PsdOptions, settings: &Settings) -> Result<Fit<Nearest>> {
    let PsdOptions { floor, ceiling, max_trace, exact_trace } = options;
    ensure!(max_trace.and(exact_trace).is_none(), "give the exact trace or the greatest, not both");
    let side = side_of(matrix)?;
    let values = dense(matrix, EIGEN_COPIES)?;
    let mut set = Psd::new(side)?.with_floor(floor)?;
    let mut limits = vec![format!("{side} eigenvalues >= {floor}")];
    type Builder = fn(Psd, f64) -> oneproj::Result<Psd>;
    let builders: [(_, Builder, _); 3] = [
        (ceiling, Psd::with_ceiling, "eigenvalues <="),
        (max_trace, Psd::with_max_trace, "trace <="),
        (exact_trace, Psd::with_exact_trace, "trace ="),
    ];
    for (limit, with_limit, words) in builders {
        if let Some(limit) = limit {
            set = with_limit(set, limit)?;
            limits.push(format!("{words} {limit}"));
        }
    }
    let solution = project(&mut set, &values, settings)?;
    limits.retain(|_| solution.report.status == oneproj::Status::Infeasible);
    let warnings = asymmetry(&values, side).into_iter().chain(lost_floor(&solution, floor)).collect();
    Ok(outcome(solution, limits, warnings))
}

/// The nearest matrix whose singular values are at most `radius`.
pub fn spectral_ball(matrix: &Matrix, radius: f64, settings: &Settings) -> Result<Fit<Nearest>> {
    let mut set = SpectralBall::new(matrix.rows(), matrix.cols(), radius)?;
    let solution = project(&mut set, &dense(matrix, EIGEN_COPIES)?, settings)?;
    Ok(outcome(solution, Vec::new(), Vec::new()))
}

/// The nearest point that obeys `constraints`, for each row of `points`. If there are several `columns`,
/// a lone column of points is one point.
pub fn polytope(
    points: &Matrix,
    columns: &Columns,
    constraints: Constraints,
    settings: &Settings,
) -> Result<Fit<Nearest>> {
    let (rows, cols, count) = (points.rows(), points.cols(), columns.count());
    ensure!(cols == count || (rows, cols) == (count, 1), "the points have {cols} coordinates, not {count}");
    let (values, stack) = (dense(points, POLYTOPE_COPIES)?, constraints.over(columns)?);
    let solution = project(&mut stack.polytope(columns)?, &values, settings)?;
    let conflict = solution.conflict.iter().map(|&row| stack.describe(row, columns)).collect();
    Ok(outcome(solution, conflict, Vec::new()))
}

fn outcome(solution: Solution, conflict: Vec<String>, mut warnings: Vec<String>) -> Fit<Nearest> {
    let Solution { point, report, .. } = solution;
    warnings.extend(solution.warnings);
    let distance = report.objective.map_or(f64::INFINITY, |objective| (2.0 * objective).sqrt());
    let model = report.status.has_solution().then_some(Nearest { values: point, distance });
    Fit::new(model, report, conflict, warnings)
}

fn side_of(matrix: &Matrix) -> Result<usize> {
    let (rows, cols) = (matrix.rows(), matrix.cols());
    ensure!(rows == cols, "the matrix must be square, but it has {rows} rows and {cols} columns");
    Ok(rows)
}

fn check_memory(matrix: &Matrix, copies: f64) -> Result<()> {
    let (rows, cols) = (matrix.rows(), matrix.cols());
    let bytes = copies * size_of::<f64>() as f64 * rows as f64 * cols as f64;
    memory::check(bytes, format_args!("projecting a {rows} x {cols} matrix"))
}

/// Every entry, row after row, if there is room for so many `copies`.
fn dense(matrix: &Matrix, copies: f64) -> Result<Vec<f64>> {
    check_memory(matrix, copies)?;
    let (rows, cols) = (matrix.rows(), matrix.cols());
    let mut values = vec![0.0; rows * cols];
    for row in 0..rows {
        matrix.row(row).entries().for_each(|(col, value)| values[row * cols + col] = value);
    }
    Ok(values)
}

fn weights_for(weights: &Matrix, side: usize) -> Result<Vec<f64>> {
    let (rows, cols) = (weights.rows(), weights.cols());
    ensure!(
        [(side, side), (side, 1), (1, side)].contains(&(rows, cols)),
        "the weights are {rows} x {cols}; give one for each of the {side} variables, or a {side} x {side} matrix"
    );
    dense(weights, 1.0)
}

/// `(row, column, value)` for each entry above the diagonal that `mask` marks on either side of it.
fn marked(mask: &Matrix, values: &[f64], side: usize) -> Result<Vec<(usize, usize, f64)>> {
    let (rows, cols) = (mask.rows(), mask.cols());
    ensure!(
        (rows, cols) == (side, side),
        "the marks of the fixed entries are {rows} x {cols}, but the matrix is {side} x {side}"
    );
    let mut entries = Vec::new();
    for row in 0..side {
        for (col, mark) in mask.row(row).entries().filter(|entry| entry.1 != 0.0) {
            ensure!(
                mark == 1.0,
                "the mark in row {}, column {} (counted from 1) is {mark}; give 1 for a fixed entry, else 0",
                row + 1,
                col + 1
            );
            if row != col {
                let value = values[row * side + col].midpoint(values[col * side + row]);
                ensure!(
                    !value.is_nan(),
                    "the entry in row {}, column {} (counted from 1) is marked as fixed, but is missing; \
                     give its value, or remove the mark",
                    row + 1,
                    col + 1
                );
                entries.push((row.min(col), row.max(col), value));
            }
        }
    }
    Ok(entries)
}

/// The warning that rounding in the result's eigenvalues is as large as the floor, if it is.
fn lost_floor(solution: &Solution, floor: f64) -> Option<String> {
    let side = solution.point.len().isqrt();
    let trace: f64 = solution.point.iter().step_by(side + 1).sum();
    let safe = 4.0 * f64::EPSILON * (side as f64).sqrt() * trace;
    (solution.report.status.has_solution() && floor > 0.0 && floor < safe).then(|| {
        format!(
            "a floor of {floor:e} is within the rounding of a matrix this large, so Cholesky may still fail; \
             raise it above {safe:.1e}"
        )
    })
}

/// The warning that a matrix is not symmetric, if it is not.
fn asymmetry(values: &[f64], side: usize) -> Option<String> {
    let largest = values.iter().fold(0.0, |most, entry| entry.abs().max(most));
    let pairs = (0..side).flat_map(|row| (row + 1..side).map(move |col| (row, col)));
    let gaps =
        pairs.map(|(row, col)| ((values[row * side + col] - values[col * side + row]).abs(), row, col));
    let (gap, row, col) = gaps.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (gap > ROUNDING * largest).then(|| {
        format!(
            "the matrix is not symmetric, and was averaged with its transpose; they differ by up to {gap:.2e}, \
             in row {}, column {} (counted from 1)",
            row + 1,
            col + 1
        )
    })
}
