//! Steps on a multinomial loss whose whole Hessian would cost too much to factor.
//!
//! They are [quasi-Newton](super::secants) ones without constraints, and else [proximal](super::proximal) ones. Both rest
//! on each score's own block of the Hessian, which is renewed as their number doubles. A penalty turns the gradient of
//! the Lagrangian into a [duality gap](super::certificate).

use super::answer::{ROUNDING, TAIL};
use super::certificate::{Bound, Certifier};
use super::line_search::Iterate;
use super::plan::{Plan, Size};
use super::proximal::Proximal;
use super::secants::QuasiNewton;
use super::trial::Halt;
use crate::context::{Context, Stopped};
use crate::glm::joint::Multinomial;
use crate::objective::SecondOrder;
use crate::report::{Progress, Status};
use crate::run::{Answer, Run, timed};
use crate::subproblem::Constraints;
use crate::{cost, gap};

/// The share of the tolerance at which a proof is tried. Each failure multiplies it by the second.
const AIM: [f64; 2] = [0.8, 0.3];
/// The steps that may pass without the estimated gap halving, beside as many as were taken until it last did.
const MOST_IDLE: u32 = 200;
/// The blocks stay as they are while the objective has fallen by less than this share since they were formed.
const SETTLED: f64 = 0.03;

enum Means<'a> {
    Secants(QuasiNewton),
    Proximal(Proximal<'a>),
}

pub struct FirstOrder<'a> {
    pub iterate: Iterate,
    means: Means<'a>,
    certifier: Certifier,
    bound: Option<Bound>,
    tol: f64,
    aim: f64,
    value_at_zero: f64,
    steps: u32,
    /// Those that cost a fair share of dense factors. Infinite if there can be none.
    most_steps: f64,
    /// The objective when the blocks were last formed.
    renewed_at: f64,
    /// The estimated gap: now, and when it last halved, with the step at which it did.
    estimate: f64,
    landmark: (f64, u32),
}

impl<'a> FirstOrder<'a> {
    /// At zero, under the constraints of `each` score. `None` if dense factors are likely to be quicker.
    pub fn new(
        objective: &mut Multinomial,
        each: &'a Constraints<'a>,
        tol: f64,
        run: &mut Run,
    ) -> Result<Option<Self>, Stopped> {
        let (profile, dim) = (objective.profile(&run.context), objective.dim());
        let size = Size { constraints: each.len() * objective.count(), ..Size::default() };
        let plan = Plan::new(profile, dim, Some(size), None);
        let step = plan.pass() + objective.plan_blocks(plan.pass(), each.len());
        if plan.dense_cost() <= cost::TRIVIAL.max(cost::DIAGONAL_STEPS[0] * step) {
            return Ok(None);
        }
        let iterate = timed(&mut run.phases.gradient, || {
            Iterate::at(objective, vec![0.0; dim], 0.0, &mut run.context)
        })?;
        let mut certifier = Certifier::new(objective.moduli(), objective.l1());
        certifier.sizes(objective, &iterate, &[], &run.context);
        Ok(Some(Self {
            iterate,
            means: match each.len() {
                0 => Means::Secants(QuasiNewton::default()),
                _ => Means::Proximal(Proximal::new(each, objective.count(), dim)),
            },
            certifier,
            bound: None,
            tol,
            aim: AIM[0],
            value_at_zero: profile.value_at_zero,
            steps: 0,
            most_steps: cost::PATIENCE * plan.dense_cost() / step,
            renewed_at: f64::INFINITY,
            estimate: f64::INFINITY,
            landmark: (f64::INFINITY, 0),
        }))
    }

