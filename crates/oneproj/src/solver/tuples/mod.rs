//! `block` for distances between tuples: accelerated steps with a repair after each, then one long
//! step with the one projection. With exact projections in place of the repairs, this is `projected`.
//!
//! Repairs leave `y` a little outside the cone, in directions where the curvature is some `h` well
//! below `H`. The last step, `x = project(y - grad f(y) / h)`, cancels just those errors, since its
//! target does not depend on them. It also yields a normal `n` of the cone, and so a proven bound:
//! `f* >= f(x) - |grad f(x) - n|^2 / 2`, in the norm that is dual to the penalty's.
//!
//! A repair is a sample of that normal. Where the cone presses hard, its noise outweighs a step's
//! gain, and the steps go on [within the cone](inside) instead. The last step stays the same.

mod course;
mod factor;
mod inside;
mod secants;

pub(crate) use self::course::unconstrained;
use self::course::{Course, Residual, Secant};
use self::inside::Inside;
use super::incumbent::Incumbent;
use crate::error::Result;
use crate::objective::MatrixLoss;
use crate::problem::Problem;
use crate::report::{Progress, Status};
use crate::run::{Answer, Outcome, Run, Solver, timed};
use crate::settings::{Method, Settings};

/// The share of the tolerance that the predicted gap must reach. Less wastes steps, and more risks a projection.
const AIM: f64 = 0.6;
/// The last step is at most this many times as long as the others.
const LONGEST: f64 = 3.0;
/// The least share of the gap that the last step is trusted to leave.
const BEST_CONTRACTION: f64 = 0.05;
/// The predicted gap has stalled if it does not fall to `PROGRESS` of its least value within `PATIENCE` steps.
const PROGRESS: f64 = 0.5;
const PATIENCE: u64 = 3;
/// A stall is the repairs' fault if the gain from being outside the cone is this share of a step's.
const TRESPASS: f64 = 0.1;
/// A run that is longer than this is ill-conditioned, and quasi-Newton steps repay their cost.
const MOST_REPAIRS: u64 = 25;
/// The fewest steps between two centrings of the hinge, each of which costs a pass, and the most.
const STEPS_PER_CENTRE: [u64; 2] = [5, 30];
/// A stall of this many steps, and of four times as many as came before it, ends the run.
const HOPELESS: u64 = 500;
/// The steps of a run that sets no limit.
const DEFAULT_STEPS: u64 = 1000;
/// The scale of the gap where the optimum is smaller still: under a millionth of any loss at zero.
const NEAR_ZERO: f64 = 5e-7;

pub struct MatrixSolver<'a> {
    problem: Problem<'a, dyn MatrixLoss + 'a>,
    incumbent: Incumbent,
    course: Course,
    /// The steps between two projections, where those take the repairs' place.
    project_every: Option<u64>,
    /// Set once the repairs have been given up.
    inside: Option<Inside>,
    tol: f64,
    most_steps: u64,
    /// The `h` of the last step, if that were taken now.
    last_curvature: f64,
    steps: u64,
    /// The least predicted gap, and its step.
    best: (f64, u64),
    /// The step at which the hinge was last sharpened.
    sharpened: u64,
    /// The projections that refuted a claim.
    misses: i32,
    /// The best bound that a projection has proved.
    bound: f64,
    progress: Progress,
}

impl<'a> MatrixSolver<'a> {
    pub fn new(problem: Problem<'a, dyn MatrixLoss + 'a>, settings: &Settings, start: Vec<f64>) -> Self {
        let course = Course::new(problem.objective, start.clone());
        let is_projected = settings.method == Method::Projected;
        let is_limited = settings.steps.is_some() || settings.max_time.is_some();
        Self {
            problem,
            incumbent: Incumbent::new(start),
            project_every: is_projected.then(|| settings.project_every.unwrap_or(1)),
            inside: None,
            tol: settings.tol,
            most_steps: if is_limited { u64::MAX } else { DEFAULT_STEPS },
            last_curvature: course.curvature,
            course,
            steps: 0,
            best: (f64::INFINITY, 0),
            sharpened: 0,
            misses: 0,
            bound: 0.0,
            progress: Progress::default(),
        }
    }

