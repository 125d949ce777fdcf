//! `block` for an objective with a Hessian, on a polytope.
//!
//! One pass over the data gives the exact gradient at an *anchor*, and with the Hessian a quadratic
//! model. A *round* of repaired steps descends on that model, and where it ends is the next anchor.
//! Multipliers carry over from step to step, so violations die out as the iterates converge. The one
//! exact projection is the last step, made exactly.
//!
//! [`plan`] chooses the metric of the steps, [`search`] guards each round, and [`gap`] says when to
//! stop. A loss with kinks is smoothed, less and less.

mod accelerated;
mod gap;
mod model;
mod oracles;
mod plan;
mod search;

use self::accelerated::Accelerated;
use self::gap::{Gap, Gauge};
use self::model::positive_diagonal;
use self::oracles::Anchor;
pub use self::oracles::Oracles;
use self::plan::{Plan, Tier};
use crate::error::{Error, Result};
use crate::linalg::{Hessian, Metric};
use crate::method::{Problem, Review, Stepper, timed};
use crate::objective::Survey;
use crate::report::{Progress, Status};
use crate::set::Repair;
use crate::set::polytope::sweeps::knob;
use crate::settings::Settings;

/// The share of the tolerance that the steps aim for. The rest is for the projection to spend.
const AIM: f64 = 0.5;
/// The diagonal steps between two looks at the model's gap, each of which costs half a step.
const STEPS_PER_LOOK: u64 = 3;
/// The most diagonal steps on one anchor.
const LONGEST_ROUND: u64 = 200;
/// The rounds that may pass without the gap halving.
const PATIENCE: u32 = 40;
/// The projections that may miss the tolerance without halving the gap.
const MOST_MISSES: u32 = 3;

