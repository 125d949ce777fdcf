//! Projected gradient steps of Barzilai and Borwein's length, for a projection that is exact or tracked.
//!
//! ```text
//! z = x - grad f(x) / L,   x' = project(z),   L' = <s, d> / <s, s>
//! ```
//!
//! `s` is the step `x' - x`, and `d` the change of the gradient along it. So `L` is the curvature within the face
//! that the steps are on, however much more there is across it. No gradient is asked for outside the set.
//!
//! As in Birgin, Martinez and Raydan's method, `f` may rise, though not above its last few values. The rise is at
//! most `<s, d> / 2 - L <s, s>` by the trapezoid rule, which needs no value. `grad f(x') + L (z - x')` is a residual
//! at every step, and a true one after an exact projection.

use std::collections::VecDeque;
use std::mem::swap;

use super::evidence::{Evidence, Gaps};
use super::oracles::Oracles;
use crate::error::Result;
use crate::linalg::vector::norm;
use crate::problem::or_one;
use crate::report::{Progress, Status};
use crate::run::{Outcome, Run};
use crate::solver::fista::ROUNDING;
use crate::solver::termination::Termination;

/// The steps whose values a new one is held against.
const MEMORY: usize = 10;
/// The share of `L <s, s>` by which it must be lower.
const SUFFICIENT: f64 = 1e-4;
/// The least and the most that `L` rises after a step is taken back. A barrier's curvature says little of that nearby.
const RETREAT: [f64; 2] = [2.0, 10.0];
/// The longest way to `z`, in sizes of the point. A projection's error grows with it.
const LONGEST: f64 = 1e4;
/// The same after a step that met no curvature, and how much longer than that step the next one is.
const LONGEST_FLAT: f64 = 8.0;
/// A step along which the gradient turns back by this cosine is no step of a convex function.
const CONCAVE: f64 = 1e-4;
/// The fewest steps without progress after which others should take over.
const PATIENCE: u64 = 64;

pub struct BarzilaiBorwein {
    pub point: Vec<f64>,
    gradient: Vec<f64>,
    /// In turn `z` and the residual.
    target: Vec<f64>,
    next: Vec<f64>,
    next_gradient: Vec<f64>,
    curvature: f64,
    /// For each of the last steps, its `L`, and how far `f` was then above its present value.
    history: VecDeque<(f64, f64)>,
    /// The point's distance from zero or from the start, whichever is greater.
    size: f64,
    pub progress: Progress,
    steps: u64,
    /// Whether the next step is to put a prediction to the test.
    is_test: bool,
}

impl BarzilaiBorwein {
    /// The first step from `point`, which has this `gradient`, is `reach` long.
    pub fn new(point: Vec<f64>, gradient: Vec<f64>, reach: f64) -> Self {
        let [target, next, next_gradient] = std::array::from_fn(|_| vec![0.0; point.len()]);
        Self {
            curvature: or_one(norm(&gradient) / reach),
            point,
            gradient,
            target,
            next,
            next_gradient,
            history: VecDeque::new(),
            size: reach,
            progress: Progress::default(),
            steps: 0,
            is_test: false,
        }
    }

    /// Whether the steps have stopped gaining, as they do at a kink, in noise or in a very narrow valley.
    pub fn is_idle(&self, termination: &Termination) -> bool {
        termination.idle_steps() >= PATIENCE.max(self.steps / 2)
    }

    /// The length of a gradient step under the largest of the last curvatures.
    pub fn stride(&self) -> f64 {
        norm(&self.gradient) / self.stiffest()
    }

    fn stiffest(&self) -> f64 {
        self.history.iter().map(|past| past.0).reduce(f64::max).unwrap_or(self.curvature)
    }

