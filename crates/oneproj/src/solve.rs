//! The one place where a problem's structure picks its solver.

use crate::error::{Result, ensure};
use crate::objective::{Objective, SecondOrder, Structure};
use crate::paper::{epoch::Epoch, primal_dual::PrimalDual, smoothed::Smoothed};
use crate::problem::Problem;
use crate::report::{Observer, Progress, Solution, Status};
use crate::run::{Answer, Run, Solver};
use crate::set::{Geometry, Set};
use crate::settings::{Method, Settings};
use crate::solver::newton::{Newton, Region, Warm};
use crate::solver::{descent::Descent, matrix::MatrixSolver, planes::Planes, separable::Separable};
use crate::subproblem::conic::Program;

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
    solve_warm(objective, set, settings, None, observer)
}

/// The same, as one of a sequence of runs that differ only in their L1 penalty.
pub(crate) fn solve_warm(
    objective: &mut dyn Objective,
    set: &mut dyn Set,
    settings: &Settings,
    warm: Option<&mut Warm>,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    let mut run = Run::new(settings, observer)?;
    let dim = objective.dim();
    ensure!(dim > 0, "there is nothing to solve for: the objective has no coordinates");
    ensure!(set.dim() == dim, "the objective has {dim} coordinates, but the set has {}", set.dim());
    let start = settings.start.clone().unwrap_or_else(|| objective.start());
    ensure!(start.len() == dim, "the objective has {dim} coordinates, but the start has {}", start.len());

    let mut solver: Box<dyn Solver> = match (settings.method, objective.structure(), set.geometry()) {
        (Method::PrimalDual, ..) => {
            Box::new(PrimalDual::new(Problem { objective, set }, settings, start, &mut run)?)
        }
        (Method::Smoothed, ..) => {
            Box::new(Smoothed::new(Problem { objective, set }, settings, start, &mut run)?)
        }
        (Method::Epoch, ..) => Box::new(Epoch::new(Problem { objective, set }, settings, start, &mut run)?),
        (Method::Block, Structure::SecondOrder(objective), Geometry::Rows(rows)) => {
            let rows = rows.with_l1(&objective.l1());
            return newton(objective, Region::polytope(&rows), settings, (start, warm), run, observer);
        }
        (Method::Block, Structure::SecondOrder(objective), Geometry::Cones(cones))
            if Program::suits(dim, &cones) && objective.l1().is_empty() =>
        {
            let program = Program::new(dim, cones, &run.context.threads)?;
            return newton(
                objective,
                Region::Cones { set, program, last: None },
                settings,
                (start, None),
                run,
                observer,
            );
        }
        (Method::Block, Structure::SecondOrder(model), Geometry::Planes(_)) => {
            match model.l1().is_empty().then(|| Planes::hessian(model, &mut run.context)).flatten() {
                Some(hessian) => {
                    Box::new(Planes::new(Problem { objective, set }, hessian, settings, start, &mut run)?)
                }
                None => Box::new(Descent::new(Problem { objective, set }, settings, start)),
            }
        }
        (Method::Block, Structure::Gradients, Geometry::Planes(_)) => {
            Box::new(Separable::new(Problem { objective, set }, settings, start, &mut run)?)
        }
        (_, Structure::Matrix(objective), _) if settings.batch.is_none() => {
            Box::new(MatrixSolver::new(Problem { objective, set }, settings, start, &mut run))
        }
        _ => Box::new(Descent::new(Problem { objective, set }, settings, start)),
    };
    run.drive(&mut *solver, settings.steps, observer)
}

fn newton<'a>(
    objective: &'a mut dyn SecondOrder,
    region: Region<'a>,
    settings: &Settings,
    (start, mut warm): (Vec<f64>, Option<&mut Warm>),
    mut run: Run,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    match Newton::new(objective, region, settings, start.clone(), warm.is_some(), &mut run) {
        Ok(mut newton) => {
            warm.iter_mut().for_each(|warm| newton.resume(std::mem::take(warm), &mut run));
            let solution = run.drive(&mut newton, settings.steps, observer);
            if let Some(warm) = warm {
                *warm = newton.leave();
            }
            solution
        }
        Err(_) => {
            let status = run.context.reason_to_stop().unwrap_or(Status::Interrupted).unsolved();
            Ok(run.report(Answer::new(status, "newton", start), Progress::default()))
        }
    }
}
