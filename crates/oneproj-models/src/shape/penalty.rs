//! What makes a term smooth: rows `P`, for the penalty `smoothness |P effects|^2 / 2`.
//!
//! Every `P` has full rank, so a strong penalty shrinks its term to nothing, and separable classes or a
//! level without claims still have a finite fit.

use super::axis::Combination;
use super::term::unravel;
use crate::wire::{Axis, Scale, Term};

/// The weight of a curve's steps beside its bends, times its knots. At this size a straight line is the
/// last thing to be shrunk, some 400 times later than the gentlest bend.
const STEPS: f64 = 0.3;

pub fn rows(term: &Term) -> Vec<Combination> {
    match &term.axes[..] {
        [axis] if axis.is_ordered() => of_curve(axis),
        _ => of_lattice(term),
    }
}

/// The intercept can stand in for a constant in any term. This row settles that, and costs the fit nothing.
pub fn pin(term: &Term) -> Combination {
    vec![(term.axes.iter().fold(0, |index, axis| index * axis.fitted() + axis.commonest()), 1.0)]
}

/// The chord through a knot's neighbours, less the effect at the knot: zero on a line, and positive where convex.
pub fn bend(axis: &Axis, node: usize) -> [(usize, f64); 3] {
    let [before, here, after] = [node - 1, node, node + 1].map(|node| axis.position(node));
    [
        (node - 1, (after - here) / (after - before)),
        (node, -1.0),
        (node + 1, (here - before) / (after - before)),
    ]
}

/// The bends and steps of a curve, or the steps of ordered levels.
fn of_curve(axis: &Axis) -> Vec<Combination> {
    let (count, commonest) = (axis.count(), axis.commonest());
    let is_numeric = matches!(axis.scale, Scale::Knots { .. });
    let step = if is_numeric { STEPS / count as f64 } else { 1.0 };
    let mut rows = vec![vec![(commonest, 1.0)]];
    rows.extend((1..count).map(|node| vec![(node - 1, -step), (node, step)]));
    if is_numeric {
        rows.extend(
            (2..count).map(|node| bend(axis, node - 1).map(|(node, value)| (node, 2.0 * value)).into()),
        );
    }
    // A missing value may differ from the commonest one as the two ends of the curve may differ.
    let across = step / (count as f64).sqrt();
    rows.extend(axis.has_missing.then(|| vec![(commonest, -across), (count, across)]));
    rows
}

/// The steps along each ordered axis, and each effect itself. Plain categories have only the latter.
fn of_lattice(term: &Term) -> Vec<Combination> {
    let sizes = term.fitted_sizes();
    let longest = term.axes.iter().filter(|axis| axis.is_ordered()).map(Axis::count).fold(1, usize::max);
    let mut rows = Vec::new();
    for index in 0..term.width() {
        rows.push(vec![(index, (longest as f64).recip())]);
        let mut stride = 1;
        for (axis, node) in term.axes.iter().zip(unravel(index, &sizes)).rev() {
            if axis.is_ordered() && node + 1 < axis.count() {
                rows.push(vec![(index, -1.0), (index + stride, 1.0)]);
            }
            stride *= axis.fitted();
        }
    }
    rows
}
