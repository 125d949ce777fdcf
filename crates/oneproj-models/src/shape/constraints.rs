//! Shapes and bounds as linear constraints on the effects.
//!
//! A shape along a column constrains the sum of all terms that hold it. That sum is linear in each other
//! column between its knots, so it is enough to ask at their nodes, and along each straight tail. A bound
//! gets one more coordinate for each set of terms that share columns, which caps their sum at every node.
//!
//! Where the nodes of overlapping lattices are too many to list, the terms are split into groups that each
//! obey the shape. That still guarantees it, and rules out a few models that would have obeyed it too.

use std::collections::BTreeMap;

use oneproj::{Matrix, Polytope};

use super::axis::{Combination, Node, Spot};
use super::design::Rows;
use super::penalty::bend;
use super::rule::{Kind, Rule};
use super::term::{product, unravel};
use crate::error::Result;
use crate::fit::extremes::Extremes;
use crate::require::Requirement;
use crate::wire::{Axis, Columns, Layout, Shape};

/// The most combinations of other columns' nodes at which one step of a shape is checked.
const MOST_PLACES: f64 = 1024.0;
/// The most nodes at which one sum of terms is capped.
const MOST_CAPPED: f64 = 20_000.0;

/// A combination of the score's values along one column.
struct Probe {
    spots: Vec<(Spot, f64)>,
    /// Whether it is the value at one node. If not it is a difference, which terms without the column drop out of.
    is_value: bool,
}

/// What a row of the matrix stands for.
struct Source {
    /// A rule, or after those the lower and the upper bound.
    shape: usize,
    /// The first and last node of the stretch that a rule's row covers. Of a bound, `None` is its total.
    span: Option<[usize; 2]>,
    /// The other columns of a rule's row: each with its value, and whether the row is of the tail beyond that.
    place: Vec<(usize, Spot, bool)>,
}

pub struct Constraints {
    pub rules: Vec<Rule>,
    rows: Matrix<'static>,
    limits: Vec<[f64; 2]>,
    sources: Vec<Source>,
    /// The coordinates of a fit, with the caps and the intercept.
    pub dim: usize,
}

struct Builder<'a> {
    layout: &'a Layout,
    rows: Rows,
    limits: Vec<[f64; 2]>,
    sources: Vec<Source>,
}

impl Constraints {
    pub fn new(layout: &Layout, rules: Vec<Rule>) -> Result<Self> {
        let mut builder =
            Builder { layout, rows: Rows::with_capacity(0, 0), limits: Vec::new(), sources: Vec::new() };
        rules.iter().enumerate().for_each(|(shape, rule)| builder.add_rule(shape, rule));
        let effects = layout.starts[layout.terms.len()];
        let caps = builder.add_bounds(effects, rules.len());
        let Builder { rows, limits, sources, .. } = builder;
        // Only bounds hold the intercept, and the solver gains by knowing when nothing does.
        let rows = rows.finish(effects + caps + usize::from(caps > 0))?;
        Ok(Self { rules, rows, limits, sources, dim: effects + caps + 1 })
    }

