//! `block` for distances between tuples: accelerated steps with a repair after each, then one long
//! step with the one projection. With exact projections in place of the repairs, this is `projected`.
//!
//! Repairs leave `y` a little outside the cone, in directions where the curvature is some `h` well
//! below `H`. The last step, `x = project(y - grad f(y) / h)`, cancels just those errors, since its
//! target does not depend on them. It also yields a normal `n` of the cone, and so a proven bound:
//! `f* >= f(x) - |grad f(x) - n|^2 / 2`, in the norm that is dual to the penalty's.

mod course;

pub(crate) use self::course::unconstrained;
use self::course::{Course, Residual, Secant};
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
/// The predicted gap has stalled if it does not fall to `PROGRESS` of its least value within
/// `PATIENCE` steps, or a fifth of those so far.
const PROGRESS: f64 = 0.8;
const PATIENCE: u64 = 3;
/// A stall is the repairs' fault if the gain from being outside the cone is this share of a step's.
const TRESPASS: f64 = 0.1;
/// Each such stall doubles the repairs of a step. Past this many, steps project.
const MOST_REPAIRS: u32 = 4;
/// The fewest steps between two sharpenings of the hinge, each of which costs a pass.
const STEPS_PER_CENTRE: u64 = 5;
/// A stall of this many steps, and of four times as many as came before it, ends the run.
const HOPELESS: u64 = 500;
/// The steps of a run that sets no limit, and the projections that `block` then makes of a large matrix.
const DEFAULT_STEPS: u64 = 1000;
const MOST_PROJECTIONS: u64 = 100;
/// The scale of the gap where the optimum is smaller still: under a millionth of any loss at zero.
const NEAR_ZERO: f64 = 5e-7;

#[derive(Clone, Copy)]
enum Restore {
    Repair { times: u32 },
    Project { every: u64 },
}

pub struct Momentum {
    course: Course,
    restore: Restore,
    tol: f64,
    most_steps: u64,
    most_projections: u64,
    /// The `h` of the last step, if that were taken now.
    last_curvature: f64,
    steps: u64,
    /// The least predicted gap, and its step.
    best: (f64, u64),
    /// The step at which the hinge was last sharpened.
    sharpened: u64,
    /// The projections that refuted a claim.
    misses: i32,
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
        let projects_freely = is_limited || is_projected || problem.set.is_cheap_to_project();
        Self {
            restore: match is_projected {
                true => Restore::Project { every: settings.project_every.unwrap_or(1) },
                false => Restore::Repair { times: 1 },
            },
            tol: settings.tol,
            most_steps: if is_limited { u64::MAX } else { DEFAULT_STEPS },
            most_projections: if projects_freely { u64::MAX } else { MOST_PROJECTIONS },
            last_curvature: course.curvature,
            course,
            steps: 0,
            best: (f64::INFINITY, 0),
            sharpened: 0,
            misses: 0,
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
        Ok(match self.restore {
            Restore::Repair { times } => {
                (0..times).try_for_each(|_| problem.repair(target)).map(|()| Ok(true))?
            }
            Restore::Project { every } if self.steps.is_multiple_of(every) => {
                problem.project_on_the_way(target)?.map_or(Ok(true), Err)
            }
            Restore::Project { .. } => Ok(false),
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

    /// Acts on the predicted gap: by a claim, a sharper kink, more repairs, or giving up.
    fn judge(&mut self, problem: &mut Problem, residual: Residual, secant: Secant) -> Option<Status> {
        let (Residual { fall, trespass, gain }, contraction) =
            (residual, self.plan_last_step(residual, secant));
        let (value, slack) = (self.course.at_base.value, self.course.at_base.slack);
        let (scale, left) = (value.max(NEAR_ZERO), contraction * fall);
        let gap = (left + slack) / scale;
        self.progress.gap = Some(gap);
        if gap <= self.aim() {
            return Some(Status::Converged);
        }
        let is_due = self.course.width > 0.0 && self.steps >= self.sharpened + STEPS_PER_CENTRE;
        if is_due && slack > left && slack > self.aim() * scale / 4.0 {
            timed(&mut problem.phases.gradient, || {
                self.course.sharpen(distances(problem.objective), &problem.context)
            });
            self.sharpened = self.steps;
            self.best = (f64::INFINITY, self.steps);
        } else if gap < PROGRESS * self.best.0 {
            self.best = (gap, self.steps);
        }
        let (waited, patience) = (self.steps - self.best.1, PATIENCE.max(self.steps / 5));
        match self.restore {
            Restore::Repair { times } if waited >= patience && trespass > TRESPASS * gain => {
                let more = Restore::Repair { times: 2 * times };
                self.restore = if times < MOST_REPAIRS { more } else { Restore::Project { every: 1 } };
                self.best.1 = self.steps;
                None
            }
            // Single precision has no more digits to give.
            _ => (waited > HOPELESS.max(4 * self.best.1)).then_some(Status::StepLimit),
        }
    }
}

impl Stepper for Momentum {
    fn step(&mut self, problem: &mut Problem) -> Result<Option<Status>> {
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
        if !self.course.at_base.value.is_finite() {
            return Ok(problem.diverge("the distances overflow single precision"));
        }
        self.progress.objective = Some(self.course.at_base.value);
        self.last_curvature = self.course.curvature;
        let verdict =
            residual.zip(secant).and_then(|(residual, secant)| self.judge(problem, residual, secant));
        // Without a secant the step was taken back, or else the point has not moved at all.
        let is_still = residual.is_some_and(|residual| residual.fall == 0.0) && secant.is_none();
        let verdict = verdict.or(is_still.then_some(if self.misses > 0 {
            Status::StepLimit
        } else {
            Status::Converged
        }));
        let is_spent = self.steps >= self.most_steps || problem.projections >= self.most_projections;
        Ok(if is_spent { Some(Status::StepLimit) } else { verdict })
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
        let bound = from_base.max(from_point).max(0.0);

        let is_converged = here.value - bound <= self.tol * bound.max(NEAR_ZERO);
        if !is_converged {
            course.restart(point, here);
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
