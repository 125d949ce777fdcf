//! `block`: the paper's scheme, with many violations repaired at each step.

mod conic;
mod newton;
pub(super) mod tuples;

use super::descent::{self, Restore};
use super::{Problem, Stepper};
use crate::error::Result;
use crate::settings::Settings;

/// Starts the form of `block` that this objective and set allow.
pub(crate) fn stepper(
    problem: &mut Problem,
    settings: &Settings,
    start: Vec<f64>,
) -> Result<Box<dyn Stepper>> {
    if let Some(mut oracles) = newton::Oracles::of(problem) {
        return Ok(Box::new(newton::Newton::new(&mut oracles, settings, start)));
    }
    if let Some(conic) = conic::Conic::new(problem, settings, &start)? {
        return Ok(Box::new(conic));
    }
    let restore =
        if problem.set.is_cheap_to_project() { Restore::Project { every: 1 } } else { Restore::Repair };
    descent::stepper(problem, settings, start, restore)
}
