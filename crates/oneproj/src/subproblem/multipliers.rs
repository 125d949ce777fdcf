//! The method of multipliers, for an additive model whose Hessian is too large for a dense factor.
//!
//! Each row that is broken, once shifted by its multiplier, pulls on the point like a spring:
//!
//! ```text
//! pull = stiffness * excess(A x + y / stiffness)
//! ```
//!
//! Semismooth Newton steps with an exact line search minimise the model under those springs, which then become the
//! multipliers and stiffen (as in QPALM: Hermans, Themelis and Patrinos 2022). The [two-level inverse](crate::linalg::two_level)
//! holds the springs exactly, so their stiffness does not slow the conjugate gradients. Dependent rows do no harm.

use super::constraints::{Step, clamp};
use super::rounding::make_feasible;
use super::stiffened::{Blocks, Stiffened};
use crate::context::{Context, Stopped};
use crate::linalg::vector::{add_scaled, difference, dot, is_finite, max_abs};
use crate::linalg::{ConjugateGradients, Hessian, Matrix};

/// The first curvature of a spring over the model's own along its row, without and with multipliers to start from.
const STIFFNESS: [f64; 2] = [1e1, 1e3];
/// The most that it may become, over the loss's curvature, or else over the model's.
const STIFFEST: [f64; 2] = [1e9, 1e5];
/// The factor on the stiffness of a slack spring, of a taut one, and of the one that misses most. Springs that are stiffer
/// than they need be cut steps short.
const STIFFENING: [f64; 3] = [0.01, 10.0, 100.0];
/// The multipliers move once the squared residual is this share of their squared move (Rockafellar 1976).
const INEXACT: f64 = 0.1;
/// The share of its squared residual that a step leaves, while the taut springs change and once they do not.
const FORCING: [f64; 2] = [1e-2, 1e-4];
/// The share of the point's size by which a row may miss before it is rounded.
const TIGHT: f64 = 1e-10;
/// A step that the line search cuts to less than this has met new springs, and says little of the old ones.
const SHORT: f64 = 0.5;
const MOST_STEPS: usize = 200;
const MOST_ITERATIONS: usize = 200;
const MOST_TRIALS: usize = 50;

/// A row as a spring.
struct Spring {
    row: usize,
    /// Its value less each limit. They are updated by each step, since the stiffness would magnify the value's rounding.
    gaps: [f64; 2],
    is_equality: bool,
    /// Of a unit change of its value, in the diagonal of the preconditioner.
    length: f64,
    /// Its curvature, and the least and the most that this may be.
    stiffness: f64,
    range: [f64; 2],
    multiplier: f64,
    /// Whether the next step is to treat it as taut, even if it does not pull.
    is_kept: bool,
}

impl Spring {
    /// Once the row's value has `moved`.
    fn pull(&self, moved: f64) -> f64 {
        let at = |gap: f64| self.multiplier + self.stiffness * (gap + moved);
        clamp(0.0, at(self.gaps[1]), at(self.gaps[0]))
    }

    /// How far the row is from where its pull says that it is, in the diagonal of the preconditioner.
    fn miss(&self) -> f64 {
        (self.pull(0.0) - self.multiplier).abs() / self.stiffness * self.length
    }

    fn is_taut(&self) -> bool {
        self.is_kept || self.pull(0.0) != 0.0 || self.is_equality
    }

    /// Makes its pull its multiplier, where the `worst` spring misses by so much.
    fn tighten(&mut self, worst: f64) {
        let (pull, share) = (self.pull(0.0), self.miss() / worst);
        let factor = (STIFFENING[2] * share).max(STIFFENING[usize::from(pull != 0.0)]);
        self.stiffness = (factor * self.stiffness).max(self.range[0]).min(self.range[1]);
        self.multiplier = pull;
        // One that goes slack by this mostly tightens again at once.
        self.is_kept |= pull != 0.0;
    }
}