    pub fn polytope(&self) -> Result<Polytope<'_>> {
        let (lower, upper) = self.limits.iter().map(|&limits| limits.into()).unzip();
        Ok(Polytope::new(self.rows.view(), lower, upper)?.with_free_coordinates(self.dim - self.rows.cols()))
    }

    pub fn len(&self) -> usize {
        self.limits.len()
    }

    /// These rows, and then `more`.
    pub fn polytope_with<'r>(
        &self,
        more: impl Iterator<Item = &'r Requirement>,
    ) -> Result<Polytope<'static>> {
        let (mut rows, mut limits, mut cols) =
            (Rows::with_capacity(0, 0), self.limits.clone(), self.rows.cols());
        (0..self.len()).for_each(|row| rows.push(self.rows.row(row).entries()));
        for Requirement { terms, lower, upper, .. } in more {
            rows.push(terms.iter().copied());
            limits.push([*lower, *upper]);
            cols = terms.last().map_or(cols, |last| cols.max(last.0 + 1));
        }
        let (lower, upper) = limits.into_iter().map(Into::into).unzip();
        Ok(Polytope::new(rows.finish(cols)?, lower, upper)?.with_free_coordinates(self.dim - cols))
    }

    /// Draws the scores of a feasible `point` in, until they keep the `bounds` but for the rounding of their sums.
    ///
    /// A bound rests on a chain of rows, one for each cap and one for their total, and the misses that the solver
    /// allows each row add up along it. Shrinking and shifting all scores by that little keeps every shape.
    pub fn confine(&self, bounds: [f64; 2], point: &mut [f64]) {
        let (mut capped, mut reach) = (point.to_vec(), bounds);
        for (at, Source { shape, span, .. }) in self.sources.iter().enumerate() {
            let Some(side) = shape.checked_sub(self.rules.len()) else { continue };
            let (row, [lower, upper]) = (self.rows.row(at), self.limits[at]);
            let value = row.dot(&capped);
            let excess = value - value.max(lower).min(upper);
            // A cap is the last entry of its rows, and those come before the total.
            match span.and(row.entries().last()) {
                Some((cap, _)) => capped[cap] += excess,
                None => reach[side] += excess,
            }
        }
        let (width, intercept) = (reach[1] - reach[0], self.dim - 1);
        if width.is_infinite() {
            let sides = bounds.iter().zip(reach).filter(|side| side.0.is_finite());
            point[intercept] += sides.map(|(bound, reach)| bound - reach).sum::<f64>();
        } else if reach != bounds {
            let factor = (bounds[1] - bounds[0]) / width;
            point[..intercept].iter_mut().for_each(|effect| *effect *= factor);
            point[intercept] = bounds[0] + factor * (point[intercept] - reach[0]);
        }
    }

    /// Each rule and each bound, with the stretches on which its `multipliers` say that it binds.
    pub fn shapes(&self, bounds: [Option<f64>; 2], multipliers: &[f64]) -> Vec<Shape> {
        let rules = self.rules.iter().map(|rule| Shape::new(rule.text.clone(), Some(rule.column)));
        let bounds = bounds.iter().zip([">=", "<="]).map(|(bound, sign)| {
            Shape::new(
                format!("prediction {sign} {}", Node::Knot(bound.unwrap_or_default(), Default::default())),
                None,
            )
        });
        let mut shapes: Vec<Shape> = rules.chain(bounds).collect();
        for (row, Source { shape, span, .. }) in self.sources.iter().enumerate() {
            let shape = &mut shapes[*shape];
            // A cap always rests on its largest sum, so only the total says whether a bound binds.
            if shape.column.is_some() || span.is_none() {
                shape.record(*span, multipliers.get(row).is_some_and(|&multiplier| multiplier != 0.0));
            }
        }
        shapes
    }

    /// The rows of one rule.
    pub fn rows_of(&self, rule: usize) -> impl Iterator<Item = usize> {
        (0..self.sources.len()).filter(move |&row| self.sources[row].shape == rule)
    }

    /// The value of a row at `point`.
    pub fn value(&self, row: usize, point: &[f64]) -> f64 {
        self.rows.row(row).dot(point)
    }

    /// A row in words, given the [`shapes`](Self::shapes).
    pub fn describe(&self, row: usize, layout: &Layout, columns: &Columns, shapes: &[Shape]) -> String {
        let Source { shape, span, ref place } = self.sources[row];
        let Shape { text, column, .. } = &shapes[shape];
        let Some((column, [from, to])) = column.zip(span) else { return text.clone() };
        let axis = &layout.terms[column].axes[0];
        let at = place.iter().map(|&(column, spot, is_tail)| {
            let other = &layout.terms[column].axes[0];
            let word = if is_tail { "beyond" } else { "at" };
            format!(", {word} {} {}", columns.name(column), other.node(other.locate(spot).0))
        });
        format!("{text}, from {} to {}{}", axis.node(from), axis.node(to), at.collect::<String>())
    }
}

impl Shape {
    fn new(text: String, column: Option<usize>) -> Self {
        Self { text, column, constraints: 0, binding: 0, spans: Vec::new() }
    }

    /// Counts a constraint. They must come in order along the column.
    fn record(&mut self, span: Option<[usize; 2]>, binds: bool) {
        self.constraints += 1;
        self.binding += usize::from(binds);
        match (span.filter(|_| binds), self.spans.last_mut()) {
            (Some([from, to]), Some(last)) if from <= last[1] => last[1] = to,
            (span, _) => self.spans.extend(span),
        }
    }
}

