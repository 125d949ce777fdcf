//! How a fit ended, for programs and for people.

use std::io::{self, Write};
use std::path::Path;

use oneproj::{Report, Status};
use oneproj_models::report::run::lines;
use oneproj_models::{Fit, Quality};
use serde::Serialize;

use crate::output::say;
use crate::text::write_pairs;

/// The conflicting constraints that a message names. The JSON report has them all.
const CONFLICTS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Json<'a> {
    #[serde(flatten)]
    report: &'a Report,
    read_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<&'a Quality>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    conflict: &'a [String],
    warnings: &'a [String],
}

impl<'a> Json<'a> {
    pub fn of<M>(fit: &'a Fit<M>, read_seconds: f64) -> Self {
        let Fit { report, conflict, warnings, held_out, .. } = fit;
        Self { report, read_seconds, test: held_out.as_ref(), conflict, warnings }
    }
}

pub fn write_json<M>(out: &mut dyn Write, fit: &Fit<M>, read_seconds: f64) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Json::of(fit, read_seconds))?;
    writeln!(out)
}

pub fn write_text<M>(out: &mut dyn Write, fit: &Fit<M>, saved: Option<&Path>) -> io::Result<()> {
    let mut lines = lines(&fit.report, fit.held_out.as_ref());
    lines.extend(saved.map(|path| ("saved", path.display().to_string())));
    write_pairs(out, "", &lines)
}

/// Says on standard error what the user must not miss, whatever reads standard output.
/// `product` is what the command writes.
pub fn explain<M>(fit: &Fit<M>, product: &str, if_unbounded: &str) {
    fit.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    match fit.report.status {
        Status::Converged => {}
        status if status.has_solution() => say(format_args!(
            "warning: the run ended with {status}: the {product} is feasible, but may be further than --tol from the optimum"
        )),
        Status::Infeasible => {
            say(format_args!(
                "error: the constraints are infeasible, so no {product} was written. Remove or loosen one of these:"
            ));
            fit.conflict
                .iter()
                .take(CONFLICTS_SHOWN)
                .for_each(|constraint| say(format_args!("  {constraint}")));
            if fit.conflict.len() > CONFLICTS_SHOWN {
                say(format_args!("  and {} more, which --json lists", fit.conflict.len() - CONFLICTS_SHOWN));
            }
        }
        Status::Unbounded => say(format_args!(
            "error: the problem is unbounded, so no model was written: the loss falls for ever as the weights grow. \
             {if_unbounded}"
        )),
        Status::TimeLimitUnsolved => say(format_args!(
            "error: the time ran out before any feasible point was known, so no {product} was written. \
             Raise --max-time, and check that the constraints can hold"
        )),
        Status::InterruptedUnsolved => say(format_args!(
            "error: the run was interrupted before any feasible point was known, so no {product} was written"
        )),
        status => say(format_args!("error: the run {status}, so no {product} was written")),
    }
}
