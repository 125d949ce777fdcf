//! A basis that grows during a single pass: its knots stay, and new levels are added.

use std::collections::HashMap;

use super::axis::Node;
use super::term::unravel;
use crate::wire::{Axis, Basis, Columns, Layout, Scale, Tally};

/// The share of a column's values that may lie beyond its knots without a warning.
const MOST_BEYOND: f64 = 0.01;

/// A warning, if many rows came after the knots were placed and lie beyond them.
pub fn beyond(axis: &Axis, tally: &Tally, columns: &Columns) -> Option<String> {
    let Scale::Knots { knots, .. } = &axis.scale else { return None };
    let (range, runs) = (knots[0]..=knots[knots.len() - 1], tally.runs());
    let outside: usize = runs.iter().filter(|run| !range.contains(&run.0)).map(|run| run.1).sum();
    let share = outside as f64 / runs.iter().map(|run| run.1).sum::<usize>() as f64;
    (share > MOST_BEYOND).then(|| {
        format!(
            "the first rows placed the knots of \"{}\", from {} to {}, and {:.0}% of all rows lie beyond them; shuffle the \
             rows, or let the fit read them more than once",
            columns.name(axis.column),
            range.start(),
            range.end(),
            100.0 * share
        )
    })
}

impl Basis {
    /// Where each coordinate of an `earlier` basis is in this one, which has its knots and at least its levels.
    pub fn places_of(&self, earlier: &Self) -> Vec<Option<usize>> {
        let mut places = Vec::new();
        for ((now, old), start) in
            self.layout.terms.iter().zip(&earlier.layout.terms).zip(&self.layout.starts)
        {
            let nodes: Vec<_> = now.axes.iter().zip(&old.axes).map(|(now, old)| nodes_of(old, now)).collect();
            let sizes = old.fitted_sizes();
            places.extend((0..old.width()).map(|index| {
                let mut along = unravel(index, &sizes).into_iter().zip(&nodes).zip(&now.axes);
                along
                    .try_fold(0, |index, ((node, nodes), axis)| Some(index * axis.fitted() + nodes[node]?))
                    .map(|index| start + index)
            }));
        }
        // No row holds the caps of a bound.
        places.resize(earlier.dim - 1, None);
        places.push(Some(self.dim - 1));
        places
    }
}

/// Where each fitted node of `old` is on the axis `now`.
fn nodes_of(old: &Axis, now: &Axis) -> Vec<Option<usize>> {
    let key = |node: Node| match node {
        Node::Level(level) => {
            level.parse::<f64>().map_or_else(|_| format!("={level}"), |number| number.to_string())
        }
        node => node.to_string(),
    };
    let keyed = |by: &dyn Fn(Node) -> String| {
        (0..now.fitted()).map(|node| (by(now.node(node)), node)).collect::<HashMap<_, _>>()
    };
    let exact = |node: Node| format!("{node:?}");
    let (by_spelling, by_value) = (keyed(&exact), keyed(&key));
    let find = |node| by_spelling.get(&exact(node)).or_else(|| by_value.get(&key(node))).copied();
    (0..old.fitted()).map(|node| find(old.node(node))).collect()
}

impl Layout {
    /// Takes the knots of an `earlier` layout, since the sums of its rows are in terms of those.
    pub fn keep_knots(&mut self, earlier: &Self) {
        for (term, old) in self.terms.iter_mut().zip(&earlier.terms) {
            for (axis, old) in term.axes.iter_mut().zip(&old.axes) {
                if let (Scale::Knots { .. }, Scale::Knots { .. }) = (&axis.scale, &old.scale) {
                    axis.scale = old.scale.clone();
                    axis.shares = vec![(axis.fitted() as f64).recip(); axis.fitted()];
                }
            }
        }
        self.starts = super::layout::starts(&self.terms);
    }
}
