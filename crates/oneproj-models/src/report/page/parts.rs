//! The cards that the pages of several kinds of model share.

use super::html::{self, table};
use super::plot::Plot;
use super::ruler::Ruler;
use crate::fit::Binding;
use crate::report::text::rounded;
use crate::wire::Columns;

/// The most weights or levels in one plot, and the most constraints in a table.
pub const MOST_SHOWN: usize = 16;
const MOST_LISTED: usize = 10;
/// The room that the spread of the data takes in a plot, as a share of the rest.
pub const GUTTER: f64 = 0.22;

/// `note` is HTML.
pub fn card(heading: &str, note: &str, plot: Plot) -> String {
    html::card(heading, note, &plot.finish(heading))
}

pub fn strongest(class: &str, binding: Vec<Binding>) -> String {
    let row = |binding: Binding| (binding.text, rounded(binding.multiplier, 3));
    table(class, "Binding constraints, by multiplier", binding.into_iter().take(MOST_LISTED).map(row))
}

/// The positions of the largest `sizes`, the largest first.
pub fn largest(sizes: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by(|&a, &b| sizes[b].abs().total_cmp(&sizes[a].abs()));
    order.truncate(MOST_SHOWN);
    order
}

/// A bar for each of the features with the largest `values`, which the axis calls `what`.
pub fn bars(heading: &str, what: &str, values: &[f64], columns: &Columns) -> String {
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
