//! From the solver's point to effects that people can read. No step changes a score but by rounding.
//!
//! A lattice hands its marginal means to its columns' own terms, and those hand their means to the
//! intercept. So each curve is the model averaged over the other columns, and has the shape that the model has.

use super::rule::{Kind, Rule};
use super::term::product;
use crate::wire::{Axis, Layout, Term};

/// Effects that differ by less than this share of the largest differ by the solver's rounding.
const TIED: f64 = 1e-12;

/// The terms with their effects, and the intercept.
pub fn of(layout: &Layout, rules: &[Rule], point: &[f64]) -> (Vec<Term>, f64) {
    let mut terms = layout.terms.clone();
    terms.iter_mut().zip(&layout.starts).for_each(|(term, &start)| fill(term, &point[start..]));
    let (own, lattices) = terms.split_at_mut(layout.axes().count());
    for lattice in lattices {
        (0..lattice.axes.len()).for_each(|at| hand_over(lattice, at, own));
    }
    let mut intercept = point[point.len() - 1];
    for term in own.iter_mut() {
        let mean = term.contract(Axis::average);
        let axis = &term.axes[0];
        term.effects[..axis.fitted()].iter_mut().for_each(|effect| *effect -= mean);
        term.effects[axis.fitted()..].fill(0.0);
        intercept += mean;
    }
    for rule in rules.iter().filter(|rule| rule.kind == Kind::Direction) {
        level_ties(&mut own[rule.column]);
    }
    (terms, intercept)
}

/// A node that no training row reached gets the average of those that some did. An average of models that
/// obey the other columns' shapes and the bounds obeys them too.
fn fill(term: &mut Term, fitted: &[f64]) {
    let sizes = term.fitted_sizes();
    let effect = |index| {
        let along = |(axis, node): (&Axis, usize)| {
            if node < axis.fitted() { vec![(node, 1.0)] } else { axis.average() }
        };
        let combination = product(&sizes, term.axes.iter().zip(term.nodes(index)).map(along));
        combination.iter().map(|&(index, coefficient)| coefficient * fitted[index]).sum()
    };
    term.effects = (0..term.sizes().iter().product()).map(effect).collect();
}

/// Moves the lattice's mean at each node of its axis `at` into that column's own term.
fn hand_over(lattice: &mut Term, at: usize, own: &mut [Term]) {
    let coarse = lattice.axes[at].clone();
    let mean = |node| {
        lattice.contract(|axis| if axis.column == coarse.column { vec![(node, 1.0)] } else { axis.average() })
    };
    let means: Vec<f64> = (0..coarse.size()).map(mean).collect();
    for index in 0..lattice.effects.len() {
        let node = lattice.nodes(index)[at];
        lattice.effects[index] -= means[node];
    }
    let Term { axes, effects, .. } = &mut own[coarse.column];
    for (node, effect) in effects.iter_mut().enumerate() {
        let between = coarse.combine(&[(axes[0].spot(node), 1.0)]);
        *effect += between.iter().map(|&(node, weight)| weight * means[node]).sum::<f64>();
    }
}

/// Where a monotone curve is held flat, makes it flat to the last bit, as a tariff should be.
fn level_ties(term: &mut Term) {
    let effects = &mut term.effects[..term.axes[0].count()];
    let slight = TIED * effects.iter().fold(0.0, |most, effect| effect.abs().max(most));
    for node in 1..effects.len() {
        if (effects[node] - effects[node - 1]).abs() <= slight {
            effects[node] = effects[node - 1];
        }
    }
}
