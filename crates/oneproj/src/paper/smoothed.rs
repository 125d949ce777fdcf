//! The paper's Algorithm 2: descent on `f + gamma ln(1 + exp(lam0 g / gamma))`, for strongly convex `f`.
//!
//! ```text
//! x'    = clip_to_ball(x - eta_t (h + lam0 sigmoid(lam0 g(x) / gamma) s))
//! eta_t = c / (beta t),   gamma = ln(T) / T,   lam0 > G1 / rho
//! ```
//!
//! `h` is a sampled gradient of `f` and `s` a subgradient of `g`, both at `x`. The answer is the
//! projection of the mean of `x_1 .. x_T`. Here `lam0` is `penalty`, `gamma` is `smoothing` and `c`
//! is `step_factor`. The paper prints `c = 1/2`, but its proof needs `c = 2`.

use std::f64::consts::LN_2;

use super::ball::Walk;
use super::plan::{PROVEN_STEP_FACTOR, Plan};
use crate::constants::Parameters;
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::{Method, Settings};

pub struct Smoothed<'a> {
    walk: Walk<'a>,
    first_step_size: f64,
    penalty: f64,
    smoothing: f64,
    /// The weight of the last subgradient.
    multiplier: f64,
}

impl<'a> Smoothed<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>, run: &mut Run) -> Result<Self> {
        let mut plan = Plan::new(problem, settings, start, run);
        let (steps, radius) = (plan.steps as f64, plan.radius()?);
        let (g1, g2, penalty) = (plan.sample_bound()?, plan.subgradient_bound()?, plan.penalty()?);
        let longest_direction = g1 + penalty * g2;
        let beta = plan.strong_convexity(radius, longest_direction);
        let step_factor = settings.step_factor.unwrap_or(PROVEN_STEP_FACTOR);

        // gamma is a value of f. Where the caller has not fixed its unit, that is f's range on the ball.
        let f_unit = if plan.is_estimated() { radius * g1 } else { 1.0 };
        let smoothing = f_unit * steps.max(2.0).ln() / steps;
        let luck = 2.0 * g1 * g1 * plan.failure_probability().recip().ln();
        let error_bound = (step_factor == PROVEN_STEP_FACTOR).then(|| {
            (longest_direction.powi(2) * (1.0 + steps.ln()) + luck) / (beta * steps) + smoothing * LN_2
        });

        let first_step_size = step_factor / beta;
        let walk = plan.begin(Parameters {
            radius,
            step_size: first_step_size,
            smoothing: Some(smoothing),
            penalty: Some(penalty),
            error_bound,
            ..Parameters::default()
        });
        Ok(Self { walk, first_step_size, penalty, smoothing, multiplier: 0.0 })
    }
}

impl Solver for Smoothed<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let step_size = self.first_step_size / (self.walk.count() + 1) as f64;
        self.walk.step(
            step_size,
            |constraint| {
                self.multiplier = self.penalty / (1.0 + (-self.penalty * constraint / self.smoothing).exp());
                self.multiplier
            },
            run,
        )
    }

    fn progress(&self) -> Progress {
        Progress { multiplier: Some(self.multiplier), ..self.walk.progress() }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        self.walk.answer(Method::Smoothed, status, run)
    }
}
