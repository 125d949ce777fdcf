//! Where a step's gradient comes from: a batch that grows, and in the end all the data.

use super::Restore;
use crate::error::Result;
use crate::objective::Objective;
use crate::problem::Problem;
use crate::run::Run;

/// The first batch over data. A smaller one costs little less, since every step pays for a repair.
const FIRST_ROWS: usize = 64;
/// Rows drawn at random cost about this many times as much as rows read in order.
const PRICE_OF_SAMPLING: usize = 4;
/// The largest batch from an oracle that is never exact. Beyond it, steps are a better use of draws.
const MOST_DRAWS: usize = 32;

pub struct Gradients {
    batch: usize,
    is_fixed: bool,
    /// The batch that is all the data, if there is an end to them.
    whole: Option<usize>,
    /// Momentum needs a smooth objective, and the same treatment of every step.
    pub may_accelerate: bool,
}

impl Gradients {
    pub fn new(objective: &dyn Objective, fixed_batch: Option<usize>, restore: Restore) -> Self {
        let whole = objective.exact_batch();
        let batch = fixed_batch.unwrap_or(if whole.is_some() { FIRST_ROWS } else { 1 });
        let may_accelerate =
            !objective.has_kinks() && matches!(restore, Restore::Repair | Restore::Project { every: 1 });
        Self { batch, is_fixed: fixed_batch.is_some(), whole, may_accelerate }
    }

    pub fn batch(&self) -> usize {
        self.batch.min(self.whole.unwrap_or(usize::MAX))
    }

    pub fn are_exact(&self) -> bool {
        let cost = if self.is_fixed { self.batch } else { PRICE_OF_SAMPLING * self.batch };
        self.whole.is_some_and(|whole| cost >= whole)
    }

    /// Enlarges the batch for the given stage. Exact gradients only repay their cost through
    /// momentum, so where that is out of reach the batch grows slowly and not far.
    pub fn grow(&mut self, stage: u32) {
        if self.is_fixed || self.are_exact() {
            return;
        }
        let most = MOST_DRAWS * if self.whole.is_some() { FIRST_ROWS } else { 1 };
        if self.whole.is_some() && self.may_accelerate {
            self.batch *= 4;
        } else if stage.is_multiple_of(2) {
            self.batch = most.min(2 * self.batch);
        }
    }

    pub fn write(&self, problem: &mut Problem, point: &[f64], out: &mut [f64], run: &mut Run) -> Result<()> {
        problem.gradient(point, self.whole.filter(|_| self.are_exact()).unwrap_or(self.batch), out, run)
    }
}