    /// The predicted gap at which to project. Each miss shows the prediction to be too hopeful.
    fn aim(&self) -> f64 {
        AIM * self.tol * 0.25f64.powi(self.misses)
    }

    /// Restores the target. Returns whether this step did anything to it, or else why the run must end.
    fn restore(&mut self, run: &mut Run) -> Result<Result<bool, Status>> {
        let target = &mut self.course.ahead;
        Ok(match self.project_every {
            None => self.problem.repair(target, run).map(|()| Ok(true))?,
            Some(every) if self.steps.is_multiple_of(every) => {
                self.problem.try_project(target, run)?.map(|_| true)
            }
            Some(_) => Ok(false),
        })
    }

    /// Chooses the last step's `h`, and returns the share of the gap that it should leave. A residual `r`
    /// becomes `(1 - Hessian / h) r`, and the step just taken shows how much that shrinks the repairs'
    /// errors. The rest of `r` may lie where only the penalty curves.
    fn plan_last_step(&mut self, residual: Residual, Secant { step, cross, change }: Secant) -> f64 {
        let most = self.course.curvature;
        let h = (change / cross).max(most / LONGEST).min(most);
        self.last_curvature = h;
        let measured = 1.0 - 2.0 * cross / (h * step) + change / (h * h * step);
        let Residual { fall, trespass, gain } = residual;
        let flattest = (1.0 - trespass / gain) * (1.0 - gain * most / (fall * h)).powi(2);
        measured.max(flattest).clamp(BEST_CONTRACTION, 1.0)
    }

    /// Acts on the gap that the last step would leave: by a claim, a sharper kink, or giving up.
    fn judge(&mut self, run: &mut Run, left: f64) -> Option<Status> {
        let (scale, slack) = (self.course.at_base.value.max(NEAR_ZERO), self.course.at_base.slack);
        let gap = (left + slack) / scale;
        self.progress.gap = Some(gap);
        if gap <= self.aim() {
            return Some(Status::Converged);
        }
        let is_blunt = slack > left;
        let is_due = self.steps >= self.sharpened + STEPS_PER_CENTRE[usize::from(!is_blunt)];
        if self.course.width > 0.0 && is_due && slack > self.aim() * scale / 4.0 {
            timed(&mut run.phases.gradient, || {
                self.course.sharpen(self.problem.objective, is_blunt, &run.context)
            });
            self.sharpened = self.steps;
            self.best = (f64::INFINITY, self.steps);
        } else if gap < PROGRESS * self.best.0 {
            self.best = (gap, self.steps);
        }
        // Single precision has no more digits to give.
        (self.steps - self.best.1 > HOPELESS.max(4 * self.best.1)).then_some(Status::StepLimit)
    }

    fn step_and_restore(&mut self, run: &mut Run) -> Result<Option<Status>> {
        let mut residual = None;
        if self.steps > 0 {
            self.course.aim(self.course.curvature);
            let is_restored = match self.restore(run)? {
                Ok(is_restored) => is_restored,
                Err(status) => return Ok(Some(status)),
            };
            residual = Some(self.course.advance(self.problem.objective)).filter(|_| is_restored);
        }
        self.steps += 1;
        let secant =
            timed(&mut run.phases.gradient, || self.course.look(self.problem.objective, &run.context));
        self.last_curvature = self.course.curvature;
        let Some(residual) = residual else { return Ok(None) };
        // Without a secant the step was taken back, or else the point has not moved at all.
        let Some(secant) = secant else {
            let status = if self.misses > 0 { Status::StepLimit } else { Status::Converged };
            return Ok((residual.fall == 0.0).then_some(status));
        };
        let contraction = self.plan_last_step(residual, secant);
        let verdict = self.judge(run, contraction * residual.fall);
        let is_stalled = self.steps >= self.best.1 + PATIENCE && residual.trespass > TRESPASS * residual.gain;
        if verdict.is_none() && self.project_every.is_none() && (is_stalled || self.steps >= MOST_REPAIRS) {
            self.inside = Some(Inside::new(&self.course, self.problem.objective, run));
            self.best = (f64::INFINITY, self.steps);
        }
        Ok(verdict)
    }