    pub fn step(
        &mut self,
        oracles: &mut Oracles,
        evidence: &mut Evidence,
        termination: &mut Termination,
        run: &mut Run,
    ) -> Result<Outcome> {
        self.steps += 1;
        let (curvature, size) = (self.curvature, self.curvature.recip());
        let steps = self.target.iter_mut().zip(&mut self.next).zip(&self.point).zip(&self.gradient);
        steps.for_each(|(((target, next), at), slope)| [*target, *next] = [at - size * slope; 2]);
        let outcome = match self.is_test {
            true => oracles.project(&mut self.next, run)?,
            false => oracles.restore(&mut self.next, self.steps, run)?,
        };
        if outcome != Outcome::Continue {
            return Ok(outcome);
        }
        oracles.gradient(&self.next, &mut self.next_gradient, run)?;

        let [step, cross, change, length, steepness, travelled, left] =
            self.measure(&oracles.incumbent.start);
        let (length, steepness) = (length.sqrt(), steepness.sqrt());
        let is_exact = oracles.incumbent.is_latest(&self.next);
        let is_resolved = step.sqrt() > ROUNDING * length;
        let is_concave =
            change.sqrt() > ROUNDING.sqrt() * steepness && -cross > CONCAVE * (step * change).sqrt();
        let is_undefined = !change.is_finite() || (is_concave && !is_exact);
        if is_undefined && !is_exact {
            oracles.confine();
        } else if is_undefined && !is_resolved {
            return Ok(run.give_up(Status::Diverged, "a gradient was not finite"));
        }
        let rise = 0.5 * cross - curvature * step;
        let allowed =
            self.history.iter().map(|past| past.1).fold(0.0, f64::max) - SUFFICIENT * curvature * step;
        if is_undefined || (is_resolved && rise > allowed) {
            self.curvature = (cross / step).abs().min(RETREAT[1] * curvature).max(RETREAT[0] * curvature);
            return Ok(Outcome::Continue);
        }

        if self.history.is_empty() {
            evidence.note(&self.gradient);
        }
        evidence.note(&self.next_gradient);
        swap(&mut self.point, &mut self.next);
        swap(&mut self.gradient, &mut self.next_gradient);
        self.history.truncate(MEMORY - 1);
        self.history.push_front((curvature, 0.0));
        self.history.iter_mut().for_each(|past| past.1 -= rise);
        self.size = length.max(travelled.sqrt());
        let least = steepness / or_one(self.size);
        if is_resolved && cross > ROUNDING * steepness * step.sqrt() {
            self.curvature = (cross / step).max(least / LONGEST);
        } else if is_resolved {
            self.curvature = or_one((curvature / LONGEST_FLAT).max(least / LONGEST_FLAT));
        }
        if self.steps.is_power_of_two() && oracles.escapes(&self.point, &self.next) {
            return Ok(Outcome::Stop(Status::Unbounded));
        }
        let noise = ROUNDING * (self.stiffest() * length).max(steepness);
        self.judge((is_exact, left.sqrt() <= noise), oracles, evidence, termination, run)
    }

    /// Turns `z` into the residual. Returns `<s, s>`, `<s, d>` and `<d, d>`, and the squared lengths of `x'`, its
    /// gradient, its way from `start` and the residual. Memory is slow, so this is one pass.
    fn measure(&mut self, start: &[f64]) -> [f64; 7] {
        let points = self.next.iter().zip(&self.point).zip(start);
        let (slopes, mut sums) = (self.next_gradient.iter().zip(&self.gradient), [0.0; 7]);
        for ((((&new, old), start), (&slope, old_slope)), residual) in
            points.zip(slopes).zip(&mut self.target)
        {
            let (step, change, way) = (new - old, slope - old_slope, new - start);
            let left = slope + self.curvature * (*residual - new);
            *residual = left;
            let terms = [
                step * step,
                step * change,
                change * change,
                new * new,
                slope * slope,
                way * way,
                left * left,
            ];
            sums = std::array::from_fn(|at| sums[at] + terms[at]);
        }
        sums
    }

    /// Acts on the residual of a step that stands.
    fn judge(
        &mut self,
        (is_exact, is_noise): (bool, bool),
        oracles: &mut Oracles,
        evidence: &Evidence,
        termination: &mut Termination,
        run: &mut Run,
    ) -> Result<Outcome> {
        let curvature = self.stiffest();
        let measure = |value| evidence.gaps(&self.target, (self.size, value), curvature, termination);
        let is_near = |gaps: &Gaps| gaps.supported(is_noise) <= termination.aim();
        // The value only sets the gap's scale, so an old one serves until the end is near.
        let (mut gaps, was_test) = (measure(self.progress.objective), std::mem::take(&mut self.is_test));
        let is_due = self.progress.gap.is_none() || (self.steps >= 8 && self.steps.is_power_of_two());
        if is_due || was_test || is_noise || is_near(&gaps) {
            self.progress.objective = oracles.problem.value(&self.point, run)?;
            gaps = measure(self.progress.objective);
            if is_exact {
                oracles.incumbent.offer(&self.point, self.progress.objective, false, run);
            }
        }
        let (value, is_near) = (self.progress.objective, is_near(&gaps));
        self.progress.gap = Some(gaps.predicted());
        termination.record(gaps.estimated);
        if !is_exact {
            self.is_test = is_near && !was_test;
            // A long step may raise the residual for a while, and a short one does not.
            self.curvature = if self.is_test { self.curvature.max(curvature) } else { self.curvature };
        } else if is_near || was_test {
            if gaps.test(value, termination) {
                oracles.incumbent.offer(&self.point, value, true, run);
                return Ok(Outcome::Stop(Status::Converged));
            }
            // The projection has shown the tracker what it missed. If that does not help, nothing will.
            if termination.tests > 1 {
                oracles.confine();
            }
        }
        Ok(Outcome::Continue)
    }
}
