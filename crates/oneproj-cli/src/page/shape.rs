//! The plots of a shape-constrained model: curves, levels and heat maps.

use oneproj_models::shape::{Axis, Scale, ShapeModel, Term};

use super::plot::{Plot, Ruler};
use super::{MOST_SHOWN, card, fit, largest, section, strongest, table};
use crate::commands::shape::show::{brief, describe_shape, describe_term, facts};
use crate::text::rounded;

/// If the lower or upper three quarters of the knots take less of the range than this, knots are spaced evenly.
const CROWDED: f64 = 0.2;
/// The share of a plot's height that the spread of the data takes.
const SPREAD: f64 = 0.25;
/// The straight pieces that draw a curve from one knot to the next.
const PIECES: usize = 8;

pub fn body(model: &ShapeModel) -> String {
    let (own, lattices) = model.terms().split_at(model.columns().count());
    let unit = match model.options().loss.has_log_link() {
        true => "Relativities: the factor by which each column moves the prediction.",
        false => "What each column adds to the score.",
    };
    let note = format!("{unit} Grey is the spread of the training rows, and orange is where a shape binds.");
    let curves = own.iter().map(|term| {
        let (plot, remark) = match &term.axes[0].scale {
            Scale::Knots { knots, .. } => curve(model, term, knots),
            Scale::Levels { .. } => levels(model, term),
        };
        let shapes = model.summary().shapes.iter().filter(|shape| shape.column == Some(term.axes[0].column));
        let shapes: Vec<&str> = shapes.map(|shape| &shape.text[..]).collect();
        let heading = if shapes.is_empty() { term.name(model.columns()) } else { shapes.join(", ") };
        card(&heading, &(describe_term(term) + &remark), plot)
    });
    let pairs = lattices.iter().flat_map(|term| {
        (1..term.axes.len())
            .flat_map(move |down| (0..down).map(move |across| heat_map(model, term, across, down)))
    });
    let shapes = model.summary().shapes.iter().map(|shape| (&shape.text, describe_shape(shape, model)));
    [
        section("Terms", &note, curves),
        section("Interactions", "The joint effect of two columns, with the others averaged.", pairs),
        section(
            "Constraints",
            "",
            [table("Shapes", shapes), strongest(model.binding())].into_iter().filter(|card| !card.is_empty()),
        ),
        fit(facts(model), model.report(), model.history()),
    ]
    .concat()
}

fn shown(model: &ShapeModel, effect: f64) -> f64 {
    if model.options().loss.has_log_link() { effect.exp() } else { effect }
}

/// Draws the stretches on which the shapes of `axis` bind, given the point of each node.
fn mark_binding(plot: &mut Plot, model: &ShapeModel, axis: &Axis, point: impl Fn(usize) -> [f64; 2]) {
    let shapes = model.summary().shapes.iter().filter(|shape| shape.column == Some(axis.column));
    shapes.flat_map(|shape| &shape.spans).for_each(|&[from, to]| plot.line("bind", (from..=to).map(&point)));
}

fn curve(model: &ShapeModel, term: &Term, knots: &[f64]) -> (Plot, String) {
    let (axis, last) = (&term.axes[0], knots.len() - 1);
    let narrowest = (knots[last - last / 4] - knots[0]).min(knots[last] - knots[last / 4]);
    let is_even = narrowest < CROWDED * (knots[last] - knots[0]);
    let point =
        |node: usize| [if is_even { node as f64 } else { knots[node] }, shown(model, term.effects[node])];
    let across = match is_even {
        true => Ruler::of_labels(knots.iter().map(|&knot| rounded(knot, 3)).collect()),
        false => Ruler::over(knots.iter().copied()),
    };
    let (neutral, ends) = (shown(model, 0.0), across.range);
    let up = Ruler::over((0..=last).map(|node| point(node)[1]).chain([neutral]));
    let [floor, ceiling] = up.range;
    let mut plot = Plot::new(across, up);

    // A knot's share lies between the midpoints to its neighbours.
    let cell = |node: usize| {
        [node.saturating_sub(1), last.min(node + 1)].map(|other| point(other)[0].midpoint(point(node)[0]))
    };
    let density = |node: usize| axis.shares[node] / (cell(node)[1] - cell(node)[0]).max(f64::MIN_POSITIVE);
    let densest = (0..=last).map(density).fold(f64::MIN_POSITIVE, f64::max);
    for node in 0..=last {
        let ([from, to], top) = (cell(node), floor + SPREAD * (ceiling - floor) * (density(node) / densest));
        plot.block("class=\"data\"", [[from, floor], [to, top]], &percent(axis.shares[node]));
    }
    plot.line("guide", ends.map(|end| [end, neutral]));
    // Under a log link the score is straight between knots, so the relativity is not.
    let between = |piece: usize| {
        let (node, along) = (piece / PIECES, (piece % PIECES) as f64 / PIECES as f64);
        let mix = |of: &dyn Fn(usize) -> f64| of(node) + along * (of(last.min(node + 1)) - of(node));
        [mix(&|node| point(node)[0]), shown(model, mix(&|node| term.effects[node]))]
    };
    plot.line("curve", (0..=last * PIECES).map(between));
    mark_binding(&mut plot, model, axis, point);
    for node in 0..=last {
        plot.dot(point(node), 1.6, &format!("{}: {}", brief(axis.node(node)), rounded(point(node)[1], 4)));
    }
    let mut remark = String::from(if is_even { "; knots evenly spaced" } else { "" });
    remark.extend(
        axis.has_missing.then(|| format!("; missing: {}", rounded(shown(model, term.effects[last + 1]), 3))),
    );
    (plot, remark)
}

