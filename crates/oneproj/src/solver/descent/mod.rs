//! Gradient steps that choose their own size, each brought back towards the set.
//!
//! With a repair after each step this is `block`, where there is no Hessian or no polytope. With an
//! exact projection every N steps it is `projected`. The two share everything else, so they compare fairly.
//!
//! Sampled gradients are [`averaged`], in batches that grow. Once a batch would be most of
//! the data, or if the gradients are exact from the start, the steps are [`accelerated`].

mod accelerated;
mod averaged;
mod evidence;
mod gradients;

use self::accelerated::{Accelerated, Turn};
use self::averaged::Averaged;
use self::gradients::Gradients;
use super::incumbent::Incumbent;
use crate::error::Result;
use crate::problem::{Problem, is_finite};
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::settings::{Method, Settings};

/// The steps of a run that sets no limit and finds no evidence that it has converged.
const DEFAULT_STEPS: u64 = 1 << 14;
/// The draws behind each gradient of the search for a first step.
const PROBE_BATCHES: usize = 4;

/// What brings a step back towards the set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Restore {
    Repair,
    Project { every: u64 },
}

impl Restore {
    fn apply(self, problem: &mut Problem, run: &mut Run, point: &mut [f64], step: u64) -> Result<Outcome> {
        if !is_finite(point) {
            return Ok(run.give_up(
                Status::Diverged,
                "a gradient or a step was not finite; the objective may have no minimum",
            ));
        }
        match self {
            // A repair may have found that there is nothing to project onto.
            Self::Repair if problem.set.is_cheap_to_project() => problem.project_on_the_way(point, run),
            Self::Repair => problem.repair(point, run).map(|()| Outcome::Continue),
            Self::Project { every } if step.is_multiple_of(every) => problem.project_on_the_way(point, run),
            Self::Project { .. } => Ok(Outcome::Continue),
        }
    }
}

fn give_up(run: &mut Run) -> Status {
    run.warnings.push("the steps stopped gaining before the tolerance could be shown to hold".into());
    Status::StepLimit
}

enum Phase {
    Averaged(Averaged),
    Accelerated(Box<Accelerated>),
}

pub struct Descent<'a> {
    problem: Problem<'a>,
    settings: Settings,
    restore: Restore,
    gradients: Gradients,
    best: Incumbent,
    phase: Phase,
    algorithms: Vec<&'static str>,
    steps: u64,
}

impl<'a> Descent<'a> {
    pub fn new(
        mut problem: Problem<'a>,
        settings: &Settings,
        start: Vec<f64>,
        run: &mut Run,
    ) -> Result<Self> {
        let restore = if settings.method == Method::Projected || problem.set.is_cheap_to_project() {
            Restore::Project { every: settings.project_every.unwrap_or(1) }
        } else {
            Restore::Repair
        };
        let gradients = Gradients::new(problem.objective, settings.batch, restore);
        let (mut gradient, batch) = (vec![0.0; start.len()], PROBE_BATCHES * gradients.batch());
        problem.gradient(&start, batch, &mut gradient, run)?;
        let reach = problem.turning_distance(&start, &gradient, batch, run)?;
        let phase = Phase::Averaged(Averaged::new(start.clone(), reach, settings.tol));
        let (settings, best) = (settings.clone(), Incumbent::new(start));
        Ok(Self { problem, settings, restore, gradients, best, phase, algorithms: Vec::new(), steps: 0 })
    }

    fn advance(&mut self, run: &mut Run) -> Result<Outcome> {
        let problem = &mut self.problem;
        match &mut self.phase {
            Phase::Averaged(averaged) if self.gradients.may_accelerate && self.gradients.are_exact() => {
                let (point, reach) = (averaged.mean().to_vec(), averaged.reach());
                let accelerated = Accelerated::new(
                    problem,
                    run,
                    &self.gradients,
                    &self.settings,
                    &self.best.start,
                    point,
                    reach,
                )?;
                self.phase = Phase::Accelerated(Box::new(accelerated));
                self.advance(run)
            }
            Phase::Averaged(averaged) => {
                self.algorithms.push("averaged-gradient");
                averaged.step(problem, run, &mut self.gradients, self.restore)
            }
            Phase::Accelerated(accelerated) => {
                self.algorithms.push("accelerated-gradient");
                match accelerated.step(problem, run, &self.gradients, self.restore)? {
                    Turn::Continue => Ok(Outcome::Continue),
                    Turn::Stop(status) => Ok(Outcome::Stop(status)),
                    Turn::Check => accelerated.check(problem, run, &self.gradients, &mut self.best),
                    Turn::Rough { reach } => {
                        let point = accelerated.point().to_vec();
                        self.phase = Phase::Averaged(Averaged::new(point, reach, self.settings.tol));
                        self.gradients.may_accelerate = false;
                        Ok(Outcome::Continue)
                    }
                }
            }
        }
    }
}

impl Solver for Descent<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        self.steps += 1;
        let is_spent =
            self.settings.steps.is_none() && self.settings.max_time.is_none() && self.steps >= DEFAULT_STEPS;
        let outcome = self.advance(run)?;
        self.algorithms.dedup();
        Ok(if is_spent && outcome == Outcome::Continue { Outcome::Stop(Status::StepLimit) } else { outcome })
    }

    fn progress(&self) -> Progress {
        let measured = match &self.phase {
            Phase::Averaged(averaged) => averaged.progress(),
            Phase::Accelerated(accelerated) => accelerated.progress(),
        };
        Progress { passes: self.problem.objective.passes(), ..measured }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        let (point, lower_bound) = match &self.phase {
            Phase::Averaged(averaged) => (averaged.mean(), None),
            Phase::Accelerated(accelerated) => (accelerated.point(), accelerated.lower_bound),
        };
        let answer = self.best.finish(
            &mut self.problem,
            status,
            point.to_vec(),
            run,
            &mut |problem, point, run| problem.value(point, run),
        )?;
        Ok(Answer { algorithm: self.algorithms.join(","), lower_bound, ..answer })
    }
}
