//! When the Hessian is formed anew, and how much it is damped.

use super::plan::{Plan, Tier};
use crate::linalg::RIDGE;
use crate::objective::SecondOrder;

/// The range of the share of the residual at which a round of diagonal steps ends (the forcing term).
/// Long rounds save passes, and short ones waste no steps on the model's own error.
const FORCING: [f64; 2] = [0.05, 0.3];
/// The damping after a first failed step. It falls tenfold with each whole step, to nothing from a millionth of this.
const FIRST_DAMPING: f64 = 1e-4;
/// The share of it that is left to the diagonal where the rows are damped themselves. More makes the steps zigzag.
const BESIDE_ROWS: f64 = 1e-2;

pub struct Refresh {
    /// Whether the Hessian must be formed anew before the next step.
    pub is_stale: bool,
    /// About the model's own error.
    pub forcing: f64,
    pub damping: f64,
    /// Whether steps have stopped gaining. A kink's curvature is so large that even the ridge of it hides flat directions.
    pub is_crawling: bool,
    poor_steps: u32,
}

impl Refresh {
    pub fn new() -> Self {
        Self { is_stale: true, forcing: FORCING[1], damping: 0.0, is_crawling: false, poor_steps: 0 }
    }

    /// Damps the rows of the next Hessian, fully after a failed step. Returns the share of its diagonal to add to it.
    pub fn damp(&self, objective: &mut dyn SecondOrder, tier: Tier) -> f64 {
        let share = if objective.damp((self.damping / FIRST_DAMPING).min(1.0)) { BESIDE_ROWS } else { 1.0 };
        share * self.damping + if self.is_crawling && tier == Tier::Dense { RIDGE / 100.0 } else { RIDGE }
    }

    /// Judges a step of which the line search took this `share`. Through the model's fault it left `error` of the
    /// residual, and it changed the objective by the relative `change`.
    pub fn assess(&mut self, plan: &mut Plan, share: f64, error: f64, change: f64) {
        let (is_poor, profile) = (share < 1.0 || error > 0.5, plan.profile);
        self.poor_steps = if is_poor { self.poor_steps + 1 } else { 0 };
        // While the objective still changes by a percent, the error is not the sample's fault.
        if plan.rows.is_some() && is_poor && (change < 1e-2 || self.poor_steps > 2 || profile.is_quadratic) {
            plan.grow_sample();
            self.is_stale = true;
        }
        // A Hessian that changes by orders of magnitude along a step points the step the wrong way.
        let damping = match self.damping {
            _ if plan.tier == Tier::Blocks || profile.is_kinked || plan.is_exact() => 0.0,
            damping if share < 0.05 => (10.0 * damping).clamp(FIRST_DAMPING, 1.0),
            damping if share < 1.0 => damping,
            damping if damping > 1e-6 * FIRST_DAMPING => 0.1 * damping,
            _ => 0.0,
        };
        self.is_stale |= damping != self.damping || profile.is_kinked;
        self.is_stale |= !profile.is_quadratic && (is_poor || error > plan.tolerated_error());
        self.forcing = if error.is_nan() { FORCING[0] } else { error.clamp(FORCING[0], FORCING[1]) };
        self.damping = damping;
    }
}
