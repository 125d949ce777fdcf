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
use crate::error::Result;
use crate::method::{Problem, Review, Stepper, timed};
use crate::objective::{Distances, Objective};
use crate::report::{Progress, Status};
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

pub struct Momentum {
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

fn distances(objective: &mut dyn Objective) -> &mut Distances {
    objective.distances().expect("this method is chosen only for distances")
}

impl Momentum {
    pub fn new(problem: &mut Problem, settings: &Settings, start: Vec<f64>) -> Self {
        let course = Course::new(distances(problem.objective), start);
        let is_projected = settings.method == Method::Projected;
        let is_limited = settings.steps.is_some() || settings.max_time.is_some();
        Self {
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
    fn restore(&mut self, problem: &mut Problem) -> Result<Result<bool, Status>> {
        let target = &mut self.course.ahead;
        Ok(match self.project_every {
            None => problem.repair(target).map(|()| Ok(true))?,
            Some(every) if self.steps.is_multiple_of(every) => {
                problem.project_on_the_way(target)?.map_or(Ok(true), Err)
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
    fn judge(&mut self, problem: &mut Problem, left: f64) -> Option<Status> {
        let (scale, slack) = (self.course.at_base.value.max(NEAR_ZERO), self.course.at_base.slack);
        let gap = (left + slack) / scale;
        self.progress.gap = Some(gap);
        if gap <= self.aim() {
            return Some(Status::Converged);
        }
        let is_blunt = slack > left;
        let is_due = self.steps >= self.sharpened + STEPS_PER_CENTRE[usize::from(!is_blunt)];
        if self.course.width > 0.0 && is_due && slack > self.aim() * scale / 4.0 {
            timed(&mut problem.phases.gradient, || {
                self.course.sharpen(distances(problem.objective), is_blunt, &problem.context)
            });
            self.sharpened = self.steps;
            self.best = (f64::INFINITY, self.steps);
        } else if gap < PROGRESS * self.best.0 {
            self.best = (gap, self.steps);
        }
        // Single precision has no more digits to give.
        (self.steps - self.best.1 > HOPELESS.max(4 * self.best.1)).then_some(Status::StepLimit)
    }

    fn step_and_restore(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        let mut residual = None;
        if self.steps > 0 {
            self.course.aim(self.course.curvature);
            let is_restored = match self.restore(problem)? {
                Ok(is_restored) => is_restored,
                Err(status) => return Ok(Some(status)),
            };
            residual = Some(self.course.advance(distances(problem.objective))).filter(|_| is_restored);
        }
        self.steps += 1;
        let secant = timed(&mut problem.phases.gradient, || {
            self.course.look(distances(problem.objective), &problem.context)
        });
        self.last_curvature = self.course.curvature;
        let Some(residual) = residual else { return Ok(None) };
        // Without a secant the step was taken back, or else the point has not moved at all.
        let Some(secant) = secant else {
            let status = if self.misses > 0 { Status::StepLimit } else { Status::Converged };
            return Ok((residual.fall == 0.0).then_some(status));
        };
        let contraction = self.plan_last_step(residual, secant);
        let verdict = self.judge(problem, contraction * residual.fall);
        let is_stalled = self.steps >= self.best.1 + PATIENCE && residual.trespass > TRESPASS * residual.gain;
        if verdict.is_none() && self.project_every.is_none() && (is_stalled || self.steps >= MOST_REPAIRS) {
            self.inside = Some(Inside::new(&self.course, problem));
            self.best = (f64::INFINITY, self.steps);
        }
        Ok(verdict)
    }

    fn step_inside(&mut self, inside: &mut Inside, problem: &mut Problem) -> Option<Status> {
        self.steps += 1;
        let aim = self.aim() * self.course.at_base.value.max(NEAR_ZERO);
        let left = inside.step(&mut self.course, problem, aim);
        self.last_curvature = inside.curvature;
        let verdict = self.judge(problem, left?);
        inside.go_on(&self.course, problem, self.sharpened == self.steps);
        verdict
    }
}

impl Stepper for Momentum {
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
        let verdict = match self.inside.take() {
            None => self.step_and_restore(problem)?,
            Some(mut inside) => {
                let verdict = self.step_inside(&mut inside, problem);
                self.inside = Some(inside);
                verdict
            }
        };
        if !self.course.at_base.value.is_finite() {
            return Ok(problem.diverge("the distances overflow single precision"));
        }
        self.progress.objective = Some(self.course.at_base.value);
        Ok(verdict.or((self.steps >= self.most_steps).then_some(Status::StepLimit)))
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn candidate(&mut self, _: &mut Problem, point: &mut [f64]) -> Result<Option<&[f64]>> {
        self.course.aim(self.last_curvature);
        point.copy_from_slice(&self.course.ahead);
        Ok(None)
    }

    fn review(&mut self, problem: &mut Problem, point: &[f64]) -> Result<Review> {
        let (course, objective) = (&mut self.course, distances(problem.objective));
        let here = timed(&mut problem.phases.gradient, || {
            objective.evaluate(point, course.width, &mut course.spare, &problem.context)
        });
        // Every feasible `u` has `<n, u - x> >= 0`. The gradient at `x` gives one bound, and that at `y` another.
        let mut lean = 0.0;
        for (((residual, x), y), slope) in
            course.ahead.iter_mut().zip(point).zip(&course.base).zip(&course.gradient)
        {
            let normal = self.last_curvature * (x - *residual);
            lean += normal * (x - y);
            *residual = slope - normal;
        }
        let from_base =
            course.at_base.value - course.at_base.slack + lean - objective.possible_fall(&course.ahead);
        for ((residual, new), old) in course.ahead.iter_mut().zip(&course.spare).zip(&course.gradient) {
            *residual += new - old;
        }
        let from_point = here.value - here.slack - objective.possible_fall(&course.ahead);
        let bound = from_base.max(from_point).max(self.bound);
        self.bound = bound;

        let is_converged = here.value - bound <= self.tol * bound.max(NEAR_ZERO);
        if !is_converged {
            if self.inside.is_none() {
                course.restart(point, here);
            }
            (self.misses, self.best) = (self.misses + 1, (f64::INFINITY, self.steps));
        }
        Ok(Review {
            objective: Some(here.value),
            lower_bound: Some(bound),
            is_converged,
            ..Review::default()
        })
    }
}
