//! The plots of a shape-constrained model: curves, levels and heat maps.

use super::html::{escaped, section, table};
use super::parts::{MOST_SHOWN, card, largest, strongest};
use super::plot::Plot;
use super::ruler::Ruler;
use crate::error::Result;
use crate::fit::USUAL_LEVEL;
use crate::report::shape::{brief, describe_shape, describe_size};
use crate::report::text::rounded;
use crate::shape::{Axis, Scale, ShapeModel, Term};

/// If the lower or upper three quarters of the knots take less of the range than this, knots are spaced evenly.
const CROWDED: f64 = 0.2;
/// The room that the spread of the data takes, as a share of the effects'.
const GUTTER: f64 = 0.22;

pub fn body(model: &ShapeModel) -> Result<String> {
    let (own, lattices) = model.terms().split_at(model.columns().count());
    let unit = match model.options().loss.has_log_link() {
        true => "The factor by which each column moves the prediction, on a log scale.",
        false => "What each column adds to the score.",
    };
    let shapes = &model.summary().shapes;
    let binding = match shapes.iter().any(|shape| !shape.spans.is_empty()) {
        true if lattices.is_empty() => " Orange is where a shape binds.",
        true => " Orange is where a shape binds, dotted if within an interaction.",
        false => "",
    };
    let bands = (0..own.len()).map(|term| model.band(term, USUAL_LEVEL)).collect::<Result<Vec<_>, _>>()?;
    let banded = if bands.iter().any(Option::is_some) { " Light blue is a 95% confidence band." } else { "" };
    let note = format!("{unit}{banded} Grey is the training rows.{binding}");
    let curves = own.iter().zip(&bands).map(|(term, band)| {
        let band = band.as_deref().unwrap_or_default();
        let (plot, remark) = match &term.axes[0].scale {
            Scale::Knots { knots, .. } | Scale::Cycle { knots, .. } => curve(model, term, band, knots),
            Scale::Bins { .. } | Scale::Levels { .. } => levels(model, term, band),
        };
        let shapes = shapes.iter().filter(|shape| shape.column == Some(term.axes[0].column));
        let shapes: Vec<&str> = shapes.map(|shape| &shape.text[..]).collect();
        let heading = if shapes.is_empty() { term.name(model.columns()) } else { shapes.join(", ") };
        card(&heading, &escaped(&(describe_size(term) + &remark)), plot)
    });
    let pairs = lattices.iter().flat_map(|term| {
        let pairs = (1..term.axes.len()).flat_map(|up| (0..up).map(move |across| (across, up)));
        pairs.flat_map(|(across, up)| heat_maps(model, &term.axes[across], &term.axes[up]))
    });
    let shapes = table("", "Shapes", shapes.iter().map(|shape| (&shape.text, describe_shape(shape, model))));
    Ok(section("Terms", &note, curves.chain(pairs))
        + &section("Constraints", "", [shapes, strongest("wide", model.binding())]))
}

/// The axis of some `effects`, which always shows the neutral one.
fn ruler(model: &ShapeModel, effects: impl Iterator<Item = f64>) -> Ruler {
    match model.options().loss.has_log_link() {
        true => Ruler::of_logarithms(effects.chain([0.0])).titled("relativity"),
        false => Ruler::over(effects.chain([0.0])).titled("effect on the score"),
    }
}

fn shown(model: &ShapeModel, effect: f64) -> String {
    rounded(if model.options().loss.has_log_link() { effect.exp() } else { effect }, 3)
}

/// The effect at a node, with its band if there is one.
fn shown_at(model: &ShapeModel, term: &Term, band: &[[f64; 2]], node: usize) -> String {
    let limits = band.get(node).map(|limits| limits.map(|limit| shown(model, limit)));
    shown(model, term.effects[node])
        + &limits.map_or(String::new(), |[lower, upper]| format!(" ({lower} to {upper})"))
}

/// The effects at `nodes`, and the limits of their band.
fn extent(term: &Term, band: &[[f64; 2]], nodes: impl Iterator<Item = usize>) -> impl Iterator<Item = f64> {
    nodes.flat_map(|node| band.get(node).copied().unwrap_or([term.effects[node]; 2]))
}

