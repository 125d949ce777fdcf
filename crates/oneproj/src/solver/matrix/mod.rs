//! `block` for a [`MatrixLoss`] over the PSD cone: accelerated steps with a repair after each, then one long
//! step with the one projection. With exact projections in place of the repairs, this is `projected`.
//!
//! Repairs leave `y` a little outside the cone, in directions where the curvature is some `h` well
//! below `L`. The last step, `x = project(y - grad f(y) / h)`, cancels just those errors, since its
//! target does not depend on them. It also yields a normal `n` of the cone, and so a proven bound:
//! `f* >= f(x) - |grad f(x) - n|^2 / 2`, in the norm that is dual to the penalty's.
//!
//! A repair is a sample of that normal. Where the cone presses hard, its noise outweighs a step's
//! gain, and the steps go on [over a factor](burer_monteiro) instead. The last step stays the same.

mod burer_monteiro;
mod factor;
mod iterates;

use self::burer_monteiro::BurerMonteiro;
pub(crate) use self::iterates::unconstrained;
use self::iterates::{Iterates, Residual};
use super::fista::Secant;
use super::incumbent::Incumbent;
use super::termination::Termination;
use crate::error::Result;
use crate::objective::MatrixLoss;
use crate::problem::{Problem, Reached};
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver, timed};
use crate::settings::{Method, Settings};

/// The last step is at most this many times as long as the others.
const LONGEST: f64 = 3.0;
/// The least share of the gap that the last step is trusted to leave.
const BEST_CONTRACTION: f64 = 0.05;
/// So many steps without progress are the repairs' fault, if being outside the cone gains this share of a step.
const PATIENCE: u64 = 3;
const COMPLEMENTARITY: f64 = 0.1;
/// A run that is longer than this is ill-conditioned, and quasi-Newton steps repay their cost.
const MOST_REPAIRS: u64 = 25;
/// The fewest steps between two centrings of the hinge, each of which costs a pass, and the most.
const STEPS_PER_CENTRE: [u64; 2] = [5, 30];
/// The steps of a run that sets no limit.
const DEFAULT_STEPS: u64 = 1000;
/// Less than the loss at zero, which is not worth a pass.
const AT_ZERO: f64 = 0.5;

pub struct MatrixSolver<'a> {
    problem: Problem<'a, dyn MatrixLoss + 'a>,
    iterates: Iterates,
    incumbent: Incumbent,
    termination: Termination,
    /// The steps between two projections, where those take the repairs' place.
    project_every: Option<u64>,
    /// Set once the repairs have been given up.
    factored: Option<BurerMonteiro>,
    /// The `h` of the last step, if that were taken now.
    last_curvature: f64,
    /// The step at which the hinge was last sharpened.
    sharpened: u64,
    predicted_gap: Option<f64>,
}

impl<'a> MatrixSolver<'a> {
    pub fn new(
        problem: Problem<'a, dyn MatrixLoss + 'a>,
        settings: &Settings,
        start: Vec<f64>,
        run: &mut Run,
    ) -> Self {
        let mut incumbent = Incumbent::new(start.clone());
        let iterates =
            timed(&mut run.phases.gradient, || Iterates::new(problem.objective, start, &run.context));
        let mut termination = Termination::new(settings, AT_ZERO, DEFAULT_STEPS);
        (incumbent.at_start, termination.lower_bound) = (Some(iterates.at_base.value), Some(0.0));
        // Without smoothing, the slack is that of single precision alone.
        incumbent.rounding = if iterates.width == 0.0 { iterates.at_base.slack } else { 0.0 };
        Self {
            problem,
            last_curvature: iterates.fista.curvature,
            iterates,
            incumbent,
            termination,
            project_every: (settings.method == Method::Projected)
                .then(|| settings.project_every.unwrap_or(1)),
            factored: None,
            sharpened: 0,
            predicted_gap: None,
        }
    }

    /// Chooses the last step's `h`, and returns the share of the gap that it should leave. A residual `r`
    /// becomes `(1 - Hessian / h) r`, and the step just taken shows how much that shrinks the repairs'
    /// errors. The rest of `r` may lie where only the penalty curves.
    fn plan_last_step(&mut self, residual: Residual, Secant { step, cross, change, .. }: Secant) -> f64 {
        let most = self.iterates.fista.curvature;
        let h = (change / cross).max(most / LONGEST).min(most);
        self.last_curvature = h;
        let measured = 1.0 - 2.0 * cross / (h * step) + change / (h * h * step);
        let Residual { gap, complementarity, gain } = residual;
        let flattest = (1.0 - complementarity / gain) * (1.0 - gain * most / (gap * h)).powi(2);
        measured.max(flattest).clamp(BEST_CONTRACTION, 1.0)
    }

    /// Acts on the gap that the last step would leave: by taking that step, by a sharper kink, or by giving up.
    fn judge(&mut self, left: f64, run: &mut Run) -> Result<Outcome> {
        let Self { iterates, termination, .. } = self;
        let (scale, slack) = (termination.scale(iterates.at_base.value), iterates.at_base.slack);
        let gap = *self.predicted_gap.insert((left + slack) / scale);
        if gap <= termination.aim() {
            return self.test(run);
        }
        let is_blunt = slack > left;
        let is_due = termination.steps >= self.sharpened + STEPS_PER_CENTRE[usize::from(!is_blunt)];
        if iterates.width > 0.0 && is_due && slack > termination.aim() * scale / 4.0 {
            timed(&mut run.phases.gradient, || {
                iterates.sharpen(self.problem.objective, is_blunt, &run.context)
            });
            self.sharpened = termination.steps;
            termination.reset();
        } else {
            termination.record(gap);
        }
        // Single precision has no more digits to give.
        let is_hopeless = termination.idle_steps() > (DEFAULT_STEPS / 2).max(4 * termination.last_progress);
        Ok(if is_hopeless { Outcome::Stop(Status::StepLimit) } else { Outcome::Continue })
    }

