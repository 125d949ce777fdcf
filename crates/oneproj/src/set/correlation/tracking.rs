//! The projection, by the cone's tracked one and a few steps on the dual.
//!
//! The nearest correlation matrix to `Z` is the cone's projection of `Z + Y`, for the multipliers `Y` that leave
//! the held entries right. Their miss is the dual's gradient, and Barzilai and Borwein's steps follow it from the
//! last `Y`, until it is small beside the change of the answer.

use super::Correlation;
use super::pattern::stretch;
use crate::context::Context;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, distance, dot, norm, scale};
use crate::set::ROUNDING;
use crate::set::psd::symmetrise;

/// The steps that cost about as much as a projection.
const MOST_STEPS: usize = 24;
/// The error that may be left, as a share of the answer's change.
const AIM: f64 = 0.05;
/// The most that a step may grow over the one before.
const GROWTH: f64 = 10.0;

impl Correlation {
    /// Rescales the last target's push, and its multipliers, to be as near as they can to those of `target`.
    /// Both are in proportion to the size of a gradient step.
    pub(super) fn rescale_last(&mut self, target: &[f64]) {
        let (last, multipliers) = &mut self.last;
        if self.answer.len() != last.len() || multipliers.is_empty() {
            return;
        }
        let push = difference(&self.answer, last);
        let factor = (dot(&self.answer, &push) - dot(target, &push)) / dot(&push, &push);
        if factor.is_normal() && factor > 0.0 {
            add_scaled(last, 1.0 - factor, &push);
            scale(multipliers, factor);
        }
    }

    pub(super) fn follow(&mut self, point: &mut [f64], context: &mut Context) -> Result<bool> {
        let side = self.side;
        symmetrise(point, side);
        self.hold(point);
        self.rescale_last(point);
        let pattern = self.pattern();
        let mut multipliers = self.last.1.clone();
        multipliers.resize(pattern.entries.len(), 0.0);
        let (mut trial, mut last_miss) = (point.to_vec(), Vec::new());
        for _ in 0..MOST_STEPS {
            trial.copy_from_slice(point);
            for (row, col, value) in pattern.values(&multipliers) {
                trial[row * side + col] += value;
                trial[col * side + row] = trial[row * side + col];
            }
            if !self.cone.track_side(&mut trial, false, context)? {
                return Ok(false);
            }
            let off = |&(row, col): &(usize, usize)| {
                stretch(row, col) * (trial[row * side + col] - point[row * side + col])
            };
            let miss: Vec<_> = pattern.entries.iter().map(off).collect();
            if !last_miss.is_empty() {
                let fall = 1.0 - dot(&miss, &last_miss) / dot(&last_miss, &last_miss);
                self.dual_step = (self.dual_step / fall.max(GROWTH.recip())).clamp(1.0, (side * side) as f64);
            }
            let change = if self.answer.is_empty() { norm(&trial) } else { distance(&trial, &self.answer) };
            if norm(&miss) <= (AIM * change / self.dual_step.sqrt()).max(ROUNDING * norm(point)) {
                self.hold(&mut trial);
                self.last = (point.to_vec(), multipliers);
                point.copy_from_slice(&trial);
                self.answer = trial;
                return Ok(true);
            }
            add_scaled(&mut multipliers, -self.dual_step, &miss);
            last_miss = miss;
        }
        self.cone.give_up_tracking();
        Ok(false)
    }
}
