//! The plots of a shape-constrained model: curves, levels and heat maps.

use oneproj::Link;

use super::html::{escaped, folded_cards, section, table};
use super::parts::{GUTTER, MOST_SHOWN, card, largest, strongest};
use super::plot::Plot;
use super::ruler::Ruler;
use crate::error::Result;
use crate::fit::USUAL_LEVEL;
use crate::report::rules;
use crate::report::shape::{brief, describe_shape, describe_size, ranked};
use crate::report::text::rounded;
use crate::shape::{Axis, Node, Scale, ShapeModel, Term};

/// A tail of a curve is left out if it has less than this share of the rows, and is so many times as long as the rest.
const THIN_TAIL: f64 = 0.005;
const LONG_TAIL: f64 = 4.0;
/// The length that an open bin is drawn with, as a share of that between the outer edges.
const OPEN_BIN: f64 = 0.15;
/// The least span of an axis of effects: in standard deviations of the strongest term, and in units of the noise.
const SPAN_OF_STRONGEST: f64 = 2.0;
const SPAN_OF_NOISE: f64 = 0.25;

/// A corner of a curve: its place across, and its position among the nodes. The end of a cycle follows the last knot.
type Vertex = (f64, usize);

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
    let note = format!("{unit} The most important come first.{banded} Grey is the training rows.{binding}");
    let own_card = |term: &Term, band: &Option<Vec<[f64; 2]>>| {
        let band = band.as_deref().unwrap_or_default();
        let (plot, remark) = match vertices(&term.axes[0]) {
            Some(vertices) => curve(model, term, band, &vertices),
            None => levels(model, term, band),
        };
        let base = term.axes[0].base.as_ref().map_or(String::new(), |base| format!("; base\u{a0}{base}"));
        let shapes = shapes.iter().filter(|shape| shape.column == Some(term.axes[0].column));
        let shapes: Vec<&str> = shapes.map(|shape| &shape.text[..]).collect();
        let heading = if shapes.is_empty() { term.name(model.columns()) } else { shapes.join(", ") };
        card(&heading, &escaped(&(describe_size(term) + &remark + &base)), plot)
    };
    let cards = |at: usize| -> String {
        let term = &model.terms()[at];
        if let Some(band) = bands.get(at) {
            return own_card(term, band);
        }
        let pairs = (1..term.axes.len()).flat_map(|up| (0..up).map(move |across| (across, up)));
        pairs.flat_map(|(across, up)| heat_maps(model, &term.axes[across], &term.axes[up])).collect()
    };
    let (effective, idle) = ranked(model);
    let names: Vec<String> = idle.iter().map(|&at| model.terms()[at].name(model.columns())).collect();
    let shapes = table("", "Shapes", shapes.iter().map(|shape| (&shape.text, describe_shape(shape, model))));
    Ok(section("Terms", &note, effective.into_iter().map(cards))
        + &folded_cards(&format!("Without effect: {}", names.join(", ")), idle.into_iter().map(cards))
        + &section(
            "Constraints",
            "",
            [shapes, table("wide", "Rules", rules::lines(model)), strongest("wide", model.binding())],
        ))
}

/// The least span of effects that a plot covers, so that a negligible term looks flat.
fn least_span(model: &ShapeModel) -> f64 {
    let strongest = model.terms()[..model.columns().count()].iter().map(Term::importance).fold(0.0, f64::max);
    let noise = match model.options().loss.link() {
        // Weights scale the dispersion, and would not scale a plot.
        Link::Identity => {
            model.summary().dispersion.filter(|_| model.roles().weight.is_none()).map_or(0.0, f64::sqrt)
        }
        Link::Log | Link::Logit | Link::Sign => 1.0,
    };
    f64::max(SPAN_OF_STRONGEST * strongest, SPAN_OF_NOISE * noise)
}

