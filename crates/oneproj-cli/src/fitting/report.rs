//! How a fit ended, for programs and for people.

use std::io::{self, Write};
use std::path::Path;

use oneproj::{Report, Status};
use oneproj_models::{Fit, History, Quality};
use serde::Serialize;

use crate::output::say;
use crate::text::{counted, rounded, write_pairs};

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

/// The [`lines`] of the fit that made a model.
pub fn of_model(report: &Report, history: &History) -> Vec<(&'static str, String)> {
    lines(report, history.held_out.as_ref())
}

/// The figures that a report has, as labelled lines.
pub fn lines(report: &Report, held_out: Option<&Quality>) -> Vec<(&'static str, String)> {
    figures(report, held_out, true)
}

/// The [`lines`] that mean something for a lone projection.
pub fn of_projection(report: &Report) -> Vec<(&'static str, String)> {
    figures(report, None, false)
}

fn figures(report: &Report, held_out: Option<&Quality>, is_fit: bool) -> Vec<(&'static str, String)> {
    let figure = |value: Option<f64>, digits| value.map(|value| rounded(value, digits));
    // A model that 0.1.0 wrote names no algorithm, and its exact repairs were not counted.
    let is_recent_fit = is_fit && !report.algorithm.is_empty();
    let lines = [
        ("status", Some(report.status.to_string())),
        ("algorithm", is_recent_fit.then(|| report.algorithm.clone())),
        ("objective", figure(report.objective.filter(|_| is_fit), 10)),
        ("lower bound", figure(report.lower_bound, 10)),
        ("gap", figure(report.gap, 2)),
        ("violation", figure(report.violation, 2)),
        ("projections", Some(report.projections.to_string())),
        ("exact repairs", is_recent_fit.then(|| report.exact_repairs.to_string())),
        ("steps", Some(report.steps.to_string())),
        (
            "estimated",
            report
                .parameters
                .as_ref()
                .map(|used| used.estimated.join(", "))
                .filter(|names| !names.is_empty()),
        ),
        ("passes", figure(is_fit.then_some(report.passes), 4)),
        ("seconds", figure(Some(report.seconds), 3)),
        ("held out", held_out.map(describe)),
    ];
    lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The measures that `quality` has, by name.
pub fn measures(quality: &Quality) -> impl Iterator<Item = (&'static str, f64)> {
    let Quality { loss, rmse, mae, accuracy, auc, accuracy_before, .. } = *quality;
    let figures = [
        ("loss", Some(loss)),
        ("RMSE", rmse),
        ("MAE", mae),
        ("accuracy", accuracy),
        ("AUC", auc),
        ("accuracy before", accuracy_before),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

fn describe(quality: &Quality) -> String {
    let figures: Vec<_> =
        measures(quality).map(|(name, value)| format!("{name} {}", rounded(value, 5))).collect();
    format!("{} ({})", figures.join(", "), counted(quality.rows, "row"))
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
