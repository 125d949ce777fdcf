//! One step of Newton's method.

use super::certificate::Bound;
use super::estimate::Estimate;
use super::line_search::{Iterate, backtrack};
use super::plan::Tier;
use super::region::{Region, Solved};
use super::state::{Incumbent, Landmark, Newton};
use super::trial::{Halt, Kind, Trial};
use crate::context::Stopped;
use crate::cost;
use crate::linalg::vector::{difference, dot};
use crate::objective::{Evaluation, Profile};
use crate::report::Status;
use crate::run::{Run, timed};
use crate::subproblem::{Projection, Support, interior};

/// The share of the tolerance that the steps aim for. The rest is for the projection to spend.
const AIM: f64 = 0.5;
/// The diagonal steps between two looks at the model's gap, each of which costs half a step, and the most on one model.
const STEPS_PER_LOOK: u64 = 3;
const LONGEST_ROUND: u64 = 200;
/// The effort of a repair under a dense factor. One that it does not complete goes on as a projection.
const DENSE_EFFORT: usize = 4;
/// By how many multipliers the merit's weight on a violation exceeds its own. More lets a step to feasibility cost more.
const PENALTY: f64 = 10.0;
/// The most that the smoothing narrows at once. Beyond that, the last optimum is no start for the next.
const NARROWING: f64 = 0.1;
/// The steps that may pass without the gap halving. A quarter of them are allowed before more precision is tried.
const MOST_IDLE: u32 = 60;
/// The certificates that may fail before evidence takes the place of a proof, after diagonal steps and on a face.
const FAILURES_OF_SWEEPS: u32 = 2;
const FAILURES_OF_A_FACE: u32 = 6;
/// Diagonal steps that have raised a loss so many times above its start follow multipliers that mean nothing.
const RUNAWAY: f64 = 1e30;

