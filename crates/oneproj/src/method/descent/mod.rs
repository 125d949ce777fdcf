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
use super::{Problem, Review, Stepper};
use crate::error::Result;
use crate::paper::pilot::turning_distance;
use crate::report::{Progress, Status};
use crate::settings::Settings;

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
    fn apply(self, problem: &mut Problem, point: &mut [f64], step: u64) -> Result<Option<Status>> {
        if !point.iter().all(|value| value.is_finite()) {
            return Ok(
                problem.diverge("a gradient or a step was not finite; the objective may have no minimum")
            );
        }
        match self {
            // A repair may have found that there is nothing to project onto.
            Self::Repair if problem.set.is_cheap_to_project() => problem.project_on_the_way(point),
            Self::Repair => problem.repair(point).map(|()| None),
            Self::Project { every } if step.is_multiple_of(every) => problem.project_on_the_way(point),
            Self::Project { .. } => Ok(None),
        }
    }
}

pub(super) fn give_up(problem: &mut Problem) -> Status {
    problem.warnings.push("the steps stopped gaining before the tolerance could be shown to hold".into());
    Status::StepLimit
}

enum Phase {
    Averaged(Averaged),
    Accelerated(Box<Accelerated>),
}

struct Descent {
    settings: Settings,
    restore: Restore,
    gradients: Gradients,
    start: Vec<f64>,
    phase: Phase,
    steps: u64,
}

pub fn stepper(
    problem: &mut Problem,
    settings: &Settings,
    start: Vec<f64>,
    restore: Restore,
) -> Result<Box<dyn Stepper>> {
    let gradients = Gradients::new(problem, settings.batch, restore);
    let (mut gradient, batch) = (vec![0.0; start.len()], PROBE_BATCHES * gradients.batch());
    problem.write_gradient(&start, batch, &mut gradient)?;
    let reach = turning_distance(problem, &start, &gradient, batch)?;
    let phase = Phase::Averaged(Averaged::new(start.clone(), reach, settings.tol));
    Ok(Box::new(Descent { settings: settings.clone(), restore, gradients, start, phase, steps: 0 }))
}

impl Descent {
    fn advance(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        match &mut self.phase {
            Phase::Averaged(averaged) if self.gradients.may_accelerate && self.gradients.are_exact() => {
                let (point, reach) = (averaged.mean().to_vec(), averaged.reach());
                let accelerated =
                    Accelerated::new(problem, &self.gradients, &self.settings, &self.start, point, reach)?;
                self.phase = Phase::Accelerated(Box::new(accelerated));
                self.advance(problem)
            }
            Phase::Averaged(averaged) => averaged.step(problem, &mut self.gradients, self.restore),
            Phase::Accelerated(accelerated) => {
                match accelerated.step(problem, &self.gradients, self.restore)? {
                    Turn::Continue => Ok(None),
                    Turn::Stop(status) => Ok(Some(status)),
                    Turn::Rough { reach } => {
                        let point = accelerated.point().to_vec();
                        self.phase = Phase::Averaged(Averaged::new(point, reach, self.settings.tol));
                        self.gradients.may_accelerate = false;
                        Ok(None)
                    }
                }
            }
        }
    }
}

impl Stepper for Descent {
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        self.steps += 1;
        let is_spent =
            self.settings.steps.is_none() && self.settings.max_time.is_none() && self.steps >= DEFAULT_STEPS;
        Ok(self.advance(problem)?.or(is_spent.then_some(Status::StepLimit)))
    }

    fn progress(&self) -> Progress {
        match &self.phase {
            Phase::Averaged(averaged) => averaged.progress(),
            Phase::Accelerated(accelerated) => accelerated.progress(),
        }
    }

    fn candidate(&mut self, _: &mut Problem, point: &mut [f64]) -> Result<Option<&[f64]>> {
        point.copy_from_slice(match &self.phase {
            Phase::Averaged(averaged) => averaged.mean(),
            Phase::Accelerated(accelerated) => accelerated.candidate(),
        });
        Ok(None)
    }

    fn review(&mut self, problem: &mut Problem, point: &[f64]) -> Result<Review> {
        match &mut self.phase {
            Phase::Averaged(_) => problem.describe(point),
            Phase::Accelerated(accelerated) => accelerated.review(problem, &self.gradients, point),
        }
    }
}
