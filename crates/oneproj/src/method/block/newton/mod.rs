//! `block` for an objective with a Hessian, on a polytope.
//!
//! One pass over the data gives the exact gradient at an *anchor*, and with the Hessian a quadratic
//! model. A *round* of repaired steps descends on that model, and where it ends is the next anchor.
//! Multipliers carry over from step to step, so violations die out as the iterates converge. The one
//! exact projection is the last step, made exactly.
//!
//! [`plan`] chooses the metric of the steps, [`upkeep`] renews it, [`search`] guards each round,
//! and [`gap`] says when to stop. A loss with kinks is smoothed, less and less.

mod accelerated;
mod gap;
mod model;
mod oracles;
mod patience;
mod plan;
mod search;
#[cfg(test)]
mod tests;
mod upkeep;

use self::accelerated::Accelerated;
use self::gap::{Gap, Gauge};
use self::oracles::Anchor;
pub use self::oracles::Oracles;
use self::patience::Patience;
use self::plan::{Plan, Tier};
use self::upkeep::{Round, Upkeep};
use crate::error::{Error, Result};
use crate::linalg::vector::difference;
use crate::method::{Problem, Review, Stepper};
use crate::report::{Progress, Status};
use crate::set::Repair;
use crate::settings::Settings;

/// The share of the tolerance that the steps aim for. The rest is for the projection to spend.
const AIM: f64 = 0.5;
/// The diagonal steps between two looks at the model's gap, each of which costs half a step.
const STEPS_PER_LOOK: u64 = 3;
/// The most diagonal steps on one anchor.
const LONGEST_ROUND: u64 = 200;
/// The most that the smoothing narrows at once. Beyond that, the last optimum is no start for the next.
const NARROWING: f64 = 0.1;

/// The relative decrement down to which a step along an exponential tail is not trusted.
const END_OF_TAIL: f64 = 1e-15;

/// What the last projection was asked to be.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    /// The anchor made feasible, because the run must end.
    None,
    /// An exact step from an anchor that may be far from the optimum.
    Step,
    /// An exact step from an anchor whose gap is within the tolerance.
    Near,
}

pub struct Newton {
    tol: f64,
    plan: Plan,
    upkeep: Upkeep,
    gauge: Gauge,
    patience: Patience,
    anchor: Anchor,
    /// The anchor's gap, once there is a metric to measure it in.
    gap: Option<Gap>,
    /// The width over which kinks are smoothed.
    width: f64,
    /// `Some` in the diagonal metric.
    accelerated: Option<Accelerated>,
    repair: Repair,
    steps: u64,
    round_start: u64,
    claim: Claim,
    /// Whether the steps were following an exponential tail when the gap came within the tolerance.
    is_on_tail: bool,
    /// What the round that a projection ended has decided.
    verdict: Option<Status>,
}

impl Newton {
    pub fn new(oracles: &mut Oracles, settings: &Settings, start: Vec<f64>) -> Self {
        let survey = oracles.objective.survey(oracles.context);
        let gauge = Gauge::new(survey, &start);
        let plan = Plan::new(survey, start.len(), oracles.set.size(), settings.batch);
        let (mut anchor, mut width) = (oracles.evaluate(start, 0.0), 0.0);
        if survey.is_kinked {
            width = if anchor.evaluation.spread > 0.0 { anchor.evaluation.spread } else { 1.0 };
            anchor = oracles.evaluate(anchor.point, width);
        }
        Self {
            tol: settings.tol,
            plan,
            upkeep: Upkeep::new(),
            gauge,
            patience: Patience::new(),
            anchor,
            gap: None,
            width,
            accelerated: None,
            repair: Repair::default(),
            steps: 0,
            round_start: 0,
            claim: Claim::None,
            is_on_tail: false,
            verdict: None,
        }
    }

    fn gap_at(gauge: &mut Gauge, oracles: &mut Oracles, anchor: &Anchor, steps: &Option<Accelerated>) -> Gap {
        let intercept = steps.as_ref().and_then(|steps| steps.model.intercept.as_ref());
        gauge.measure(oracles, &anchor.point, &anchor.gradient, anchor.evaluation, intercept)
    }