/// Says which two-sided slope limits had to be split over groups, since that leaves later groups no slope.
pub fn warnings(layout: &Layout, rules: &[Rule], columns: &Columns) -> Vec<String> {
    let is_split = |rule: &&Rule| {
        let terms = (0..layout.terms.len()).filter(|&term| layout.terms[term].axis(rule.column).is_some());
        rule.kind == Kind::Slope && groups(layout, terms, Some(rule.column), MOST_PLACES).len() > 1
    };
    let warning = |rule: &Rule| {
        let name = columns.name(rule.column);
        format!(
            "\"{name}\" is in so many lattices that \"{}\" holds some of them more than it must",
            rule.text
        )
    };
    rules.iter().filter(is_split).map(warning).collect()
}

/// Where a score of so many coordinates can be least: at the nodes of its terms, or along a straight tail. Missing
/// values and unseen levels have nodes of their own, or a mean of those.
pub fn extremes(layout: &Layout, dim: usize) -> Extremes {
    let mut extremes = Extremes { intercept: Some(dim - 1), ..Extremes::default() };
    for group in groups(layout, 0..layout.terms.len(), None, MOST_CAPPED) {
        let mut vertices = Vec::new();
        for_each_place(layout, &group, None, |entries, place| match place.iter().any(|at| at.2) {
            true => extremes.rays.push(entries),
            false => vertices.push(entries),
        });
        extremes.parts.push(vertices);
    }
    extremes
}

impl Builder<'_> {
    fn add_rule(&mut self, shape: usize, rule: &Rule) {
        let layout = self.layout;
        let axis = &layout.terms[rule.column].axes[0];
        let holders: Vec<_> = layout
            .terms
            .iter()
            .enumerate()
            .filter_map(|(at, term)| Some((at, term.axis(rule.column)?)))
            .collect();
        for (stencil, limits) in stencils(axis, rule) {
            let span = stencil.iter().map(|entry| entry.0).max().map(|last| [stencil[0].0, last]);
            let spots = stencil.iter().map(|&(node, coefficient)| (axis.spot(node), coefficient)).collect();
            let along = Probe { spots, is_value: false };
            let terms = holders
                .iter()
                .filter(|holder| !holder.1.combine(&along.spots).is_empty())
                .map(|holder| holder.0);
            for group in groups(layout, terms, Some(rule.column), MOST_PLACES) {
                for_each_place(layout, &group, Some((rule.column, &along)), |entries, place| {
                    // Other groups, and the tails of other columns, may only push the way that the limits are open.
                    let carries = place.iter().all(|at| !at.2) && group.contains(&rule.column);
                    let limits = limits.map(|limit| if carries || limit.is_infinite() { limit } else { 0.0 });
                    self.push(entries, limits, Source { shape, span, place });
                });
            }
        }
    }

    /// Returns the number of caps, which start at coordinate `first`. The bounds are numbered after the `rules`.
    fn add_bounds(&mut self, first: usize, rules: usize) -> usize {
        let layout = self.layout;
        let sides: Vec<usize> = (0..2).filter(|&side| layout.bounds[side].is_finite()).collect();
        if sides.is_empty() {
            return 0;
        }
        let groups = groups(layout, 0..layout.terms.len(), None, MOST_CAPPED);
        let caps = sides.len() * groups.len();
        for (at, &side) in sides.iter().enumerate() {
            let (shape, first_cap) = (rules + side, first + at * groups.len());
            let limit = |value| if side == 0 { [value, f64::INFINITY] } else { [f64::NEG_INFINITY, value] };
            for (group, cap) in groups.iter().zip(first_cap..) {
                for_each_place(layout, group, None, |mut entries, _| {
                    entries.push((cap, -1.0));
                    self.push(entries, limit(0.0), Source { shape, span: Some([0, 0]), place: Vec::new() });
                });
            }
            let total = (first_cap..first_cap + groups.len()).chain([first + caps]).map(|col| (col, 1.0));
            self.push(
                total.collect(),
                limit(layout.bounds[side]),
                Source { shape, span: None, place: Vec::new() },
            );
        }
        caps
    }

    fn push(&mut self, entries: Combination, limits: [f64; 2], source: Source) {
        self.rows.push(entries);
        self.limits.push(limits);
        self.sources.push(source);
    }
}

