//! `epoch`: the follow-up by Chen, Yang, Lin, Zhang and Chang (UAI 2016), with `log T` projections.
//!
//! ```text
//! x'    = clip_to_ball(x - eta_k (h + lam0 [g(x) > 0] s))
//! eta_k = c / (beta T_k),   T_(k+1) = 2 T_k,   lam0 > G1 / rho
//! ```
//!
//! Each epoch starts from the projected mean of the one before, and the last one's is the answer.

use super::ball::Walk;
use super::plan::{PROVEN_STEP_FACTOR, Plan};
use crate::constants::Parameters;
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::{Method, Settings};

/// An epoch shorter than this gains too little to be worth a projection.
const SHORTEST: f64 = 8.0;

pub struct Epoch<'a> {
    walk: Walk<'a>,
    /// The epochs still to end, this one included, and the steps that they share.
    epochs_left: u32,
    steps_left: u64,
    step_size: f64,
    penalty: f64,
}

/// The first of `epochs` lengths that double and add up to `steps`.
fn first_length(steps: u64, epochs: u32) -> u64 {
    steps / ((1 << epochs) - 1)
}

impl<'a> Epoch<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>, run: &mut Run) -> Result<Self> {
        let mut plan = Plan::new(problem, settings, start, run);
        let (steps, radius, penalty) = (plan.steps, plan.radius()?, plan.penalty()?);
        let longest_direction = plan.sample_bound()? + penalty * plan.subgradient_bound()?;
        let beta = plan.strong_convexity(radius, longest_direction);
        let travel = settings.step_factor.unwrap_or(PROVEN_STEP_FACTOR) / beta;

        // An epoch whose steps are longer than the radius would only bounce about the ball.
        let shortest = SHORTEST.max(travel * longest_direction / radius);
        let epochs = ((steps as f64 / shortest + 1.0).log2() as u32).max(1);
        let step_size = travel / first_length(steps, epochs) as f64;
        let walk =
            plan.begin(Parameters { radius, step_size, penalty: Some(penalty), ..Parameters::default() });
        Ok(Self { walk, epochs_left: epochs, steps_left: steps, step_size, penalty })
    }
}

impl Solver for Epoch<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let stop = self.walk.step(
            self.step_size,
            |constraint| if constraint > 0.0 { self.penalty } else { 0.0 },
            run,
        )?;
        let length = self.walk.count();
        if stop != Outcome::Continue
            || self.epochs_left == 1
            || length < first_length(self.steps_left, self.epochs_left)
        {
            return Ok(stop);
        }
        let mut mean = self.walk.mean();
        let stop = self.walk.problem.project(&mut mean, run)?.outcome();
        self.walk.restart(&mean);
        (self.epochs_left, self.steps_left) = (self.epochs_left - 1, self.steps_left - length);
        self.step_size /= 2.0;
        Ok(stop)
    }

    fn progress(&self) -> Progress {
        self.walk.progress()
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        self.walk.answer(Method::Epoch, status, run)
    }
}
