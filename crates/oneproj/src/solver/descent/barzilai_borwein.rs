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

use super::evidence::{CHUNK, Evidence, Gaps};
use super::oracles::Oracles;
use crate::error::Result;
use crate::linalg::vector::{dot, norm};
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
/// A gradient this many times the steepest of the steps that stood is a barrier's.
const BARRIER: f64 = 100.0;
/// The fewest and the most steps without progress after which others should take over.
const PATIENCE: [u64; 2] = [64, 256];

pub struct BarzilaiBorwein {
    pub point: Vec<f64>,
    gradient: Vec<f64>,
    /// In turn `z`, `x'` and the point before.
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
    /// Whether a step was taken back from a barrier, such as a logarithm has at the edge of the set.
    pub has_met_barrier: bool,
}

impl BarzilaiBorwein {
    /// The first step from `point`, which has this `gradient`, is `reach` long.
    pub fn new(point: Vec<f64>, gradient: Vec<f64>, reach: f64) -> Self {
        let [next, next_gradient] = std::array::from_fn(|_| vec![0.0; point.len()]);
        Self {
            curvature: or_one(norm(&gradient) / reach),
            point,
            gradient,
            next,
            next_gradient,
            history: VecDeque::new(),
            size: reach,
            progress: Progress::default(),
            steps: 0,
            is_test: false,
            has_met_barrier: false,
        }
    }

    /// Whether the steps have stopped gaining, as they do at a kink, in noise or in a very narrow valley.
    pub fn is_idle(&self, termination: &Termination) -> bool {
        termination.idle_steps() >= (self.steps / 2).clamp(PATIENCE[0], PATIENCE[1])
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
        let steps = self.next.iter_mut().zip(&self.point).zip(&self.gradient);
        steps.for_each(|((next, at), slope)| *next = at - size * slope);
        let outcome = match self.is_test {
            true => oracles.project(&mut self.next, run)?,
            false => oracles.restore_plain(&mut self.next, self.steps, run)?,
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
            self.has_met_barrier |= !self.history.is_empty() && steepness > BARRIER * evidence.steepest;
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
        self.judge((is_exact, left.sqrt(), noise), oracles, evidence, termination, run)
    }

    /// `<s, s>`, `<s, d>` and `<d, d>`, and the squared lengths of `x'`, its gradient, its way from `start` and the
    /// residual. Memory is slow, so this is one pass.
    fn measure(&self, start: &[f64]) -> [f64; 7] {
        let (mut sums, mut scratch) = ([0.0; 7], [[0.0; CHUNK]; 4]);
        for first in (0..start.len()).step_by(CHUNK) {
            let count = CHUNK.min(start.len() - first);
            let [old, old_slope, new, slope, start] =
                [&self.point, &self.gradient, &self.next, &self.next_gradient, start]
                    .map(|vector| &vector[first..][..count]);
            let [step, change, way, left] = scratch.each_mut().map(|part| &mut part[..count]);
            for at in 0..count {
                (step[at], change[at]) = (new[at] - old[at], slope[at] - old_slope[at]);
                way[at] = new[at] - start[at];
                left[at] = residual(self.curvature, (&old[at], &old_slope[at]), (&new[at], &slope[at]));
            }
            let pairs: [(&[f64], &[f64]); 7] = [
                (step, step),
                (step, change),
                (change, change),
                (new, new),
                (slope, slope),
                (way, way),
                (left, left),
            ];
            sums.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum += dot(a, b));
        }
        sums
    }

    /// Acts on a step that stands, whose residual is `left` long and has this much `noise`.
    fn judge(
        &mut self,
        (is_exact, left, noise): (bool, f64, f64),
        oracles: &mut Oracles,
        evidence: &Evidence,
        termination: &mut Termination,
        run: &mut Run,
    ) -> Result<Outcome> {
        let (curvature, used, is_noise) = (self.stiffest(), self.history[0].0, left <= noise);
        let (old, new) = (self.next.iter().zip(&self.next_gradient), self.point.iter().zip(&self.gradient));
        let entries = old.zip(new).map(|(old, new)| residual(used, old, new));
        let measure = |value, count| {
            evidence.gaps((left, entries.clone().take(count)), (self.size, value), curvature, termination)
        };
        let is_near = |gaps: &Gaps| gaps.supported(is_noise) <= termination.aim();
        // The value only sets the gap's scale, so an old one serves until the end is near. The entries wait too.
        let (mut gaps, was_test) = (measure(self.progress.objective, 0), std::mem::take(&mut self.is_test));
        let is_due = self.progress.gap.is_none() || (self.steps >= 8 && self.steps.is_power_of_two());
        if is_due || was_test || is_noise || is_near(&gaps) {
            self.progress.objective = oracles.problem.value(&self.point, run)?;
            gaps = measure(self.progress.objective, usize::MAX);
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

/// One entry of the residual. `z` is rounded as it was in the step, so a slope too slight to move the point remains.
fn residual(curvature: f64, (old, old_slope): (&f64, &f64), (new, slope): (&f64, &f64)) -> f64 {
    slope + curvature * ((old - curvature.recip() * old_slope) - new)
}
