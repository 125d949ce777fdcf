//! Methods: what happens in one step. The loop around them is in [`crate::solve`].

mod block;
mod problem;
mod run;

pub(crate) use crate::run::timed;
pub(crate) use block::stepper;
pub(crate) use problem::Problem;
pub(crate) use run::solve;

use crate::error::Result;
use crate::objective::{Curved, Objective, Structure};
use crate::report::{Progress, Status};
use crate::set::{Geometry, Preconditioned, Set};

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

fn curved(objective: &mut dyn Objective) -> Option<&mut dyn Curved> {
    if let Structure::Curved(curved) = objective.structure() { Some(curved) } else { None }
}

fn preconditioned(set: &mut dyn Set) -> Option<&mut dyn Preconditioned> {
    if let Geometry::Rows(rows) = set.geometry() { Some(rows) } else { None }
}

fn give_up(problem: &mut Problem) -> Status {
    problem.warnings.push("the steps stopped gaining before the tolerance could be shown to hold".into());
    Status::StepLimit
}
