//! Steps for exact gradients of a smooth objective: Nesterov's, restarted when they turn uphill.
//!
//! ```text
//! z = y - grad f(y) / H,   x' = restore(z),   y' = x' + momentum (x' - x)
//! ```
//!
//! `H` follows the curvature between successive gradients. `H (y - x')` is the *residual*: what is
//! left of the gradient once the set has pushed back. Momentum also piles up errors, so these steps
//! hand over to averaged ones when they meet a kink, or once the repair's errors rival the residual
//! and have stopped falling.

use super::evidence::Evidence;
use super::gradients::Gradients;
use super::{Restore, give_up};
use crate::error::Result;
use crate::linalg::vector::{add_scaled, distance, norm};
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Outcome, Run};
use crate::settings::Settings;
use crate::solver::incumbent::Incumbent;

/// The steps between two looks at the gap, each of which costs a value, an oracle and a repair.
const STEPS_PER_LOOK: u64 = 8;
/// How `H` falls in a step that meets less curvature: fast until it first meets more, then gently.
const FIRST_RELAXATION: f64 = 0.7;
const RELAXATION: f64 = 0.98;
/// A step that meets this many times the curvature that it allowed for is taken again, so much shorter.
const OVERSHOOT: f64 = 4.0;
/// The share of the tolerance that the steps aim for. The rest is for the projection to spend.
const AIM: f64 = 0.1;
/// The projections that may refute a claim before the run gives up.
const MOST_MISSES: i32 = 3;
/// A step shorter than this share of the point has stalled.
const STALLED: f64 = 1e-13;
/// A stall with more than this share of the largest gradient left is a kink's doing, not rounding's.
const KINKED: f64 = 1e-6;
/// The error of a repair, as a share of the move, that momentum can bear.
const BEARABLE: f64 = 0.2;

/// The share of an unbearable error that may be left at the next look.
const LEARNING: f64 = 0.5;

/// The steps after which a gap that has not halved since half as many is checked for a kink.
const FIRST_SUSPICION: u64 = 64;
/// A kink keeps this share of a gradient's change through so many halvings of the move. A smooth bend keeps a millionth.
const JUMP: f64 = 1e-2;
const HALVINGS: usize = 20;

pub enum Turn {
    Continue,
    Stop(Status),
    /// The gap seems small enough to be worth a projection.
    Check,
    /// The steps are too rough for momentum. Averaged ones should go on, with this reach.
    Rough {
        reach: f64,
    },
}

pub struct Accelerated {
    evidence: Evidence,
    /// `x`, the `z` that it was restored from, and the `y` that the next step starts from.
    point: Vec<f64>,
    target: Vec<f64>,
    ahead: Vec<f64>,
    /// The `y` that the last step started from, and its gradient.
    base: Vec<f64>,
    gradient: Vec<f64>,
    spare: Vec<f64>,
    /// `H`.
    curvature: f64,
    relaxation: f64,
    steps: u64,
    steps_since_restart: f64,
    /// The error of the repair when it was last unbearable.
    rough_error: f64,
    /// The gap when the steps were last a power of two, and whether it had failed to fall.
    landmark_gap: f64,
    suspects_kink: bool,
    pub lower_bound: Option<f64>,
    misses: i32,
    progress: Progress,
}

impl Accelerated {
    pub fn new(
        problem: &mut Problem,
        run: &mut Run,
        gradients: &Gradients,
        settings: &Settings,
        start: &[f64],
        point: Vec<f64>,
        reach: f64,
    ) -> Result<Self> {
        let [target, ahead, base, mut gradient, spare] = std::array::from_fn(|_| point.clone());
        gradients.write(problem, &point, &mut gradient, run)?;
        Ok(Self {
            evidence: Evidence::new(problem, run, settings, start)?,
            curvature: Some(norm(&gradient) / reach).filter(|curvature| curvature.is_normal()).unwrap_or(1.0),
            point,
            target,
            ahead,
            base,
            gradient,
            spare,
            relaxation: FIRST_RELAXATION,
            steps: 0,
            steps_since_restart: 0.0,
            rough_error: f64::INFINITY,
            landmark_gap: f64::INFINITY,
            suspects_kink: false,
            lower_bound: None,
            misses: 0,
            progress: Progress::default(),
        })
    }