    /// The gap that the steps must reach before the run stops or the smoothing narrows.
    fn goal(&self, gap: &Gap) -> f64 {
        let slack = self.anchor.evaluation.slack;
        (AIM * self.tol * gap.scale - slack).max(0.5 * slack)
    }

    /// One step in the diagonal metric. If that ends the round, returns where, and the model's gap there.
    fn accelerate(&mut self, oracles: &mut Oracles) -> Option<(Vec<f64>, Gap)> {
        let steps = self.accelerated.as_mut()?;
        self.repair = steps.step(oracles);
        self.plan.spend(self.repair.work);
        let taken = self.steps - self.round_start;
        if !taken.is_multiple_of(STEPS_PER_LOOK) {
            return None;
        }
        let mut evaluation = self.anchor.evaluation;
        let floor = if self.plan.is_exact() { f64::MIN } else { 0.1 * evaluation.value };
        evaluation.value = (evaluation.value + steps.change_from(&self.anchor).0).max(floor);
        let gap = self.gauge.measure(
            oracles,
            &steps.point,
            &steps.gradient,
            evaluation,
            steps.model.intercept.as_ref(),
        );
        steps.balance(&gap);

        let is_spent = !self.plan.is_exact()
            && self.gap.is_some_and(|start| gap.residual <= self.upkeep.forcing * start.residual);
        let is_done = gap.of_steps.min(gap.total) <= 0.8 * self.goal(&gap);
        let is_overdue = self.plan.is_due() || taken >= LONGEST_ROUND || gap.residual.is_nan();
        self.accelerated
            .as_ref()
            .filter(|_| is_spent || is_done || is_overdue)
            .map(|steps| (steps.point.clone(), gap))
    }

    /// Ends a round at `full`, or short of it, and judges the model by what the data say there.
    fn advance(&mut self, oracles: &mut Oracles, full: Anchor, modelled: Option<Gap>) -> Gap {
        let bend = self.accelerated.as_ref().map_or(0.0, |steps| steps.change_from(&self.anchor).1);
        let ends_feasible = self.plan.tier != Tier::Diagonal && self.repair.distance == 0.0;
        let (anchor, share) = search::backtrack(oracles, &self.anchor, full, bend, ends_feasible, self.width);
        let gap = Self::gap_at(&mut self.gauge, oracles, &anchor, &self.accelerated);
        let before = self.gap.replace(gap).unwrap_or(gap);
        let error = match modelled {
            Some(modelled) => {
                (gap.residual.powi(2) - modelled.residual.powi(2)).max(0.0).sqrt() / before.residual
            }
            None => (gap.of_steps / before.of_steps).sqrt(),
        };
        let change = (anchor.evaluation.value - self.anchor.evaluation.value).abs() / gap.scale;
        self.upkeep.assess(
            &mut self.plan,
            Round { share, error, change, is_unrepaired: self.repair.distance > 0.0 },
        );
        self.plan.spend_on_round(self.upkeep.is_stale);
        // An anchor far outside the set can fit as well as it likes.
        let is_credible = self.repair.distance.powi(2) <= gap.total.max(self.tol * gap.scale);
        self.patience.count_round(is_credible.then_some((&anchor, &gap)));
        self.accelerated.iter_mut().for_each(|steps| steps.move_to(&anchor));
        (self.anchor, self.round_start) = (anchor, self.steps);
        gap
    }

    /// Whether the anchor is near enough to project. `before` is the gap of the anchor before it.
    fn is_near(&self, gap: &Gap, before: f64) -> bool {
        let target = AIM * self.tol * gap.scale;
        // A Newton decrement is only a gap where the model holds, and there it falls fast. On a kink
        // it stays about as large as that row's share of the slack until the row has left.
        let is_trusted = match self.plan.tier {
            _ if gap.is_at_floor() => true,
            Tier::Diagonal | Tier::Sparse => true,
            Tier::Dense if self.plan.survey.is_kinked => {
                gap.of_steps
                    <= 1e-2 * self.anchor.evaluation.slack.max(1e-3 * target) / self.anchor.point.len() as f64
            }
            Tier::Dense => gap.of_steps <= (0.1 * before).max(1e-3 * target),
        };
        gap.total <= target && is_trusted && self.repair.distance.powi(2) <= target
    }

