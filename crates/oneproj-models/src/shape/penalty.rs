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

/// The steps of a curve, which its tension is on. One over a long gap counts for less, or a skewed column could not
/// have a straight line.
pub fn steps(term: &Term) -> Option<Vec<Combination>> {
    let [Axis { scale: Scale::Knots { knots, .. }, .. }] = &term.axes[..] else { return None };
    let gaps = || knots.windows(2).map(|pair| pair[1] - pair[0]);
    let mut sorted: Vec<f64> = gaps().collect();
    sorted.sort_by(f64::total_cmp);
    let median = sorted.get(sorted.len() / 2)?;
    Some(gaps().enumerate().map(|(node, gap)| step(node, 1, (median / gap).min(1.0))).collect())
}

fn step(index: usize, stride: usize, weight: f64) -> Combination {
    vec![(index, -weight), (index + stride, weight)]
}

/// Twice the [`bend`] at a `node` whose effect has this `index`.
fn second_difference(axis: &Axis, node: usize, index: usize, stride: usize) -> Combination {
    bend(axis, node).map(|(other, value)| (index + other * stride - node * stride, 2.0 * value)).into()
}

/// The bends and steps of a curve, or the steps of ordered levels.
fn of_curve(axis: &Axis) -> Vec<Combination> {
    let (count, commonest) = (axis.count(), axis.commonest());
    let is_numeric = matches!(axis.scale, Scale::Knots { .. });
    let plain = if is_numeric { STEPS / count as f64 } else { 1.0 };
    let mut rows = vec![vec![(commonest, 1.0)]];
    let (total, mut below) = (axis.shares[..count].iter().sum::<f64>(), 0.0);
    for node in 1..count {
        // With fewer rows beyond it than half a knot's due, a step is in a thin tail, where a slope must die out.
        below += axis.shares[node - 1];
        let thinness = total / (2.0 * count as f64 * below.min(total - below).max(0.0));
        rows.push(step(node - 1, 1, (plain * thinness.max(1.0)).min(1.0)));
    }
    if is_numeric {
        rows.extend((2..count).map(|node| second_difference(axis, node - 1, node - 1, 1)));
    }
    // A missing value may differ from the commonest one as the two ends of the curve may differ.
    let across = plain / (count as f64).sqrt();
    rows.extend(axis.has_missing.then(|| step(commonest, count - commonest, across)));
    rows
}

/// The bends and steps along each numeric axis, the steps along each ordered one, and each effect itself. Plain
/// categories have only the last.
fn of_lattice(term: &Term) -> Vec<Combination> {
    let sizes = term.fitted_sizes();
    let step_of = |axis: &Axis| match axis.scale {
        Scale::Knots { .. } => (axis.count() as f64).recip(),
        Scale::Levels { .. } => 1.0,
    };
    let ordered = term.axes.iter().filter(|axis| axis.is_ordered());
    let own = ordered.map(|axis| step_of(axis) / axis.count() as f64).fold(1.0, f64::min);
    let mut rows = Vec::new();
    for index in 0..term.width() {
        rows.push(vec![(index, own)]);
        let mut stride = 1;
        for (axis, node) in term.axes.iter().zip(unravel(index, &sizes)).rev() {
            if axis.is_ordered() && node + 1 < axis.count() {
                rows.push(step(index, stride, step_of(axis)));
                if node > 0 && matches!(axis.scale, Scale::Knots { .. }) {
                    rows.push(second_difference(axis, node, index, stride));
                }
            }
            stride *= axis.fitted();
        }
    }
    rows
}