impl Newton<'_> {
    pub(super) fn advance(&mut self, run: &mut Run) -> Result<(), Halt> {
        if !run.conflict.is_empty() {
            return Err(Halt::With(Status::Infeasible));
        }
        if self.plan.is_special() && !self.plan.is_stacked {
            self.note_algorithm();
        }
        if self.plan.tier == Tier::Dual {
            return self.ascend(run);
        }
        if !self.iterate.is_finite() || (self.refresh.is_stale && !self.renew_model(run)?) {
            return Err(Halt::Overflow);
        }
        if self.plan.tier == Tier::Coordinate {
            let trial = self.descend(self.goal(), run)?;
            return self.take(trial, run);
        }
        if self.plan.tier != Tier::Diagonal {
            let trial = self.minimise_model(run)?;
            return self.take(trial, run);
        }
        let Some(trial) = self.accelerate(run)? else { return Ok(()) };
        let is_long = self.accelerated.as_ref().is_some_and(|(_, taken)| *taken >= LONGEST_ROUND);
        let before = self.iterate.evaluation.value;
        self.take(trial, run)?;
        // The estimate is wary of light weights. A whole round that gained nothing says more.
        let (gain, target) = ((before - self.iterate.evaluation.value).abs(), AIM * self.allowance());
        if is_long && gain <= target && self.may_project && self.certify_with_barrier(target, false, run)? {
            let trial = self.project(run)?;
            return self.take(trial, run);
        }
        if self.plan.tier == Tier::Diagonal && self.estimate.is_some_and(|estimate| self.is_near(estimate)) {
            if self.prove(run)? {
                let trial = self.project(run)?;
                return self.take(trial, run);
            }
            if self.plan.factor_for_proof() { self.refresh.is_stale = true } else { self.failed_proofs += 1 }
        }
        Ok(())
    }

    fn renew_model(&mut self, run: &mut Run) -> Result<bool, Stopped> {
        let is_built = self.build_model(run)?;
        self.estimate = is_built.then(|| self.estimate_at(None, run));
        Ok(is_built)
    }

    fn caution(&self) -> f64 {
        if self.failed_proofs > 0 { 10.0 } else { 1.0 }
    }

    /// The gap that the steps must reach before a certificate is tried, or the smoothing narrows.
    fn goal(&self) -> f64 {
        let slack = self.iterate.evaluation.slack;
        match AIM * self.allowance() - slack {
            room if room >= 0.5 * slack => room / self.caution(),
            _ => 0.5 * slack,
        }
    }

    fn is_near(&self, estimate: Estimate) -> bool {
        let target = AIM * self.allowance();
        let is_at_floor =
            self.iterate.evaluation.value - self.plan.profile.floor + estimate.complementarity <= target;
        (is_at_floor || self.caution() * estimate.of_steps + estimate.of_smoothing <= target)
            && self.repair.distance.powi(2) <= target
    }

    /// Certifies an iterate that seems near the optimum, so that the next step can be the last.
    fn prove(&mut self, run: &mut Run) -> Result<bool, Halt> {
        // Steps that have stopped gaining leave the projection nothing to spend.
        let share = if self.landmark.idle < MOST_IDLE / 4 { AIM } else { 1.0 };
        let target = share * self.allowance();
        if !self.may_project {
            return Err(Halt::With(Status::StepLimit));
        }
        // Where the Hessian is singular only multipliers can remove a residual, and sweeps gain digits slowly.
        if self.failed_proofs > 0
            && self.certify_with_barrier(target, self.failed_proofs == FAILURES_OF_SWEEPS, run)?
        {
            return Ok(true);
        }
        // An L1 penalty bounds the weights, so under one a proof is in reach wherever a factor is.
        let may_settle = self.certifier.l1.is_empty() || self.origin.len() > cost::MOST_DENSE;
        self.certifier.is_local =
            self.plan.tier == Tier::Diagonal && self.failed_proofs >= FAILURES_OF_SWEEPS && may_settle;
        Ok(self.certify(target, run)?)
    }

    /// One diagonal step. If that ends the round, returns where.
    fn accelerate(&mut self, run: &mut Run) -> Result<Option<Trial>, Halt> {
        let (Some((steps, taken)), Some(projector)) = (&mut self.accelerated, self.region.projector()) else {
            return Ok(None);
        };
        self.repair = steps.step(&mut self.model, projector, run)?;
        *taken += 1;
        let (taken, change) =
            (*taken, taken.is_multiple_of(STEPS_PER_LOOK).then(|| steps.change_from(&self.iterate).0));
        self.count_repair(run)?;
        let Some(change) = change else { return Ok(None) };

        // A model of a loss that is not quadratic can promise more than there is.
        let from = self.iterate.evaluation;
        let least = if self.plan.is_exact() { f64::MIN } else { -0.9 * from.scale };
        let scale = (from.scale.copysign(from.value) + change.max(least)).abs();
        let estimate = self.estimate_at(Some(Evaluation { scale, ..from }), run);
        let is_spent = !self.plan.is_exact()
            && self.estimate.is_some_and(|start| estimate.residual <= self.refresh.forcing * start.residual);
        let goal = 0.8 * self.goal() * self.scale(Evaluation { scale, ..from }) / self.scale(from);
        let is_done = estimate.of_steps.min(from.value + change.max(least) - self.plan.profile.floor) <= goal;
        let is_over =
            is_spent || is_done || self.plan.is_due() || taken >= LONGEST_ROUND || estimate.residual.is_nan();
        self.accelerated
            .iter_mut()
            .for_each(|(steps, _)| steps.balance(estimate.complementarity / estimate.of_steps));
        Ok(self.end_of_round(Some(estimate)).filter(|_| is_over))
    }

    /// Where the diagonal steps are, if they have left the iterate.
    pub(super) fn end_of_round(&self, estimate: Option<Estimate>) -> Option<Trial> {
        let (steps, _) = self.accelerated.as_ref().filter(|(_, taken)| *taken > 0)?;
        Some(Trial { point: steps.point().to_vec(), kind: Kind::Repaired(estimate) })
    }

    fn count_repair(&mut self, run: &mut Run) -> Result<(), Halt> {
        self.note_algorithm();
        self.plan.spend(self.repair.work);
        run.exact_repairs += u64::from(self.repair.is_exact);
        let Some(conflict) = self.region.projector().and_then(|projector| projector.conflict.clone()) else {
            return Ok(());
        };
        run.conflict = conflict;
        Err(Halt::With(Status::Infeasible))
    }

    fn note_algorithm(&mut self) {
        let means = self.region.projector().map_or("conic-interior-point", |projector| projector.algorithm);
        let name = match (self.plan.tier, means) {
            (Tier::Coordinate, _) => "newton/coordinate-descent".into(),
            (Tier::Dual, _) => "dual/coordinate-descent".into(),
            (Tier::Diagonal, "") => "newton/accelerated-gradient".into(),
            (Tier::Diagonal, means) => format!("newton/accelerated-gradient/{means}"),
            (Tier::Dense | Tier::Sparse | Tier::Blocks, "") => "newton".into(),
            (Tier::Dense | Tier::Sparse | Tier::Blocks, means) => format!("newton/{means}"),
        };
        if !self.algorithms.contains(&name) {
            self.algorithms.push(name);
        }
    }

    /// Minimises the model by its factor. If the step is short enough to certify the iterate, it is projected.
    fn minimise_model(&mut self, run: &mut Run) -> Result<Trial, Halt> {
        // The one projection of an exact model is the whole solve.
        let is_central =
            self.plan.tier == Tier::Sparse && self.plan.is_stacked && self.landmark.idle < MOST_IDLE / 4;
        let may_repair =
            (self.plan.tier == Tier::Dense || is_central) && !(self.plan.is_exact() && self.may_project);
        let mut trial = Trial { point: self.iterate.point.clone(), kind: Kind::Repaired(None) };
        if let Some(projector) = self.region.projector().filter(|_| may_repair) {
            let (preconditioner, gradient) = (&self.model.preconditioner, &self.iterate.gradient);
            self.repair = timed(&mut run.phases.repair, || {
                projector.repair(preconditioner, &mut trial.point, gradient, DENSE_EFFORT, &run.context)
            })?;
            trial.kind = if self.repair.is_exact { Kind::Exact } else { trial.kind };
            self.count_repair(run)?;
        }
        let is_inside = is_central && self.repair.distance == 0.0;
        if matches!(trial.kind, Kind::Repaired(_)) && !is_inside && self.may_project {
            trial = self.project(run)?;
        }
        let (residual, support) =
            self.region.residual(&self.model.preconditioner, &self.iterate.point, &self.iterate.gradient);
        let decrement = dot(&residual, &difference(&self.iterate.point, &trial.point)).abs();
        let estimate = self.estimate.iter_mut().map(|estimate| {
            (estimate.of_steps, estimate.complementarity) =
                (decrement + support.complementarity, support.complementarity);
            estimate.of_smoothing = self.iterate.evaluation.slack;
            *estimate
        });
        // A central repair's multipliers may be too rough for a proof, which then follows the projection.
        if estimate.last().is_some_and(|estimate| self.is_near(estimate))
            && (self.prove(run)? || is_inside)
            && !matches!(trial.kind, Kind::Projected)
        {
            trial = self.project(run)?;
        }
        Ok(trial)
    }

    /// The exact step from the iterate.
    fn project(&mut self, run: &mut Run) -> Result<Trial, Halt> {
        let (mut point, Iterate { gradient, evaluation, .. }) = (self.iterate.point.clone(), &self.iterate);
        let (floor, least) = (self.plan.profile.floor, self.scale(Evaluation::default()));
        let scale =
            |change: f64| (evaluation.scale.copysign(evaluation.value) + change).max(floor).abs().max(least);
        let solved = self.region.project(&self.model, &mut point, gradient, self.tol, &scale, run);
        self.note_algorithm();
        self.repair = Default::default();
        // A projection is dear, so few may pass without a gain.
        self.landmark.idle += if self.plan.is_exact() { MOST_IDLE / 4 } else { 2 };
        match solved? {
            Solved::As(Projection::Exact) => Ok(Trial { point, kind: Kind::Projected }),
            Solved::As(Projection::Empty { conflict }) if self.incumbent.is_none() => {
                run.conflict = conflict;
                Err(Halt::With(Status::Infeasible))
            }
            Solved::Unbounded if floor == f64::NEG_INFINITY => Err(Halt::With(Status::Unbounded)),
            _ if self.extend_precision() => {
                Ok(Trial { point: self.iterate.point.clone(), kind: Kind::Repaired(None) })
            }
            _ => Err(Halt::Stalled),
        }
    }

    pub(super) fn multipliers(&mut self) -> Vec<f64> {
        self.region.projector().map_or(Vec::new(), |projector| projector.multipliers().to_vec())
    }

    /// Whether this feasible point is proven to be within the tolerance.
    pub(super) fn is_optimal(&self, best: &Option<Incumbent>) -> bool {
        let evaluation = best.as_ref().and_then(|best| best.evaluation);
        evaluation
            .map(|it| (it, self.gap_of(it.value)))
            .is_some_and(|(it, gap)| gap <= self.tol * self.least_scale(it, gap))
    }

    /// Checks a trial against the data, moves as far towards it as is sound, and decides how to go on.
    pub(super) fn take(&mut self, Trial { point, kind }: Trial, run: &mut Run) -> Result<(), Halt> {
        let (full, is_projected) =
            (self.evaluate(point, self.iterate.width, run)?, matches!(kind, Kind::Projected));
        if kind.is_feasible() && full.is_finite() {
            self.settle_multipliers(Some(&full));
            let multipliers = self.multipliers();
            Incumbent { point: full.point.clone(), evaluation: Some(full.evaluation), multipliers }
                .offer(&mut self.incumbent);
        }
        if self.is_optimal(&self.incumbent) {
            return Err(Halt::With(Status::Converged));
        }
        let step = difference(&full.point, &self.iterate.point);
        let (value, change) = (full.evaluation.value, full.evaluation.value - self.iterate.evaluation.value);
        let (share, before) = self.search(full, &step, kind, run)?;
        if share == 1.0
            && (kind.is_feasible() || matches!(kind, Kind::Exact))
            && !std::mem::replace(&mut self.has_entered, true)
        {
            // Values from outside the set are no measure of progress within it.
            self.landmark = Landmark::NONE;
        }
        if is_projected && share == 1.0 {
            // An interior point on cones leaves a dual residual, which a linear objective has no curvature to remove.
            let is_near =
                self.plan.is_exact() || self.estimate.is_some_and(|it| it.total() <= self.allowance());
            if is_near
                && !self.certify(self.allowance(), run)?
                && let Region::Cones { last: Some(found), .. } = &self.region
                && self.plan.profile.rows == 0
            {
                self.bound = Some(Bound::claimed(value, found.gap + (change - found.change).abs()));
            }
            if self.is_optimal(&self.incumbent) {
                return Err(Halt::With(Status::Converged));
            }
        }
        if matches!(kind, Kind::Descended { is_feasible: true, .. })
            && share == 1.0
            && self
                .estimate
                .is_some_and(|it| self.caution() * it.of_steps + it.of_smoothing <= self.allowance())
        {
            self.certifier.is_local = self.failed_proofs >= FAILURES_OF_A_FACE;
            if self.certify(0.99 * self.allowance(), run)? && self.is_optimal(&self.incumbent) {
                return Err(Halt::With(Status::Converged));
            }
            self.failed_proofs += 1;
        }
        self.check_bounded(step, run)?;
        self.adjust(before, run)
    }

    /// The line search, and what it shows of the model. Returns the share of the step, and the estimate before it.
    ///
    /// Iterates are not feasible, so the objective may rightly rise. The merit adds a penalty on the violations, each
    /// weighted above its multiplier. A step `s` solves `g + H s + A' y = 0` and ends on the limits that `y` holds, so the
    /// merit starts to fall at the rate `s' H s`, plus the weighted room and violation that the step takes up. A step that
    /// may break other rows gets no credit for those: it must lower the Lagrangian of `y`.
    fn search(
        &mut self,
        full: Iterate,
        step: &[f64],
        kind: Kind,
        run: &mut Run,
    ) -> Result<(f64, Estimate), Stopped> {
        let from = &self.iterate;
        let (residual, Support { slack, complementarity }) =
            self.region.residual(&self.model.preconditioner, &from.point, &from.gradient);
        let promised = match (kind, &self.accelerated) {
            (Kind::Descended { promised, .. }, _) => promised,
            (Kind::Repaired(_), Some((steps, _))) => steps.change_from(from).1.max(-dot(&residual, step)),
            (Kind::Repaired(_), None) => -dot(&residual, step),
            (Kind::Exact | Kind::Projected, _) => {
                (-dot(&residual, step)).max(0.0)
                    + (complementarity + slack + PENALTY * (complementarity - slack)) / 2.0
            }
        };
        let mut evaluate = |point| Iterate::at(self.objective, point, from.width, &mut run.context);
        // The end of an exact model's step is the optimum, whatever rounding makes of the merit.
        let is_sure = self.plan.is_exact() && matches!(kind, Kind::Projected) && full.is_finite();
        let (to, share) = if is_sure {
            (full, 1.0)
        } else {
            timed(&mut run.phases.gradient, || backtrack(from, full, promised, &mut evaluate))?
        };
        let fall = from.evaluation.value - to.evaluation.value;
        let turn = dot(&difference(&to.gradient, &from.gradient), step) / share;
        let change = fall.abs() / self.scale(to.evaluation);
        self.iterate = to;

        let mut estimate = self.estimate_at(None, run);
        let before = self.estimate.unwrap_or(estimate);
        let error = match kind {
            Kind::Descended { left, .. } => self.review_descent(&mut estimate, before, [fall, left, turn]),
            Kind::Repaired(Some(modelled)) => {
                (estimate.residual.powi(2) - modelled.residual.powi(2)).max(0.0).sqrt() / before.residual
            }
            _ => (estimate.of_steps / before.of_steps).sqrt(),
        };
        self.estimate = Some(estimate);
        self.refresh.assess(&mut self.plan, share, error, change);
        self.plan.spend_on_round(self.refresh.is_stale);
        if let Some((steps, taken)) = &mut self.accelerated {
            steps.move_to(&self.model, &self.iterate);
            *taken = 0;
        }
        Ok((share, before))
    }

    /// Fails if the last step, the way from the start, or the iterate itself leads downhill for ever.
    fn check_bounded(&mut self, step: Vec<f64>, run: &mut Run) -> Result<(), Halt> {
        for direction in [step, difference(&self.iterate.point, &self.origin), self.iterate.point.clone()] {
            if self.objective.escapes(&direction, &mut run.context)?
                && let Some(allowed) =
                    self.region.recession(direction, &self.model.preconditioner.scales, &run.context)
                && self.objective.escapes(&allowed, &mut run.context)?
            {
                return Err(Halt::With(Status::Unbounded));
            }
        }
        Ok(())
    }

    /// Narrows the smoothing once the steps have caught up with it, and answers slow progress with stronger means.
    fn adjust(&mut self, before: Estimate, run: &mut Run) -> Result<(), Halt> {
        let (estimate, Evaluation { value, slack, .. }) =
            (self.estimate.unwrap_or(before), self.iterate.evaluation);
        let Profile { rows, is_quadratic, value_at_zero, .. } = self.plan.profile;
        let is_modelled = self.plan.tier == Tier::Diagonal && rows > 0 && !is_quadratic;
        if is_modelled && value > RUNAWAY * self.start.1.max(value_at_zero).max(1.0) {
            return Err(Halt::Stalled);
        }
        // An iterate far outside the set can fit as well as it likes.
        let (gap, distance) =
            (estimate.total().min(value - self.plan.profile.floor), self.repair.distance.powi(2));
        let has_gained = gap < 0.5 * self.landmark.gap
            || value < self.landmark.value - 1e-3 * self.scale(self.iterate.evaluation);
        self.landmark = match has_gained && distance <= gap.max(self.allowance()) {
            true => Landmark { gap: gap.min(self.landmark.gap), value, idle: 0 },
            false => Landmark { idle: self.landmark.idle + 1, ..self.landmark },
        };

        let wanted = 0.5 * AIM * self.allowance();
        let left = if self.plan.tier == Tier::Sparse { before.of_steps } else { estimate.of_steps };
        if slack > wanted && left.max(distance) <= self.goal() {
            let width = self.iterate.width * (0.5 * wanted / slack).max(NARROWING);
            self.iterate = self.evaluate(self.iterate.point.clone(), width, run)?;
        }

        self.refresh.is_crawling |= self.plan.profile.is_kinked && self.landmark.idle >= MOST_IDLE / 8;
        if self.plan.tier == Tier::Coordinate {
            self.leave_slow_sweeps();
            return if self.landmark.idle >= MOST_IDLE / 4 { Err(Halt::Stalled) } else { Ok(()) };
        }
        let (is_stalled, Self { plan, region, model, .. }) = (self.landmark.idle >= MOST_IDLE, &mut *self);
        let price = || {
            region
                .projector()
                .map_or(f64::INFINITY, |projector| interior::cost(&projector.constraints, &model.hessian))
        };
        let has_escalated = plan.escalate(is_stalled, price);
        if has_escalated && self.iterate.width > 0.0 {
            // Diagonal steps lag behind the smoothing, and Newton's steps can only follow it from nearby.
            let width = self.iterate.width / NARROWING.powi(2);
            self.iterate = self.evaluate(self.iterate.point.clone(), width, run)?;
        }
        if has_escalated || (self.landmark.idle >= MOST_IDLE / 4 && self.extend_precision()) {
            (self.refresh.is_stale, self.failed_proofs, self.landmark) = (true, 0, Landmark::NONE);
        } else if is_stalled {
            return Err(Halt::Stalled);
        }
        Ok(())
    }

    /// Begins anew on dense factors, if the steps were on others and those are cheap. An active set keeps its digits
    /// where an interior point loses them.
    pub(super) fn start_over(&mut self, run: &mut Run) -> bool {
        let can = self.may_project && self.region.projector().is_some() && self.plan.resort_to_dense();
        self.failed_proofs = 0;
        can && self.return_to_origin(run).is_ok()
    }

    /// Lets the active set work in extended precision from now on, if it does not yet and can afford to.
    fn extend_precision(&mut self) -> bool {
        let is_affordable = self.plan.tier == Tier::Dense && self.origin.len() <= cost::MOST_EXTENDED[1];
        let projector =
            self.region.projector().filter(|it| is_affordable && !it.is_extended && it.constraints.len() > 0);
        projector
            .map(|projector| {
                projector.is_extended = true;
                projector.restart();
            })
            .is_some()
    }
}
