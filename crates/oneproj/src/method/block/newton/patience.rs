//! When to give up on the tolerance.

use super::gap::Gap;
use super::plan::{Plan, Tier};

/// The rounds that may pass without the gap halving.
const MOST_IDLE_ROUNDS: u32 = 40;
/// The projections that may miss the tolerance without halving the gap.
const MOST_MISSES: u32 = 3;
/// On a loss with kinks, each digit costs a diagonal metric some times the steps of the one before.
/// After this many steps, this relative gap will do.
const KINKED_STEPS: u64 = 3000;
const KINKED_GAP: f64 = 1e-4;

pub struct Patience {
    /// The gap and the point when the gap last halved, and the rounds and the projections since.
    best: f64,
    best_point: Vec<f64>,
    idle_rounds: u32,
    misses: u32,
}

impl Patience {
    pub fn new() -> Self {
        Self { best: f64::INFINITY, best_point: Vec::new(), idle_rounds: 0, misses: 0 }
    }

    pub fn count_round(&mut self, point: &[f64], gap: &Gap) {
        self.idle_rounds += 1;
        if gap.total < 0.5 * self.best {
            *self = Self { best: gap.total, best_point: point.to_vec(), ..Self::new() };
        }
    }

    /// An earlier point that was clearly better than one with this gap. Rounding can undo a run that
    /// asks for more digits than there are.
    pub fn better_point(&self, gap: &Gap) -> Option<Vec<f64>> {
        (gap.total > 100.0 * self.best).then(|| self.best_point.clone())
    }

    pub fn count_miss(&mut self) {
        self.misses += 1;
    }

    pub fn is_out(&self, plan: &Plan, steps: u64, gap: &Gap) -> bool {
        // In the sparse metric every round is a projection.
        let misses_count = plan.tier != Tier::Sparse || plan.survey.is_quadratic;
        let is_good_enough =
            plan.survey.is_kinked && steps >= KINKED_STEPS && gap.total <= KINKED_GAP * gap.scale;
        (misses_count && self.misses >= MOST_MISSES)
            || (self.idle_rounds >= MOST_IDLE_ROUNDS && !plan.escalates_within(f64::MAX))
            || (is_good_enough && plan.tier == Tier::Diagonal && !plan.escalates_within(2.0))
    }
}
