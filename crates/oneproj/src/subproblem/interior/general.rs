//! Clarabel's interior-point method, for any sparsity. It can also prove that a program has no feasible point.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{
    DefaultSettings, DefaultSolution, DefaultSolver, IPSolver, SolverStatus, SupportedConeT,
};

use super::{Optimum, Program, TOLERANCE};
use crate::linalg::Matrix;

/// What a run that stalls short of the tolerance must still reach.
const REDUCED_TOLERANCE: f64 = 1e-8;
/// The regularisation of each attempt. The first is the more accurate, and the second the more stable.
const REGULARISATIONS: [f64; 2] = [1e-13, 1e-8];

pub fn solve(program: &Program) -> Result<Optimum, Vec<f64>> {
    let Program { hessian, linear, normals, limits, equalities, .. } = program;
    let (hessian, normals) = (by_columns(hessian), by_columns(normals));
    let cones =
        [SupportedConeT::ZeroConeT(*equalities), SupportedConeT::NonnegativeConeT(limits.len() - equalities)];
    let mut failure = Vec::new();
    for regularisation in REGULARISATIONS {
        let settings = settings(regularisation);
        let Ok(mut solver) = DefaultSolver::new(&hessian, linear, &normals, limits, &cones, settings) else {
            break;
        };
        solver.solve();
        let DefaultSolution { x: point, s: slacks, z: multipliers, status, .. } = solver.solution;
        let last = Optimum { point, slacks, multipliers };
        match status {
            SolverStatus::Solved | SolverStatus::AlmostSolved if program.is_balanced_at(&last) => {
                return Ok(last);
            }
            SolverStatus::PrimalInfeasible => {
                return Err(last.multipliers);
            }
            // The first attempt's are the sharper evidence.
            _ if failure.is_empty() && last.multipliers.iter().all(|y| y.is_finite()) => {
                failure = last.multipliers;
            }
            _ => {}
        }
    }
    Err(failure)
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

fn by_columns(matrix: &Matrix) -> CscMatrix<f64> {
    let entries = |row| matrix.row(row).entries().map(move |(col, value)| (row, col, value));
    let (rows, cols, values) = (0..matrix.rows()).flat_map(entries).collect();
    CscMatrix::new_from_triplets(matrix.rows(), matrix.cols(), rows, cols, values)
}
