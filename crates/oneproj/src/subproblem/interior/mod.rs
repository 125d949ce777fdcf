//! Interior-point methods on a polytope.
//!
//! The projection of last resort follows the central [`path`], along a [`band`] or by a [`sparse`] factor. If that
//! fails, it looks for a proof that the polytope is empty. A [`dense`] path tells an active set where to start,
//! and a [`stacked`] one repairs the steps of many scores.

mod band;
mod dense;
mod ordering;
mod path;
mod price;
mod program;
mod sparse;
mod stacked;
#[cfg(test)]
mod tests;

use self::dense::Dense;
use self::ordering::Ordering;
use self::path::{Iterate, Path, ROUGH, System, TOLERANCE};
pub use self::price::{cost, diagonal_cost};
use self::program::Program;
use self::sparse::Sparse;
use self::stacked::Stacked;
use super::constraints::{Constraints, Step};
use super::farkas::{Finding, judge};
use crate::context::{Context, Stopped};
use crate::linalg::{Augmented, Coupling, Matrix, Preconditioner};

/// The share of a chain over which the first multipliers sum the slopes. Too little costs many more steps than too much.
const FIRST_MULTIPLIER: f64 = 0.1;
/// The duality gap that an [`approach`] adds to its warm start, in squares of the move, and the relative error at which it ends.
const FIRST_GAP: f64 = 30.0;
const NEAR: f64 = 0.05;

/// How a projection ended without an answer.
pub enum Failure {
    Stopped,
    /// A weight for each row. If the polytope is empty, they are a Farkas proof or come near one.
    Unsolved {
        weights: Vec<f64>,
    },
}

impl From<Stopped> for Failure {
    fn from(_: Stopped) -> Self {
        Self::Stopped
    }
}

/// Projects the step into `point`, and sets the multipliers.
pub fn project(step: &mut Step, point: &mut [f64], context: &Context) -> Result<(), Failure> {
    let (constraints, preconditioner) = (step.constraints, step.preconditioner);
    if !(0..constraints.len()).any(|row| constraints.restricts(row)) && preconditioner.prepare(context)? {
        step.multipliers.fill(0.0);
        point.copy_from_slice(&unconstrained_minimum(step));
        return Ok(());
    }
    let hessian = preconditioner.scaled(context)?;
    let error = solve(step, hessian.view(), 1.0, point, context)?;
    if error <= TOLERANCE {
        return Ok(());
    }
    // Unless there is no point to find, the warm start misled the path or the multipliers began too small.
    let (weights, is_proof) = least_violation(constraints, step.start, context)?;
    match !is_proof && (error.is_finite() || solve(step, hessian, ROUGH.recip(), point, context)?.is_finite())
    {
        true => Ok(()),
        false => Err(Failure::Unsolved { weights }),
    }
}

/// Follows the path of a [`stacked`] Hessian from the last multipliers. False, with nothing written, if it stalls.
///
/// Unless this `is_final`, it stops once the model has fallen by most of what it can. The point and the multipliers are
/// then still central, and so a good start under the next model.
pub fn approach(
    step: &mut Step,
    point: &mut [f64],
    is_final: bool,
    context: &Context,
) -> Result<bool, Stopped> {
    let Some(program) = Program::new(step, step.preconditioner.scaled(context)?) else { return Ok(false) };
    let Some(system) = Stacked::new(&program) else { return Ok(false) };
    let path = Path::new(&program, Box::new(system), FIRST_GAP / program.limits.len() as f64);
    // The multipliers are still too small to tell what a violation is worth, so none may be left.
    let is_inside = |at: &Iterate| {
        let excess = |row: usize| program.normals.row(row).dot(&at.point) - program.limits[row];
        (program.equalities..program.limits.len()).all(|row| excess(row) <= ROUGH)
    };
    let is_done = |at: &Iterate, error| error <= ROUGH || (!is_final && error <= NEAR && is_inside(at));
    let Some((near, _)) = path.follow(is_done, context)? else { return Ok(false) };
    program.write(near.tight(if is_final { 1.0 } else { 0.0 }), step.multipliers);
    program.shift(&near.point, step, point);
    Ok(true)
}

/// Follows one path, from `caution` times the usual multipliers, writes its answer and returns its error.
/// If it has none, the error is infinite and the warm start is cleared.
fn solve(
    step: &mut Step,
    hessian: Augmented,
    caution: f64,
    point: &mut [f64],
    context: &Context,
) -> Result<f64, Stopped> {
    point.copy_from_slice(step.start);
    let program = Program::new(step, hessian);
    step.multipliers.fill(0.0);
    let Some(program) = program else { return Ok(0.0) };
    // Slack rows are to have no multiplier. If the dual equations cannot spare theirs, one more step shrinks them.
    let mut was_accurate = false;
    let is_done = |at: &Iterate, error| {
        error <= TOLERANCE
            && (std::mem::replace(&mut was_accurate, true) || at.tight(TOLERANCE).eq(at.tight(1.0)))
    };
    let Some((optimum, error)) = follow(&program, step.constraints, caution, is_done, context)? else {
        return Ok(f64::INFINITY);
    };
    program.write(optimum.tight(error.max(TOLERANCE)), step.multipliers);
    program.shift(&optimum.point, step, point);
    Ok(error)
}

