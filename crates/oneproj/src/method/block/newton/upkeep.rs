//! Building the quadratic model, and deciding when it has worn out.

use super::accelerated::Accelerated;
use super::model::positive_diagonal;
use super::oracles::{Anchor, Oracles};
use super::plan::{Plan, Tier};
use crate::linalg::{Hessian, Preconditioner};
use crate::method::timed;

/// A round whose model leaves more than this share of the residual was a poor one.
const POOR: f64 = 0.5;
/// The range of the share of the residual at which a round in the diagonal metric ends.
/// Long rounds save passes, and short ones waste no steps on the model's own error.
const FORCING: (f64, f64) = (0.05, 0.3);
/// While a round changes the objective by more than this share, its error is not the sample's fault.
const FAR: f64 = 1e-2;
/// The damping after a first failed step. It falls tenfold with each whole step, to nothing from a millionth of this.
const FIRST_DAMPING: f64 = 1e-4;

/// How a round went.
pub struct Round {
    /// The share of its step that the line search accepted.
    pub share: f64,
    /// The share of the residual that is left through the model's fault.
    pub error: f64,
    /// The relative change of the objective.
    pub change: f64,
    /// Whether the repair left violations behind.
    pub is_unrepaired: bool,
}

pub struct Upkeep {
    /// Whether the Hessian must be formed anew before the next step.
    pub is_stale: bool,
    /// The share of the anchor's residual at which a round ends: about the model's own error.
    pub forcing: f64,
    /// The share of its diagonal that is added to a factored Hessian (Levenberg and Marquardt).
    pub damping: f64,
    poor_rounds: u32,
}

impl Upkeep {
    pub fn new() -> Self {
        Self { is_stale: true, forcing: FORCING.1, damping: 0.0, poor_rounds: 0 }
    }

    pub fn assess(&mut self, plan: &mut Plan, Round { share, error, change, is_unrepaired }: Round) {
        let is_poor = share < 1.0 || error > POOR;
        self.poor_rounds = if is_poor { self.poor_rounds + 1 } else { 0 };
        if plan.is_sampled() && is_poor && (change < FAR || self.poor_rounds > 2 || plan.survey.is_quadratic)
        {
            plan.grow_sample();
            self.is_stale = true;
        }
        // A Hessian that changes by orders of magnitude along a step points the step the wrong way.
        // And a singular one sends it so far along flat directions that repairs cannot follow.
        let is_adrift = is_unrepaired && plan.is_underdetermined();
        let damping = match self.damping {
            _ if plan.tier != Tier::Dense => 0.0,
            damping if is_adrift => damping.max(FIRST_DAMPING),
            damping if share < 0.05 && !plan.survey.is_kinked => (10.0 * damping).clamp(FIRST_DAMPING, 1.0),
            damping if share < 1.0 && !plan.survey.is_kinked => damping,
            damping if damping > 1e-6 * FIRST_DAMPING => 0.1 * damping,
            _ => 0.0,
        };
        self.is_stale |= damping != self.damping || plan.survey.is_kinked;
        self.is_stale |= !plan.survey.is_quadratic && (is_poor || error > plan.tolerated_error());
        (self.forcing, self.damping) = (error.max(FORCING.0).min(FORCING.1), damping);
    }

    /// Forms the Hessian at the anchor, gives the set its metric, and renews the steps that a diagonal
    /// metric needs. False if the numbers broke down.
    pub fn build(
        &mut self,
        oracles: &mut Oracles,
        plan: &Plan,
        anchor: &Anchor,
        steps: &mut Option<Accelerated>,
    ) -> bool {
        let Oracles { objective, set, context, phases, .. } = oracles;
        let earlier = steps.take();
        let hessian = timed(&mut phases.preconditioner, || {
            let hessian = objective.hessian(plan.tier == Tier::Dense, plan.rows, context);
            let most = match plan.tier {
                Tier::Diagonal if plan.pays_to_assemble() => hessian.product_cost() / 2,
                _ => return hessian,
            };
            hessian.to_sparse(most).map_or(hessian, Hessian::Sparse)
        });
        self.is_stale = false;
        if plan.tier == Tier::Diagonal {
            *steps = Some(Accelerated::new(oracles, hessian, anchor, earlier));
            return true;
        }
        let metric = timed(&mut phases.preconditioner, || match &hessian {
            Hessian::Dense(lower) => {
                Preconditioner::factored(lower, &positive_diagonal(&hessian), self.damping, context)
            }
            _ => Some(Preconditioner::sparse(&hessian, &positive_diagonal(&hessian), 0.0)),
        });
        metric.map(|metric| set.set_metric(metric)).is_some()
    }
}
