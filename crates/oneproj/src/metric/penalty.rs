//! The penalty for given tuples, chosen by the loss on tuples about rows that a trial never saw.
//!
//! The trials take a few steps each and ignore the cone, so they project nothing.
//!
//! Hard negatives were picked for being near under the prior. Any metric that undoes the prior does better on them,
//! held out or not, and worse on classes that it never saw. Under those the penalty stays at its strongest.

use super::{Distances, Tuples};
use crate::context::Context;
use crate::error::Result;
use crate::glm::family::Loss;
use crate::linalg::Matrix;
use crate::linalg::vector::dot;
use crate::solver::matrix::unconstrained;

/// The first penalty, times the number of rows in the tuples. Each trial divides it by `RATIO`.
const STRONGEST: f64 = 64.0;
const RATIO: f64 = 8.0;
const TRIALS: i32 = 5;
const STEPS: u64 = 12;
/// The share of the rows that is held out.
const HELD_OUT: f64 = 0.15;
/// A weaker penalty takes longer to solve for, so it must cut the held-out loss by this share.
const WORTHWHILE: f64 = 0.02;
/// Fewer held-out tuples than this say too little, and the strongest penalty stays.
const FEWEST: usize = 10;
/// Negatives are hard if their mean squared distance is under this share of that between any two rows.
const HARD: f64 = 0.8;

/// The `l2` for `tuples` of `points`, which are in a calibrated frame, under the identity as the prior.
/// The trials end early once `has_time` returns false.
pub fn choose_l2(
    points: &Matrix,
    tuples: &Tuples,
    context: &mut Context,
    has_time: &mut dyn FnMut() -> bool,
) -> Result<f64> {
    let strongest = STRONGEST / tuples.used_rows().len() as f64;
    if are_hard(points, tuples) {
        return Ok(strongest);
    }
    let is_held_out: Vec<_> = (0..points.rows()).map(|_| context.uniform() < HELD_OUT).collect();
    let Some((fitted, held_out)) = tuples.split(&is_held_out).filter(|parts| parts.1.count() >= FEWEST)
    else {
        return Ok(strongest);
    };
    let mut best = (f64::INFINITY, strongest);
    for l2 in (0..TRIALS).map(|trial| strongest / RATIO.powi(trial)) {
        let mut objective =
            Distances::new(points, &fitted, Loss::Logistic, l2, context)?.with_identity_prior();
        let Some(point) = unconstrained(&mut objective, STEPS, context, has_time) else { break };
        match objective.loss_on(points, &held_out, &point, context) {
            loss if loss < (1.0 - WORTHWHILE) * best.0 => best = (loss, l2),
            _ => break,
        }
    }
    Ok(best.1)
}

/// Whether the rows that should be far lie nearer than chance would put them, and more like those that should be near.
fn are_hard(points: &Matrix, tuples: &Tuples) -> bool {
    let (rows, mut mean, mut squares) = (tuples.used_rows(), vec![0.0; points.cols()], 0.0);
    let share = (rows.len() as f64).recip();
    for row in rows.into_iter().map(|row| points.row(row)) {
        row.add_to(share, &mut mean);
        squares += share * dot(row.values, row.values);
    }
    let ([near, far], any) = (tuples.mean_distances(points), 2.0 * (squares - dot(&mean, &mean)));
    far < (HARD * any).min(near.midpoint(any))
}
