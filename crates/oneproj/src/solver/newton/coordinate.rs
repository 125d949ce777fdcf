//! Newton's step by coordinate descent on a [working set](super::working_set), and its certificate.

use super::certificate::Bound;
use super::estimate::Estimate;
use super::state::Newton;
use super::trial::{Halt, Kind, Trial};
use crate::context::Stopped;
use crate::cost;
use crate::linalg::vector::{difference, max_abs};
use crate::run::{Run, timed};
use crate::subproblem::coordinate::Effort;
use crate::subproblem::rounding::make_feasible;

/// The share of the objective below which a coordinate's gain is the square of rounding.
const NOISE: f64 = 1e-26;
/// The same share below which a weight under an L1 term is taken for zero. Smoothed kinks leave such dust.
const DUST: f64 = 1e-18;
/// The share of the objective that a step gains when the rough first Hessian has done its work.
const NEAR: f64 = 0.3;
/// The passes that one subproblem may cost before the data are consulted again.
const MOST_PASSES: f64 = 100.0;

impl Newton<'_> {
    /// Minimises the model, as far as that can help to reach the gap `goal`.
    pub(super) fn descend(&mut self, goal: f64, run: &mut Run) -> Result<Trial, Halt> {
        let (scale, is_exact) = (self.scale(self.iterate.evaluation), self.plan.is_exact());
        let (Some(working), Some(estimate), Some(projector)) =
            (&mut self.working, self.estimate, self.region.projector())
        else {
            unreachable!("a model has been built on a polytope")
        };
        timed(&mut run.phases.preconditioner, || {
            working.admit(self.objective, &self.iterate, self.plan.profile.is_sparse, &run.context)
        });
        let needed =
            (0.3 * goal / estimate.of_steps).min(0.01) * 0.01f64.powi(self.failed_proofs.min(4) as i32);
        let useful = if is_exact && !working.is_partial { 0.0 } else { self.refresh.forcing.powi(2) / 10.0 };
        let is_smooth = working.separable.terms.iter().all(|term| term.is_smooth());
        let passes = if is_smooth { MOST_PASSES } else { cost::PASSES_FOR_A_FACE[usize::from(is_exact)] };
        // Only under general rows can the sweeps and the steps on faces go round in circles.
        let rival = if working.separable.places.is_empty() { f64::INFINITY } else { self.plan.dense_cost() };
        let effort = Effort {
            goal: needed.max(useful) * (estimate.residual.powi(2) + estimate.complementarity) + NOISE * scale,
            noise: NOISE * scale,
            spare: cost::TRIVIAL / 5.0 + passes * self.plan.pass(),
            most: f64::min(10.0 * cost::TRIVIAL + MOST_PASSES * self.plan.pass(), cost::TRIVIAL + rival),
        };
        let (mut point, left, work) =
            timed(&mut run.phases.repair, || working.minimise(&self.iterate, &effort, &mut run.context))?;
        self.plan.spend(work);
        if work >= cost::TRIVIAL + rival {
            return Err(Halt::Stalled);
        }

        for ((value, term), unit) in point.iter_mut().zip(&working.separable.terms).zip(&self.units) {
            if *value * *value * unit <= DUST * scale && term.slopes[0] < term.slopes[1] {
                *value = term.clamp(0.0);
            }
        }
        let mut is_feasible = point.iter().all(|value| value.is_finite());
        if is_feasible && !working.separable.places.is_empty() {
            let (scales, mut rounded) = (&self.model.preconditioner.scales, point.clone());
            let (zeros, moved) =
                (vec![0.0; projector.constraints.len()], difference(&point, &self.iterate.point));
            let length = |step: Vec<f64>| max_abs(step.iter().zip(scales).map(|(step, scale)| step * scale));
            // Far from the general rows, rounding would undo the step.
            is_feasible = make_feasible(&projector.constraints, &zeros, scales, 0.0, &mut rounded)
                && length(difference(&rounded, &point)) <= 0.01 * length(moved) + 1e-3 * goal.sqrt();
            point = if is_feasible { rounded } else { point };
        }
        run.exact_repairs += u64::from(is_feasible && !working.is_partial);
        let promised = working.promise(&self.iterate, &difference(&point, &self.iterate.point));
        Ok(Trial { point, kind: Kind::Descended { is_feasible, promised, left } })
    }

    /// Sharpens the `estimate` after a step that began at `before`, gained `fall`, `left` this square of the residual on
    /// its model, and met this `curvature`. Returns the share of the residual that only a new Hessian could remove.
    pub(super) fn review_descent(
        &mut self,
        estimate: &mut Estimate,
        before: Estimate,
        [fall, left, curvature]: [f64; 3],
    ) -> f64 {
        // What a residual was worth along the last step, it is taken to be worth along the next.
        let worth = (2.0 * fall / before.residual.powi(2)).max(0.5);
        estimate.of_steps =
            estimate.of_steps.min(worth * estimate.residual.powi(2) + estimate.complementarity);
        let (Some(working), plan) = (&mut self.working, &mut self.plan) else { return 0.0 };
        let error = (working.residual(&self.iterate) - left).max(0.0).sqrt() / before.residual;
        plan.has_gram = working.has_gram();
        if plan.is_pilot {
            if error > 1.0 || (fall <= NEAR * self.iterate.evaluation.scale && !working.is_partial) {
                plan.end_pilot(working.separable.free(&self.iterate.point));
                self.refresh.is_stale = true;
            }
            return 0.0;
        }
        // A Gram matrix is worth mending, unless the curvature changes only by the chance of a sample, or at kinks.
        let is_mended =
            plan.has_gram && plan.rows.is_none() && !(plan.profile.is_quadratic || plan.profile.is_kinked);
        let mended = if is_mended { working.rescale(curvature) } else { 0.0 };
        // The residual overstates the stiffest directions, so the gains get a say too.
        let by_gains =
            working.last_fall.replace(fall).map(|last| (fall / last).sqrt()).filter(|&share| share > 0.0);
        (error * error - mended * mended).max(0.0).sqrt().min(by_gains.unwrap_or(f64::INFINITY))
    }

    /// A bound on the iterate's gap, with a correction on its face if the slopes as they are do not prove `target`.
    pub(super) fn bound_on_face(&mut self, target: f64, run: &mut Run) -> Result<Option<Bound>, Stopped> {
        let Self { working: Some(working), certifier, iterate, objective, plan, units, .. } = self else {
            return Ok(None);
        };
        let is_ridged = certifier.moduli.iter().all(|&modulus| modulus > 0.0);
        if !is_ridged {
            certifier.sizes(*objective, iterate, units, &run.context);
        }
        let (separable, point) = (&working.separable, &iterate.point);
        let residual = separable.pressed(&iterate.gradient, &working.multipliers);
        let slack = separable.slacks(point, &working.multipliers).sum();
        let uncorrected = certifier.bound(iterate, slack, Default::default(), &residual, &separable.terms);
        // Only a correction shows whether some rows run down a tail.
        if uncorrected.is_some_and(|bound| bound.gap_of(iterate.evaluation.value) <= target)
            && (is_ridged || plan.profile.is_quadratic)
        {
            return Ok(uncorrected);
        }

        let price = |left: &mut dyn Iterator<Item = (usize, f64)>| {
            certifier.price(0.0, left, iterate, &[]) / (0.3 * target)
        };
        let spare = cost::TRIVIAL / 5.0 + cost::PASSES_FOR_A_FACE[1] * plan.pass();
        let (step, multipliers) = working.correction(iterate, spare, &price, &run.context)?;
        let separable = &working.separable;
        let mut residual = separable.pressed(&iterate.gradient, &multipliers);
        let correction = objective.correct(&step, &mut residual, &mut run.context)?;
        let slack = separable.slacks(point, &multipliers).sum();
        Ok(certifier.bound(iterate, slack, correction, &residual, &separable.terms))
    }
}