    pub fn point(&self) -> &[f64] {
        &self.point
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn step(
        &mut self,
        problem: &mut Problem,
        run: &mut Run,
        gradients: &Gradients,
        restore: Restore,
    ) -> Result<Turn> {
        if self.steps > 0 {
            gradients.write(problem, &self.ahead, &mut self.spare, run)?;
            if self.suspects_kink && self.spare != self.gradient {
                self.suspects_kink = false;
                if self.has_crossed_kink(problem, run, gradients)? {
                    // The kink has cut the steps short, so their length says nothing of the way left.
                    return Ok(Turn::Rough { reach: self.evidence.size(&self.point) });
                }
            }
            self.move_base();
        }
        self.steps += 1;
        self.evidence.notice(&self.gradient);
        self.target.copy_from_slice(&self.base);
        add_scaled(&mut self.target, -1.0 / self.curvature, &self.gradient);
        self.spare.copy_from_slice(&self.target);
        if let Outcome::Stop(status) = restore.apply(problem, run, &mut self.spare, self.steps)? {
            return Ok(Turn::Stop(status));
        }

        let moves = self.base.iter().zip(&self.spare).zip(&self.point);
        let is_uphill = moves.map(|((base, new), old)| (base - new) * (new - old)).sum::<f64>() > 0.0;
        self.steps_since_restart = if is_uphill { 0.0 } else { self.steps_since_restart };
        let momentum = self.steps_since_restart / (self.steps_since_restart + 3.0);
        self.steps_since_restart += 1.0;
        for ((ahead, new), old) in self.ahead.iter_mut().zip(&self.spare).zip(&self.point) {
            *ahead = new + momentum * (new - old);
        }
        std::mem::swap(&mut self.point, &mut self.spare);
        if self.steps.is_multiple_of(STEPS_PER_LOOK) {
            self.look(problem, run, restore)
        } else {
            Ok(Turn::Continue)
        }
    }

    /// The curvature between the base and the point ahead, whose gradient is in `spare`. It is
    /// `|dg|^2 / <dg, dy>`, which a long move in a flat direction does not dilute.
    fn curvature_met(&self) -> f64 {
        let (moved, change) = (distance(&self.ahead, &self.base), distance(&self.spare, &self.gradient));
        if moved <= STALLED * norm(&self.base) {
            return self.curvature;
        }
        let ends = self.spare.iter().zip(&self.gradient).zip(self.ahead.iter().zip(&self.base));
        let bend: f64 = ends.map(|((new, old), (to, from))| (new - old) * (to - from)).sum();
        let is_above_rounding = bend > 0.0 && change > STALLED * norm(&self.gradient);
        if is_above_rounding { change * (change / bend) } else { change / moved }
    }

    /// Whether the gradient jumps between the base and the point ahead. Momentum can circle a kink for ever.
    fn has_crossed_kink(&self, problem: &mut Problem, run: &mut Run, gradients: &Gradients) -> Result<bool> {
        let least = (JUMP * distance(&self.spare, &self.gradient)).max(KINKED * self.evidence.steepest());
        let mut ends = [(self.base.clone(), self.gradient.clone()), (self.ahead.clone(), self.spare.clone())];
        for _ in 0..HALVINGS {
            let middle: Vec<_> =
                ends[0].0.iter().zip(&ends[1].0).map(|(from, to)| from.midpoint(*to)).collect();
            let mut gradient = vec![0.0; middle.len()];
            gradients.write(problem, &middle, &mut gradient, run)?;
            let [before, after] = [0, 1].map(|end| distance(&gradient, &ends[end].1));
            if before.max(after) <= least {
                return Ok(false);
            }
            ends[usize::from(before > after)] = (middle, gradient);
        }
        Ok(true)
    }

    /// Moves the base to the point ahead, unless that has overshot.
    fn move_base(&mut self) {
        let met = self.curvature_met();
        if met <= OVERSHOOT * self.curvature {
            self.relaxation = if met > self.curvature { RELAXATION } else { self.relaxation };
            self.curvature = met.max(self.relaxation * self.curvature);
            std::mem::swap(&mut self.gradient, &mut self.spare);
            self.base.copy_from_slice(&self.ahead);
        } else {
            (self.curvature, self.steps_since_restart) = (OVERSHOOT * self.curvature, 0.0);
        }
    }

    /// How far the last repair was from a projection: the larger of how far outside it left the point,
    /// and how differently it turns out when it is made again. A repair of any other point would spoil the set's warm start.
    fn repair_error(&mut self, problem: &mut Problem, run: &mut Run) -> Result<f64> {
        let cut = problem.oracle(&self.point, run)?;
        let outside = cut.value / cut.subgradient.squared_norm().sqrt();
        self.spare.copy_from_slice(&self.target);
        problem.repair(&mut self.spare, run)?;
        Ok(distance(&self.spare, &self.point).max(outside))
    }

    /// Measures the gap, and decides how to go on.
    fn look(&mut self, problem: &mut Problem, run: &mut Run, restore: Restore) -> Result<Turn> {
        let error = if restore == Restore::Repair { self.repair_error(problem, run)? } else { 0.0 };
        let moved = distance(&self.base, &self.point);
        for ((residual, base), value) in self.spare.iter_mut().zip(&self.base).zip(&self.point) {
            *residual = self.curvature * (base - value);
        }
        let value = problem.value(&self.point, run)?;
        let gauge = self.evidence.gauge(&self.point, value, &self.spare);
        self.progress =
            Progress { objective: value, gap: Some(gauge.gap / gauge.scale), ..Progress::default() };
        if self.steps.is_power_of_two() && self.evidence.is_unbounded(problem, &self.base, &self.point) {
            return Ok(Turn::Stop(Status::Unbounded));
        }

        if self.steps.is_power_of_two() {
            let before = std::mem::replace(&mut self.landmark_gap, gauge.gap);
            self.suspects_kink = self.steps >= FIRST_SUSPICION && gauge.gap > 0.5 * before;
        }

        let rounding = STALLED * norm(&self.point);
        let goal = AIM.powi(1 + self.misses) * self.evidence.tol * gauge.scale;
        let is_rough = error > (BEARABLE * moved).max(rounding);
        let blur = if is_rough { self.curvature * error * self.evidence.size(&self.point) } else { 0.0 };
        if gauge.is_trusted && gauge.gap + blur <= goal && self.misses < MOST_MISSES {
            return Ok(Turn::Check);
        }

        if is_rough {
            // A repair that learns from step to step is worth waiting for.
            let is_learning = error < LEARNING * std::mem::replace(&mut self.rough_error, error);
            self.steps_since_restart = 0.0;
            let reach = distance(&self.target, &self.base);
            return Ok(if is_learning { Turn::Continue } else { Turn::Rough { reach } });
        }
        if moved > rounding && self.misses < MOST_MISSES {
            return Ok(Turn::Continue);
        }
        let is_kinked = moved <= rounding && self.curvature * moved > KINKED * self.evidence.steepest();
        Ok(if is_kinked {
            Turn::Rough { reach: self.evidence.size(&self.point) }
        } else {
            Turn::Stop(give_up(run))
        })
    }

    /// `H (z - point)` is normal to the set at the projection of `z`, so adding it to the gradient
    /// there gives a true residual, whatever the repairs did.
    pub fn check(
        &mut self,
        problem: &mut Problem,
        run: &mut Run,
        gradients: &Gradients,
        best: &mut Incumbent,
    ) -> Result<Outcome> {
        let mut point = self.target.clone();
        match problem.project(&mut point, run)? {
            Err(status @ (Status::Infeasible | Status::Diverged)) => return Ok(Outcome::Stop(status)),
            Err(_) => return Ok(Outcome::Continue),
            Ok(()) => {}
        }
        let value = problem.value(&point, run)?;
        gradients.write(problem, &point, &mut self.spare, run)?;
        for ((residual, target), value) in self.spare.iter_mut().zip(&self.target).zip(&point) {
            *residual += self.curvature * (target - value);
        }
        let gauge = self.evidence.gauge(&point, value, &self.spare);
        let is_optimal = gauge.is_trusted && gauge.gap <= self.evidence.tol * gauge.scale;
        (self.lower_bound, self.misses) = (gauge.lower_bound, self.misses + 1);
        best.offer(&point, value, is_optimal, run);
        Ok(if is_optimal { Outcome::Stop(Status::Converged) } else { Outcome::Continue })
    }
}
