//! Cutting planes: the projection onto a set that is known only by the half-spaces that separate points from it.
//!
//! Each round projects onto the [`Pool`], a polytope around the set, and asks for planes that the result breaks.
//! While the pool is small that projection is exact, as in Kelley's method. A large pool makes it one step of
//! a [`Lagrangian`] instead. The pool carries over from one projection to the next.

mod lagrangian;
mod pool;

pub use self::lagrangian::{Lagrangian, Update};
pub use self::pool::{Plane, Pool, Separator};
use super::rounding::{FEASIBLE, NOISE};
use super::{Projection, Projector};
use crate::context::Context;
use crate::error::Result;
use crate::linalg::Preconditioner;
use crate::linalg::vector::{difference, distance, is_finite, max_abs};

/// A plane is kept if it is missed by this share of the point's largest coordinate.
const SLIGHT: f64 = 1e-11;
/// The most planes onto which each round projects exactly.
const SMALL: usize = 200;
const MOST_ROUNDS: usize = 10_000;
/// An estimate will do once a round moves the point by this share of its way from the last estimate.
const SETTLED: f64 = 0.1;

/// The miss of a plane that counts as none at `point`, which was computed from numbers as large as `reach`.
pub fn slight(point: &[f64], reach: f64) -> f64 {
    (SLIGHT * max_abs(point)).max(NOISE * reach)
}

#[derive(Default)]
pub struct Cuts {
    pool: Pool,
    /// Where the last projection or estimate ended.
    last: Vec<f64>,
}

impl Cuts {
    /// Replaces `point` with an estimate of its projection, or leaves it and returns false.
    pub fn track(
        &mut self,
        separator: &mut dyn Separator,
        point: &mut [f64],
        context: &mut Context,
    ) -> Result<bool> {
        let target = point.to_vec();
        let is_done = is_finite(point) && self.project(separator, point, true, context)? == Projection::Exact;
        if !is_done {
            point.copy_from_slice(&target);
        }
        Ok(is_done)
    }

    /// Replaces `point` with its projection. If an `estimate` will do, its error is a small share of the
    /// change since the last call, and it counts as exact.
    pub fn project(
        &mut self,
        separator: &mut dyn Separator,
        point: &mut [f64],
        estimate: bool,
        context: &mut Context,
    ) -> Result<Projection> {
        let target = point.to_vec();
        if self.last.is_empty() {
            self.last.clone_from(&target);
        }
        let share = if estimate { SETTLED } else { 0.0 };
        let (reach, mut may_penalise) = (max_abs(&target), true);
        for round in 0..MOST_ROUNDS {
            if context.check().is_err() {
                break;
            }
            if may_penalise && self.pool.planes.len() > SMALL {
                if round == 0 {
                    point.copy_from_slice(&self.last);
                }
                if self.penalise(separator, &target, point, share, context)? {
                    self.last.copy_from_slice(point);
                    return Ok(Projection::Exact);
                }
                // Exact rounds can prove that the set is empty.
                may_penalise = false;
                continue;
            }
            let before = point.to_vec();
            point.copy_from_slice(&target);
            match self.project_onto_pool(point, context) {
                Projection::Exact => {}
                // The planes' numbers mean nothing to the caller.
                Projection::Empty { .. } => return Ok(Projection::Empty { conflict: Vec::new() }),
                Projection::Inexact => break,
            }
            let slight = slight(point, reach);
            let found = self.pool.separate(separator, point, (slight, &|_| 1.0), context)?;
            let is_settled = round > 0 && distance(point, &before) < share * distance(point, &self.last);
            if is_settled || !found.is_new {
                self.last.copy_from_slice(point);
                let is_exact = is_settled || found.violation <= slight * (FEASIBLE / SLIGHT);
                return Ok(if is_exact { Projection::Exact } else { Projection::Inexact });
            }
        }
        Ok(Projection::Inexact)
    }

    fn project_onto_pool(&mut self, point: &mut [f64], context: &Context) -> Projection {
        if self.pool.planes.is_empty() {
            return Projection::Exact;
        }
        let (dim, mut projector) = (point.len(), Projector::new(self.pool.constraints(point.len())));
        let identity = Preconditioner::diagonal(&vec![1.0; dim]);
        let outcome =
            projector.project(&identity, point, &vec![0.0; dim], context).unwrap_or(Projection::Inexact);
        let is_exact = outcome == Projection::Exact;
        for (plane, &multiplier) in self.pool.planes.iter_mut().zip(projector.multipliers()) {
            plane.multiplier = if is_exact { multiplier.max(0.0) } else { 0.0 };
            plane.age(plane.multiplier > 0.0);
        }
        outcome
    }

    /// Takes `point` to the projection of `target` by the method of multipliers. Returns false if that stalls.
    fn penalise(
        &mut self,
        separator: &mut dyn Separator,
        target: &[f64],
        point: &mut [f64],
        share: f64,
        context: &mut Context,
    ) -> Result<bool> {
        let (mut lagrangian, mut error) = (Lagrangian::of_projection(point.to_vec()), f64::INFINITY);
        for _ in 0..MOST_ROUNDS {
            let slight = slight(point, max_abs(target));
            let found = self.pool.separate(separator, point, (slight, &|_| 1.0), context)?;
            let allowed = share * share * max_abs(difference(point, &self.last));
            if error.max(found.violation) <= slight.max(allowed) {
                return Ok(true);
            }
            if lagrangian.has_stalled() || found.violation.is_infinite() || context.check().is_err() {
                break;
            }
            match lagrangian.step((&mut self.pool, found.is_new), point, difference(point, target), context) {
                Ok(update) if is_finite(point) => error = update.map_or(f64::INFINITY, |update| update.error),
                _ => break,
            }
        }
        Ok(false)
    }
}
