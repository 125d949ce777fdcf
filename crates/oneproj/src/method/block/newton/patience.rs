//! When to give up on the tolerance.

use super::gap::Gap;
use super::oracles::Anchor;
use super::plan::{Plan, Tier};

/// A run gains when its gap halves, or its value falls by this share.
const GAIN: f64 = 1e-3;
/// The rounds that may pass without a gain.
const MOST_IDLE_ROUNDS: u32 = 60;
/// The projections that may miss the tolerance without a gain.
const MOST_MISSES: u32 = 3;
/// On a loss with kinks, each digit costs a diagonal metric some times the steps of the one before.
/// After this many steps, this relative gap will do.
const KINKED_STEPS: u64 = 3000;
const KINKED_GAP: f64 = 1e-4;

pub struct Patience {
    /// The gap, the point and the value at the last gain, and the rounds and the projections since.
    best: f64,
    best_point: Vec<f64>,
    best_value: f64,
    idle_rounds: u32,
    misses: u32,
}

impl Patience {
    pub fn new() -> Self {
        Self {
            best: f64::INFINITY,
            best_point: Vec::new(),
            best_value: f64::INFINITY,
            idle_rounds: 0,
            misses: 0,
        }
    }

    pub fn count_round(&mut self, end: Option<(&Anchor, &Gap)>) {
        self.idle_rounds += 1;
        let Some((anchor, gap)) = end else { return };
        let value = anchor.evaluation.value;
        if gap.total < 0.5 * self.best || value < self.best_value - GAIN * gap.scale {
            *self =
                Self { best: gap.total, best_point: anchor.point.clone(), best_value: value, ..Self::new() };
        }
    }

    /// An earlier point that was clearly better than `anchor`. Rounding can undo a run that
    /// asks for more digits than there are.
    pub fn better_point(&self, anchor: &Anchor) -> Option<Vec<f64>> {
        (anchor.evaluation.value > self.best_value + self.best).then(|| self.best_point.clone())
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