/// Writes a feasible end of the step under `hessian`, within `goal` of its minimum, and the multipliers. False if it finds none.
pub fn minimise(
    (hessian, blocks): (&Hessian, &Blocks),
    step: &mut Step,
    goal: f64,
    point: &mut [f64],
    context: &Context,
) -> Result<bool, Stopped> {
    let (rows, scales) = (&step.constraints.rows, &step.preconditioner.scales);
    let (mut springs, mut slope) = (springs(step, &blocks.diagonal()), step.gradient.to_vec());
    let (mut factored, mut taut, mut matrix) = (None::<Stiffened>, Vec::new(), rows.scaled_rows(&[]));
    let mut length = 1.0;
    point.copy_from_slice(step.start);
    for _ in 0..MOST_STEPS {
        context.check()?;
        let (mut residual, worst) =
            (pulled(&slope, rows, &springs), max_abs(springs.iter().map(Spring::miss)));
        let change: f64 =
            springs.iter().map(|it| (it.pull(0.0) - it.multiplier).powi(2) / it.stiffness).sum();
        // Springs only shrink the inverse, and the first is the cheaper test to fail.
        let size = factored.as_ref().map(|inverse| inverse.square(&residual));
        let is_solved = size.is_none_or(|size| size <= goal) && blocks.inverse.square(&residual) <= goal;
        if is_solved && worst <= TIGHT * step.constraints.scale_in(scales, point).max(step.reach()) {
            let mut rounded = point.to_vec();
            springs.iter().for_each(|spring| step.multipliers[spring.row] = spring.pull(0.0));
            if make_feasible(step.constraints, step.multipliers, scales, step.reach(), &mut rounded) {
                point.copy_from_slice(&rounded);
                return Ok(true);
            }
        }
        if is_solved || (length >= SHORT && size.is_some_and(|size| size <= INEXACT * change)) {
            springs.iter_mut().for_each(|spring| spring.tighten(worst));
            residual = pulled(&slope, rows, &springs);
        }

        let now =
            Vec::from_iter(springs.iter().filter(|it| it.is_taut()).map(|it| (it.row, it.stiffness.sqrt())));
        let is_settled = now.iter().map(|it| it.0).eq(taut.iter().map(|&(row, _)| row));
        if now != taut {
            let Ok(widened) = rows.scaled_rows(&now).widen(point.len()) else { break };
            let Some(inverse) = blocks.stiffened(&widened, factored.take(), context)? else { break };
            (factored, taut, matrix) = (Some(inverse), now, widened);
        }
        let guide = &|vector: &mut [f64]| match &factored {
            Some(stiffened) => stiffened.solve(vector),
            None => blocks.inverse.solve(vector),
        };
        let forcing = FORCING[usize::from(is_settled)];
        let (direction, turn) = newton_step((hessian, &matrix), guide, residual, forcing, context)?;
        let rates: Vec<f64> = springs.iter().map(|spring| rows.dot_row(spring.row, &direction)).collect();
        length = line_search(&springs, &rates, [dot(&slope, &direction), dot(&turn, &direction)]);
        add_scaled(point, length, &direction);
        add_scaled(&mut slope, length, &turn);
        for (spring, rate) in springs.iter_mut().zip(rates) {
            spring.is_kept = length < SHORT && spring.is_taut();
            spring.gaps = spring.gaps.map(|gap| gap + length * rate);
        }
        if !is_finite(point) {
            break;
        }
    }
    Ok(false)
}