/// Draws the stretches on which the shapes of `axis` bind, given the point of each node.
fn mark_binding(plot: &mut Plot, model: &ShapeModel, axis: &Axis, point: impl Fn(usize) -> [f64; 2]) {
    let shapes = model.summary().shapes.iter().filter(|shape| shape.column == Some(axis.column));
    let holders =
        model.terms().iter().flat_map(|term| &term.axes).filter(|other| other.column == axis.column);
    let class = if holders.count() > 1 { "bind partly" } else { "bind" };
    shapes.flat_map(|shape| &shape.spans).for_each(|&[from, to]| plot.line(class, (from..=to).map(&point)));
}

fn curve(model: &ShapeModel, term: &Term, band: &[[f64; 2]], knots: &[f64]) -> (Plot, String) {
    let (axis, last) = (&term.axes[0], knots.len() - 1);
    let narrowest = (knots[last - last / 4] - knots[0]).min(knots[last] - knots[last / 4]);
    let is_even = narrowest < CROWDED * (knots[last] - knots[0]);
    let point = |node: usize| [if is_even { node as f64 } else { knots[node] }, term.effects[node]];
    let across = match is_even {
        true if axis.kind.is_temporal() => {
            Ruler::of_labels((0..=last).map(|node| brief(axis.node(node))).collect())
        }
        true => Ruler::of_labels(knots.iter().map(|&knot| rounded(knot, 3)).collect()),
        false if axis.kind.is_temporal() => Ruler::of_days(knots.iter().copied(), axis.kind),
        false => Ruler::over(knots.iter().copied()),
    };
    let (ends, mut up) = (across.range, ruler(model, extent(term, band, 0..=last)));
    let [floor, ceiling] = up.open_gutter(GUTTER);
    let name = term.name(model.columns()) + if is_even { ", by knot" } else { "" };
    let mut plot = Plot::new(across.titled(&name), up);

    // A knot's share lies between the midpoints to its neighbours.
    let cell = |node: usize| {
        [node.saturating_sub(1), last.min(node + 1)].map(|other| point(other)[0].midpoint(point(node)[0]))
    };
    let density = |node: usize| axis.shares[node] / (cell(node)[1] - cell(node)[0]).max(f64::MIN_POSITIVE);
    let densest = (0..=last).map(density).fold(f64::MIN_POSITIVE, f64::max);
    for node in 0..=last {
        let ([from, to], top) = (cell(node), floor + (ceiling - floor) * (density(node) / densest));
        plot.block("class=\"data\"", [[from, floor], [to, top]], &percent(axis.shares[node]));
    }
    if !band.is_empty() {
        let edge = |side: usize| (0..=last).map(move |node| [point(node)[0], band[node][side]]);
        plot.line("band", edge(0).chain(edge(1).rev()));
    }
    plot.line("guide", ends.map(|end| [end, 0.0]));
    plot.line("curve", (0..=last).map(point));
    mark_binding(&mut plot, model, axis, point);
    for node in 0..=last {
        let hint = format!("{}: {}", brief(axis.node(node)), shown_at(model, term, band, node));
        plot.dot("", point(node), 1.3, &hint);
    }
    let missing =
        axis.has_missing.then(|| format!("; missing: {}", shown_at(model, term, band, axis.missing())));
    (plot, missing.unwrap_or_default())
}

fn percent(share: f64) -> String {
    format!("{}% of the training weight", rounded(100.0 * share, 2))
}

/// All the nodes of an ordered axis that the training rows reached, or the commonest of another.
fn nodes(axis: &Axis) -> Vec<usize> {
    if axis.is_ordered() { (0..axis.shares.len()).collect() } else { largest(&axis.shares) }
}

fn levels(model: &ShapeModel, term: &Term, band: &[[f64; 2]]) -> (Plot, String) {
    let (axis, value) = (&term.axes[0], |node: usize| term.effects[node]);
    let mut nodes = nodes(axis);
    if !axis.is_ordered() {
        nodes.sort_by(|&a, &b| value(b).total_cmp(&value(a)));
    }
    let mut across = ruler(model, extent(term, band, nodes.iter().copied()));
    let down = Ruler::of_labels(nodes.iter().map(|&node| brief(axis.node(node))).collect()).downwards();
    let ([left, right], ends) = (across.open_gutter(GUTTER), down.range);
    let (mut plot, commonest) = (Plot::new(across, down), axis.shares.iter().copied().fold(0.0, f64::max));
    let rows = || nodes.iter().copied().zip((0..).map(f64::from));
    for (node, row) in rows() {
        let end = left + (right - left) * axis.shares[node] / commonest;
        plot.block("class=\"data\"", [[left, row - 0.35], [end, row + 0.35]], &percent(axis.shares[node]));
        band.get(node).into_iter().for_each(|limits| plot.line("whisker", limits.map(|limit| [limit, row])));
    }
    plot.line("guide", ends.map(|end| [0.0, end]));
    if axis.is_ordered() {
        let point = |node: usize| [value(node), node as f64];
        plot.line("curve", (0..axis.count()).map(point));
        mark_binding(&mut plot, model, axis, point);
    }
    rows().for_each(|(node, row)| {
        plot.dot(
            "",
            [value(node), row],
            3.5,
            &format!("{}: {}", axis.node(node), shown_at(model, term, band, node)),
        )
    });
    (
        plot,
        if nodes.len() < axis.shares.len() { format!("; the {MOST_SHOWN} commonest") } else { String::new() },
    )
}

