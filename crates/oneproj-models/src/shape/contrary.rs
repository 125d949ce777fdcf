//! Shapes that the data run against.
//!
//! A shape binds almost everywhere on a column without any effect, too. A score test tells the two apart: the
//! multipliers are the slope of the mean loss along a curve that breaks the shape, and if the column had no effect,
//! that slope would have the variance of the rows' mean slope times the variance of the curve.

use oneproj::{Smoothness, Solution};

use super::constraints::Constraints;
use super::rule::Kind;
use crate::wire::{Axis, Classes, Layout, Shape};

/// The share of a shape's constraints that must bind.
const ALMOST_ALL: f64 = 0.8;
/// The standard errors that the slope must exceed. Noise does so once in 160 times.
const SIGNIFICANT: f64 = 2.5;
/// A difference of effects is nothing below this share of the standard error of the mean score.
const NEGLIGIBLE: f64 = 1e-3;

/// A warning for each such shape.
pub fn warnings(
    (layout, constraints): (&Layout, &Constraints),
    (shapes, Solution { point, multipliers, .. }): (&[Shape], &Solution),
    &Smoothness { noise, curvature, .. }: &Smoothness,
    classes: Option<&Classes>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for (at, (rule, shape)) in constraints.rules.iter().zip(shapes).enumerate() {
        let Some((&[from, _], &[_, to])) = shape.spans.first().zip(shape.spans.last()) else { continue };
        // The rows of a lattice imply one another, so most that bind have no multiplier.
        let binds = |&row: &usize| constraints.value(row, point).abs() <= NEGLIGIBLE * noise.sqrt();
        let binding = constraints.rows_of(at).filter(binds).count();
        if rule.kind == Kind::Slope || (binding as f64) < ALMOST_ALL * shape.constraints as f64 {
            continue;
        }
        let (axis, is_bend) = (&layout.terms[rule.column].axes[0], rule.kind == Kind::Bend);
        let mut direction = vec![0.0; point.len()];
        let start = layout.starts[rule.column];
        // A corner at the middle knot, or a ramp along all.
        for (node, height) in direction[start..][..axis.count()].iter_mut().enumerate() {
            *height = match is_bend {
                true => (axis.position(node) - axis.position(from.midpoint(to))).max(0.0),
                false => node.clamp(from, to) as f64,
            };
        }
        let slope: f64 =
            constraints.rows_of(at).map(|row| multipliers[row] * constraints.value(row, &direction)).sum();
        if slope.abs() > SIGNIFICANT * (noise * curvature * spread(axis, &direction[start..], is_bend)).sqrt()
        {
            let (text, left) = (&shape.text, if is_bend { "straight" } else { "flat" });
            let advice = match classes {
                Some(Classes { negative, positive, between }) if between.is_empty() => format!(
                    ". Shapes speak of the chance of \"{positive}\"; to make \"{negative}\" the event, put it last in \
                     --class-order (class_order in Python)"
                ),
                Some(_) => ". Shapes speak of the later classes; to turn them round, reverse --class-order (class_order in Python)".into(),
                None => String::new(),
            };
            warnings.push(format!(
                "\"{text}\" binds almost everywhere and leaves the effect {left}: the data run the other way{advice}"
            ));
        }
    }
    warnings
}

/// The variance of `curve` over the training rows, about its mean or `about_line`.
fn spread(axis: &Axis, curve: &[f64], about_line: bool) -> f64 {
    let sum =
        |of: &dyn Fn(usize) -> f64| (0..axis.count()).map(|node| axis.shares[node] * of(node)).sum::<f64>();
    let mean = |of: &dyn Fn(usize) -> f64| sum(of) / sum(&|_| 1.0);
    let (middle, level) = (mean(&|node| axis.position(node)), mean(&|node| curve[node]));
    let (x, y) = (|node| axis.position(node) - middle, |node: usize| curve[node] - level);
    let tilt = if about_line { sum(&|node| x(node) * y(node)) / sum(&|node| x(node).powi(2)) } else { 0.0 };
    sum(&|node| (y(node) - tilt * x(node)).powi(2))
}
