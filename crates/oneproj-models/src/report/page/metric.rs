//! The plots of a metric: some rows under it, its spectrum, and the weight of each feature.

use std::collections::BTreeMap;

use super::html::{escaped, section};
use super::parts::{bars, card};
use super::plot::{ASPECT, Plot};
use super::ruler::Ruler;
use crate::error::Result;
use crate::metric::{MetricModel, Sample};
use crate::report::metric::unit_distances;
use crate::report::text::{counted, rounded};

/// The classes that the style sheet has a colour for.
const COLOURS: usize = 10;
/// Eigenvalues below this share of the largest are the rounding of a zero.
const NEGLIGIBLE: f64 = 1e-14;

pub fn body(model: &MetricModel) -> Result<String> {
    let features = bars("Features", "distance that one unit makes", &unit_distances(model), model.columns());
    let cards = [model.sample().map(rows), spectrum(&model.spectrum()?), Some(features)];
    let note =
        "The distance between two rows is the Euclidean distance between their images under one linear map.";
    Ok(section("The map", note, cards.into_iter().flatten()))
}

/// The commonest labels, sorted as numbers or else as text.
fn coloured(labels: &[String]) -> Vec<&String> {
    let mut counts = BTreeMap::new();
    labels.iter().for_each(|label| *counts.entry(label).or_insert(0) += 1);
    let mut labels: Vec<&String> = counts.keys().copied().collect();
    labels.sort_by_key(|label| -counts[label]);
    labels.truncate(COLOURS);
    labels.sort_by_key(|&label| (label.parse::<i64>().ok(), label));
    labels
}

fn rows(Sample { points, labels, share, .. }: &Sample) -> String {
    // Both axes get one scale, or the picture would bend the distances that it is there to show.
    let ranges = [0, 1].map(|at| Ruler::over(points.iter().map(|point| point[at].into())).range);
    let height = f64::max((ranges[0][1] - ranges[0][0]) / ASPECT, ranges[1][1] - ranges[1][0]);
    let ruler = |[least, most]: [f64; 2], span: f64| {
        Ruler::between([-span, span].map(|side| least.midpoint(most) + side / 2.0))
    };
    let mut plot = Plot::new(
        ruler(ranges[0], ASPECT * height).titled("first principal axis"),
        ruler(ranges[1], height).titled("second principal axis"),
    );

    let named = coloured(labels);
    let colour = |row: usize| named.iter().position(|&name| Some(name) == labels.get(row));
    let mut order: Vec<usize> = (0..points.len()).collect();
    order.sort_by_key(|&row| colour(row).is_some());
    for row in order {
        let class = match colour(row) {
            Some(colour) => format!("row c{colour}"),
            None => if labels.is_empty() { "row" } else { "row other" }.into(),
        };
        plot.dot(&class, points[row].map(f64::from), 2.6, labels.get(row).map_or("", String::as_str));
    }
    let key = |class: &str, name: &str| format!("<span class=\"key {class}\">{}</span>", escaped(name));
    let mut keys: String = named.iter().enumerate().map(|(at, name)| key(&format!("c{at}"), name)).collect();
    keys.extend((0..labels.len()).any(|row| colour(row).is_none()).then(|| key("other", "others")));
    let note = format!(
        "{}; {:.0}% of their variance<br>{keys}",
        counted(points.len(), "training row"),
        100.0 * share
    );
    card("Rows under the metric", &note, plot)
}

fn spectrum(values: &[f64]) -> Option<String> {
    let least = NEGLIGIBLE * values.first()?;
    let points: Vec<[f64; 2]> = (1..)
        .map(f64::from)
        .zip(values)
        .filter(|pair| *pair.1 > least)
        .map(|(rank, value)| [rank, value.ln()])
        .collect();
    if points.is_empty() {
        return None;
    }
    let mut plot = Plot::new(
        Ruler::of_counts(points.iter().map(|point| point[0])).titled("rank"),
        Ruler::of_logarithms(points.iter().map(|point| point[1])).titled("eigenvalue"),
    );
    plot.line("curve", points.iter().copied());
    points.iter().zip(values).for_each(|(&point, &value)| plot.dot("", point, 2.0, &rounded(value, 4)));
    let note = format!("{} above zero, on a log scale", counted(points.len(), "eigenvalue"));
    Some(card("Spectrum", &note, plot))
}
