//! The projection onto a set with a smooth boundary, by steps along that boundary.
//!
//! This is sequential quadratic programming. A step returns to the tangent plane, and moves within it towards the
//! target, under an L-BFGS model of `I + multiplier * curvature`. A trust radius keeps it from going round a bend.
//! It ends where the way to the target is normal to the set, which proves the projection for any convex set.

use std::collections::VecDeque;

use super::ROUNDING;
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, distance, dot, norm, scale};

/// The steps that the model remembers, and those that may pass without halving the residual.
const MEMORY: usize = 10;
const PATIENCE: usize = 60;
/// A step is taken back if it strays from the boundary by this share of its length, or turns the normal to this cosine.
const STRAY: f64 = 0.25;
const TURN: f64 = 0.7;
/// The error of an estimate, as a share of its way from the last one.
const NEAR: f64 = 1e-2;
/// The residual, as a share of the way to the target, under which a step that is rounding ends the search.
const ALIGNED: f64 = 1e-10;

/// The signed distance from a point's cutting plane, and that plane's unit normal, if it has one.
type Linearise<'a> = &'a mut dyn FnMut(&[f64], &mut Context) -> Result<Option<(f64, Vec<f64>)>>;

/// The projection of `target`, searched for from `at`. `None` if the steps do not find it.
/// An estimate need only be near, compared with its way from the `last` one.
pub fn slide(
    linearise: Linearise,
    target: &[f64],
    mut at: Vec<f64>,
    last: Option<&[f64]>,
    context: &mut Context,
) -> Result<Option<Vec<f64>>> {
    let Some((mut excess, mut normal)) = linearise(&at, context)? else { return Ok(None) };
    let (mut secants, mut radius, mut least, mut idle) = (Secants::new(), f64::INFINITY, f64::INFINITY, 0);
    while idle < PATIENCE && context.check().is_ok() {
        let mut step = difference(target, &at);
        // Twice, since a far target leaves its rounding along the normal.
        let multiplier = flatten(&mut step, &normal) + flatten(&mut step, &normal);
        let (residual, rounding) = (norm(&step), ROUNDING * norm(&at));
        solve(&secants, &mut step);
        flatten(&mut step, &normal);
        let wanted = norm(&step);

        let allowed = last.map_or(0.0, |last| NEAR * distance(&at, last)).max(rounding);
        let is_aligned = residual <= allowed + ROUNDING * multiplier.abs()
            || (residual <= ALIGNED * multiplier && wanted <= rounding);
        if is_aligned && excess.abs() <= allowed && multiplier + excess >= -allowed {
            add_scaled(&mut at, -excess, &normal);
            return Ok(Some(at));
        }
        let error = residual + excess.abs();
        (least, idle) = if error < 0.5 * least { (error, 0) } else { (least, idle + 1) };

        // A point that is far off the boundary goes back to it first.
        let length = if excess.abs() > 0.5 * radius { 0.0 } else { wanted.min(radius) };
        scale(&mut step, if length > 0.0 { length / wanted } else { 0.0 });
        add_scaled(&mut step, -excess, &normal);
        let mut next = at.clone();
        add_scaled(&mut next, 1.0, &step);
        let stands = |(there, turned): &(f64, Vec<f64>)| {
            length <= rounding
                || (there.abs() <= excess.abs() + STRAY * length + rounding && dot(turned, &normal) >= TURN)
        };
        let Some((there, turned)) = linearise(&next, context)?.filter(stands) else {
            radius = 0.25 * length;
            continue;
        };
        // A step that is mostly across the boundary says little of its curvature.
        if length > excess.abs() {
            let mut change = step.clone();
            add_scaled(&mut change, multiplier.abs(), &difference(&turned, &normal));
            if dot(&step, &change) > 0.0 {
                secants.truncate(MEMORY - 1);
                secants.push_front([step, change]);
            }
            radius = radius.max(2.0 * length);
        }
        (at, excess, normal) = (next, there, turned);
    }
    Ok(None)
}

/// Removes the part of `vector` along the unit `normal`, and returns it.
fn flatten(vector: &mut [f64], normal: &[f64]) -> f64 {
    let along = dot(normal, vector);
    add_scaled(vector, -along, normal);
    along
}

/// Steps, and the change of the Lagrangian's gradient along each. The newest comes first.
type Secants = VecDeque<[Vec<f64>; 2]>;

/// Divides `vector` by the model, in L-BFGS's two loops.
fn solve(secants: &Secants, vector: &mut [f64]) {
    let mut shares = Vec::new();
    for [step, change] in secants {
        let share = dot(step, vector) / dot(step, change);
        add_scaled(vector, -share, change);
        shares.push(share);
    }
    if let Some([step, change]) = secants.front() {
        scale(vector, dot(step, change) / dot(change, change));
    }
    for ([step, change], share) in secants.iter().zip(shares).rev() {
        let excess = share - dot(change, vector) / dot(step, change);
        add_scaled(vector, excess, step);
    }
}
