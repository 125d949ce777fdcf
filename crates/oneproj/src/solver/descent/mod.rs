//! Gradient steps that choose their own size, each brought back towards the set.
//!
//! With a repair after each step this is `block`, where the problem has no structure to use. With an
//! exact projection every N steps it is `projected`. The two share everything else, so they compare fairly.
//!
//! Sampled gradients are [`averaged`], in batches that grow. Once a batch would be most of
//! the data, or if the gradients are exact from the start, the steps are those of [`barzilai_borwein`] where
//! the projection is exact or tracked. Under a rougher repair, or once those steps idle, they are [`accelerated`].

mod accelerated;
mod averaged;
mod barzilai_borwein;
mod evidence;
mod oracles;

use self::accelerated::{Accelerated, STEPS_PER_LOOK, Turn};
use self::averaged::Averaged;
use self::barzilai_borwein::BarzilaiBorwein;
pub(super) use self::evidence::Evidence;
use self::oracles::Oracles;
use super::termination::Termination;
use crate::error::Result;
use crate::linalg::vector::norm;
use crate::problem::{Problem, or_one};
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::Settings;

/// The steps of a run that sets no limit.
const DEFAULT_STEPS: u64 = 1 << 14;
/// The batches behind each gradient of the search for a first step.
const PROBE_BATCHES: usize = 4;

enum Phase {
    /// Before the first gradient at this point.
    Start(Vec<f64>),
    Averaged(Averaged),
    BarzilaiBorwein(Box<BarzilaiBorwein>),
    Accelerated(Box<Accelerated>),
}

impl Phase {
    fn iterate(&self) -> &[f64] {
        match self {
            Self::Start(point) => point,
            Self::Averaged(steps) => &steps.mean,
            Self::BarzilaiBorwein(steps) => &steps.point,
            Self::Accelerated(steps) => &steps.fista.point,
        }
    }
}

pub struct Descent<'a> {
    oracles: Oracles<'a>,
    evidence: Evidence,
    termination: Termination,
    phase: Phase,
    /// The phases that have taken a step.
    algorithms: Vec<&'static str>,
    /// What ran before them.
    before: Option<&'static str>,
}

impl<'a> Descent<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>) -> Self {
        let modulus = settings.constants.strong_convexity.unwrap_or(problem.objective.strong_convexity());
        let oracles = Oracles::new(problem, settings, start.clone());
        Self {
            evidence: Evidence::new(start.len(), modulus, oracles.problem.set.diameter()),
            termination: Termination::new(settings, 0.0, DEFAULT_STEPS),
            phase: Phase::Start(start),
            algorithms: Vec::new(),
            before: None,
            oracles,
        }
    }

    /// Takes the first step from `point`, which other steps have reached from the start.
    pub fn resuming(self, point: Vec<f64>, algorithm: &'static str) -> Self {
        Self { phase: Phase::Start(point), before: Some(algorithm), ..self }
    }

    /// Chooses the steps that go on from `point`, which is projected first if they will be.
    fn begin(&mut self, mut point: Vec<f64>, run: &mut Run) -> Result<Outcome> {
        let (oracles, is_first) = (&mut self.oracles, self.algorithms.is_empty());
        if oracles.projects() && oracles.problem.violation(&point, run)? > 0.0 {
            if let stop @ Outcome::Stop(_) = oracles.project(&mut point, run)? {
                return Ok(stop);
            } else if is_first {
                oracles.incumbent.start.clone_from(&point);
            }
        }
        let (mut gradient, batch) = (vec![0.0; point.len()], PROBE_BATCHES * oracles.batch());
        oracles.problem.gradient(&point, batch, &mut gradient, run)?;
        if !norm(&gradient).is_finite() {
            if oracles.is_undefined_outside(&point, run)? {
                return self.begin(point, run);
            }
            return Ok(run.give_up(Status::Diverged, "a gradient was not finite"));
        }
        if is_first && oracles.may_accelerate {
            // Outside the set the objective may not be defined, and the start then stands in for zero.
            let zero = vec![0.0; point.len()];
            let origin = if oracles.problem.oracle(&zero, run)?.value <= 0.0 { &zero } else { &point };
            let value = oracles.problem.value(origin, run)?;
            self.termination.value_at_zero = value.filter(|value| value.is_finite()).unwrap_or(0.0);
        }
        self.phase = if oracles.may_accelerate && oracles.is_exact() && !oracles.is_rough() {
            let reach = or_one(norm(&point));
            Phase::BarzilaiBorwein(Box::new(BarzilaiBorwein::new(point, gradient, reach)))
        } else {
            let reach = oracles.reach(&point, &gradient, batch, run)?;
            Phase::Averaged(Averaged::new(point, reach, oracles))
        };
        Ok(Outcome::Continue)
    }

    /// Changes to the steps that suit the gradients now.
    fn hand_over(&mut self, run: &mut Run) -> Result<Outcome> {
        let is_smooth = self.oracles.may_accelerate && self.oracles.is_exact();
        let reach = match &self.phase {
            Phase::Averaged(steps) if is_smooth && self.oracles.is_rough() => steps.reach,
            Phase::Averaged(steps) if is_smooth => return self.begin(steps.mean.clone(), run),
            Phase::BarzilaiBorwein(steps) if steps.is_idle(&self.termination) => {
                // Momentum would carry the point across a barrier, beyond which a gradient may be finite and wrong.
                if steps.has_met_barrier {
                    self.oracles.confine();
                }
                steps.stride()
            }
            _ => return Ok(Outcome::Continue),
        };
        let steps = Accelerated::new(&mut self.oracles, self.phase.iterate().to_vec(), reach, run)?;
        self.phase = Phase::Accelerated(Box::new(steps));
        self.termination.reset();
        Ok(Outcome::Continue)
    }
}

