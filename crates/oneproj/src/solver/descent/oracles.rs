//! The two halves of a step: a gradient from a batch that grows, and the way back towards the set.

use crate::error::Result;
use crate::linalg::vector::norm;
use crate::problem::Problem;
use crate::report::Status;
use crate::run::{Outcome, Run};
use crate::settings::{Method, Settings};
use crate::solver::incumbent::Incumbent;

/// The first batch over data. A smaller one costs little less, since every step pays for a repair.
const FIRST_ROWS: usize = 64;
/// Rows drawn at random cost about this many times as much as rows read in order.
const PRICE_OF_SAMPLING: usize = 4;
/// How far a batch may grow where it will never be exact. Beyond that, steps are a better use of draws.
const MOST_GROWTH: usize = 32;

pub struct Oracles<'a> {
    pub problem: Problem<'a>,
    pub incumbent: Incumbent,
    /// The steps between two projections, where those take the repairs' place.
    pub project_every: Option<u64>,
    /// Momentum needs a smooth objective, and the same treatment of every step.
    pub may_accelerate: bool,
    batch: usize,
    is_fixed: bool,
    /// The batch that is all the data, if there is an end to them.
    whole: Option<usize>,
}

impl<'a> Oracles<'a> {
    pub fn new(problem: Problem<'a>, settings: &Settings, start: Vec<f64>) -> Self {
        let projects = settings.method == Method::Projected || problem.set.is_cheap_to_project();
        let (every, whole) = (settings.project_every.unwrap_or(1), problem.objective.exact_batch());
        Self {
            incumbent: Incumbent::new(start),
            project_every: projects.then_some(every),
            may_accelerate: every == 1 && !problem.objective.has_kinks(),
            batch: settings.batch.unwrap_or(if whole.is_some() { FIRST_ROWS } else { 1 }),
            is_fixed: settings.batch.is_some(),
            whole,
            problem,
        }
    }

    pub fn is_exact(&self) -> bool {
        let cost = if self.is_fixed { self.batch } else { PRICE_OF_SAMPLING * self.batch };
        self.whole.is_some_and(|whole| cost >= whole)
    }

    pub fn batch(&self) -> usize {
        self.whole.filter(|_| self.is_exact()).unwrap_or(self.batch)
    }

    /// Enlarges the batch for the given stage. Exact gradients only repay their cost through
    /// momentum, so where that is out of reach the batch grows slowly and not far.
    pub fn grow(&mut self, stage: u32) {
        if self.is_fixed || self.is_exact() {
            return;
        }
        let most = MOST_GROWTH * if self.whole.is_some() { FIRST_ROWS } else { 1 };
        if self.whole.is_some() && self.may_accelerate {
            self.batch *= 4;
        } else if stage.is_multiple_of(2) {
            self.batch = most.min(2 * self.batch);
        }
    }

    pub fn gradient(&mut self, point: &[f64], out: &mut [f64], run: &mut Run) -> Result<()> {
        self.problem.gradient(point, self.batch(), out, run)
    }

    /// Repairs or projects the end of the given `step`.
    pub fn restore(&mut self, point: &mut [f64], step: u64, run: &mut Run) -> Result<Outcome> {
        if !norm(point).is_finite() {
            let cause = "a gradient or a step was not finite; the objective may have no minimum";
            return Ok(run.give_up(Status::Diverged, cause));
        }
        // A repair may have found that there is nothing to project onto.
        match self.project_every.or(self.problem.set.is_cheap_to_project().then_some(1)) {
            None => self.problem.repair(point, run).map(|()| Outcome::Continue),
            Some(every) if step.is_multiple_of(every) => {
                self.incumbent.project(&mut self.problem, point, run)
            }
            Some(_) => Ok(Outcome::Continue),
        }
    }
}