    /// The target of the last step.
    fn target(&mut self) -> Vec<f64> {
        self.iterates.fista.descend(self.last_curvature);
        self.iterates.fista.next.clone()
    }

    /// Takes the last step, and goes on from there if that does not prove the tolerance.
    fn test(&mut self, run: &mut Run) -> Result<Outcome> {
        let mut point = self.target();
        match self.problem.project(&mut point, run)? {
            Reached::Nearest => {}
            Reached::Outside => return Ok(run.stall()),
            reached => return Ok(reached.outcome()),
        }
        let (here, bound) = timed(&mut run.phases.gradient, || {
            self.iterates.certify(self.problem.objective, &point, self.last_curvature, &run.context)
        });
        let is_optimal = self.termination.test(Some(here.value), Some(bound));
        self.incumbent.offer(&point, Some(here.value), is_optimal, run);
        if self.factored.is_none() {
            self.iterates.restart(&point, here);
        }
        Ok(if is_optimal { Outcome::Stop(Status::Converged) } else { Outcome::Continue })
    }

    fn accelerated_step(&mut self, run: &mut Run) -> Result<Outcome> {
        let Self { problem, iterates, .. } = self;
        let (fista, steps) = (&mut iterates.fista, self.termination.steps);
        fista.descend(fista.curvature);
        let is_restored = self.project_every.is_none_or(|every| (steps - 1).is_multiple_of(every));
        if self.project_every.is_none() {
            problem.repair(&mut fista.next, run)?;
        } else if is_restored
            && let stop @ Outcome::Stop(_) = self.incumbent.project(problem, &mut fista.next, run)?
        {
            return Ok(stop);
        }
        let residual = iterates.extrapolate(problem.objective);
        let secant = timed(&mut run.phases.gradient, || iterates.advance(problem.objective, &run.context));
        self.last_curvature = iterates.fista.curvature;
        let Some(secant) = secant.filter(|_| is_restored) else { return Ok(Outcome::Continue) };
        if secant.step == 0.0 {
            return if self.termination.tests > 0 {
                Ok(Outcome::Stop(Status::StepLimit))
            } else {
                self.test(run)
            };
        }
        let (contraction, tests) = (self.plan_last_step(residual, secant), self.termination.tests);
        let outcome = self.judge(contraction * residual.gap, run)?;
        let is_stalled = self.termination.idle_steps() >= PATIENCE
            && residual.complementarity > COMPLEMENTARITY * residual.gain;
        let goes_on = outcome == Outcome::Continue && self.termination.tests == tests;
        if goes_on && self.project_every.is_none() && (is_stalled || steps >= MOST_REPAIRS) {
            self.factored = Some(BurerMonteiro::new(&self.iterates.fista, self.problem.objective, run));
            self.termination.reset();
        }
        Ok(outcome)
    }

    fn factored_step(&mut self, run: &mut Run) -> Result<Outcome> {
        let aim = self.termination.aim() * self.termination.scale(self.iterates.at_base.value);
        let Some(factored) = &mut self.factored else { return self.accelerated_step(run) };
        let left = factored.step(&mut self.iterates, self.problem.objective, aim, run);
        self.last_curvature = factored.curvature;
        let Some(left) = left else { return Ok(Outcome::Continue) };
        let outcome = self.judge(left, run)?;
        if let Some(factored) = self.factored.as_mut().filter(|_| outcome == Outcome::Continue) {
            factored.go_on(&self.iterates.fista.gradient, self.sharpened == self.termination.steps, run);
        }
        Ok(outcome)
    }
}

impl Solver for MatrixSolver<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        self.termination.steps += 1;
        // A step is one pass, and the first was that at the start.
        let outcome = if self.termination.steps == 1 { Outcome::Continue } else { self.factored_step(run)? };
        if !self.iterates.at_base.value.is_finite() {
            return Ok(run.give_up(Status::Diverged, "the distances overflow single precision"));
        }
        Ok(self.termination.limit(outcome))
    }

    fn progress(&self) -> Progress {
        let (objective, passes) = (Some(self.iterates.at_base.value), self.problem.objective.passes());
        Progress { objective, passes, gap: self.predicted_gap, ..Progress::default() }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        let target = self.target();
        let answer = self.incumbent.finish(
            &mut self.problem,
            status,
            target,
            run,
            |problem, point, reached, run| {
                let (here, bound) = timed(&mut run.phases.gradient, || {
                    self.iterates.certify(problem.objective, point, self.last_curvature, &run.context)
                });
                self.termination.test(Some(here.value), (reached == Reached::Nearest).then_some(bound));
                Ok(Some(here.value))
            },
        )?;
        let factored = if self.factored.is_some() { ",burer-monteiro" } else { "" };
        Ok(self.termination.sign(answer, format!("accelerated-gradient{factored}")))
    }
}
