//! What makes a term smooth: rows `P`, for the penalty `smoothness |P effects|^2 / 2`.
//!
//! Every `P` has full rank, so a strong penalty shrinks its term to nothing, and separable classes or a
//! level without claims still have a finite fit.

use super::axis::{Combination, collected};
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
    let earlier = node.checked_sub(1).unwrap_or(axis.count() - 1);
    let (behind, ahead) = (length(axis, earlier), length(axis, node));
    // A cycle's first knot has its last behind it.
    let whole = if node > 0 { axis.position(node + 1) - axis.position(earlier) } else { behind + ahead };
    [(earlier, ahead / whole), (node, -1.0), (axis.after(node), behind / whole)]
}

fn length(axis: &Axis, segment: usize) -> f64 {
    axis.position(segment + 1) - axis.position(segment)
}

/// The steps of a curve, which its tension is on. One over a long gap counts for less, or a skewed column could not
/// have a straight line.
pub fn steps(term: &Term) -> Option<Vec<Combination>> {
    let [axis] = &term.axes[..] else { return None };
    axis.knots().filter(|_| !axis.is_line)?;
    let gaps = || (0..axis.segments()).map(|segment| length(axis, segment));
    let mut sorted: Vec<f64> = gaps().collect();
    sorted.sort_by(f64::total_cmp);
    let median = sorted.get(sorted.len() / 2)?;
    Some(
        gaps().enumerate().map(|(node, gap)| step(node, axis.after(node), (median / gap).min(1.0))).collect(),
    )
}

fn step(one: usize, other: usize, weight: f64) -> Combination {
    vec![(one.min(other), -weight), (one.max(other), weight)]
}

/// Whether there are knots on both sides of a node.
pub fn bends(axis: &Axis, node: usize) -> bool {
    axis.knots().is_some() && node < axis.segments() && (node > 0 || is_cycle(axis))
}

fn is_cycle(axis: &Axis) -> bool {
    matches!(axis.scale, Scale::Cycle { .. })
}

/// Twice the [`bend`] at a `node` whose effect has this `index`.
fn second_difference(axis: &Axis, node: usize, index: usize, stride: usize) -> Combination {
    collected(
        bend(axis, node).map(|(other, value)| (index + other * stride - node * stride, 2.0 * value)).into(),
    )
}

/// The bends and steps of a curve, or the steps of bins or ordered levels.
fn of_curve(axis: &Axis) -> Vec<Combination> {
    let (count, commonest) = (axis.count(), axis.commonest());
    let plain = if axis.knots().is_some() { STEPS / count as f64 } else { 1.0 };
    let mut rows = vec![vec![(commonest, 1.0)]];
    let (total, mut below) = (axis.shares[..count].iter().sum::<f64>(), 0.0);
    for node in 0..axis.segments() {
        // With fewer rows beyond it than half a knot's due, a step is in a thin tail, where a slope must die out.
        below += axis.shares[node];
        let thinness = total / (2.0 * count as f64 * below.min(total - below).max(0.0));
        let has_tails = !is_cycle(axis) && !axis.is_line;
        rows.push(step(
            node,
            axis.after(node),
            if has_tails { (plain * thinness.max(1.0)).min(1.0) } else { plain },
        ));
    }
    rows.extend(
        (0..count).filter(|&node| bends(axis, node)).map(|node| second_difference(axis, node, node, 1)),
    );
    // A code or a missing value may differ from the commonest one as the two ends of the curve may differ.
    let across = plain / (count as f64).sqrt();
    rows.extend((count..axis.fitted()).map(|node| step(commonest, node, across)));
    rows
}

/// The bends and steps along each numeric axis, the steps along each ordered one, and each effect itself. Plain
/// categories have only the last.
fn of_lattice(term: &Term) -> Vec<Combination> {
    let sizes = term.fitted_sizes();
    let step_of = |axis: &Axis| axis.knots().map_or(1.0, |knots| (knots.len() as f64).recip());
    let ordered = term.axes.iter().filter(|axis| axis.is_ordered());
    let own = ordered.map(|axis| step_of(axis) / axis.count() as f64).fold(1.0, f64::min);
    let mut rows = Vec::new();
    for index in 0..term.width() {
        rows.push(vec![(index, own)]);
        let mut stride = 1;
        for (axis, node) in term.axes.iter().zip(unravel(index, &sizes)).rev() {
            if axis.is_ordered() && node < axis.segments() {
                rows.push(step(index, index + axis.after(node) * stride - node * stride, step_of(axis)));
                if bends(axis, node) {
                    rows.push(second_difference(axis, node, index, stride));
                }
            }
            stride *= axis.fitted();
        }
    }
    rows
}