/// The joint effect of two columns, and what is left of it beyond their own terms. One strong column
/// would hide the latter in the former.
fn heat_maps(model: &ShapeModel, across: &Axis, up: &Axis) -> [String; 2] {
    let surface = model.surface(across, up);
    let joint = |column: usize, row: usize| surface[row * across.size() + column];
    let mean = |axis: &Axis, of: &dyn Fn(usize) -> f64| -> f64 {
        axis.shares.iter().enumerate().map(|(node, share)| share * of(node)).sum()
    };
    let of_columns: Vec<f64> = (0..across.size()).map(|column| mean(up, &|row| joint(column, row))).collect();
    let of_rows: Vec<f64> = (0..up.size()).map(|row| mean(across, &|column| joint(column, row))).collect();
    let overall = mean(up, &|row| of_rows[row]);
    let rest = |column: usize, row: usize| joint(column, row) - of_columns[column] - of_rows[row] + overall;

    let rising = |effect: f64, [least, most]: [f64; 2]| {
        let share = (effect - least) / (most - least).max(f64::MIN_POSITIVE);
        [175.0 + 50.0 * share, 94.0 - 72.0 * share]
    };
    let signed = |effect: f64, [least, most]: [f64; 2]| {
        let share = effect.abs() / most.max(-least).max(1e-9);
        [if effect < 0.0 { 345.0 } else { 212.0 }, 98.0 - 58.0 * share]
    };
    let names = [across, up].map(|axis| model.columns().name(axis.column)).join(" by ");
    let (plot, [least, most]) = heat_map(model, across, up, &joint, rising);
    let together = card(&names, &format!("Their joint effect, from {least} (light) to {most} (dark)"), plot);
    let (plot, [least, most]) = heat_map(model, across, up, &rest, signed);
    let note = format!("What is left, from {least} (red) to {most} (blue)");
    [together, card(&format!("{names}, less their own terms"), &note, plot)]
}

/// The map of `effect`, and its extremes. `colour` gives a hue and a lightness to an effect in a range.
fn heat_map(
    model: &ShapeModel,
    across: &Axis,
    up: &Axis,
    effect: &dyn Fn(usize, usize) -> f64,
    colour: fn(f64, [f64; 2]) -> [f64; 2],
) -> (Plot, [String; 2]) {
    let (columns, rows) = (nodes(across), nodes(up));
    let all = || rows.iter().flat_map(|&row| columns.iter().map(move |&column| effect(column, row)));
    let range = [all().fold(f64::INFINITY, f64::min), all().fold(f64::NEG_INFINITY, f64::max)];
    let ruler = |axis: &Axis, nodes: &[usize]| {
        let labels = nodes.iter().map(|&node| brief(axis.node(node))).collect();
        Ruler::of_labels(labels).titled(&model.columns().name(axis.column))
    };
    let mut plot = Plot::new(ruler(across, &columns), ruler(up, &rows));
    for (&row, y) in rows.iter().zip((0..).map(f64::from)) {
        for (&column, x) in columns.iter().zip((0..).map(f64::from)) {
            let [hue, lightness] = colour(effect(column, row), range);
            let paint = format!("class=\"cell\" fill=\"hsl({hue:.0},62%,{lightness:.0}%)\"");
            let hint =
                format!("{}, {}: {}", across.node(column), up.node(row), shown(model, effect(column, row)));
            plot.block(&paint, [[x - 0.5, y - 0.5], [x + 0.5, y + 0.5]], &hint);
        }
    }
    (plot, range.map(|end| shown(model, end)))
}
