//! What every page says of its fit: the main figures, the run, and the held-out rows.

use super::html::{self, section, table};
use super::parts::{MOST_SHOWN, card};
use super::plot::Plot;
use super::ruler::Ruler;
use crate::model::Model;
use crate::report::run;
use crate::report::text::rounded;
use crate::wire::Step;

/// Gaps below this are rounding, and would only squeeze the rest of the plot.
const LEAST_GAP: f64 = 1e-12;

pub fn headline(model: &Model, multipliers: &[f64]) -> String {
    let mut figures = vec![("status".to_owned(), model.report().status.to_string())];
    if !multipliers.is_empty() {
        let binding = multipliers.iter().filter(|&&multiplier| multiplier != 0.0).count();
        figures.push(("constraints that bind".into(), format!("{binding} of {}", multipliers.len())));
    }
    if let Some(quality) = &model.history().held_out {
        let shown = |(name, value)| (format!("held-out {name}"), rounded(value, 4));
        figures.extend(run::measures(quality).map(shown));
    }
    figures.push(("seconds".into(), rounded(model.report().seconds, 2)));
    html::headline(&figures)
}

pub fn details(model: &Model, facts: Vec<(&str, String)>) -> String {
    let run = run::of_model(model.report(), model.history());
    let plots = [calibration(&model.history().calibration), convergence(model)];
    let tables = [table("", "Run", run), table("", "Model", facts)];
    section("Fit", "", plots.into_iter().flatten().chain(tables))
}

/// A method's own estimate can be small at a point outside the set. The objective then gives it away.
fn convergence(model: &Model) -> Option<String> {
    let last = model.report().objective.filter(|&last| last != 0.0);
    let gap = |step: &Step| {
        let distance = step.objective.zip(last).map(|(now, last)| (now / last - 1.0).abs());
        Some([step.step as f64, step.gap.into_iter().chain(distance).reduce(f64::max)?.max(LEAST_GAP).ln()])
    };
    let mut gaps: Vec<[f64; 2]> = model.history().steps.iter().filter_map(gap).collect();
    gaps.dedup_by_key(|point| point[1]);
    if gaps.len() < 2 {
        return None;
    }
    let tol = model.settings().tol.max(LEAST_GAP).ln();
    // Hundreds of cheap steps may lie between two estimates, so a few estimates are spaced evenly.
    let steps: Vec<String> = gaps.iter().map(|point| point[0].to_string()).collect();
    let across = if gaps.len() <= MOST_SHOWN {
        gaps.iter_mut().zip(0..).for_each(|(point, at)| point[0] = f64::from(at));
        Ruler::of_labels(steps.clone())
    } else {
        Ruler::of_counts(gaps.iter().map(|point| point[0]))
    };
    let up = Ruler::of_logarithms(gaps.iter().map(|point| point[1]).chain([tol])).titled("relative gap");
    let (ends, mut plot) = (across.range, Plot::new(across.titled("step"), up));
    plot.line("guide", ends.map(|end| [end, tol]));
    plot.line("curve", gaps.iter().copied());
    for (&point, step) in gaps.iter().zip(steps) {
        plot.dot("", point, 2.0, &format!("step {step}: {}", rounded(point[1].exp(), 2)));
    }
    Some(card("Convergence", "Before the projection; dashed is the tolerance", plot))
}

fn calibration(bands: &[[f64; 2]]) -> Option<String> {
    if bands.is_empty() {
        return None;
    }
    let ruler = |title| Ruler::over(bands.iter().flatten().copied()).titled(title);
    let mut plot = Plot::new(ruler("expected rate"), ruler("actual rate"));
    plot.line("guide", ruler("").range.map(|end| [end; 2]));
    for &[predicted, observed] in bands {
        let hint = format!("expected {}, actual {}", rounded(predicted, 4), rounded(observed, 4));
        plot.dot("", [predicted, observed], 3.5, &hint);
    }
    Some(card("Held-out rows", "Tenths of the exposure, by predicted rate; dashed is the ideal", plot))
}
