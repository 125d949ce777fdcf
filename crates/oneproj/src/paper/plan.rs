//! The constants that a method of fixed length asks for: the caller's where given, else a pilot run's.

use super::ball::Walk;
use super::pilot::Pilot;
use crate::constants::{Constants, Parameters};
use crate::error::Result;
use crate::problem::Problem;
use crate::run::Run;
use crate::settings::Settings;

/// The `c` of `eta_t = c / (beta t)` for which Lemma 3 holds.
pub const PROVEN_STEP_FACTOR: f64 = 2.0;

/// The steps of a run that sets none: about two digits of accuracy, in seconds on a large set.
const DEFAULT_STEPS: u64 = 20_000;
/// The rows of a step over data: enough to cost about as much as the set's oracle.
const DEFAULT_ROWS: usize = 32;
const DEFAULT_FAILURE_PROBABILITY: f64 = 0.05;
/// How far `lam0` exceeds `G1 / rho`. The error bound grows with its square.
const PENALTY_MARGIN: f64 = 1.05;

type Field = fn(&mut Constants) -> &mut Option<f64>;

pub struct Plan<'p, 'a> {
    problem: Problem<'a>,
    run: &'p mut Run,
    settings: &'p Settings,
    start: Vec<f64>,
    pub steps: u64,
    batch: usize,
    /// Run when the first constant is missing.
    pilot: Option<Pilot>,
    used: Constants,
    estimated: Vec<String>,
}

impl<'p, 'a> Plan<'p, 'a> {
    pub fn new(problem: Problem<'a>, settings: &'p Settings, start: Vec<f64>, run: &'p mut Run) -> Self {
        let steps = settings.steps.unwrap_or(DEFAULT_STEPS);
        let has_rows = problem.objective.exact_batch().is_some_and(|rows| rows > 1);
        let batch = settings.batch.unwrap_or(if has_rows { DEFAULT_ROWS } else { 1 });
        let (used, estimated) = (Constants::default(), Vec::new());
        Self { problem, run, settings, start, steps, batch, pilot: None, used, estimated }
    }

    /// Whether any constant asked for so far is an estimate.
    pub fn is_estimated(&self) -> bool {
        !self.estimated.is_empty()
    }

    /// The pilot run, from which the constant of this `name` is to be estimated.
    fn pilot(&mut self, name: &str) -> Result<Pilot> {
        if !self.estimated.iter().any(|known| known == name) {
            self.estimated.push(name.into());
        }
        let Self { problem, start, steps, batch, settings, run, pilot, .. } = self;
        let found =
            pilot.map_or_else(|| Pilot::run(problem, start, *steps, *batch, settings.max_time, run), Ok)?;
        Ok(*pilot.insert(found))
    }

    /// The constant in `field`, given or estimated, which is noted as used.
    fn settle(&mut self, name: &str, field: Field, estimate: impl FnOnce(Pilot) -> f64) -> Result<f64> {
        let given = *field(&mut { self.settings.constants });
        let value = given.map_or_else(|| self.pilot(name).map(estimate), Ok)?;
        Ok(*field(&mut self.used).insert(value))
    }

    /// `R`.
    pub fn radius(&mut self) -> Result<f64> {
        self.settings.radius.map_or_else(|| Ok(self.pilot("radius")?.radius), Ok)
    }

    /// `G1`, as a bound on the true gradient.
    pub fn gradient_bound(&mut self) -> Result<f64> {
        self.settle("gradient_bound", |all| &mut all.gradient_bound, |pilot| pilot.gradient)
    }

    /// `G1`, as a bound on the sampled gradients.
    pub fn sample_bound(&mut self) -> Result<f64> {
        self.settle("gradient_bound", |all| &mut all.gradient_bound, |seen| seen.gradient.hypot(seen.noise))
    }

    /// `G2`.
    pub fn subgradient_bound(&mut self) -> Result<f64> {
        self.settle("subgradient_bound", |all| &mut all.subgradient_bound, |pilot| pilot.subgradient)
    }

    /// `C2`. Its estimate leaves out how deep inside the set the start may lie, which moves no multiplier.
    pub fn constraint_bound(&mut self, radius: f64) -> Result<f64> {
        let estimate = |pilot: Pilot| pilot.violation + pilot.subgradient * radius;
        self.settle("constraint_bound", |all| &mut all.constraint_bound, estimate)
    }

    /// `sigma`.
    pub fn noise(&mut self) -> Result<f64> {
        self.settle("noise", |all| &mut all.noise, |pilot| pilot.noise)
    }

    /// `rho`, for a method that needs it only to state its bound.
    pub fn given_sharpness(&mut self) -> Option<f64> {
        self.used.sharpness = self.settings.constants.sharpness;
        self.used.sharpness
    }

    /// `lam0`: a weight on `g` that outpulls every gradient of `f`.
    pub fn penalty(&mut self) -> Result<f64> {
        let sharpness = self.settle("sharpness", |all| &mut all.sharpness, |pilot| pilot.sharpness)?;
        Ok(PENALTY_MARGIN * self.sample_bound()? / sharpness)
    }

    /// `beta`, for steps along directions no longer than `longest`.
    ///
    /// Below `longest ln T / (R sqrt T)`, the steps `1 / (beta t)` are too long to settle within the
    /// run. That value stands in for a smaller one: its mean step is the one that suits any convex function.
    pub fn strong_convexity(&mut self, radius: f64, longest: f64) -> f64 {
        let known = self.problem.objective.strong_convexity();
        let steps = self.steps as f64;
        let useful = longest * (1.0 + steps.ln()) / (radius * steps.sqrt());
        let modulus = self.settings.constants.strong_convexity.unwrap_or_else(|| {
            if known >= useful {
                return known;
            }
            self.estimated.push("strong_convexity".into());
            let cause = if known > 0.0 { "too little is known for so few steps" } else { "none is known" };
            self.run.warnings.push(format!(
                "{} relies on strong convexity, and {cause}; its steps assume a modulus of {useful:.3e}",
                self.settings.method
            ));
            useful
        });
        *self.used.strong_convexity.insert(modulus)
    }

    /// `delta`.
    pub fn failure_probability(&mut self) -> f64 {
        let given = self.settings.constants.failure_probability;
        *self.used.failure_probability.insert(given.unwrap_or(DEFAULT_FAILURE_PROBABILITY))
    }

    /// Records what the method chose, and places its iterate at the start.
    pub fn begin(self, chosen: Parameters) -> Walk<'a> {
        let walk = Walk::new(self.problem, self.start, chosen.radius, self.batch, self.steps);
        let error_bound = chosen.error_bound.filter(|_| self.estimated.is_empty());
        self.run.parameters =
            Some(Parameters { constants: self.used, estimated: self.estimated, error_bound, ..chosen });
        walk
    }
}
