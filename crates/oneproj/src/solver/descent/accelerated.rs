//! [`Fista`] on the exact gradients of a smooth objective.
//!
//! Momentum piles up errors, so these steps hand over to averaged ones when they stall at a kink,
//! or once the repair's errors rival the residual and have stopped falling.

use super::evidence::Evidence;
use super::oracles::Oracles;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, difference, distance, norm, scale};
use crate::problem::{Reached, or_one};
use crate::report::{Progress, Status};
use crate::run::{Outcome, Run};
use crate::solver::fista::{Fista, ROUNDING};
use crate::solver::termination::{PROGRESS, Termination};

/// The steps between two looks at the gap, each of which costs a value, an oracle and a repair.
pub const STEPS_PER_LOOK: u64 = 8;
/// The projections that may refute a prediction before the run gives up.
const MOST_TESTS: i32 = 3;
/// A jump of the gradient under this share of its largest is rounding, not a kink.
const KINKED: f64 = 1e-6;
/// The error of a repair, as a share of the move, that momentum can bear.
const BEARABLE: f64 = 0.2;

pub enum Turn {
    Done(Outcome),
    /// The steps are too rough for momentum. Averaged ones should go on, with this reach.
    Rough {
        reach: f64,
    },
    /// The objective is not defined where a repair left the point.
    Undefined,
}

pub struct Accelerated {
    pub fista: Fista,
    pub progress: Progress,
    steps: u64,
    /// The length of the first step, and the `L` under which steps have proved too long to project accurately.
    reach: f64,
    least_curvature: f64,
    /// The error of the repair when it was last unbearable.
    rough_error: f64,
    /// The point when the steps were last a power of two, and the shortest move that a look has seen since.
    landmark: Vec<f64>,
    shortest: f64,
    /// The most that `L` has risen to since then, and the peak before, at which an idle run holds it. A falling `L`
    /// keeps the stiff directions swinging, which would hide that the rest of the way is a ray.
    peak: f64,
    held: f64,
}

impl Accelerated {
    /// The first step from `point` is `reach` long.
    pub fn new(oracles: &mut Oracles, point: Vec<f64>, reach: f64, run: &mut Run) -> Result<Self> {
        let mut fista = Fista::new(point.clone(), 1.0);
        oracles.gradient(&point, &mut fista.next_gradient, run)?;
        fista.settle();
        fista.curvature = or_one(norm(&fista.gradient) / reach);
        Ok(Self {
            fista,
            progress: Progress::default(),
            steps: 0,
            reach,
            least_curvature: 0.0,
            rough_error: f64::INFINITY,
            landmark: point,
            shortest: f64::INFINITY,
            peak: 0.0,
            held: 0.0,
        })
    }

    pub fn step(
        &mut self,
        oracles: &mut Oracles,
        evidence: &mut Evidence,
        termination: &mut Termination,
        run: &mut Run,
    ) -> Result<Turn> {
        let (before, fista) = (self.fista.curvature, &mut self.fista);
        if self.steps > 0 {
            oracles.gradient(&fista.next, &mut fista.next_gradient, run)?;
            // A gradient that is not finite counts as an overflow for as long as the step can be shortened.
            if fista.advance().is_none() && !norm(&fista.next_gradient).is_finite() {
                if oracles.is_undefined_outside(&fista.next, run)? {
                    return Ok(Turn::Undefined);
                } else if distance(&fista.next, &fista.base) <= ROUNDING * norm(&fista.base) {
                    return Ok(Turn::Done(run.give_up(Status::Diverged, "a gradient was not finite")));
                }
            }
        }
        self.steps += 1;
        evidence.note(&fista.gradient);
        if fista.curvature > before {
            self.peak = self.peak.max(fista.curvature);
        }
        fista.curvature = fista.curvature.max(self.least_curvature).max(self.held);
        fista.descend(fista.curvature);
        let outcome = oracles.restore(&mut fista.next, self.steps, run)?;
        if outcome != Outcome::Continue {
            return Ok(Turn::Done(outcome));
        }
        let is_outside = fista.extrapolate(1.0) > 0.0;
        let is_due = self.steps.is_multiple_of(STEPS_PER_LOOK) && norm(&fista.next_gradient).is_finite();
        let turn = if is_due { self.look(oracles, evidence, termination, run)? } else { Turn::Done(outcome) };
        Ok(match turn {
            // Momentum may have carried the point out of the set.
            Turn::Done(Outcome::Continue) if is_outside && oracles.projects() => {
                Turn::Done(oracles.project(&mut self.fista.next, run)?)
            }
            turn => turn,
        })
    }