pub struct Newton {
    tol: f64,
    survey: Survey,
    plan: Plan,
    gauge: Gauge,
    anchor: Anchor,
    /// The anchor's gap, once there is a metric to measure it in.
    gap: Option<Gap>,
    /// The width over which kinks are smoothed.
    width: f64,
    /// Whether the Hessian must be formed anew before the next step.
    is_stale: bool,
    accelerated: Option<Accelerated>,
    repair: Repair,
    /// The share of the anchor's residual at which a round ends: about the model's own error.
    forcing: f64,
    steps: u64,
    round_start: u64,
    is_claiming: bool,
    is_trusted: bool,
    /// The gap when it last halved, and the rounds and the projections since.
    best: f64,
    idle_rounds: u32,
    misses: u32,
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
            survey,
            plan,
            gauge,
            anchor,
            gap: None,
            width,
            is_stale: true,
            accelerated: None,
            repair: Repair::default(),
            forcing: knob("FORCE", 0.3),
            steps: 0,
            round_start: 0,
            is_claiming: false,
            is_trusted: false,
            best: f64::INFINITY,
            idle_rounds: 0,
            misses: 0,
        }
    }

    /// Forms the Hessian at the anchor, and gives the set its metric. False if the numbers broke down.
    fn build_model(&mut self, oracles: &mut Oracles) -> bool {
        let Oracles { objective, set, context, phases, .. } = oracles;
        let hessian = timed(&mut phases.preconditioner, || {
            let hessian = objective.hessian(self.plan.tier == Tier::Dense, self.plan.rows, context);
            // Rows with few entries share so many of their pairs that the Hessian is smaller than they are.
            let most = match self.plan.tier {
                Tier::Diagonal
                    if self.plan.is_exact() && self.survey.hessian_products <= 4.0 * self.survey.entries =>
                {
                    hessian.product_cost() / 2
                }
                Tier::Sparse => usize::MAX,
                _ => return hessian,
            };
            hessian.to_sparse(most).map_or(hessian, Hessian::Sparse)
        });
        let earlier = self.accelerated.take();
        let metric = timed(&mut phases.preconditioner, || match (self.plan.tier, &hessian) {
            (Tier::Dense, Hessian::Dense(lower)) => {
                Metric::factored(lower, &positive_diagonal(&hessian), &context.threads)
            }
            (Tier::Sparse, Hessian::Sparse(matrix)) => {
                Some(Metric::sparse(matrix, &positive_diagonal(&hessian)))
            }
            _ => None,
        });
        match metric {
            Some(metric) => set.set_metric(metric),
            None if self.plan.tier == Tier::Diagonal => {
                self.accelerated = Some(Accelerated::new(oracles, hessian, &self.anchor, earlier));
            }
            None => return false,
        }
        self.is_stale = false;
        self.gap = Some(self.gauge.at(oracles, &self.anchor, intercept(&self.accelerated)));
        true
    }

    /// The gap that the steps must reach before the run stops or the smoothing narrows.
    fn goal(&self, gap: &Gap) -> f64 {
        (AIM * self.tol * gap.scale - self.anchor.evaluation.slack)
            .max(knob("STAGE", 0.5) * self.anchor.evaluation.slack)
    }

    /// One step in the diagonal metric. Returns the model's gap if that ends the round.
    fn accelerate(&mut self, oracles: &mut Oracles) -> Option<Gap> {
        let accelerated = self.accelerated.as_mut()?;
        self.repair = accelerated.step(oracles);
        self.plan.spend(self.repair.work);
        let taken = self.steps - self.round_start;
        if !taken.is_multiple_of(STEPS_PER_LOOK) {
            return None;
        }
        // The model's value is the anchor's plus the mean slope along the way.
        let mut evaluation = self.anchor.evaluation;
        let ends = accelerated
            .point
            .iter()
            .zip(&accelerated.gradient)
            .zip(self.anchor.point.iter().zip(&self.anchor.gradient));
        let change: f64 = ends
            .map(|((to, slope_to), (from, slope_from))| 0.5 * (slope_to + slope_from) * (to - from))
            .sum();
        evaluation.value = (evaluation.value + change).max(if self.plan.is_exact() {
            f64::MIN
        } else {
            0.1 * evaluation.value
        });
        let modelled = self.gauge.measure(
            oracles,
            &accelerated.point,
            &accelerated.gradient,
            evaluation,
            accelerated.model.intercept.as_ref(),
        );
        if knob("TRACE", 0.0) > 1.0 {
            eprintln!(
                "  {} res {:.2e} gap {:.2e} dist {:.2e} f {:.12}",
                self.steps,
                modelled.residual,
                modelled.of_steps / modelled.scale,
                self.repair.distance,
                evaluation.value
            );
        }
        accelerated.balance(&modelled);
        let is_spent = !self.plan.is_exact()
            && self.gap.is_some_and(|gap| modelled.residual <= self.forcing * gap.residual);
        let is_done = modelled.of_steps.min(modelled.total) <= 0.8 * self.goal(&modelled);
        (is_spent || is_done || self.plan.is_due() || taken >= LONGEST_ROUND || modelled.residual.is_nan())
            .then_some(modelled)
    }

    /// Ends a round at `full`, or short of it, and judges the model by what the data say there.
    fn advance(&mut self, oracles: &mut Oracles, full: Anchor, modelled: Option<Gap>) -> Gap {
        let bend = self.accelerated.as_ref().map_or(0.0, |model| {
            let ends = model
                .point
                .iter()
                .zip(&model.gradient)
                .zip(self.anchor.point.iter().zip(&self.anchor.gradient));
            ends.map(|((to, slope_to), (from, slope_from))| (slope_to - slope_from) * (to - from)).sum()
        });
        let (anchor, share) = search::backtrack(oracles, &self.anchor, full, bend, self.width);
        let gap = self.gauge.at(oracles, &anchor, intercept(&self.accelerated));
        let before = self.gap.replace(gap).unwrap_or(gap);
        let moved = (anchor.evaluation.value - self.anchor.evaluation.value).abs() / gap.scale;

        // The share of the residual that is left through the model's fault.
        let error = match modelled {
            Some(modelled) => {
                (gap.residual.powi(2) - modelled.residual.powi(2)).max(0.0).sqrt() / before.residual
            }
            None => (gap.of_steps / before.of_steps).sqrt(),
        };
        let is_poor = share < 1.0 || error > knob("POOR", 0.5);
        if self.plan.is_sampled()
            && is_poor
            && (moved < 1e-2 || self.idle_rounds > 1 || self.survey.is_quadratic)
        {
            self.plan.grow_sample();
            self.is_stale = true;
        }
        let tolerated =
            if self.plan.tier == Tier::Diagonal { knob("STALE", 0.3) } else { self.plan.tolerated_error() };
        self.is_stale |= !self.survey.is_quadratic
            && (self.survey.is_kinked || is_poor || error > tolerated && moved > knob("MOVED", 0.0));
        self.forcing = error.clamp(knob("FMIN", 0.03), knob("FORCE", 0.3));
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "{:?} step {} rows {:?} f {:.12} gap {:.2e} steps {:.2e} res {:.2e} error {error:.2e} share {share:.2e} width {:.1e} dist {:.1e} stale {}",
                self.plan.tier,
                self.steps,
                self.plan.rows,
                anchor.evaluation.value,
                gap.total / gap.scale,
                gap.of_steps / gap.scale,
                gap.residual,
                self.width,
                self.repair.distance,
                self.is_stale
            );
        }

        self.anchor = anchor;
        self.round_start = self.steps;
        self.accelerated.iter_mut().for_each(|accelerated| accelerated.move_to(&self.anchor));
        if gap.total < 0.5 * self.best {
            (self.best, self.idle_rounds, self.misses) = (gap.total, 0, 0);
        } else {
            self.idle_rounds += 1;
        }
        gap
    }

    /// Whether the anchor is near enough to project. `before` is the gap of the anchor before it.
    fn is_near(&self, gap: &Gap, before: f64) -> bool {
        let target = AIM * self.tol * gap.scale;
        // A Newton decrement is only a gap where the model holds, and there it falls fast. On a kink
        // it stays about `width / rows` for as long as one row has yet to leave.
        let is_trusted = match self.plan.tier {
            _ if gap.total < gap.of_steps => true,
            Tier::Diagonal => true,
            _ if self.survey.is_kinked => {
                gap.of_steps
                    <= 1e-2 * self.anchor.evaluation.slack.max(1e-3 * target) / self.anchor.point.len() as f64
            }
            _ => gap.of_steps <= (0.1 * before).max(1e-3 * target),
        };
        gap.total <= target && is_trusted && self.repair.distance.powi(2) <= target
    }

    /// Narrows the smoothing once the steps have caught up with it.
    fn sharpen(&mut self, oracles: &mut Oracles, gap: &Gap) {
        let slack = self.anchor.evaluation.slack;
        let wanted = 0.5 * AIM * self.tol * gap.scale;
        if slack > wanted && gap.of_steps <= self.goal(gap) {
            self.width *= (0.5 * wanted / slack).max(knob("SHRINK", 0.1));
            self.anchor = oracles.evaluate(std::mem::take(&mut self.anchor.point), self.width);
            self.is_stale = true;
        }
    }

    fn is_unbounded(&mut self, oracles: &mut Oracles, step: &[f64]) -> bool {
        let journey = self.gauge.journey(&self.anchor.point);
        [step, &journey, &self.anchor.point]
            .into_iter()
            .any(|direction| oracles.objective.escapes(direction) && oracles.set.recedes(direction))
    }

    /// Decides how to go on after a round.
    fn judge(&mut self, oracles: &mut Oracles, full: Anchor, modelled: Option<Gap>) -> Option<Status> {
        let step: Vec<f64> = full.point.iter().zip(&self.anchor.point).map(|(to, from)| to - from).collect();
        let before = self.gap.map_or(0.0, |gap| gap.of_steps);
        let gap = self.advance(oracles, full, modelled);
        if self.is_unbounded(oracles, &step) {
            return Some(Status::Unbounded);
        }
        self.is_trusted = self.is_near(&gap, before);
        if self.is_trusted {
            self.is_claiming = true;
            return Some(Status::Converged);
        }
        self.sharpen(oracles, &gap);
        let price = |most| {
            let hessian = self.accelerated.as_ref().and_then(|model| model.model.hessian.to_sparse(most));
            hessian.map_or(f64::INFINITY, |hessian| oracles.set.sparse_projection_cost(&hessian))
        };
        if self.plan.escalate(price) {
            (self.is_stale, self.idle_rounds) = (true, 0);
        }
        None
    }

    fn has_stalled(&self) -> bool {
        let most_misses =
            if self.plan.tier == Tier::Sparse && !self.survey.is_quadratic { PATIENCE } else { MOST_MISSES };
        self.misses >= most_misses || (self.idle_rounds >= PATIENCE && !self.plan.can_escalate())
    }
}

