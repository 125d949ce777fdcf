//! From the solver's point to effects that people can read. No step changes a training row's score but by rounding.
//!
//! A lattice hands its marginal means to its columns' own terms, and those hand their means to the
//! intercept. So each curve is the model averaged over the other columns, and has the shape that the model has. A
//! column with a base then hands over its effect there.

use oneproj::Transfer;

use super::axis::Combination;
use super::rule::{Kind, Rule};
use super::term::product;
use crate::wire::{Axis, Basis, Layout, Scale, Term};

/// Effects that differ by less than this share of the largest differ by the solver's rounding.
const TIED: f64 = 1e-12;

/// The terms with their effects, and the intercept. A rule that may speak of values beyond the range `keeps_tails`.
pub fn of(basis: &Basis, rules: &[Rule], keeps_tails: bool, mut point: Vec<f64>) -> (Vec<Term>, f64) {
    transfers(basis).iter().for_each(|transfer| transfer.apply(&mut point));
    let mut terms = basis.layout.terms.clone();
    terms.iter_mut().zip(&basis.layout.starts).for_each(|(term, &start)| fill(term, &point[start..]));
    for rule in rules.iter().filter(|rule| rule.kind == Kind::Direction) {
        level_ties(&mut terms[rule.column]);
    }
    (0..basis.columns.count())
        .filter(|_| !keeps_tails)
        .for_each(|column| level_tails(&mut terms, column, rules));
    let intercept = terms.iter_mut().fold(point[basis.dim - 1], |intercept, term| intercept + rebase(term));
    (terms, intercept)
}

/// Takes the effect at its base out of a term, and returns it.
fn rebase(term: &mut Term) -> f64 {
    let at_base = term.axes[0].base_spot().map_or(0.0, |spot| term.at(|_| spot));
    term.effects.iter_mut().for_each(|effect| *effect -= at_base);
    at_base
}

/// The handing over of means, in order.
pub fn transfers(Basis { layout, dim, .. }: &Basis) -> Vec<Transfer> {
    let (own, mut transfers) = (layout.axes().count(), Vec::new());
    for lattice in own..layout.terms.len() {
        layout.terms[lattice].axes.iter().for_each(|axis| transfers.extend(hand_over(layout, lattice, axis)));
    }
    for (axis, &start) in layout.axes().zip(&layout.starts) {
        let to = (start..start + axis.fitted()).map(|col| (col, -1.0)).chain([(dim - 1, 1.0)]).collect();
        transfers.push(Transfer { from: shifted(axis.average(), start), to });
    }
    transfers
}

fn shifted(combination: Combination, start: usize) -> Combination {
    combination.into_iter().map(|(index, share)| (start + index, share)).collect()
}

/// Moves the mean of a `lattice` at each node of its `coarse` axis into that column's own term.
fn hand_over(layout: &Layout, lattice: usize, coarse: &Axis) -> Vec<Transfer> {
    let (term, fine) = (&layout.terms[lattice], &layout.terms[coarse.column].axes[0]);
    let slice = |node: usize, across: fn(&Axis) -> Combination| {
        let along = |axis: &Axis| if axis.column == coarse.column { vec![(node, 1.0)] } else { across(axis) };
        shifted(product(&term.fitted_sizes(), term.axes.iter().map(along)), layout.starts[lattice])
    };
    let leave = |node| {
        let to = slice(node, |axis| (0..axis.fitted()).map(|node| (node, 1.0)).collect());
        Transfer {
            from: slice(node, Axis::average),
            to: to.into_iter().map(|(col, _)| (col, -1.0)).collect(),
        }
    };
    let mut transfers: Vec<Transfer> = (0..coarse.fitted()).map(leave).collect();
    for node in 0..fine.fitted() {
        for (source, share) in coarse.combine(&[(fine.spot(node), 1.0)]) {
            transfers[source].to.push((layout.starts[coarse.column] + node, share));
        }
    }
    transfers
}

/// A node that no training row reached gets the average of those that some did. An average of models that
/// obey the other columns' shapes and the bounds obeys them too.
fn fill(term: &mut Term, fitted: &[f64]) {
    let sizes = term.fitted_sizes();
    let effect = |index| {
        let along = |(axis, node): (&Axis, usize)| match node < axis.fitted() {
            true => vec![(node, 1.0)],
            // The average of a column's own term is zero by now.
            false if sizes.len() == 1 => Vec::new(),
            false => axis.average(),
        };
        let combination = product(&sizes, term.axes.iter().zip(term.nodes(index)).map(along));
        combination.iter().fold(0.0, |sum, &(index, coefficient)| sum + coefficient * fitted[index])
    };
    term.effects = (0..term.sizes().iter().product()).map(effect).collect();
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

/// Ends a convex or concave curve flat, like any other, where that keeps its shape. A straight tail that nothing calls for
/// would carry one far-out value to any height.
fn level_tails(terms: &mut [Term], column: usize, rules: &[Rule]) {
    let is_alone = terms.iter().filter(|term| term.axis(column).is_some()).count() == 1;
    let Term { axes, effects, .. } = &mut terms[column];
    let Axis { scale: Scale::Knots { knots, straight }, is_line: false, .. } = &mut axes[0] else { return };
    for (side, [end, inner]) in
        [[0, 1], [knots.len() - 1, knots.len().saturating_sub(2)]].into_iter().enumerate()
    {
        let allows = |rule: &Rule| match rule.kind {
            Kind::Direction => true,
            Kind::Slope => false,
            Kind::Bend => (rule.limits[0]..=rule.limits[1]).contains(&(effects[inner] - effects[end])),
        };
        straight[side] =
            straight[side] && !(is_alone && rules.iter().filter(|rule| rule.column == column).all(allows));
    }
}
