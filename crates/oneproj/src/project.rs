//! Projections as jobs of their own, with the report of a run.
//!
//! The objective is half the squared distance moved.

use std::time::Instant;

use crate::context::Context;
use crate::error::{Result, ensure};
use crate::linalg::vector::distance;
use crate::report::{Observer, Phases, Progress, Report, Solution, Status};
use crate::set::{Correlation, Projection, Set, correlation};
use crate::settings::Settings;

/// Projects `points`, one point or several laid end to end, onto `set`.
///
/// The report's objective is half the squared distance moved by all. Of the settings, only the seed and
/// the threads count. A projection that stops short of the set ends as [`Status::Diverged`].
pub fn project(set: &mut dyn Set, points: &[f64], settings: &Settings) -> Result<Solution> {
    let (mut job, dim) = (Job::new(points, settings)?, set.dim());
    ensure!(
        !points.is_empty() && points.len().is_multiple_of(dim),
        "{} values are no whole number of points with {dim} coordinates",
        points.len()
    );
    let mut status = Status::Converged;
    for point in job.points.chunks_exact_mut(dim) {
        job.progress.projections += 1;
        match set.project(point, &mut job.context)? {
            Projection::Exact => continue,
            Projection::Inexact => status = Status::Diverged,
            Projection::Empty { conflict } => (status, job.conflict) = (Status::Infeasible, conflict),
        }
        break;
    }
    job.progress.steps = job.progress.projections;
    let objective = 0.5 * distance(points, &job.points).powi(2);
    job.finish(set, status, objective)
}

/// The matrix `X` of `set` that minimises `sum w_ij (X_ij - matrix_ij)^2 / 2`, the report's objective.
///
/// `weights` holds a symmetric `w` row after row, or one positive number a variable for
/// `w_ij = weights_i weights_j`, which is several times as fast. Without it, `w` is one.
///
/// The settings' `tol` bounds the residual of Newton's method, and `steps` its steps. The command line
/// and Python ask for 1e-9. A run that a limit or the observer stops still ends on a feasible matrix.
///
/// ```
/// use oneproj::{Correlation, Settings, Status, nearest_correlation};
///
/// let matrix = [1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0];
/// let nearest = nearest_correlation(&mut Correlation::new(3)?, &matrix, None, &Settings::default(), &mut ())?;
/// assert_eq!(nearest.report.status, Status::Converged);
/// assert!((nearest.point[1] - 0.7607).abs() < 1e-4);
/// # Ok::<(), oneproj::Error>(())
/// ```
pub fn nearest_correlation(
    set: &mut Correlation,
    matrix: &[f64],
    weights: Option<&[f64]>,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Solution> {
    use correlation::{DEFAULT_STEPS, Effort, Ending};

    let (mut job, mut stop) = (Job::new(matrix, settings)?, Status::StepLimit);
    let Job { points, progress, clock, context, .. } = &mut job;
    let watch = &mut |residual| {
        (progress.gap, progress.seconds) = (Some(residual), clock.elapsed().as_secs_f64());
        if observer.observe(progress).is_break() {
            stop = Status::Interrupted;
        } else if settings.max_time.is_some_and(|limit| progress.seconds >= limit) {
            stop = Status::TimeLimit;
        } else {
            progress.steps += 1;
        }
        stop == Status::StepLimit
    };
    let effort =
        &mut Effort { tol: settings.tol, steps_left: settings.steps.unwrap_or(DEFAULT_STEPS), watch };
    let status = match set.nearest(points, weights, effort, context)? {
        Ending::Converged => Status::Converged,
        Ending::Stopped => stop,
        Ending::Stalled => {
            job.warnings.push("the steps stopped gaining before the tolerance could be shown to hold".into());
            Status::StepLimit
        }
        Ending::Failed => Status::Diverged,
        Ending::Empty(conflict) => {
            job.conflict = conflict;
            Status::Infeasible
        }
    };
    job.progress.projections = 1;
    let side = matrix.len().isqrt();
    let weight = |at: usize| match weights {
        None => 1.0,
        Some(weights) if weights.len() == side => weights[at / side] * weights[at % side],
        Some(weights) => weights[at],
    };
    let moves = matrix.iter().zip(&job.points).enumerate();
    let objective = 0.5 * moves.map(|(at, (from, to))| weight(at) * (to - from).powi(2)).sum::<f64>();
    job.finish(set, status, objective)
}

struct Job {
    points: Vec<f64>,
    progress: Progress,
    conflict: Vec<usize>,
    warnings: Vec<String>,
    clock: Instant,
    context: Context,
}

impl Job {
    fn new(points: &[f64], settings: &Settings) -> Result<Self> {
        let clock = Instant::now();
        settings.validate()?;
        ensure!(points.iter().all(|value| value.is_finite()), "only finite numbers can be projected");
        let (context, progress) = (Context::new(settings.seed, settings.threads)?, Progress::default());
        Ok(Self {
            points: points.to_vec(),
            progress,
            conflict: Vec::new(),
            warnings: Vec::new(),
            clock,
            context,
        })
    }

    fn finish(mut self, set: &mut dyn Set, mut status: Status, objective: f64) -> Result<Solution> {
        let projection = self.clock.elapsed().as_secs_f64();
        if status.has_solution() && !self.points.iter().all(|value| value.is_finite()) {
            status = Status::Diverged;
        }
        if status == Status::Diverged {
            self.warnings.push("the projection did not reach a feasible point".into());
        }
        let mut violation = None;
        for point in self.points.chunks_exact(set.dim()).filter(|_| status.has_solution()) {
            violation = Some(set.violation(point, &mut self.context)?.max(violation.unwrap_or(0.0)));
        }
        let seconds = self.clock.elapsed().as_secs_f64();
        let report = Report {
            status,
            algorithm: "projection".into(),
            gap: None,
            exact_repairs: 0,
            objective: (status.has_solution() && objective.is_finite()).then_some(objective),
            violation,
            lower_bound: None,
            projections: self.progress.projections,
            steps: self.progress.steps,
            passes: 0.0,
            seconds,
            phases: Phases { projection, repair: seconds - projection, ..Phases::default() },
            parameters: None,
        };
        let Self { points, conflict, warnings, .. } = self;
        Ok(Solution { point: points, multipliers: Vec::new(), conflict, warnings, report })
    }
}
