//! Linear scores on rows that are not in memory. This is for `oneproj-models`, and promises nothing.

use crate::context::Context;
use crate::error::Result;
use crate::method::{self, Problem};
use crate::objective::Objective;
pub use crate::objective::streamed::{Batch, Passes, Place, Request, Running, Scoring, Streamed, Sums};
use crate::report::Solution;
use crate::set::Set;
use crate::settings::Settings;
use crate::solve::solve;

/// At most `steps` repaired steps of `block` from the start, and no projection. The point need not be feasible.
pub fn approach(
    objective: &mut dyn Objective,
    set: &mut dyn Set,
    settings: &Settings,
    steps: usize,
) -> Result<Vec<f64>> {
    let start = settings.start.clone().unwrap_or_else(|| objective.start());
    let mut problem = Problem::new(objective, set, Context::new(settings.seed, settings.threads)?);
    let Some(mut stepper) = method::stepper(&mut problem, settings, start.clone())? else { return Ok(start) };
    let mut point = start.clone();
    for _ in 0..steps {
        if stepper.step(&mut problem)?.is_some() {
            break;
        }
    }
    stepper.candidate(&mut problem, &mut point)?;
    Ok(if point.iter().all(|value| value.is_finite()) { point } else { start })
}

/// A feasible end to a run whose passes were abandoned: its last model, projected. `None` if it had none yet.
/// The report is of that model, not of the rows.
pub fn salvage(objective: Streamed, set: &mut dyn Set, settings: &Settings) -> Result<Option<Solution>> {
    objective.without_rows(|model, start| {
        solve(
            model,
            set,
            &Settings { start: Some(start), steps: Some(1), max_time: None, ..settings.clone() },
            &mut (),
        )
    })
}
