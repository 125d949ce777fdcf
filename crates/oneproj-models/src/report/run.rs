//! The figures of a run, and of its held-out rows.

use oneproj::Report;

use super::text::{counted, rounded};
use crate::wire::{History, Quality};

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