impl Solver for Descent<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        if let Phase::Start(point) = &self.phase
            && let stop @ Outcome::Stop(_) = self.begin(point.clone(), run)?
        {
            return Ok(stop);
        }
        if let stop @ Outcome::Stop(_) = self.hand_over(run)? {
            return Ok(stop);
        }
        let Self { oracles, evidence, termination, phase, .. } = self;
        termination.steps += 1;
        let (algorithm, turn) = match phase {
            Phase::Start(_) => unreachable!("the run has begun"),
            Phase::Averaged(steps) => {
                ("averaged-gradient", Turn::Done(steps.step(oracles, termination.tol, run)?))
            }
            Phase::BarzilaiBorwein(steps) => {
                ("barzilai-borwein", Turn::Done(steps.step(oracles, evidence, termination, run)?))
            }
            Phase::Accelerated(steps) => {
                ("accelerated-gradient", steps.step(oracles, evidence, termination, run)?)
            }
        };
        if self.algorithms.last() != Some(&algorithm) {
            self.algorithms.push(algorithm);
        }
        let outcome = match turn {
            Turn::Done(Outcome::Continue)
                if termination.steps.is_multiple_of(STEPS_PER_LOOK)
                    && oracles.has_left(phase.iterate(), termination.steps, run)? =>
            {
                Outcome::Stop(Status::Unbounded)
            }
            Turn::Done(outcome) => outcome,
            Turn::Rough { reach } => {
                *phase = Phase::Averaged(Averaged::new(phase.iterate().to_vec(), reach, oracles));
                oracles.may_accelerate = false;
                Outcome::Continue
            }
            Turn::Undefined => {
                *phase = Phase::Start(phase.iterate().to_vec());
                termination.reset();
                Outcome::Continue
            }
        };
        Ok(termination.limit(outcome))
    }

    fn progress(&self) -> Progress {
        let measured = match &self.phase {
            Phase::Start(_) => Progress::default(),
            Phase::Averaged(steps) => Progress { objective: steps.value, ..Progress::default() },
            Phase::BarzilaiBorwein(steps) => steps.progress,
            Phase::Accelerated(steps) => steps.progress,
        };
        Progress { passes: self.oracles.problem.objective.passes(), ..measured }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        let Oracles { problem, incumbent, .. } = &mut self.oracles;
        let iterate = self.phase.iterate().to_vec();
        let answer = incumbent
            .finish(problem, status, iterate, run, |problem, point, _, run| problem.value(point, run))?;
        let algorithms = [self.before.as_slice(), &self.algorithms].concat();
        Ok(self.termination.sign(answer, algorithms.join(",")))
    }
}