    /// The end of the gradient step from `y` for this `curvature`.
    fn target(&self, curvature: f64) -> Vec<f64> {
        let mut target = self.fista.base.clone();
        add_scaled(&mut target, -curvature.recip(), &self.fista.gradient);
        target
    }

    /// How far the last repair was from a projection: the larger of how far outside it left the point, and how
    /// differently it turns out when it is made again. A repair of any other point would spoil the set's warm start.
    fn repair_error(&self, oracles: &mut Oracles, run: &mut Run) -> Result<f64> {
        let cut = oracles.problem.oracle(&self.fista.point, run)?;
        let (outside, mut again) =
            (cut.value / cut.subgradient.squared_norm().sqrt(), self.target(self.fista.curvature));
        oracles.problem.repair(&mut again, run)?;
        Ok(distance(&again, &self.fista.point).max(outside))
    }

    /// Whether the gradient jumps between the landmark and the point. Bisection shrinks a smooth change
    /// with the length of the way, and a kink's stays far above that.
    fn has_crossed_kink(&self, oracles: &mut Oracles, evidence: &Evidence, run: &mut Run) -> Result<bool> {
        let mut evaluate = |point: Vec<f64>| {
            let mut gradient = vec![0.0; point.len()];
            oracles.gradient(&point, &mut gradient, run).map(|()| (point, gradient))
        };
        let mut ends = [evaluate(self.landmark.clone())?, evaluate(self.fista.point.clone())?];
        let least = (KINKED.sqrt() * distance(&ends[0].1, &ends[1].1)).max(KINKED * evidence.steepest);
        for _ in 0..-KINKED.log2() as usize {
            let middle =
                evaluate(ends[0].0.iter().zip(&ends[1].0).map(|(from, to)| from.midpoint(*to)).collect())?;
            let [before, after] = [0, 1].map(|end| distance(&middle.1, &ends[end].1));
            if before.max(after) <= least {
                return Ok(false);
            }
            ends[usize::from(before > after)] = middle;
        }
        Ok(true)
    }

