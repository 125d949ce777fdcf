//! Gradient steps that choose their own size, each brought back towards the set.
//!
//! With a repair after each step this is `block`, where the problem has no structure to use. With an
//! exact projection every N steps it is `projected`. The two share everything else, so they compare fairly.
//!
//! Sampled gradients are [`averaged`], in batches that grow. Once a batch would be most of
//! the data, or if the gradients are exact from the start, the steps are [`accelerated`].

mod accelerated;
mod averaged;
mod oracles;

use self::accelerated::{Accelerated, Turn};
use self::averaged::Averaged;
use self::oracles::Oracles;
use super::termination::Termination;
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::Settings;

/// The steps of a run that sets no limit.
const DEFAULT_STEPS: u64 = 1 << 14;
/// The batches behind each gradient of the search for a first step.
const PROBE_BATCHES: usize = 4;

enum Phase {
    Averaged(Averaged),
    Accelerated(Box<Accelerated>),
}

pub struct Descent<'a> {
    oracles: Oracles<'a>,
    termination: Termination,
    strong_convexity: f64,
    phase: Phase,
    /// The phases that have taken a step.
    algorithms: Vec<&'static str>,
}

impl<'a> Descent<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>, run: &mut Run) -> Result<Self> {
        let mut oracles = Oracles::new(problem, settings, start.clone());
        let (mut gradient, batch) = (vec![0.0; start.len()], PROBE_BATCHES * oracles.batch());
        let problem = &mut oracles.problem;
        let at_zero = if oracles.may_accelerate { problem.value(&gradient, run)? } else { None };
        problem.gradient(&start, batch, &mut gradient, run)?;
        let reach = problem.turning_distance(&start, &gradient, batch, run)?;
        let at_zero = at_zero.filter(|value| value.is_finite()).unwrap_or(0.0);
        Ok(Self {
            termination: Termination::new(settings, at_zero, DEFAULT_STEPS),
            strong_convexity: settings
                .constants
                .strong_convexity
                .unwrap_or(problem.objective.strong_convexity()),
            phase: Phase::Averaged(Averaged::new(start, reach)),
            algorithms: Vec::new(),
            oracles,
        })
    }
}

impl Solver for Descent<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let Self { oracles, termination, phase, .. } = self;
        if let Phase::Averaged(Averaged { mean, reach, .. }) = phase
            && oracles.may_accelerate
            && oracles.is_exact()
        {
            let accelerated = Accelerated::new(oracles, mean.clone(), *reach, self.strong_convexity, run)?;
            *phase = Phase::Accelerated(Box::new(accelerated));
        }
        termination.steps += 1;
        let (algorithm, outcome) = match phase {
            Phase::Averaged(averaged) => ("averaged-gradient", averaged.step(oracles, termination.tol, run)?),
            Phase::Accelerated(accelerated) => match accelerated.step(oracles, termination, run)? {
                Turn::Done(outcome) => ("accelerated-gradient", outcome),
                Turn::Rough { reach } => {
                    *phase = Phase::Averaged(Averaged::new(accelerated.fista.point.clone(), reach));
                    oracles.may_accelerate = false;
                    ("accelerated-gradient", Outcome::Continue)
                }
            },
        };
        if self.algorithms.last() != Some(&algorithm) {
            self.algorithms.push(algorithm);
        }
        Ok(termination.limit(outcome))
    }

    fn progress(&self) -> Progress {
        let measured = match &self.phase {
            Phase::Averaged(averaged) => Progress { objective: averaged.value, ..Progress::default() },
            Phase::Accelerated(accelerated) => accelerated.progress,
        };
        Progress { passes: self.oracles.problem.objective.passes(), ..measured }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        let iterate = match &self.phase {
            Phase::Averaged(averaged) => averaged.mean.clone(),
            Phase::Accelerated(accelerated) => accelerated.fista.point.clone(),
        };
        let Oracles { problem, incumbent, .. } = &mut self.oracles;
        let answer = incumbent
            .finish(problem, status, iterate, run, |problem, point, _, run| problem.value(point, run))?;
        Ok(self.termination.sign(answer, self.algorithms.join(",")))
    }
}
