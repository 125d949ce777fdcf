//! A basis that changes during a single pass: its knots follow the rows, and new levels are added.

use std::collections::HashMap;

use super::axis::{Combination, Node, Spot};
use super::knots;
use super::term::{product, unravel};
use crate::wire::{Axis, Basis, Layout, Scale, Tally};

impl Basis {
    /// Each coordinate of an `earlier` basis as a combination of those of this one, which has at least its levels.
    pub fn combinations_for(&self, earlier: &Self) -> Vec<Combination> {
        let mut each = Vec::new();
        for ((now, old), start) in
            self.layout.terms.iter().zip(&earlier.layout.terms).zip(&self.layout.starts)
        {
            let nodes: Vec<_> = now.axes.iter().zip(&old.axes).map(|(now, old)| nodes_of(old, now)).collect();
            let (old_sizes, sizes) = (old.fitted_sizes(), now.fitted_sizes());
            each.extend((0..old.width()).map(|index| {
                let along = unravel(index, &old_sizes).into_iter().zip(&nodes);
                let own = product(&sizes, along.map(|(node, nodes)| nodes[node].clone()));
                own.into_iter().map(|(index, share)| (start + index, share)).collect()
            }));
        }
        // No row holds the caps of a bound.
        each.resize(earlier.dim - 1, Vec::new());
        each.push(vec![(self.dim - 1, 1.0)]);
        each
    }
}

/// Each fitted node of `old` as a combination of those of `now`.
fn nodes_of(old: &Axis, now: &Axis) -> Vec<Combination> {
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
    let combination = |node| match (old.spot(node), &now.scale) {
        (Spot::Number(knot), Scale::Knots { knots, .. }) => {
            now.combine(&[(Spot::Number(knot.clamp(knots[0], knots[knots.len() - 1])), 1.0)])
        }
        _ => find(old.node(node)).map(|node| (node, 1.0)).into_iter().collect(),
    };
    (0..old.fitted()).map(combination).collect()
}

impl Layout {
    /// Trades its knots for those of a single pass, which [follow](knots::follow) any `earlier` layout's, in terms of
    /// which the rows so far were summed. It keeps those of each column that are `fixed`.
    pub fn follow(&mut self, earlier: Option<&Self>, tallies: &[Tally], fixed: &[Vec<f64>]) {
        let mut in_lattices = vec![Vec::new(); tallies.len()];
        self.is_approximate = earlier.is_some_and(|earlier| earlier.is_approximate);
        // The lattices go first, since a curve must have all their knots.
        for (at, term) in self.terms.iter_mut().enumerate().rev() {
            let is_curve = term.axes.len() == 1;
            for (along, axis) in term.axes.iter_mut().enumerate() {
                let old = earlier.and_then(|earlier| earlier.terms.get(at)?.axes.get(along));
                if let Some(Axis { scale: cycle @ Scale::Cycle { .. }, .. }) = old {
                    axis.scale.clone_from(cycle);
                    axis.shares = vec![(axis.fitted() as f64).recip(); axis.fitted()];
                }
                let Scale::Knots { knots, .. } = &mut axis.scale else { continue };
                let (old, values) = (old.and_then(Axis::knots), tallies[axis.column].without(&axis.specials));
                let column = axis.column;
                let mut kept: Vec<f64> =
                    fixed[column].iter().copied().filter(|knot| knots.contains(knot)).collect();
                kept.extend(in_lattices[column].iter().filter(|_| is_curve));
                let (followed, has_split) = knots::follow(old.unwrap_or_default(), knots, &values, &kept);
                in_lattices[column].clone_from(&followed);
                *knots = followed;
                self.is_approximate |= has_split;
                axis.shares = vec![(axis.fitted() as f64).recip(); axis.fitted()];
            }
        }
        self.starts = super::layout::starts(&self.terms);
    }
}