    /// Ends a round, and decides how to go on.
    fn judge(&mut self, oracles: &mut Oracles, full: Anchor, modelled: Option<Gap>) -> Option<Status> {
        let step = difference(&full.point, &self.anchor.point);
        let (before, was_damped) = (self.gap.map_or(0.0, |gap| gap.of_steps), self.upkeep.damping > 0.0);
        let gap = self.advance(oracles, full, modelled);
        let journey = self.gauge.journey(&self.anchor.point);
        let escapes =
            |direction: &Vec<f64>| oracles.objective.escapes(direction) && oracles.set.recedes(direction);
        if [&step, &journey, &self.anchor.point].into_iter().any(escapes) {
            return Some(Status::Unbounded);
        }
        self.is_on_tail &= gap.total <= self.tol * gap.scale;
        if self.is_near(&gap, before) && (!was_damped || gap.is_at_floor()) {
            // A far-out row in the tail of its loss can own the Hessian, and hide a large fall behind
            // a small decrement. So a tail is followed until it gives way or nothing is left of it.
            if self.plan.tier == Tier::Dense && !gap.is_at_floor() && oracles.objective.drifts(&step) {
                self.is_on_tail = true;
                if gap.of_steps > END_OF_TAIL * gap.scale
                    && !self.patience.is_out(&self.plan, self.steps, &gap)
                {
                    return None;
                }
            }
            oracles.warnings.extend(self.is_on_tail.then(|| DRIFT.into()));
            self.claim = Claim::Near;
            return Some(Status::Converged);
        }

        let (slack, wanted) = (self.anchor.evaluation.slack, 0.5 * AIM * self.tol * gap.scale);
        if slack > wanted && gap.of_steps.max(self.repair.distance.powi(2)) <= self.goal(&gap) {
            self.width *= (0.5 * wanted / slack).max(NARROWING);
            self.anchor = oracles.evaluate(std::mem::take(&mut self.anchor.point), self.width);
        } else if self.patience.is_out(&self.plan, self.steps, &gap) {
            oracles.warnings.push(STALL.into());
            if let Some(point) =
                self.patience.better_point(&self.anchor).filter(|_| self.plan.tier != Tier::Diagonal)
            {
                // The metric and the multipliers are those of the worse point.
                oracles.set.reset();
                self.anchor = oracles.evaluate(point, self.width);
            }
            return Some(Status::StepLimit);
        }
        let price = |_| {
            let hessian = self.accelerated.as_ref().map(|steps| &steps.model.hessian);
            hessian.map_or(f64::INFINITY, |hessian| oracles.set.sparse_projection_cost(hessian))
        };
        if self.plan.escalate(price) {
            (self.upkeep.is_stale, self.patience) = (true, Patience::new());
        }
        None
    }

    /// Whether the last projection takes a step as well. In a Hessian's metric that is a whole Newton
    /// step, which far from the optimum could overshoot with nothing left to check it.
    fn projects_a_step(&self) -> bool {
        let is_at_floor = self.gap.is_some_and(|gap| gap.is_at_floor());
        match self.claim {
            _ if self.plan.tier == Tier::Diagonal => true,
            Claim::None => false,
            Claim::Step => true,
            Claim::Near => !is_at_floor,
        }
    }
}

const STALL: &str = "the steps stopped gaining before the tolerance was shown to hold; nearly dependent \
    columns, such as raw powers, and far-out values can cause that, and an l2 penalty helps";
const DRIFT: &str = "some rows are fitted all but perfectly, as a level with one class or a far-out value \
    is; a weight that only such rows determine could grow without limit, unless an l2 penalty settles it";

