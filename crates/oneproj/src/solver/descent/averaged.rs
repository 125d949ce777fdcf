//! Steps for gradients that are noisy or jump, and their running mean.
//!
//! ```text
//! x' = restore(x - h / H),   H' = H sqrt(1 + |x' - x|^2 / D^2)
//! ```
//!
//! This is AdaGrad on the moves that survive the set, so a gradient that only presses against a
//! constraint does not shorten the steps. `D`, the `reach`, should be the distance to the optimum.
//! Stages double in length, and each takes its reach from how far the mean moved in the one before.

use super::gradients::Gradients;
use super::{Restore, give_up};
use crate::error::Result;
use crate::linalg::vector::{add_scaled, distance, norm};
use crate::problem::Problem;
use crate::report::Progress;
use crate::run::{Outcome, Run};

const FIRST_STAGE: u64 = 16;
/// The next reach, in multiples of the mean's last move. More travels faster, and jitters more.
const REACH_PER_MOVE: f64 = 2.0;
/// The most that the reach may shrink in one stage, lest a lucky short move freeze the run.
const FASTEST_SHRINK: f64 = 0.5;
/// The mean weighs step `t` by about `t^RECENCY`, and so forgets the start.
const RECENCY: f64 = 3.0;
/// The stages in a row that must change the objective by less than the tolerance to end the run.
const QUIET_STAGES: u32 = 2;

pub struct Averaged {
    point: Vec<f64>,
    next: Vec<f64>,
    gradient: Vec<f64>,
    mean: Vec<f64>,
    /// The mean when the stage began.
    landmark: Vec<f64>,
    reach: f64,
    /// `H`: one over the step size. Zero until a gradient has given it a scale.
    stiffness: f64,
    steps: u64,
    stage: u32,
    tol: f64,
    /// The objective at the landmark.
    value: Option<f64>,
    quiet_stages: u32,
}

impl Averaged {
    pub fn new(point: Vec<f64>, reach: f64, tol: f64) -> Self {
        let [next, gradient, mean, landmark] = std::array::from_fn(|_| point.clone());
        Self {
            point,
            next,
            gradient,
            mean,
            landmark,
            reach,
            stiffness: 0.0,
            steps: 0,
            stage: 0,
            tol,
            value: None,
            quiet_stages: 0,
        }
    }

    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    pub fn reach(&self) -> f64 {
        self.reach
    }

    pub fn progress(&self) -> Progress {
        Progress { objective: self.value, ..Progress::default() }
    }

    pub fn step(
        &mut self,
        problem: &mut Problem,
        run: &mut Run,
        gradients: &mut Gradients,
        restore: Restore,
    ) -> Result<Outcome> {
        self.steps += 1;
        gradients.write(problem, &self.point, &mut self.gradient, run)?;
        // One wild draw must not throw the point further than a whole stage could bring it back.
        let longest = self.reach * (self.steps as f64).sqrt();
        let stiffness = self.stiffness.max(norm(&self.gradient) / longest);
        self.next.copy_from_slice(&self.point);
        add_scaled(&mut self.next, -1.0 / stiffness.max(f64::MIN_POSITIVE), &self.gradient);
        if let Outcome::Stop(status) = restore.apply(problem, run, &mut self.next, self.steps)? {
            return Ok(Outcome::Stop(status));
        }
        // A longer move is the set's doing, as when the start lies far outside it.
        let moved = distance(&self.next, &self.point).min(self.reach);
        self.stiffness =
            (if self.stiffness > 0.0 { self.stiffness } else { stiffness }) * (moved / self.reach).hypot(1.0);
        std::mem::swap(&mut self.point, &mut self.next);

        let weight = (RECENCY + 1.0) / (RECENCY + self.steps as f64);
        self.mean.iter_mut().zip(&self.point).for_each(|(mean, value)| *mean += weight * (value - *mean));
        if self.steps < FIRST_STAGE << self.stage {
            return Ok(Outcome::Continue);
        }
        self.stage += 1;
        gradients.grow(self.stage);
        self.end_stage(problem, run, restore)
    }

    fn end_stage(&mut self, problem: &mut Problem, run: &mut Run, restore: Restore) -> Result<Outcome> {
        let moved = distance(&self.mean, &self.landmark);
        self.landmark.copy_from_slice(&self.mean);
        let reach = (REACH_PER_MOVE * moved).max(FASTEST_SHRINK * self.reach);
        self.stiffness *= 0.5 * self.reach / reach;
        self.reach = reach;

        // A repair that leaves work undone holds the mean outside the set, by a distance in proportion
        // to the steps. Once that is more than the mean still moves, only shorter steps can gain.
        if restore == Restore::Repair {
            self.next.copy_from_slice(&self.mean);
            problem.repair(&mut self.next, run)?;
            self.stiffness *=
                (distance(&self.next, &self.mean) / moved.max(f64::MIN_POSITIVE) + 1.0).min(4.0);
        }

        let before = std::mem::replace(&mut self.value, problem.value(&self.mean, run)?);
        let is_quiet =
            before.zip(self.value).is_some_and(|(before, now)| (before - now).abs() <= self.tol * now.abs());
        self.quiet_stages = if is_quiet { self.quiet_stages + 1 } else { 0 };
        Ok(if self.quiet_stages == QUIET_STAGES { Outcome::Stop(give_up(run)) } else { Outcome::Continue })
    }
}
