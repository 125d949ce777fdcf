//! The one place where a problem's structure picks its solver.

use crate::error::{Result, ensure};
use crate::method;
use crate::objective::{Objective, Structure};
use crate::paper::{epoch::Epoch, primal_dual::PrimalDual, smoothed::Smoothed};
use crate::problem::Problem;
use crate::report::{Observer, Solution};
use crate::run::{Run, Solver};
use crate::set::{Geometry, Set};
use crate::settings::{Method, Settings};
use crate::solver::{descent::Descent, matrix::MatrixSolver};

/// Minimises `objective` over `set`.
///
/// A run that a limit or the observer stops still projects, so its point is feasible unless its status says
/// otherwise. An `Err` means that the problem was ill-posed or an oracle failed; every other end is a
/// [`Status`](crate::Status).
pub fn solve(
    objective: &mut dyn Objective,
    set: &mut dyn Set,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    let mut run = Run::new(settings, observer)?;
    let dim = objective.dim();
    ensure!(dim > 0, "there is nothing to solve for: the objective has no coordinates");
    ensure!(set.dim() == dim, "the objective has {dim} coordinates, but the set has {}", set.dim());
    let start = settings.start.clone().unwrap_or_else(|| objective.start());
    ensure!(start.len() == dim, "the objective has {dim} coordinates, but the start has {}", start.len());

    let mut geometry = set.geometry();
    if let Geometry::Rows(rows) = &mut geometry {
        rows.reset();
    }
    let mut solver: Box<dyn Solver> = match (settings.method, objective.structure(), geometry) {
        (Method::PrimalDual, ..) => {
            Box::new(PrimalDual::new(Problem { objective, set }, settings, start, &mut run)?)
        }
        (Method::Smoothed, ..) => {
            Box::new(Smoothed::new(Problem { objective, set }, settings, start, &mut run)?)
        }
        (Method::Epoch, ..) => Box::new(Epoch::new(Problem { objective, set }, settings, start, &mut run)?),
        (Method::Block, Structure::Curved(_), Geometry::Rows(_) | Geometry::Cones(_)) => {
            match method::solve(objective, set, settings, start.clone(), observer)? {
                Some(solution) => return Ok(solution),
                None => Box::new(Descent::new(Problem { objective, set }, settings, start, &mut run)?),
            }
        }
        (_, Structure::Matrix(objective), _) if settings.batch.is_none() => {
            Box::new(MatrixSolver::new(Problem { objective, set }, settings, start, &mut run))
        }
        _ => Box::new(Descent::new(Problem { objective, set }, settings, start, &mut run)?),
    };
    run.drive(&mut *solver, settings.steps, observer)
}