/// The step that leaves this `forcing` share of the squared `residual` under the `hessian` and the `taut` springs, and its
/// product with the former.
fn newton_step(
    (hessian, taut): (&Hessian, &Matrix),
    guide: &dyn Fn(&mut [f64]),
    residual: Vec<f64>,
    forcing: f64,
    context: &Context,
) -> Result<(Vec<f64>, Vec<f64>), Stopped> {
    let (mut solver, mut least, mut spare) = (ConjugateGradients::new(residual.clone()), 0.0, Vec::new());
    let mut multiply = |vector: &[f64], out: &mut [f64]| {
        hessian.multiply(vector, out, &mut spare, &context.threads);
        taut.add_gram_product(vector, out);
    };
    for _ in 0..MOST_ITERATIONS {
        context.check()?;
        if !solver.iterate(guide, &mut multiply, least) {
            break;
        }
        least = least.max(forcing * solver.size);
    }
    let mut of_springs = residual;
    taut.add_gram_product(&solver.step, &mut of_springs);
    Ok((solver.step, difference(&solver.residual, &of_springs)))
}

/// The rows that forbid anything, under a loss with this `diagonal`.
fn springs(
    Step { constraints, preconditioner, start, multipliers, .. }: &Step,
    diagonal: &[f64],
) -> Vec<Spring> {
    // A coordinate that only the rows hold, such as the cap of a bound, must not make all its springs slack.
    let mut known: Vec<f64> =
        diagonal.iter().copied().filter(|&entry| entry > 0.0).chain([f64::MIN_POSITIVE]).collect();
    let middle = known.len() / 2;
    let typical = *known.select_nth_unstable_by(middle, f64::total_cmp).1;
    let of_loss: Vec<f64> = diagonal.iter().map(|entry| entry.max(typical).sqrt().recip()).collect();
    let of_model: Vec<f64> =
        preconditioner.scales.iter().zip(&of_loss).map(|(scale, most)| scale.recip().min(*most)).collect();
    let stiffness = STIFFNESS[usize::from(multipliers.iter().any(|&multiplier| multiplier != 0.0))];
    let spring = |row: usize| {
        let [unit, penalised] =
            [&of_loss, &of_model].map(|units| constraints.rows.row(row).scaled_norm(units).powi(-2));
        Spring {
            row,
            gaps: [constraints.lower[row], constraints.upper[row]]
                .map(|limit| constraints.rows.dot_row(row, start) - limit),
            is_equality: constraints.is_equality(row),
            range: [penalised, (STIFFEST[0] * unit).max(STIFFEST[1] * penalised)],
            length: penalised.sqrt(),
            stiffness: stiffness * penalised,
            multiplier: multipliers[row],
            is_kept: false,
        }
    };
    (0..constraints.len()).filter(|&row| constraints.restricts(row)).map(spring).collect()
}

/// The model's `slope` and the pulls of the springs.
fn pulled(slope: &[f64], rows: &Matrix, springs: &[Spring]) -> Vec<f64> {
    let mut sum = slope.to_vec();
    let pulls = springs.iter().map(|spring| (spring.row, spring.pull(0.0)));
    pulls.filter(|pull| pull.1 != 0.0).for_each(|(row, pull)| rows.add_row(row, pull, &mut sum));
    sum
}

/// The least of a model with this `slope` and `curvature`, and of springs whose rows move at these `rates`.
///
/// The derivative is piecewise linear and rises, so Newton's method finds its zero if it is kept within a bracket.
fn line_search(springs: &[Spring], rates: &[f64], [slope, curvature]: [f64; 2]) -> f64 {
    let (mut length, mut bracket) = (1.0, [0.0, f64::INFINITY]);
    for _ in 0..MOST_TRIALS {
        let (mut first, mut second) = (slope + length * curvature, curvature);
        for (spring, rate) in springs.iter().zip(rates) {
            let pull = spring.pull(length * rate);
            first += rate * pull;
            second += if pull == 0.0 { 0.0 } else { spring.stiffness * rate * rate };
        }
        bracket[usize::from(first > 0.0)] = length;
        let next = length - first / second;
        if !next.is_finite() || (next - length).abs() <= 1e-6 * length {
            break;
        }
        length = if bracket[0] < next && next < bracket[1] { next } else { bracket[0].midpoint(bracket[1]) };
    }
    length
}
