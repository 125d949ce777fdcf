//! Steps for gradients that are noisy or jump, and their running mean.
//!
//! ```text
//! x' = restore(x - h / H),   H' = H sqrt(1 + |x' - x|^2 / D^2)
//! ```
//!
//! This is AdaGrad on the moves that survive the set, so a gradient that only presses against a
//! constraint does not shorten the steps. `D`, the `reach`, should be the distance to the optimum.
//! Stages double in length, and each takes its reach from how far the mean moved in the one before.
//!
//! Near the edge of the set, an objective such as a logarithm has gradients that are huge or not finite. Either
//! halves the steps. The first kind is clipped, and from the second the point goes half of its way back.

use super::oracles::Oracles;
use crate::error::Result;
use crate::linalg::vector::{add_scaled, distance, norm};
use crate::report::Status;
use crate::run::{Outcome, Run};

/// The steps of the first stage, and of one over a large set of matrices. Such steps are dear, and one of them
/// already averages the noise of many coordinates.
const FIRST_STAGE: u64 = 16;
const FIRST_DEAR_STAGE: u64 = 2;
/// The next reach, in multiples of the mean's last move. More travels faster, and jitters more.
const REACH_PER_MOVE: f64 = 2.0;
/// The most that the reach may shrink in one stage, lest a lucky short move freeze the run.
const FASTEST_SHRINK: f64 = 0.5;
/// The mean weighs step `t` by about `t^RECENCY`, and so forgets the start.
const RECENCY: f64 = 3.0;
/// An exact gradient is clipped to this many times the longest before it.
const STEEPEST: f64 = 4.0;
/// After so many retreats in a row, the step is rounding.
const MOST_RETREATS: usize = 50;

pub struct Averaged {
    point: Vec<f64>,
    next: Vec<f64>,
    gradient: Vec<f64>,
    pub mean: Vec<f64>,
    /// The mean when the stage began.
    landmark: Vec<f64>,
    pub reach: f64,
    /// `H`: one over the step size. Zero until a gradient has given it a scale.
    stiffness: f64,
    /// The length of the longest gradient, once clipped.
    steepest: f64,
    steps: u64,
    stage: u32,
    /// The step that ends it.
    stage_end: u64,
    /// The objective at the landmark.
    pub value: Option<f64>,
    /// Whether the last stage changed that by less than the tolerance. Two such in a row end the run.
    is_quiet: bool,
}

impl Averaged {
    pub fn new(point: Vec<f64>, reach: f64, oracles: &Oracles) -> Self {
        let [next, gradient, mean, landmark] = std::array::from_fn(|_| point.clone());
        Self {
            point,
            next,
            gradient,
            mean,
            landmark,
            reach,
            stiffness: 0.0,
            steepest: 0.0,
            steps: 0,
            stage: 0,
            stage_end: if oracles.is_dear && !oracles.is_exact() { FIRST_DEAR_STAGE } else { FIRST_STAGE },
            value: None,
            is_quiet: false,
        }
    }

    pub fn step(&mut self, oracles: &mut Oracles, tol: f64, run: &mut Run) -> Result<Outcome> {
        self.steps += 1;
        let Some(length) = self.draw(oracles, run)? else {
            return Ok(run.give_up(Status::Diverged, "a gradient was not finite"));
        };
        let is_wild = oracles.is_exact() && self.steepest > 0.0 && length > STEEPEST * self.steepest;
        let share = if is_wild { self.steepest / length } else { 1.0 };
        self.steepest = if is_wild { 2.0 * self.steepest } else { self.steepest.max(length) };
        self.stiffness *= if is_wild { 2.0 } else { 1.0 };
        // One wild draw must not throw the point further than a whole stage could bring it back.
        let longest = self.reach * (self.steps as f64).sqrt();
        let stiffness = self.stiffness.max(share * length / longest);
        self.next.copy_from_slice(&self.point);
        add_scaled(&mut self.next, -share / stiffness.max(f64::MIN_POSITIVE), &self.gradient);
        if let Outcome::Stop(status) = oracles.restore(&mut self.next, self.steps, run)? {
            return Ok(Outcome::Stop(status));
        }
        // A longer move is the set's doing, as when the start lies far outside it.
        let moved = distance(&self.next, &self.point).min(self.reach);
        self.stiffness =
            (if self.stiffness > 0.0 { self.stiffness } else { stiffness }) * (moved / self.reach).hypot(1.0);
        std::mem::swap(&mut self.point, &mut self.next);

        let weight = (RECENCY + 1.0) / (RECENCY + self.steps as f64);
        self.mean.iter_mut().zip(&self.point).for_each(|(mean, value)| *mean += weight * (value - *mean));
        if self.steps < self.stage_end {
            return Ok(Outcome::Continue);
        }
        (self.stage, self.stage_end) = (self.stage + 1, 2 * self.stage_end);
        oracles.grow(self.stage);
        self.end_stage(oracles, tol, run)
    }

    /// Draws a gradient, and returns its length. Retreats towards the last point until that is finite.
    fn draw(&mut self, oracles: &mut Oracles, run: &mut Run) -> Result<Option<f64>> {
        for _ in 0..MOST_RETREATS {
            oracles.gradient(&self.point, &mut self.gradient, run)?;
            let length = norm(&self.gradient);
            if length.is_finite() {
                return Ok(Some(length));
            }
            if oracles.is_undefined_outside(&self.point, run)? {
                oracles.project(&mut self.point, run)?;
                continue;
            }
            self.stiffness *= 2.0;
            self.point.iter_mut().zip(&self.next).for_each(|(at, anchor)| *at = at.midpoint(*anchor));
        }
        Ok(None)
    }

    fn end_stage(&mut self, oracles: &mut Oracles, tol: f64, run: &mut Run) -> Result<Outcome> {
        let moved = distance(&self.mean, &self.landmark);
        self.landmark.copy_from_slice(&self.mean);
        let reach = (REACH_PER_MOVE * moved).max(FASTEST_SHRINK * self.reach);
        self.stiffness *= 0.5 * self.reach / reach;
        self.reach = reach;

        // A repair that leaves work undone holds the mean outside the set, by a distance in proportion
        // to the steps. Once that is more than the mean still moves, only shorter steps can gain.
        if oracles.is_rough() {
            self.next.copy_from_slice(&self.mean);
            oracles.problem.repair(&mut self.next, run)?;
            self.stiffness *=
                (distance(&self.next, &self.mean) / moved.max(f64::MIN_POSITIVE) + 1.0).min(4.0);
        }

        let before = std::mem::replace(&mut self.value, oracles.problem.value(&self.mean, run)?);
        let is_quiet =
            before.zip(self.value).is_some_and(|(before, now)| (before - now).abs() <= tol * now.abs());
        let was_quiet = std::mem::replace(&mut self.is_quiet, is_quiet);
        Ok(if was_quiet && is_quiet { run.stall() } else { Outcome::Continue })
    }
}
