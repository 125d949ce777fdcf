//! The paper's Algorithm 1: descent and ascent on `f + lam g - gamma lam^2 / 2`, from `lam = 0`.
//!
//! ```text
//! x'   = clip_to_ball(x - eta (h + lam s))
//! lam' = max(0, (1 - gamma eta) lam + eta g(x))
//! eta  = gamma / (2 G2^2),   gamma = G2^2 / sqrt((G1^2 + C2^2 + (1 + ln(2/delta)) sigma^2) T)
//! ```
//!
//! `h` is a sampled gradient of `f` and `s` a subgradient of `g`, both at `x`. The answer is the
//! projection of the mean of `x_1 .. x_T`. Here `lam` is `multiplier` and `gamma` is `damping`.
//! The parameters are for the unit ball, so in other units `eta` becomes two step sizes.

use super::ball::Walk;
use super::plan::Plan;
use crate::constants::Parameters;
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::{Method, Settings};

pub struct PrimalDual<'a> {
    walk: Walk<'a>,
    step_size: f64,
    multiplier_step_size: f64,
    damping: f64,
    multiplier: f64,
}

impl<'a> PrimalDual<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>, run: &mut Run) -> Result<Self> {
        let mut plan = Plan::new(problem, settings, start, run);
        let (steps, radius) = (plan.steps as f64, plan.radius()?);
        let (g1, g2) = (plan.gradient_bound()?, plan.subgradient_bound()?);
        let (c2, sigma) = (plan.constraint_bound(radius)?, plan.noise()?);
        let log = (2.0 / plan.failure_probability()).ln();

        // Lengths are measured in radii. The formulas add G1 to C2, and so depend on the units of f
        // and g as well: where the caller has not fixed them, they are chosen to make both slopes one.
        let (f_unit, g_unit) =
            if plan.is_estimated() { (radius * g1.hypot(sigma), radius * g2) } else { (1.0, 1.0) };
        let (g1, sigma) = (g1 * radius / f_unit, sigma * radius / f_unit);
        let (g2, c2) = (g2 * radius / g_unit, c2 / g_unit);
        let gamma = g2 * g2 / ((g1 * g1 + c2 * c2 + (1.0 + log) * sigma * sigma) * steps).sqrt();
        let eta = gamma / (2.0 * g2 * g2);

        // Lemma 1 bounds the multiplier only while `1 - gamma eta` is not negative.
        let error_bound = plan.given_sharpness().filter(|_| gamma * eta <= 1.0).map(|rho| {
            let lam = g1 / (rho * radius);
            let moment = 2.0 * (g1 * g1 + c2 * c2 + sigma * sigma) + (lam * g2).powi(2);
            (1.0 + lam * lam) / (2.0 * eta * steps)
                + eta * moment
                + 2.0 * eta * sigma * sigma * log / steps
                + 2.0 * sigma * (3.0 * log / steps).sqrt()
        });
        let (step_size, multiplier_unit) = (eta * radius * radius / f_unit, f_unit / g_unit);
        let (multiplier_step_size, damping) =
            (eta * multiplier_unit / g_unit, gamma * g_unit / multiplier_unit);
        let walk = plan.begin(Parameters {
            radius,
            step_size,
            multiplier_step_size: Some(multiplier_step_size),
            smoothing: Some(damping),
            error_bound,
            ..Parameters::default()
        });
        Ok(Self { walk, step_size, multiplier_step_size, damping, multiplier: 0.0 })
    }
}

impl Solver for PrimalDual<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let stop = self.walk.step(self.step_size, |_| self.multiplier, run)?;
        let eta = self.multiplier_step_size;
        self.multiplier =
            ((1.0 - self.damping * eta) * self.multiplier + eta * self.walk.constraint).max(0.0);
        Ok(stop)
    }

    fn progress(&self) -> Progress {
        Progress { multiplier: Some(self.multiplier), ..self.walk.progress() }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        self.walk.answer(Method::PrimalDual, status, run)
    }
}