    pub fn name(&self) -> &'static str {
        if let Means::Secants(_) = self.means { "l-bfgs" } else { "accelerated-proximal-gradient" }
    }

    /// Whether Newton's method can go on where these steps have stalled.
    pub fn can_yield(&self) -> bool {
        self.most_steps.is_finite()
    }

    pub fn step(&mut self, objective: &mut Multinomial, run: &mut Run) -> Result<(), Halt> {
        let value = self.iterate.evaluation.value;
        let is_due = self.steps == 0 || (self.steps > 1 && self.steps.is_power_of_two());
        let renews = is_due && (self.renewed_at - value).abs() > SETTLED * value;
        if !self.iterate.is_finite()
            || (renews && !timed(&mut run.phases.preconditioner, || objective.renew_blocks(&run.context))?)
        {
            return Err(Halt::Overflow);
        }
        self.renewed_at = if renews { value } else { self.renewed_at };
        self.iterate = match &mut self.means {
            Means::Secants(secants) => secants.step(objective, &self.iterate, renews, run)?,
            Means::Proximal(proximal) => proximal.step(objective, &self.iterate, renews, run)?,
        };
        self.steps += 1;

        let (mut residual, slack) = self.residual(objective);
        objective.ignore_intercepts(&mut residual);
        let absorbed = objective.absorb(&mut residual, &run.context);
        self.estimate =
            slack + self.certifier.price(absorbed, &mut residual.into_iter().enumerate(), &self.iterate, &[]);
        if self.estimate < 0.5 * self.landmark.0 {
            self.landmark = (self.estimate, self.steps);
        }
        if self.escapes(objective, &mut run.context)? {
            return Err(Halt::With(Status::Unbounded));
        }
        if self.estimate
            <= self.aim * self.tol * gap::scale(self.iterate.evaluation.value, self.value_at_zero)
        {
            self.certify(objective, run)?;
            self.aim *= AIM[1];
        }
        if self.gap() <= self.tol {
            return Err(Halt::With(Status::Converged));
        }
        let has_stalled =
            self.steps > 2 * self.landmark.1 + MOST_IDLE || f64::from(self.steps) > self.most_steps;
        if has_stalled { Err(Halt::Stalled) } else { Ok(()) }
    }

    /// Whether the iterate itself leads downhill for ever.
    fn escapes(&self, objective: &mut Multinomial, context: &mut Context) -> Result<bool, Stopped> {
        let point = &self.iterate.point;
        Ok(objective.escapes(point, context)?
            && if let Means::Proximal(proximal) = &self.means { proximal.recedes(point) } else { true })
    }

    /// The gradient of the Lagrangian, and `<y, b - A x>`.
    fn residual(&mut self, objective: &Multinomial) -> (Vec<f64>, f64) {
        match &mut self.means {
            Means::Secants(_) => (self.iterate.gradient.clone(), 0.0),
            Means::Proximal(proximal) => {
                proximal.residual(objective, &self.iterate.point, &self.iterate.gradient)
            }
        }
    }

    fn certify(&mut self, objective: &mut Multinomial, run: &mut Run) -> Result<(), Stopped> {
        let ((mut residual, slack), zeros) = (self.residual(objective), vec![0.0; self.iterate.point.len()]);
        let mut correction =
            timed(&mut run.phases.gradient, || objective.correct(&zeros, &mut residual, &mut run.context))?;
        correction.gap += objective.absorb(&mut residual, &run.context);
        self.bound = self.certifier.bound(&self.iterate, slack, correction, &residual, &[]);
        Ok(())
    }

    fn lower_bound(&self) -> f64 {
        let value = self.iterate.evaluation.value;
        self.bound.map_or(0.0, |bound| (value - bound.gap_of(value).max(0.0) - ROUNDING * value).max(0.0))
    }

    fn gap(&self) -> f64 {
        gap::relative(self.iterate.evaluation.value, self.lower_bound(), self.value_at_zero)
    }

    pub fn progress(&self) -> Progress {
        let value = self.iterate.evaluation.value;
        let gap = Some(self.estimate.min(value) / gap::scale(value, self.value_at_zero));
        Progress { objective: Some(value), gap, ..Progress::default() }
    }

    /// Every iterate but perhaps the start is feasible, and no worse than the one before it.
    pub fn answer(&mut self, status: Status, run: &mut Run) -> Answer {
        let (point, value) = (self.iterate.point.clone(), self.iterate.evaluation.value);
        let (is_feasible, violation, multipliers) = match &mut self.means {
            Means::Secants(_) => (true, 0.0, Vec::new()),
            Means::Proximal(proximal) => {
                (proximal.is_feasible, proximal.violation(&point), proximal.multipliers())
            }
        };
        let status = if is_feasible && value.is_finite() { status } else { status.unsolved() };
        let (lower_bound, gap) =
            self.bound.filter(|_| status.has_solution()).map(|_| (self.lower_bound(), self.gap())).unzip();
        run.warnings.extend(
            self.bound.filter(|bound| bound.is_on_tail && status == Status::Converged).map(|_| TAIL.into()),
        );
        let (objective, violation) = (status.has_solution().then_some(value), Some(violation));
        Answer {
            objective,
            violation,
            lower_bound,
            gap,
            multipliers,
            ..Answer::new(status, self.name(), point)
        }
    }
}