/// Follows the path of `program` by the system that suits it. A factor may be too large to lay out.
fn follow(
    program: &Program,
    constraints: &Constraints,
    caution: f64,
    is_done: impl FnMut(&Iterate, f64) -> bool,
    context: &Context,
) -> Result<Option<(Iterate, f64)>, Stopped> {
    // Along k-th differences the multipliers are k-fold sums of the slopes. In most other graphs they are sums.
    let dim = program.linear.len() as f64;
    let lengths = (program.equalities..program.limits.len()).map(|row| program.normals.row(row).values.len());
    let longest = lengths.max().unwrap_or(1).min(4);
    let sums = |length: usize| (FIRST_MULTIPLIER * dim).powi(length as i32 - 1);
    let (mu, system): (_, Box<dyn System>) = match Ordering::within(constraints, &program.hessian) {
        Some(ordering) => (sums(longest.min(ordering.width)), band::system(program, ordering)),
        None => match Sparse::new(program) {
            Some(system) => (sums(longest).min(dim), Box::new(system)),
            None => return Ok(None),
        },
    };
    let mu = if program.is_elastic { 1.0 } else { (caution * mu.max(1.0)).min(TOLERANCE.recip()) };
    Path::new(program, system, mu).follow(is_done, context)
}

/// Minimises the sum of the rows' squared violations. At the optimum those cancel, `A' y = 0`, and `<b, y> = -|y|^2`,
/// so they are a Farkas proof unless they vanish. Returns them, and whether they are one.
fn least_violation(
    constraints: &Constraints,
    start: &[f64],
    context: &Context,
) -> Result<(Vec<f64>, bool), Stopped> {
    // Emptiness does not depend on the preconditioner, whose scales would only blur it.
    let (dim, mut weights) = (start.len(), vec![0.0; constraints.len()]);
    let (preconditioner, gradient) = (&Preconditioner::identity(dim), &vec![0.0; dim]);
    let constraints = &constraints.hard();
    let step = Step { constraints, preconditioner, start, gradient, multipliers: &mut weights };
    let mut is_proof = false;
    if let Some(mut program) = Program::new(&step, Augmented::scalar(dim, f64::EPSILON.powi(2))) {
        program.is_elastic = true;
        let proves = |at: &Iterate, _| {
            program.write(at.multipliers.iter().copied(), &mut weights);
            is_proof = is_farkas_proof(constraints, &weights);
            is_proof
        };
        follow(&program, constraints, 1.0, proves, context)?;
    }
    Ok((weights, is_proof))
}

fn is_farkas_proof(constraints: &Constraints, weights: &[f64]) -> bool {
    let rows = weights.iter().enumerate().filter(|weight| *weight.1 != 0.0);
    let sized: Vec<_> = rows.map(|(row, &y)| (row, y, y / constraints.inverse_norms[row])).collect();
    matches!(judge(constraints, &sized), Finding::Conflict(_))
}

/// Guesses the multipliers of the step's projection, where that costs less than pivoting to them from none.
///
/// Pivots start at the unconstrained minimum. Under an ill-conditioned Hessian that is far out, and most
/// rows come and go many times on the way back.
pub fn crash_start(step: &mut Step, context: &Context) {
    let (constraints, dim) = (step.constraints, step.start.len());
    let violated = |minimum: Vec<f64>| {
        let inequalities =
            (0..constraints.len()).filter(|&row| constraints.lower[row] < constraints.upper[row]);
        inequalities.filter(|&row| constraints.excess(row, &minimum) != 0.0).count()
    };
    let pivots = price::pivots_for_a_crash_start(constraints, dim);
    if dim > pivots
        && violated(unconstrained_minimum(step)) > pivots
        && let Ok(hessian) = step.preconditioner.scaled(context)
        && let Some(program) = Program::new(step, hessian)
        && let path = Path::new(&program, Box::new(Dense::new(&program)), 1.0)
        && let Ok(Some((optimum, _))) = path.follow(|_, error| error <= ROUGH, context)
    {
        program.write(optimum.tight(1.0), step.multipliers);
    }
}

fn unconstrained_minimum(step: &Step) -> Vec<f64> {
    let mut minimum = step.gradient.to_vec();
    step.preconditioner.solve(&mut minimum);
    minimum.iter_mut().zip(step.start).for_each(|(value, start)| *value = start - *value);
    minimum
}

/// The width of a band that holds the rows and `hessian`, over `dim` coordinates in any order, if they form chains.
pub fn width(constraints: &Constraints, hessian: Option<&Matrix>, dim: usize) -> Option<usize> {
    Ordering::of(constraints, hessian, dim).map(|ordering| ordering.width)
}

/// [`width`], with the pattern of a preconditioner.
pub fn width_in(constraints: &Constraints, preconditioner: &Preconditioner) -> Option<usize> {
    match &preconditioner.coupling {
        Coupling::Identity => width(constraints, None, preconditioner.scales.len()),
        Coupling::Sparse(hessian, _) => Ordering::within(constraints, hessian).map(|ordering| ordering.width),
        Coupling::Factored(_) => None,
    }
}