fn oracles<'a>(problem: &'a mut Problem) -> Result<Oracles<'a>> {
    Oracles::of(problem)
        .ok_or_else(|| Error::Invalid("the objective or the set changed its kind in mid-run".into()))
}

impl Stepper for Newton {
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        if self.verdict.is_some() {
            return Ok(self.verdict.take());
        }
        let oracles = &mut oracles(problem)?;
        let must_build = self.upkeep.is_stale;
        if !self.anchor.is_finite()
            || (must_build && !self.upkeep.build(oracles, &self.plan, &self.anchor, &mut self.accelerated))
        {
            oracles
                .warnings
                .push("the objective or its derivatives overflow; rescale the data or the offsets".into());
            return Ok(Some(Status::Diverged));
        }
        if must_build {
            self.gap = Some(Self::gap_at(&mut self.gauge, oracles, &self.anchor, &self.accelerated));
        }
        self.steps += 1;
        let end = match self.plan.tier {
            Tier::Diagonal => self.accelerate(oracles).map(|(point, gap)| (point, Some(gap))),
            Tier::Dense if !self.plan.is_exact() => {
                let mut point = self.anchor.point.clone();
                let effort = if self.repair.distance > 0.0 { 3 } else { 1 };
                self.repair = oracles.repair_step(&mut point, &self.anchor.gradient, effort);
                Some((point, None))
            }
            Tier::Dense | Tier::Sparse => None,
        };
        // In the metric of an exact model, the one projection is the whole solve. And only a
        // projection may declare the set empty.
        if self.repair.is_contradicted || (end.is_none() && self.plan.tier != Tier::Diagonal) {
            self.claim = Claim::Step;
            return Ok(Some(Status::Converged));
        }
        Ok(end.and_then(|(point, modelled)| {
            let full = oracles.evaluate(point, self.width);
            self.judge(oracles, full, modelled)
        }))
    }

    fn progress(&self) -> Progress {
        let gap = self.gap.map(|gap| gap.total / gap.scale).filter(|gap| gap.is_finite());
        Progress { objective: Some(self.anchor.evaluation.value), gap, ..Progress::default() }
    }

    fn candidate(&mut self, problem: &mut Problem, point: &mut [f64]) -> Result<Option<&[f64]>> {
        if let Some(steps) = self.accelerated.as_ref().filter(|_| self.steps > self.round_start) {
            let oracles = &mut oracles(problem)?;
            let full = oracles.evaluate(steps.point.clone(), self.width);
            self.advance(oracles, full, None);
        }
        point.copy_from_slice(&self.anchor.point);
        if !self.projects_a_step() {
            self.anchor.gradient.fill(0.0);
        }
        Ok(Some(&self.anchor.gradient))
    }

    fn review(&mut self, problem: &mut Problem, point: &[f64]) -> Result<Review> {
        let took_a_step = self.projects_a_step();
        let claim = std::mem::replace(&mut self.claim, Claim::None);
        if !took_a_step && claim == Claim::None {
            return problem.describe(point);
        }
        let oracles = &mut oracles(problem)?;
        let full = oracles.evaluate(point.to_vec(), self.width);
        let gap = Self::gap_at(&mut self.gauge, oracles, &full, &self.accelerated);
        // A projection's move blurs the residual, but the bounds from before it still stand.
        let near = self.gap.filter(|_| claim == Claim::Near);
        let since_near = near.map_or(f64::INFINITY, |near| {
            (full.evaluation.value - near.lower_estimate).max(0.0) + gap.unsettled
        });
        let review = Review {
            objective: Some(full.evaluation.value),
            lower_bound: self.gap.iter().chain([&gap]).filter_map(|gap| gap.lower_bound).reduce(f64::max),
            multipliers: oracles.set.multipliers().to_vec(),
            is_converged: gap.total.min(since_near) <= self.tol * gap.scale,
        };
        if !review.is_converged && claim != Claim::None {
            self.patience.count_miss();
            self.repair = Repair::default();
            if !took_a_step {
                self.anchor = full.clone();
            }
            self.verdict = self.judge(oracles, full, None);
        }
        Ok(review)
    }
}
