//! The projection of last resort: Clarabel's interior-point method.
//!
//! It is given the move from the current point, with unit rows, a unit diagonal, and data of size
//! one, so that its absolute tolerances mean the same on every problem.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, SolverStatus, SupportedConeT};

use super::active_set::Step;

use super::constraints::Constraints;
use crate::linalg::vector::{dot, max_abs};
use crate::linalg::{Coupling, Matrix, RIDGE};

/// Long chains of second differences need all of this: there, 1e-9 of violation buys 9% of the objective.
const TOLERANCE: f64 = 1e-12;
/// What a run that stalls short of that must still reach.
const REDUCED_TOLERANCE: f64 = 1e-8;
/// The regularisation of each attempt. The first is the more accurate, and the second the more stable.
const REGULARISATIONS: [f64; 2] = [1e-13, 1e-8];
/// Limits further away than this, in units of the move, would only spoil the scaling.
const REMOTE: f64 = 1e9;
/// An interior point gives every row a multiplier. One this small beside its slack stands for zero.
const INACTIVE: f64 = 1e-3;
/// The factorisations of a typical run.
const ITERATIONS: f64 = 25.0;

pub enum Outcome {
    Solved,
    /// A weight for each row, which together are said to prove that.
    Empty(Vec<f64>),
    Failed,
}

/// Projects the step into `point`, and sets the multipliers.
pub fn project(step: &mut Step, point: &mut [f64]) -> Outcome {
    let (constraints, scales) = (step.constraints, &step.metric.scales);
    let inverse_norms = constraints.inverse_norms_in(scales);
    let gradient: Vec<f64> = step.gradient.iter().zip(scales).map(|(slope, scale)| slope / scale).collect();
    let distances =
        (0..constraints.len()).map(|row| constraints.excess(row, step.start) * inverse_norms[row]);
    let unit = max_abs(distances).max(max_abs(&gradient));
    point.copy_from_slice(step.start);
    step.multipliers.fill(0.0);
    if unit == 0.0 {
        return Outcome::Solved;
    }

    // Each half-space is (row, the factor on it, its slack at the start). Equalities come first.
    let (mut sides, mut inequalities) = (Vec::new(), Vec::new());
    for row in (0..constraints.len()).filter(|&row| constraints.restricts(row)) {
        let value = constraints.rows.row(row).dot(step.start);
        let side = |sign: f64| {
            (
                row,
                sign * inverse_norms[row],
                sign * inverse_norms[row] * (constraints.limit(row, sign) - value) / unit,
            )
        };
        if constraints.lower[row] == constraints.upper[row] {
            sides.push(side(1.0));
        } else {
            inequalities.extend([side(1.0), side(-1.0)].into_iter().filter(|side| side.2 < REMOTE));
        }
    }
    let cones =
        [SupportedConeT::ZeroConeT(sides.len()), SupportedConeT::NonnegativeConeT(inequalities.len())];
    sides.append(&mut inequalities);
    let entries = sides.iter().enumerate().flat_map(|(at, &(row, factor, _))| {
        constraints.rows.row(row).entries().map(move |(col, value)| (at, col, factor * value / scales[col]))
    });
    let normals = compress(sides.len(), scales.len(), entries);
    let limits: Vec<f64> = sides.iter().map(|side| side.2).collect();
    let linear: Vec<f64> = gradient.iter().map(|slope| slope / unit).collect();
    let quadratic = upper_triangle(&step.metric.coupling, scales.len());

    for regularisation in REGULARISATIONS {
        let Ok(mut solver) =
            DefaultSolver::new(&quadratic, &linear, &normals, &limits, &cones, settings(regularisation))
        else {
            break;
        };
        solver.solve();
        let solution = &solver.solution;
        let is_solved = matches!(solution.status, SolverStatus::Solved | SolverStatus::AlmostSolved);
        for ((&(row, factor, _), dual), slack) in sides.iter().zip(&solution.z).zip(&solution.s) {
            if !is_solved || dual.abs() > INACTIVE * slack {
                step.multipliers[row] += unit * factor * dual;
            }
        }
        if is_solved {
            point
                .iter_mut()
                .zip(&solution.x)
                .zip(scales)
                .for_each(|((value, change), scale)| *value += unit * change / scale);
            return Outcome::Solved;
        }
        let weights: Vec<f64> = step.multipliers.iter_mut().map(std::mem::take).collect();
        if solution.status == SolverStatus::PrimalInfeasible {
            return Outcome::Empty(weights);
        }
    }
    Outcome::Failed
}

fn settings(regularisation: f64) -> DefaultSettings<f64> {
    DefaultSettings {
        verbose: false,
        max_iter: 500,
        tol_gap_abs: TOLERANCE,
        tol_gap_rel: TOLERANCE,
        tol_feas: TOLERANCE,
        tol_infeas_rel: TOLERANCE,
        reduced_tol_gap_abs: REDUCED_TOLERANCE,
        reduced_tol_gap_rel: REDUCED_TOLERANCE,
        reduced_tol_feas: REDUCED_TOLERANCE,
        static_regularization_constant: regularisation,
        ..DefaultSettings::default()
    }
}

fn upper_triangle(coupling: &Coupling, dim: usize) -> CscMatrix<f64> {
    match coupling {
        Coupling::Identity => CscMatrix::identity(dim),
        Coupling::Sparse(matrix) => {
            let upper = (0..dim).flat_map(|row| {
                let entries = matrix.row(row).entries().filter(move |entry| entry.0 > row);
                entries.map(move |(col, value)| (row, col, value))
            });
            let diagonal = (0..dim).map(|row| {
                (
                    row,
                    row,
                    RIDGE
                        + matrix.row(row).entries().find(|entry| entry.0 == row).map_or(0.0, |entry| entry.1),
                )
            });
            compress(dim, dim, upper.chain(diagonal))
        }
        Coupling::Factored(factor, _) => {
            let upper = factor.transpose().to_owned();
            let entry = |row: usize, col: usize| {
                dot(&upper.col_as_slice(row)[..=row], &upper.col_as_slice(col)[..=row])
            };
            compress(dim, dim, (0..dim).flat_map(|col| (0..=col).map(move |row| (row, col, entry(row, col)))))
        }
    }
}

fn compress(rows: usize, cols: usize, entries: impl Iterator<Item = (usize, usize, f64)>) -> CscMatrix<f64> {
    let (row_of, col_of, values) = entries.filter(|entry| entry.2 != 0.0).collect();
    CscMatrix::new_from_triplets(rows, cols, row_of, col_of, values)
}

/// The multiplications of a projection in a metric with the pattern of `hessian`, from the fill of
/// its linear system under the ordering that Clarabel will choose.
pub fn cost(constraints: &Constraints, hessian: &Matrix) -> f64 {
    let (mut starts, mut indices) = (vec![0], Vec::new());
    for matrix in [hessian, &constraints.rows] {
        for row in 0..matrix.rows() {
            indices.extend(matrix.row(row).entries().map(|entry| entry.0));
            starts.push(indices.len());
        }
    }
    let Ok((_, _, fill)) = amd::order(starts.len() - 1, &starts, &indices, &amd::Control::default()) else {
        return f64::INFINITY;
    };
    // Each factorisation serves a dozen solves, with their refinement.
    ITERATIONS * (fill.n_mult_subs_ldl as f64 + 24.0 * (fill.lnz + starts.len()) as f64)
}
