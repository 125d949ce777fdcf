//! Projections as jobs of their own, with the report of a run.
//!
//! The objective is half the squared distance moved.

use crate::error::{Result, ensure};
use crate::linalg::vector::{distance, is_finite};
use crate::problem::{self, Reached};
use crate::report::{Observer, Progress, Solution, Status};
use crate::run::{Answer, Run, timed};
use crate::set::correlation::{DEFAULT_STEPS, Effort, Ending};
use crate::set::{Correlation, Set};
use crate::settings::Settings;

/// Projects `points`, one point or several laid end to end, onto `set`.
///
/// The report's objective is half the squared distance moved by all. Of the settings, only the seed, the threads and
/// the time limit count. A projection that gives up short of the set ends as [`Status::Diverged`].
pub fn project(set: &mut dyn Set, points: &[f64], settings: &Settings) -> Result<Solution> {
    let (mut run, dim) = (begin(points, settings, &())?, set.dim());
    ensure!(
        !points.is_empty() && points.len().is_multiple_of(dim),
        "{} values are no whole number of points with {dim} coordinates",
        points.len()
    );
    let (mut status, mut nearest) = (Status::Converged, points.to_vec());
    for point in nearest.chunks_exact_mut(dim) {
        let reached = match run.context.check() {
            Err(_) if run.projections > 0 => Reached::Overdue(Status::TimeLimit),
            _ => problem::project(set, point, &mut run)?,
        };
        status = match reached {
            Reached::Nearest => status,
            Reached::Feasible => Status::TimeLimit,
            failure => failure.status(&mut run),
        };
        if !status.has_solution() {
            break;
        }
    }
    let (objective, steps) = (0.5 * distance(points, &nearest).powi(2), run.projections);
    let answer = Answer::new(status, set.projection_algorithm(), nearest);
    end(run, set, answer, objective, steps)
}

/// The matrix `X` of `set` that minimises `sum w_ij (X_ij - matrix_ij)^2 / 2`, the report's objective.
///
/// `weights` holds a symmetric `w` row after row, or one positive number a variable for
/// `w_ij = weights_i weights_j`, which is several times as fast. Without it, `w` is one.
///
/// The settings' `tol` bounds the residual of Newton's method, and `steps` its steps. The command line
/// and Python ask for 1e-9. A run that a limit or the observer stops still ends on a feasible matrix,
/// unless there are fixed entries and the time does not suffice to reach one.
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
    let (mut run, mut nearest) = (begin(matrix, settings, observer)?, matrix.to_vec());
    let mut steps = 0;
    let watch = &mut |residual| {
        let progress = Progress { steps, seconds: run.seconds(), gap: Some(residual), ..Progress::default() };
        if observer.observe(&progress).is_break() {
            run.context.interrupt();
        }
        let goes_on = run.context.reason_to_stop().is_none();
        steps += u64::from(goes_on);
        goes_on
    };
    let effort =
        &mut Effort { tol: settings.tol, steps_left: settings.steps.unwrap_or(DEFAULT_STEPS), watch };
    let mut seconds = 0.0;
    let ending = timed(&mut seconds, || set.nearest(&mut nearest, weights, effort, &run.context))?;
    (run.projections, run.phases.projection) = (1, seconds);
    let stop = run.context.reason_to_stop().unwrap_or(Status::StepLimit);
    let status = match ending {
        Ending::Converged => Status::Converged,
        Ending::Stopped => stop,
        Ending::Stalled => {
            run.stall();
            Status::StepLimit
        }
        Ending::Failed if run.context.check().is_err() => stop.unsolved(),
        Ending::Failed => Reached::Outside.status(&mut run),
        Ending::Empty(conflict) => {
            run.conflict = conflict;
            Status::Infeasible
        }
    };
    let side = matrix.len().isqrt();
    let weight = |at: usize| match weights {
        None => 1.0,
        Some(weights) if weights.len() == side => weights[at / side] * weights[at % side],
        Some(weights) => weights[at],
    };
    let moves = matrix.iter().zip(&nearest).enumerate();
    let objective = 0.5 * moves.map(|(at, (from, to))| weight(at) * (to - from).powi(2)).sum::<f64>();
    let has_rounds = weights.is_some_and(|weights| weights.len() > side);
    let algorithm = if has_rounds { "augmented-lagrangian" } else { set.projection_algorithm() };
    end(run, set, Answer::new(status, algorithm, nearest), objective, steps)
}

fn begin(points: &[f64], settings: &Settings, observer: &dyn Observer) -> Result<Run> {
    let run = Run::new(settings, observer)?;
    ensure!(is_finite(points), "only finite numbers can be projected");
    Ok(run)
}

fn end(mut run: Run, set: &mut dyn Set, mut answer: Answer, objective: f64, steps: u64) -> Result<Solution> {
    if answer.status.has_solution() && !is_finite(&answer.point) {
        answer.status = Reached::Outside.status(&mut run);
    }
    if answer.status.has_solution() {
        answer.objective = objective.is_finite().then_some(objective);
        for point in answer.point.chunks_exact(set.dim()) {
            let violation = timed(&mut run.phases.repair, || set.violation(point, &mut run.context))?;
            answer.violation = Some(violation.max(answer.violation.unwrap_or(0.0)));
        }
    }
    Ok(run.report(answer, Progress { steps, ..Progress::default() }))
}