fn percent(share: f64) -> String {
    format!("{}% of the training weight", rounded(100.0 * share, 2))
}

/// All the nodes of an ordered axis that the training rows reached, or the commonest of another.
fn nodes(axis: &Axis) -> Vec<usize> {
    if axis.is_ordered() { (0..axis.shares.len()).collect() } else { largest(&axis.shares) }
}

fn levels(model: &ShapeModel, term: &Term) -> (Plot, String) {
    let (axis, value) = (&term.axes[0], |node: usize| shown(model, term.effects[node]));
    let (mut nodes, neutral) = (nodes(axis), shown(model, 0.0));
    if !axis.is_ordered() {
        nodes.sort_by(|&a, &b| value(b).total_cmp(&value(a)));
    }
    let across = Ruler::over(nodes.iter().map(|&node| value(node)).chain([neutral]));
    let down = Ruler::of_labels(nodes.iter().map(|&node| brief(axis.node(node))).collect()).downwards();
    let ([left, right], ends) = (across.range, down.range);
    let (mut plot, commonest) = (Plot::new(across, down), axis.shares.iter().copied().fold(0.0, f64::max));
    let rows = || nodes.iter().copied().zip((0..).map(f64::from));
    for (node, row) in rows() {
        let end = left + SPREAD * (right - left) * axis.shares[node] / commonest;
        plot.block("class=\"data\"", [[left, row - 0.35], [end, row + 0.35]], &percent(axis.shares[node]));
    }
    plot.line("guide", ends.map(|end| [neutral, end]));
    if axis.is_ordered() {
        let point = |node: usize| [value(node), node as f64];
        plot.line("curve", (0..axis.count()).map(point));
        mark_binding(&mut plot, model, axis, point);
    }
    rows().for_each(|(node, row)| {
        plot.dot([value(node), row], 3.5, &format!("{}: {}", axis.node(node), rounded(value(node), 4)))
    });
    (
        plot,
        if nodes.len() < axis.shares.len() { format!("; the {MOST_SHOWN} commonest") } else { String::new() },
    )
}

fn heat_map(model: &ShapeModel, term: &Term, across: usize, down: usize) -> String {
    let (across, up) = (&term.axes[across], &term.axes[down]);
    let (surface, columns, rows) = (model.surface(across, up), nodes(across), nodes(up));
    let effect = |column: usize, row: usize| surface[row * across.size() + column];
    let all = || rows.iter().flat_map(|&row| columns.iter().map(move |&column| effect(column, row)));
    let (least, most) = (all().fold(f64::INFINITY, f64::min), all().fold(f64::NEG_INFINITY, f64::max));
    let ruler = |axis: &Axis, nodes: &[usize]| {
        Ruler::of_labels(nodes.iter().map(|&node| brief(axis.node(node))).collect())
    };
    let mut plot = Plot::new(ruler(across, &columns), ruler(up, &rows));
    for (&row, y) in rows.iter().zip((0..).map(f64::from)) {
        for (&column, x) in columns.iter().zip((0..).map(f64::from)) {
            let share = (effect(column, row) - least) / (most - least).max(f64::MIN_POSITIVE);
            let paint = format!("fill=\"hsl({:.0},62%,{:.0}%)\"", 175.0 + 50.0 * share, 94.0 - 72.0 * share);
            let hint = format!(
                "{}, {}: {}",
                across.node(column),
                up.node(row),
                rounded(shown(model, effect(column, row)), 4)
            );
            plot.block(&paint, [[x - 0.5, y - 0.5], [x + 0.5, y + 0.5]], &hint);
        }
    }
    let [least, most] = [least, most].map(|end| rounded(shown(model, end), 3));
    let [across, up] = [across, up].map(|axis| model.columns().name(axis.column));
    card(
        &format!("{across} (across) by {up}"),
        &format!("From {least} (light) to {most} (dark); {}", describe_term(term)),
        plot,
    )
}