fn intercept(accelerated: &Option<Accelerated>) -> Option<&model::Intercept> {
    accelerated.as_ref()?.model.intercept.as_ref()
}

fn oracles<'a>(problem: &'a mut Problem) -> Result<Oracles<'a>> {
    Oracles::of(problem)
        .ok_or_else(|| Error::Invalid("the objective or the set changed its kind in mid-run".into()))
}

impl Stepper for Newton {
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        let oracles = &mut oracles(problem)?;
        if !self.anchor.is_finite() || (self.is_stale && !self.build_model(oracles)) {
            oracles
                .warnings
                .push("the objective or its derivatives overflow; rescale the data or the offsets".into());
            return Ok(Some(Status::Diverged));
        }
        if self.has_stalled() {
            let gap = self.gap.map_or(f64::NAN, |gap| gap.total / gap.scale);
            oracles.warnings.push(format!("the steps stopped gaining at an estimated gap of {gap:.1e}"));
            return Ok(Some(Status::StepLimit));
        }
        self.steps += 1;
        let (point, modelled) = match self.plan.tier {
            Tier::Diagonal => {
                let modelled = self.accelerate(oracles);
                let point =
                    self.accelerated.as_ref().filter(|_| modelled.is_some()).map(|model| model.point.clone());
                (point, modelled)
            }
            Tier::Dense if !self.plan.is_exact() => {
                let mut point = self.anchor.point.clone();
                self.repair = oracles.repair_step(&mut point, &self.anchor.gradient, 1);
                (Some(point), None)
            }
            // In the metric of an exact model, the one projection is the whole solve.
            Tier::Dense | Tier::Sparse => {
                self.is_claiming = true;
                return Ok(Some(Status::Converged));
            }
        };
        if self.repair.is_contradicted {
            // The projection will confirm it.
            self.is_claiming = true;
            return Ok(Some(Status::Converged));
        }
        Ok(point.and_then(|point| {
            let full = oracles.evaluate(point, self.width);
            self.judge(oracles, full, modelled)
        }))
    }

    fn progress(&self) -> Progress {
        let gap = self.gap.map(|gap| gap.total / gap.scale).filter(|gap| gap.is_finite());
        Progress { objective: Some(self.anchor.evaluation.value), gap, ..Progress::default() }
    }

    fn candidate(&mut self, problem: &mut Problem, point: &mut [f64]) -> Result<Option<&[f64]>> {
        let oracles = &mut oracles(problem)?;
        if let Some(model) = self.accelerated.as_ref().filter(|_| self.steps > self.round_start) {
            let full = oracles.evaluate(model.point.clone(), self.width);
            self.advance(oracles, full, None);
        }
        point.copy_from_slice(&self.anchor.point);
        if !self.is_claiming && self.plan.tier != Tier::Diagonal {
            // Far from the optimum a whole Newton step may overshoot, and nothing would check it.
            self.anchor.gradient.fill(0.0);
        }
        Ok(Some(&self.anchor.gradient))
    }

    fn review(&mut self, problem: &mut Problem, point: &[f64]) -> Result<Review> {
        if !std::mem::take(&mut self.is_claiming) && self.plan.tier != Tier::Diagonal {
            return problem.describe(point);
        }
        let oracles = &mut oracles(problem)?;
        let full = oracles.evaluate(point.to_vec(), self.width);
        let gap = self.gauge.at(oracles, &full, intercept(&self.accelerated));
        // The bounds of the point that was claimed still stand, and a projection's move blurs a residual.
        let claimed = self.gap.filter(|_| self.is_trusted);
        let from_claim = claimed.map_or(f64::INFINITY, |claimed| {
            (full.evaluation.value - claimed.lower_estimate).max(0.0) + gap.unsettled
        });
        let review = Review {
            objective: Some(full.evaluation.value),
            lower_bound: self
                .gap
                .and_then(|gap| gap.lower_bound)
                .into_iter()
                .chain(gap.lower_bound)
                .reduce(f64::max),
            multipliers: oracles.set.multipliers().to_vec(),
            is_converged: gap.total.min(from_claim) <= self.tol * gap.scale,
        };
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!("review {:?} {:?}", gap, review.objective);
        }
        if !review.is_converged {
            self.misses += 1;
            self.is_trusted = false;
            self.repair = Repair::default();
            let gap = self.advance(oracles, full, None);
            self.sharpen(oracles, &gap);
        }
        Ok(review)
    }
}
