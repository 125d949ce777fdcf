//! `show --html`: one page that needs no script and no other file.

mod fit;
mod metric;
mod plot;
mod ruler;
mod shape;

use oneproj_models::linear::LinearModel;
use oneproj_models::{Binding, Columns, Model, report};
use plot::Plot;
use ruler::Ruler;

use crate::commands;
use crate::failure::Result;
use crate::text::rounded;

/// The most weights or levels in one plot, and the most constraints in a table.
const MOST_SHOWN: usize = 16;
const MOST_LISTED: usize = 10;

pub fn of(model: &Model) -> Result<String> {
    let (kind, body, facts, multipliers) = match model {
        Model::Shape(model) => {
            ("Shape-constrained model", shape::body(model)?, report::shape::facts(model), model.multipliers())
        }
        Model::Linear(model) => {
            ("Linear model", of_linear(model), report::linear::facts(model), model.multipliers())
        }
        Model::Metric(model) => {
            ("Learned metric", metric::body(model)?, commands::metric::show::facts(model), &[][..])
        }
    };
    let title = title(kind, &model.roles().target);
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>{title}</title><style>{}</style></head>\n<body><h1>{title}</h1>\n{}{body}{}</body></html>\n",
        include_str!("style.css"),
        fit::headline(model, multipliers),
        fit::details(model, facts),
    ))
}

fn title(kind: &str, target: &Option<String>) -> String {
    target.as_ref().map_or(kind.into(), |target| format!("{kind} of {}", escaped(target)))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn section(heading: &str, note: &str, cards: impl IntoIterator<Item = String>) -> String {
    let cards: String = cards.into_iter().collect();
    if cards.is_empty() {
        return cards;
    }
    format!("<h2>{heading}</h2><p>{}</p><div class=\"cards\">\n{cards}</div>\n", escaped(note))
}

/// `note` is HTML.
fn card(heading: &str, note: &str, plot: Plot) -> String {
    format!("<div class=\"card\"><h3>{}</h3><p>{note}</p>{}</div>\n", escaped(heading), plot.finish(heading))
}

fn table(class: &str, heading: &str, pairs: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let row = |(left, right): (_, String)| {
        format!("<tr><th>{}</th><td>{}</td></tr>", escaped(AsRef::as_ref(&left)), escaped(&right))
    };
    let rows: String = pairs.into_iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("<div class=\"card {class}\"><h3>{heading}</h3><table>{rows}</table></div>\n")
    }
}

fn strongest(class: &str, binding: Vec<Binding>) -> String {
    let row = |binding: Binding| (binding.text, rounded(binding.multiplier, 3));
    table(class, "Binding constraints, by multiplier", binding.into_iter().take(MOST_LISTED).map(row))
}

/// The positions of the largest `sizes`, the largest first.
fn largest(sizes: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by(|&a, &b| sizes[b].abs().total_cmp(&sizes[a].abs()));
    order.truncate(MOST_SHOWN);
    order
}

/// A bar for each of the features with the largest `values`, which the axis calls `what`.
fn bars(heading: &str, what: &str, values: &[f64], columns: &Columns) -> String {
    let shown = largest(values);
    let names = shown.iter().map(|&column| columns.name(column).into_owned()).collect();
    let across = Ruler::over(shown.iter().map(|&column| values[column]).chain([0.0])).titled(what);
    let mut plot = Plot::new(across, Ruler::of_labels(names).downwards());
    // A few bars stay as slim as many.
    let half = (0.05 * shown.len() as f64).min(0.35);
    for (&column, row) in shown.iter().zip((0..).map(f64::from)) {
        let hint = format!("{}: {}", columns.name(column), rounded(values[column], 6));
        plot.block("class=\"dot\"", [[0.0, row - half], [values[column], row + half]], &hint);
    }
    let note = match values.len() {
        all if all > shown.len() => {
            format!("The {} largest of {all}, each in its feature's unit", shown.len())
        }
        _ => "Each in its feature's unit".into(),
    };
    card(heading, &note, plot)
}

fn of_linear(model: &LinearModel) -> String {
    let note = format!("The score is {} plus each feature times its weight.", rounded(model.intercept(), 6));
    let weights = bars("Weights", "weight", model.weights(), model.names());
    let errors = model.standard_errors().unwrap_or_default();
    let value = |column: usize| {
        let error = errors.get(column).map_or(String::new(), |&error| match error.is_finite() {
            true => format!(" ({})", rounded(error, 3)),
            false => " (not determined)".into(),
        });
        (model.names().name(column), rounded(model.weights()[column], 6) + &error)
    };
    let heading = if errors.is_empty() { "Their values" } else { "Their values (standard errors)" };
    let values = table("", heading, largest(model.weights()).into_iter().map(value));
    section("Weights and constraints", &note, [weights, values, strongest("", model.binding())])
}