/// The differences along `axis` that `rule` limits, each with its limits.
pub fn stencils(axis: &Axis, rule: &Rule) -> Vec<(Combination, [f64; 2])> {
    let ([from, to], last, straight) = (axis.stretch(rule.range), axis.segments(), axis.straight());
    if rule.kind == Kind::Bend {
        let inside = (1..last).filter(|&node| from < axis.position(node) && axis.position(node) < to);
        return inside.map(|node| (bend(axis, node).into(), rule.limits)).collect();
    }
    // An end segment that continues straight covers all that lies beyond it.
    let overlaps = |&node: &usize| {
        ((node == 0 && straight[0]) || axis.position(node) < to)
            && ((node + 1 == last && straight[1]) || from < axis.position(node + 1))
    };
    let step = |node| {
        let length = axis.position(node + 1) - axis.position(node);
        (vec![(node, -1.0), (axis.after(node), 1.0)], rule.limits.map(|limit| limit * length))
    };
    (0..last).filter(overlaps).map(step).collect()
}

/// For each column of `terms` but `along`, its axis with the most nodes.
fn finest<'a>(layout: &'a Layout, terms: &[usize], along: Option<usize>) -> BTreeMap<usize, &'a Axis> {
    let mut axes: Vec<&Axis> = terms.iter().flat_map(|&term| &layout.terms[term].axes).collect();
    axes.sort_by_key(|axis| axis.count());
    axes.into_iter().filter(|axis| Some(axis.column) != along).map(|axis| (axis.column, axis)).collect()
}

/// Joins the `terms` that share a column, as long as that does not multiply their nodes beyond `most`.
fn groups(
    layout: &Layout,
    terms: impl Iterator<Item = usize>,
    along: Option<usize>,
    most: f64,
) -> Vec<Vec<usize>> {
    let places = |terms: &[usize]| {
        finest(layout, terms, along).values().map(|axis| axis.fitted() as f64).product::<f64>()
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for term in terms {
        let (mut group, axes) = (vec![term], &layout.terms[term].axes);
        // The columns' own terms come first, and share nothing with each other.
        if axes.len() > 1 {
            groups.retain(|other| {
                let shares = other
                    .iter()
                    .any(|&other| axes.iter().any(|axis| layout.terms[other].axis(axis.column).is_some()));
                let joined = [&other[..], &group].concat();
                let joins = shares && places(&joined) <= most.max(places(other)).max(places(&group));
                if joins {
                    group = joined;
                }
                !joins
            });
        }
        group.sort_unstable();
        groups.push(group);
    }
    groups
}

/// The fitted nodes of an axis, and the outward direction of each straight tail.
fn probes(axis: &Axis) -> Vec<Probe> {
    let values = (0..axis.fitted()).map(|node| Probe { spots: vec![(axis.spot(node), 1.0)], is_value: true });
    let tails = (0..2).filter(|&side| axis.straight()[side]).map(|side| {
        let (end, inner) = if side == 0 { (0, 1) } else { (axis.count() - 1, axis.count() - 2) };
        Probe { spots: vec![(axis.spot(end), 1.0), (axis.spot(inner), -1.0)], is_value: false }
    });
    values.chain(tails).collect()
}

/// Visits the sum of the terms of `group` under each combination of one probe for each of their columns,
/// with the place of those but `along`, as a [`Source`] keeps it.
fn for_each_place(
    layout: &Layout,
    group: &[usize],
    along: Option<(usize, &Probe)>,
    mut visit: impl FnMut(Combination, Vec<(usize, Spot, bool)>),
) {
    let others: Vec<(usize, Vec<Probe>)> = finest(layout, group, along.map(|along| along.0))
        .into_iter()
        .map(|(column, axis)| (column, probes(axis)))
        .collect();
    let sizes: Vec<usize> = others.iter().map(|other| other.1.len()).collect();
    for place in 0..sizes.iter().product() {
        let mut chosen: BTreeMap<usize, &Probe> = others
            .iter()
            .zip(unravel(place, &sizes))
            .map(|((column, probes), at)| (*column, &probes[at]))
            .collect();
        let place =
            chosen.iter().map(|(&column, probe)| (column, probe.spots[0].0, !probe.is_value)).collect();
        chosen.extend(along);
        let mut entries = Vec::new();
        for (term, start) in group.iter().map(|&term| (&layout.terms[term], layout.starts[term])) {
            if chosen.iter().all(|(&column, probe)| probe.is_value || term.axis(column).is_some()) {
                let combinations = term.axes.iter().map(|axis| axis.combine(&chosen[&axis.column].spots));
                let own = product(&term.fitted_sizes(), combinations);
                entries.extend(own.into_iter().map(|(index, coefficient)| (start + index, coefficient)));
            }
        }
        if !entries.is_empty() {
            visit(entries, place);
        }
    }
}