/// The axis of some `effects`, which always shows the neutral one.
fn ruler(model: &ShapeModel, effects: impl Iterator<Item = f64>) -> Ruler {
    let finite = effects.filter(|effect| effect.is_finite());
    let [least, most] = finite.fold([0.0; 2], |[least, most], effect| [effect.min(least), effect.max(most)]);
    let margin = (least_span(model) - (most - least)).max(0.0) / 2.0;
    match model.options().loss.has_log_link() {
        true => Ruler::of_logarithms([least - margin, most + margin]).titled("relativity"),
        false => Ruler::over([least - margin, most + margin]).titled("effect on the score"),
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

/// Draws the stretches on which the shapes of `axis` bind, given the corners of its curve and the position of each.
fn mark_binding(plot: &mut Plot, model: &ShapeModel, axis: &Axis, corners: &[([f64; 2], usize)]) {
    let shapes = model.summary().shapes.iter().filter(|shape| shape.column == Some(axis.column));
    let holders =
        model.terms().iter().flat_map(|term| &term.axes).filter(|other| other.column == axis.column);
    let class = if holders.count() > 1 { "bind partly" } else { "bind" };
    for &[from, to] in shapes.flat_map(|shape| &shape.spans) {
        plot.line(
            class,
            corners.iter().filter(|corner| (from..=to).contains(&corner.1)).map(|corner| corner.0),
        );
    }
}

/// Those of a curve or of steps, on the column's own scale. Levels have none, nor have steps with too few edges to give one.
fn vertices(axis: &Axis) -> Option<Vec<Vertex>> {
    match &axis.scale {
        Scale::Knots { knots, .. } => {
            let is_thin = |shares: &[f64]| shares.iter().sum::<f64>() < THIN_TAIL;
            let (shares, last) = (&axis.shares[..knots.len()], knots.len() - 1);
            let from = (0..last).take_while(|&node| is_thin(&shares[..=node])).count();
            let to = last - (from..last).rev().take_while(|&node| is_thin(&shares[node + 1..])).count();
            let is_long = |tail: f64| from < to && tail > LONG_TAIL * (knots[to] - knots[from]);
            let first = if is_long(knots[from] - knots[0]) { from } else { 0 };
            let last = if is_long(knots[last] - knots[to]) { to } else { last };
            Some((first..=last).map(|node| (knots[node], node)).collect())
        }
        Scale::Cycle { knots, end } => Some(knots.iter().copied().chain([*end]).zip(0..).collect()),
        Scale::Bins { edges } => {
            let [first, .., last] = edges[..] else { return None };
            let open = OPEN_BIN * (last - first);
            let ends = [&[first - open][..], edges, &[last + open]].concat();
            Some(
                ends.array_windows()
                    .zip(0..)
                    .flat_map(|(&[from, to], bin)| [(from, bin), (to, bin)])
                    .collect(),
            )
        }
        Scale::Levels { .. } => None,
    }
}

/// The training rows under a curve, as bars: each with its ends, its node's share, and its density.
fn spread(model: &ShapeModel, axis: &Axis, vertices: &[Vertex]) -> Vec<([f64; 2], f64, f64)> {
    let last = vertices.len() - 1;
    if axis.is_line {
        // Its two knots tell only the mean.
        let training = model.history().training.as_ref();
        let Some(histogram) = training.and_then(|it| it.histogram(axis.column)) else { return Vec::new() };
        let ends = [&[vertices[0].0][..], &histogram.edges, &[vertices[last].0]].concat();
        let bars = ends.array_windows().zip(&histogram.shares).filter(|([from, to], _)| from < to);
        return bars.map(|(&[from, to], &share)| ([from, to], share, share / (to - from))).collect();
    }
    // A vertex holds its node's rows up to halfway to each neighbour, and a node may have two vertices.
    let cell = |at: usize| {
        [at.saturating_sub(1), last.min(at + 1)].map(|other| vertices[other].0.midpoint(vertices[at].0))
    };
    let (node, mut widths) =
        (|at: usize| vertices[at].1 % axis.count(), vec![f64::MIN_POSITIVE; axis.count()]);
    (0..=last).for_each(|at| widths[node(at)] += cell(at)[1] - cell(at)[0]);
    (0..=last).map(|at| (cell(at), axis.shares[node(at)], axis.shares[node(at)] / widths[node(at)])).collect()
}

fn curve(model: &ShapeModel, term: &Term, band: &[[f64; 2]], vertices: &[Vertex]) -> (Plot, String) {
    let axis = &term.axes[0];
    let (node, places) = (|vertex: &Vertex| vertex.1 % axis.count(), vertices.iter().map(|vertex| vertex.0));
    let across =
        if axis.kind.is_temporal() { Ruler::of_days(places, axis.kind) } else { Ruler::over(places) };
    let (ends, mut up) = (across.range, ruler(model, extent(term, band, vertices.iter().map(node))));
    let [floor, ceiling] = up.open_gutter(GUTTER);
    let mut plot = Plot::new(across.titled(&term.name(model.columns())), up);

    let bars = spread(model, axis, vertices);
    let densest = bars.iter().map(|bar| bar.2).fold(f64::MIN_POSITIVE, f64::max);
    for ([from, to], share, density) in bars {
        let top = floor + (ceiling - floor) * (density / densest);
        plot.block("class=\"data cell\"", [[from, floor], [to, top]], &percent(share));
    }
    if !band.is_empty() {
        let edge = |side: usize| vertices.iter().map(move |vertex| [vertex.0, band[node(vertex)][side]]);
        plot.line("band", edge(0).chain(edge(1).rev()));
    }
    let corners: Vec<_> =
        vertices.iter().map(|vertex| ([vertex.0, term.effects[node(vertex)]], vertex.1)).collect();
    plot.line("guide", ends.map(|end| [end, 0.0]));
    plot.line("curve", corners.iter().map(|corner| corner.0));
    mark_binding(&mut plot, model, axis, &corners);
    let told = |node: usize| format!("{}: {}", brief(axis.node(node)), shown_at(model, term, band, node));
    corners
        .iter()
        .zip(vertices)
        .for_each(|(corner, vertex)| plot.dot("", corner.0, 1.3, &told(node(vertex))));

    let is_drawn = |end: &usize| vertices.iter().any(|vertex| vertex.1 == *end);
    let tails = [0, axis.count() - 1].into_iter().filter(|end| !is_drawn(end));
    let tails = tails.map(|end| format!("; a thin tail goes on to {}", told(end)));
    let others = (axis.count()..axis.shares.len()).map(|node| match axis.node(node) {
        Node::Missing => format!("; missing: {}", shown_at(model, term, band, node)),
        _ => format!("; code {}", told(node)),
    });
    (plot, tails.chain(others).collect())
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
        mark_binding(
            &mut plot,
            model,
            axis,
            &Vec::from_iter((0..axis.count()).map(|node| (point(node), node))),
        );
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

    let span = least_span(model);
    let rising = |effect: f64, [least, most]: [f64; 2]| {
        let share = (effect - least) / (most - least).max(span).max(f64::MIN_POSITIVE);
        [175.0 + 50.0 * share, 94.0 - 72.0 * share]
    };
    let signed = |effect: f64, [least, most]: [f64; 2]| {
        let share = effect.abs() / most.max(-least).max(span / 2.0).max(1e-9);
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
    colour: impl Fn(f64, [f64; 2]) -> [f64; 2],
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
