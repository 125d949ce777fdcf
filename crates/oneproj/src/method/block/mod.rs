//! `block`: the paper's scheme, with many violations repaired at each step.

mod conic;
mod newton;

use super::{Problem, Stepper};
use crate::error::Result;
use crate::settings::Settings;

/// Starts the form of `block` that this objective and set allow.
pub(crate) fn stepper(
    problem: &mut Problem,
    settings: &Settings,
    start: Vec<f64>,
) -> Result<Option<Box<dyn Stepper>>> {
    if let Some(mut oracles) = newton::Oracles::of(problem) {
        return Ok(Some(Box::new(newton::Newton::new(&mut oracles, settings, start))));
    }
    if let Some(conic) = conic::Conic::new(problem, settings, &start)? {
        return Ok(Some(Box::new(conic)));
    }
    Ok(None)
}