    /// Predicts the gap, and decides how to go on.
    fn look(
        &mut self,
        oracles: &mut Oracles,
        evidence: &Evidence,
        termination: &mut Termination,
        run: &mut Run,
    ) -> Result<Turn> {
        let error = if oracles.is_rough() { self.repair_error(oracles, run)? } else { 0.0 };
        let Fista { point, base, gradient, curvature, .. } = &self.fista;
        if self.steps.is_power_of_two() && oracles.escapes(point, base) {
            return Ok(Turn::Done(Outcome::Stop(Status::Unbounded)));
        }
        let Oracles { problem, incumbent, .. } = oracles;
        let value = problem.value(point, run)?;
        if incumbent.is_latest(point) {
            incumbent.offer(point, value, false, run);
        }
        let (mut residual, size) =
            (difference(base, point), norm(point).max(distance(point, &incumbent.start)));
        let (moved, stride) = (norm(&residual), norm(gradient) / curvature);
        scale(&mut residual, *curvature);
        let gaps = evidence.gaps(
            (norm(&residual), residual.iter().copied()),
            (size, value),
            *curvature,
            termination,
        );
        self.progress = Progress { objective: value, gap: Some(gaps.predicted()), ..Progress::default() };
        termination.record(gaps.estimated);

        let rounding = ROUNDING * norm(point).max(stride);
        let (mut is_noise, mut is_idle) = (moved <= rounding, false);
        self.shortest = self.shortest.min(moved);
        if self.steps.is_power_of_two() {
            // A slope, however slight, adds its moves up. Noise and kinks send them back and forth.
            is_idle = termination.idle_steps() >= self.steps / 2;
            let looks = (self.steps / STEPS_PER_LOOK) as f64;
            is_noise |= is_idle && distance(point, &self.landmark) < looks * self.shortest;
        }

        let is_rough = error > (BEARABLE * moved).max(rounding);
        let blur = if is_rough { curvature * error * size / gaps.scale } else { 0.0 };
        let is_jammed = is_noise && curvature * moved.max(f64::EPSILON * size) > KINKED * evidence.steepest;
        // A repair that learns from step to step is worth waiting for.
        let is_unbearable = is_rough && error >= PROGRESS * std::mem::replace(&mut self.rough_error, error);
        // A residual can vanish because a kink has made the steps too short to add. One projection tells.
        let is_credible = !is_jammed || termination.tests == 0;
        let turn = if is_credible && gaps.supported(is_noise) + blur <= termination.aim() {
            Turn::Done(self.test(oracles, evidence, termination, size, run)?)
        } else if (is_jammed && !is_rough)
            || ((is_idle || is_unbearable) && self.has_crossed_kink(oracles, evidence, run)?)
        {
            // A kink has cut the steps short, so their length says nothing of the way left.
            Turn::Rough { reach: size }
        } else if is_unbearable {
            Turn::Rough { reach: stride }
        } else if is_noise && oracles.tracks() {
            // The noise may be the tracker's.
            oracles.confine();
            termination.reset();
            Turn::Done(Outcome::Continue)
        } else if is_noise && !is_rough {
            Turn::Done(run.stall())
        } else {
            Turn::Done(Outcome::Continue)
        };
        if is_rough {
            self.fista.restart();
        }
        if self.steps.is_power_of_two() {
            (self.landmark, self.shortest) = (self.fista.point.clone(), f64::INFINITY);
            (self.held, self.peak) = (if is_idle { self.peak } else { 0.0 }, 0.0);
        }
        Ok(turn)
    }

    /// Projects the end `z` of a step from `y`. `L (z - x)` is normal to the set at its projection `x`, so adding that
    /// to the gradient there gives a true residual, whatever the repairs did.
    fn test(
        &mut self,
        oracles: &mut Oracles,
        evidence: &Evidence,
        termination: &mut Termination,
        size: f64,
        run: &mut Run,
    ) -> Result<Outcome> {
        // A projection's error grows with the way, which a linear objective would make ever longer.
        self.least_curvature = norm(&self.fista.gradient) / size.max(self.reach);
        let curvature = self.fista.curvature.max(self.least_curvature);
        let target = self.target(curvature);
        let (mut point, mut residual) = (target.clone(), target.clone());
        match oracles.problem.project(&mut point, run)? {
            Reached::Nearest => {}
            Reached::Outside => return Ok(run.stall()),
            reached => return Ok(reached.outcome()),
        }
        let value = oracles.problem.value(&point, run)?;
        oracles.gradient(&point, &mut residual, run)?;
        add_scaled(&mut residual, curvature, &difference(&target, &point));
        let gaps = evidence.gaps(
            (norm(&residual), residual.iter().copied()),
            (size, value),
            self.fista.curvature,
            termination,
        );
        let is_optimal = gaps.test(value, termination);
        oracles.incumbent.offer(&point, value, is_optimal, run);
        Ok(match termination.tests {
            _ if is_optimal => Outcome::Stop(Status::Converged),
            ..MOST_TESTS => Outcome::Continue,
            _ => run.stall(),
        })
    }
}