    fn step_inside(&mut self, inside: &mut Inside, run: &mut Run) -> Option<Status> {
        self.steps += 1;
        let aim = self.aim() * self.course.at_base.value.max(NEAR_ZERO);
        let left = inside.step(&mut self.course, self.problem.objective, run, aim);
        self.last_curvature = inside.curvature;
        let verdict = self.judge(run, left?);
        inside.go_on(&self.course, run, self.sharpened == self.steps);
        verdict
    }
}

/// The value at the projection `point` of the last step, and the bound that it proves.
fn certify(
    course: &mut Course,
    curvature: f64,
    objective: &mut dyn MatrixLoss,
    point: &[f64],
    run: &mut Run,
) -> (crate::objective::Evaluation, f64) {
    let here = timed(&mut run.phases.gradient, || {
        objective.evaluate(point, course.width, &mut course.spare, &run.context)
    });
    // Every feasible `u` has `<n, u - x> >= 0`. The gradient at `x` gives one bound, and that at `y` another.
    let mut lean = 0.0;
    for (((residual, x), y), slope) in
        course.ahead.iter_mut().zip(point).zip(&course.base).zip(&course.gradient)
    {
        let normal = curvature * (x - *residual);
        lean += normal * (x - y);
        *residual = slope - normal;
    }
    let from_base =
        course.at_base.value - course.at_base.slack + lean - objective.possible_fall(&course.ahead);
    for ((residual, new), old) in course.ahead.iter_mut().zip(&course.spare).zip(&course.gradient) {
        *residual += new - old;
    }
    let from_point = here.value - here.slack - objective.possible_fall(&course.ahead);
    let bound = from_base.max(from_point);

    (here, bound)
}

impl MatrixSolver<'_> {
    fn check(&mut self, run: &mut Run) -> Result<Option<Status>> {
        self.course.aim(self.last_curvature);
        let mut point = self.course.ahead.clone();
        match self.problem.project(&mut point, run)? {
            Err(status @ (Status::Infeasible | Status::Diverged)) => return Ok(Some(status)),
            Err(_) => return Ok(None),
            Ok(()) => {}
        }
        let (here, bound) =
            certify(&mut self.course, self.last_curvature, self.problem.objective, &point, run);
        self.bound = self.bound.max(bound);
        let is_optimal = here.value - self.bound <= self.tol * self.bound.max(NEAR_ZERO);
        self.incumbent.offer(&point, Some(here.value), is_optimal, run);
        if self.inside.is_none() {
            self.course.restart(&point, here);
        }
        (self.misses, self.best) = (self.misses + 1, (f64::INFINITY, self.steps));
        Ok(is_optimal.then_some(Status::Converged))
    }
}

impl Solver for MatrixSolver<'_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let verdict = match self.inside.take() {
            None => self.step_and_restore(run)?,
            Some(mut inside) => {
                let verdict = self.step_inside(&mut inside, run);
                self.inside = Some(inside);
                verdict
            }
        };
        if !self.course.at_base.value.is_finite() {
            return Ok(run.give_up(Status::Diverged, "the distances overflow single precision"));
        }
        self.progress.objective = Some(self.course.at_base.value);
        let verdict = if verdict == Some(Status::Converged) { self.check(run)? } else { verdict };
        let status = verdict.or((self.steps >= self.most_steps).then_some(Status::StepLimit));
        Ok(status.map_or(Outcome::Continue, Outcome::Stop))
    }

    fn progress(&self) -> Progress {
        Progress { passes: self.problem.objective.passes(), ..self.progress }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        self.course.aim(self.last_curvature);
        let iterate = self.course.ahead.clone();
        let answer =
            self.incumbent.finish(&mut self.problem, status, iterate, run, &mut |problem, point, run| {
                let (here, bound) =
                    certify(&mut self.course, self.last_curvature, problem.objective, point, run);
                self.bound = self.bound.max(bound);
                Ok(Some(here.value))
            })?;
        let algorithm = if self.inside.is_some() {
            "accelerated-gradient,burer-monteiro"
        } else {
            "accelerated-gradient"
        };
        Ok(Answer {
            algorithm: algorithm.into(),
            lower_bound: answer.objective.map(|_| self.bound),
            ..answer
        })
    }
}
