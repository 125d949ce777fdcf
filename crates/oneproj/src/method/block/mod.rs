//! `block`: the paper's scheme, with many violations repaired at each step.

mod newton;

use super::{Problem, Stepper};
use crate::error::{Error, Result};
use crate::settings::Settings;

/// Starts the form of `block` that this objective and set allow.
pub(crate) fn stepper(
    problem: &mut Problem,
    settings: &Settings,
    start: Vec<f64>,
) -> Result<Box<dyn Stepper>> {
    match newton::Oracles::of(problem) {
        Some(mut oracles) => Ok(Box::new(newton::Newton::new(&mut oracles, settings, start))),
        None => Err(Error::Invalid("block needs an objective with a Hessian and a polytope".into())),
    }
}
