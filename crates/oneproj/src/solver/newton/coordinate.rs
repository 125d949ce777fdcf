//! Steps by coordinate descent, on a [working set](super::working_set) or on the [dual](super::dual), and their certificates.

use super::certificate::Bound;
use super::estimate::Estimate;
use super::state::{Incumbent, Landmark, Newton};
use super::trial::{Halt, Kind, Trial};
use crate::context::Stopped;
use crate::cost;
use crate::linalg::Preconditioner;
use crate::linalg::vector::{difference, is_finite, max_abs};
use crate::report::Status;
use crate::run::{Run, timed};
use crate::subproblem::coordinate::Effort;
use crate::subproblem::rounding::make_feasible;
use crate::subproblem::{Projection, Support};

/// The share of the objective below which a coordinate's gain is the square of rounding.
const NOISE: f64 = 1e-26;
/// The same share below which a weight under an L1 term is taken for zero. Smoothed kinks leave such dust.
const DUST: f64 = 1e-18;
/// The share of the objective that a step gains when the rough first Hessian has done its work.
const NEAR: f64 = 0.3;
/// The passes that one subproblem may cost before the data are consulted again.
const MOST_PASSES: f64 = 100.0;
/// The looks at the dual's gap that may pass without its halving.
const MOST_IDLE: u32 = 20;
/// The share of the tolerance that this gap must reach under constraints. The rest is for the projection to spend.
const BEFORE_PROJECTING: f64 = 0.1;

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

    /// Raises the lower bound, and looks at the weights that it gives.
    pub(super) fn ascend(&mut self, run: &mut Run) -> Result<(), Halt> {
        let Some(dual) = &mut self.dual else { return Ok(()) };
        let work = timed(&mut run.phases.repair, || dual.ascend(self.plan.pass(), &mut run.context))?;
        let (point, bound) = dual.primal();
        self.plan.spend(work + 2.0 * self.plan.pass());
        if !is_finite(&point) {
            return Ok(self.generalise(run)?);
        }
        self.iterate = self.evaluate(point, 0.0, run)?;
        let value = self.iterate.evaluation.value;
        self.improve_bound(Some(Bound::floor(bound)));
        let mut gap = (value - bound).abs();
        let is_free = self.region.projector().is_some_and(|it| it.constraints.len() == 0);
        let aim = self.allowance() * if is_free { 1.0 } else { BEFORE_PROJECTING };
        if is_free {
            let (point, evaluation) = (self.iterate.point.clone(), Some(self.iterate.evaluation));
            Incumbent { point, evaluation, multipliers: Vec::new() }.offer(&mut self.incumbent);
        } else {
            // Outside the set, the value can meet the bound by chance.
            gap += self.support().map_or(0.0, |(_, _, support)| support.complementarity);
            if gap <= aim {
                gap = gap.max(self.project_primal(run)? - bound);
            }
        }
        if self.is_optimal(&self.incumbent) {
            return Err(Halt::With(Status::Converged));
        }

        // The gap falls as the slopes' steps do, and the sweeps measure the squares of those.
        let share = (0.4 * aim / gap).powi(2).clamp(1e-3, 0.2);
        self.dual.iter_mut().for_each(|dual| dual.goal *= share);
        self.landmark = match gap < 0.5 * self.landmark.gap {
            true => Landmark { gap, value, idle: 0 },
            false => Landmark { idle: self.landmark.idle + 1, ..self.landmark },
        };
        if self.landmark.idle >= MOST_IDLE || self.plan.has_cost_a_factor() {
            self.generalise(run)?;
        }
        Ok(())
    }

    /// Hands the dual's multipliers to the projector. Returns the ridge's norm, their normal, and how they suit the iterate.
    fn support(&mut self) -> Option<(Preconditioner, Vec<f64>, Support)> {
        let (dual, projector, point) = (self.dual.as_ref()?, self.region.projector()?, &self.iterate.point);
        let (mut diagonal, mut normal) = (dual.moduli.clone(), vec![0.0; point.len()]);
        diagonal.resize(point.len(), 1.0);
        projector.multipliers_mut().copy_from_slice(dual.multipliers());
        let preconditioner = Preconditioner::diagonal(&diagonal);
        let support = projector.support(&preconditioner, point, &mut normal);
        Some((preconditioner, normal, support))
    }

    /// Offers the end of the exact step that the dual's multipliers began, and returns its value.
    pub(super) fn project_primal(&mut self, run: &mut Run) -> Result<f64, Halt> {
        let (Some((preconditioner, normal, _)), Some(projector)) = (self.support(), self.region.projector())
        else {
            return Ok(f64::INFINITY);
        };
        let (mut point, gradient) =
            (self.iterate.point.clone(), normal.iter().map(|entry| -entry).collect::<Vec<_>>());
        run.projections += 1;
        match timed(&mut run.phases.projection, || {
            projector.project(&preconditioner, &mut point, &gradient, &run.context)
        })? {
            Projection::Exact => {}
            Projection::Empty { .. } | Projection::Inexact => return Ok(f64::INFINITY),
        }
        let (evaluation, multipliers) =
            (self.evaluate(point.clone(), 0.0, run)?.evaluation, self.multipliers());
        Incumbent { point, evaluation: Some(evaluation), multipliers }.offer(&mut self.incumbent);
        Ok(evaluation.value)
    }
}
