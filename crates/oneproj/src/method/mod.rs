//! Methods: what happens in one step. The loop around them is in [`crate::solve`].

mod block;
mod descent;
mod problem;

pub(crate) use crate::run::timed;
pub(crate) use block::tuples::unconstrained;
pub(crate) use problem::Problem;

use crate::error::Result;
use crate::paper::{epoch, primal_dual, smoothed};
use crate::report::{Progress, Status};
use crate::settings::{Method, Settings};

/// A method in mid-run.
pub(crate) trait Stepper {
    /// The steps that this run will take, if its step sizes depend on their number.
    fn planned_steps(&self) -> Option<u64> {
        None
    }

    /// Takes one short step, and returns a status if the run should stop here.
    /// [`Status::Converged`] is a claim, which [`review`](Self::review) must then confirm.
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>>;

    /// The objective, gap and violation, as far as the steps have measured them anyway.
    fn progress(&self) -> Progress;

    /// Writes the point whose projection is the answer. If this returns a gradient, it is the
    /// step along that, in the set's metric, which is projected.
    fn candidate(&mut self, problem: &mut Problem, point: &mut [f64]) -> Result<Option<&[f64]>>;

    /// Whether the candidate came out of a projection that has been counted, and so needs no other.
    fn is_projected(&self) -> bool {
        false
    }

    /// Judges the projected point. If it refutes a claim of convergence, more steps follow.
    fn review(&mut self, problem: &mut Problem, point: &[f64]) -> Result<Review> {
        problem.describe(point)
    }
}

/// What is known about a projected point.
#[derive(Default)]
pub(crate) struct Review {
    pub objective: Option<f64>,
    pub lower_bound: Option<f64>,
    pub multipliers: Vec<f64>,
    pub is_converged: bool,
}

/// Starts the method that the settings name.
pub(crate) fn stepper(
    problem: &mut Problem,
    settings: &Settings,
    start: Vec<f64>,
) -> Result<Box<dyn Stepper>> {
    let reads_all_tuples = problem.objective.distances().is_some() && settings.batch.is_none();
    match settings.method {
        Method::Block | Method::Projected if reads_all_tuples => {
            Ok(Box::new(block::tuples::Momentum::new(problem, settings, start)))
        }
        Method::Block => block::stepper(problem, settings, start),
        Method::PrimalDual => primal_dual::stepper(problem, settings, start),
        Method::Smoothed => smoothed::stepper(problem, settings, start),
        Method::Epoch => epoch::stepper(problem, settings, start),
        Method::Projected => {
            let every = settings.project_every.unwrap_or(1);
            descent::stepper(problem, settings, start, descent::Restore::Project { every })
        }
    }
}
