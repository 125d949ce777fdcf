//! Interior-point methods. The projection of last resort follows our own [`path`], along a [`band`] or by a
//! [`sparse`] factor, and if that fails a [`general`] one. A [`dense`] one tells an active set where to start.
//!
//! It is given the move from the current point, with unit rows, a unit diagonal, and data of size
//! one, so that its absolute tolerances mean the same on every problem.

mod band;
mod dense;
mod general;
mod path;
mod sparse;

use self::dense::Dense;
use self::path::Path;

use super::active_set::Step;
use super::constraints::Constraints;
use crate::context::Context;
use crate::linalg::vector::{dot, max_abs};
use crate::linalg::{Coupling, Hessian, Matrix, Preconditioner, RIDGE, SparseRows};

/// Long chains of second differences need all of this: there, 1e-9 of violation buys 9% of the objective.
const TOLERANCE: f64 = 1e-12;
/// The tolerance at which the tight rows stand out from the others.
const ROUGH: f64 = 1e-7;
/// The share of their worst case at which the multipliers start.
const FIRST_FORCE: f64 = 1e-2;
/// Limits further away than this, in units of the move, would only spoil the scaling.
const REMOTE: f64 = 1e9;
/// An interior point gives every row a multiplier. One this small beside its slack stands for zero.
const INACTIVE: f64 = 1e-3;
/// The share of an answer's size that its forces may leave unbalanced.
const UNBALANCED: f64 = 1e-2;
/// The factorisations of a typical run.
const ITERATIONS: f64 = 25.0;
/// What one of them costs along chains, with its two solves, for each entry of the band.
const PER_BAND_ENTRY: f64 = 15.0;
/// What it costs by a sparse factor: for each of its multiplications, and with the solves for each of its entries.
const PER_RUN_PRODUCT: f64 = 0.3;
const PER_SPARSE_ENTRY: f64 = 12.0;
/// What it costs in a dense metric, times the square and the cube of the dimension.
const PER_FACTOR_ENTRY: f64 = 8.0;
const PER_BLOCKED: f64 = 0.02;
/// What a violated row costs an active set, with the rows that it displaces, times that square.
const PER_PIVOT: f64 = 4.0;

/// How a run ended without an answer.
pub enum Failure {
    Stopped,
    /// A weight for each row. Where rows contradict each other, theirs outgrow the rest.
    Unsolved {
        weights: Vec<f64>,
    },
}

/// Minimise `x' H x / 2 + <linear, x>` where `normals x <= limits`, and the first rows are equalities.
struct Program {
    /// The upper triangle of `H`.
    hessian: Matrix<'static>,
    linear: Vec<f64>,
    normals: Matrix<'static>,
    limits: Vec<f64>,
    equalities: usize,
    /// The row of the polytope that each one stands for, and the factor on it.
    sources: Vec<(usize, f64)>,
    /// The length, in the metric, of a move of one.
    unit: f64,
}

/// A point, with each row's slack and multiplier.
struct Optimum {
    point: Vec<f64>,
    slacks: Vec<f64>,
    multipliers: Vec<f64>,
}

/// The program of a step's projection. `None` if there is neither a step nor a violation.
fn pose(step: &Step) -> Option<Program> {
    let (constraints, scales) = (step.constraints, &step.metric.scales);
    let inverse_norms = constraints.inverse_norms_in(scales);
    let gradient: Vec<f64> = step.gradient.iter().zip(scales).map(|(slope, scale)| slope / scale).collect();
    let distances =
        (0..constraints.len()).map(|row| constraints.excess(row, step.start) * inverse_norms[row]);
    let unit = max_abs(distances).max(max_abs(&gradient));
    if unit == 0.0 {
        return None;
    }

    // Each half-space is (row, the factor on it, its slack at the start). Equalities come first.
    let (mut sides, mut inequalities) = (Vec::new(), Vec::new());
    for row in (0..constraints.len()).filter(|&row| constraints.restricts(row)) {
        let value = constraints.rows.row(row).dot(step.start);
        let side = |sign: f64| {
            (
                row,
                sign * inverse_norms[row],
                sign * inverse_norms[row] * (constraints.limit(row, sign) - value) / unit,
            )
        };
        if constraints.lower[row] == constraints.upper[row] {
            sides.push(side(1.0));
        } else {
            inequalities.extend([side(1.0), side(-1.0)].into_iter().filter(|side| side.2 < REMOTE));
        }
    }
    let equalities = sides.len();
    sides.append(&mut inequalities);
    let mut normals = SparseRows::default();
    for &(row, factor, _) in &sides {
        let entries = constraints.rows.row(row).entries().filter(|entry| entry.1 != 0.0);
        normals.push_row(entries.map(|(col, value)| (col, factor * value / scales[col])));
    }
    Some(Program {
        hessian: upper_triangle(&step.metric.coupling, scales.len()),
        linear: gradient.iter().map(|slope| slope / unit).collect(),
        normals: normals.finish(scales.len()),
        limits: sides.iter().map(|side| side.2).collect(),
        equalities,
        sources: sides.iter().map(|side| (side.0, side.1)).collect(),
        unit,
    })
}

impl Program {
    /// Writes `A point`.
    fn measure(&self, point: &[f64], values: &mut [f64]) {
        self.normals.dot_rows(0..values.len(), point, values);
    }

    /// Adds `H point + A' multipliers` to `sum`, and returns `point' H point`.
    fn add_forces(&self, point: &[f64], multipliers: &[f64], sum: &mut [f64]) -> f64 {
        let mut curvature = 0.0;
        for (at, &value) in point.iter().enumerate() {
            let row = self.hessian.row(at);
            let (own, beyond) = (row.values[0] * value, row.from(1).dot(point));
            row.from(1).add_to(value, sum);
            sum[at] += own + beyond;
            curvature += value * (own + 2.0 * beyond);
        }
        self.normals.add_rows(0..multipliers.len(), multipliers, sum);
        curvature
    }

    /// Whether the forces at `optimum` balance, by the measure of its point.
    ///
    /// A solver measures that against the multipliers too. Under a slight contradiction those grow without end,
    /// and the point drifts off unnoticed until the contradiction is as small beside it as rounding.
    fn is_balanced_at(&self, optimum: &Optimum) -> bool {
        let mut forces = self.linear.clone();
        self.add_forces(&optimum.point, &optimum.multipliers, &mut forces);
        let allowed = UNBALANCED * max_abs(&optimum.point).max(1.0);
        forces.iter().all(|force| force.abs() <= allowed)
    }

    /// Adds up the multipliers of the polytope's rows, from those of the program's.
    fn write(&self, own: impl Iterator<Item = f64>, multipliers: &mut [f64]) {
        multipliers.fill(0.0);
        for (&(row, factor), multiplier) in self.sources.iter().zip(own) {
            multipliers[row] += self.unit * factor * multiplier;
        }
    }
}

impl Optimum {
    /// The multipliers, with zero for each that is under `share` of its slack.
    fn tight(&self, share: f64) -> impl Iterator<Item = f64> {
        self.multipliers
            .iter()
            .zip(&self.slacks)
            .map(move |(&y, slack)| if y.abs() > share * slack { y } else { 0.0 })
    }
}

/// The multipliers to start with, for rows of this `width`. Along k-th differences, they are k-fold sums of the forces.
fn first_force(dim: usize, width: usize) -> f64 {
    (FIRST_FORCE * (dim as f64).powi(width.min(4) as i32 - 1)).max(1.0)
}

/// Projects the step into `point`, and sets the multipliers.
pub fn project(step: &mut Step, point: &mut [f64], context: &Context) -> Result<(), Failure> {
    context.check().map_err(|_| Failure::Stopped)?;
    point.copy_from_slice(step.start);
    step.multipliers.fill(0.0);
    let Some(program) = pose(step) else { return Ok(()) };
    let own = match width_in(step.constraints, step.metric) {
        Some(width) => band::solve(&program, width),
        None => sparse::solve(&program),
    };
    let own = own.filter(|optimum| program.is_balanced_at(optimum));
    let optimum = own.map_or_else(|| general::solve(&program), Ok).map_err(|own| {
        let mut weights = step.multipliers.to_vec();
        program.write(own.into_iter(), &mut weights);
        Failure::Unsolved { weights }
    })?;
    program.write(optimum.tight(INACTIVE), step.multipliers);
    for ((value, change), scale) in point.iter_mut().zip(optimum.point).zip(&step.metric.scales) {
        *value += program.unit * change / scale;
    }
    Ok(())
}

/// Guesses the multipliers of the step's projection, where that costs less than pivoting to them from none.
///
/// Pivots start at the unconstrained minimum. In an ill-conditioned metric that is far out, and most
/// rows come and go many times on the way back.
pub fn crash_start(step: &mut Step, context: &Context) {
    let (constraints, dim) = (step.constraints, step.start.len());
    let mut minimum = step.gradient.to_vec();
    step.metric.whiten(&mut minimum);
    step.metric.unwhiten(&mut minimum);
    minimum.iter_mut().zip(step.start).for_each(|(value, start)| *value = start - *value);
    let products = (constraints.rows.stored() as f64).powi(2) / (2 * constraints.len().max(1)) as f64;
    let cost = ITERATIONS
        * (products + PER_FACTOR_ENTRY * (dim as f64).powi(2) + PER_BLOCKED * (dim as f64).powi(3));
    let pays = |pivots: usize| pivots as f64 * PER_PIVOT * (dim as f64).powi(2) > cost;
    let violated = || (0..constraints.len()).filter(|&row| constraints.excess(row, &minimum) != 0.0);
    if pays(dim)
        && pays(violated().filter(|&row| constraints.lower[row] < constraints.upper[row]).count())
        && let Some(program) = pose(step)
        && let Some(optimum) = Path::new(&program, Dense::new(&program, context), 1.0).follow(ROUGH)
    {
        program.write(optimum.tight(1.0), step.multipliers);
    }
}

fn upper_triangle(coupling: &Coupling, dim: usize) -> Matrix<'static> {
    let mut upper = SparseRows::default();
    match coupling {
        Coupling::Identity => (0..dim).for_each(|row| upper.push_row([(row, 1.0)].into_iter())),
        Coupling::Sparse(matrix) => {
            for row in 0..dim {
                let entries = matrix.row(row).entries();
                let diagonal = entries.clone().find(|entry| entry.0 == row).map_or(0.0, |entry| entry.1);
                let beyond = entries.filter(|entry| entry.0 > row && entry.1 != 0.0);
                upper.push_row([(row, diagonal + RIDGE)].into_iter().chain(beyond));
            }
        }
        Coupling::Factored(factor, _) => {
            let rows = factor.transpose().to_owned();
            for row in 0..dim {
                let entry =
                    |col| (col, dot(&rows.col_as_slice(row)[..=row], &rows.col_as_slice(col)[..=row]));
                upper.push_row((row..dim).map(entry).filter(|entry| entry.1 != 0.0));
            }
        }
    }
    upper.finish(dim)
}

/// The width of the band that holds the rows and `hessian`, over `dim` coordinates, if they form chains.
pub fn width(constraints: &Constraints, hessian: Option<&Matrix>, dim: usize) -> Option<usize> {
    let restricting = (0..constraints.len()).filter(|&row| constraints.restricts(row));
    let of_hessian =
        hessian.into_iter().flat_map(|hessian| (0..dim - 1).map(|at| (Some(at), hessian.row(at))));
    band::width(
        restricting.map(|row| (None, constraints.rows.row(row))).chain(of_hessian),
        dim.checked_sub(1)?,
    )
}

/// [`width`], in a metric.
pub fn width_in(constraints: &Constraints, metric: &Preconditioner) -> Option<usize> {
    match &metric.coupling {
        Coupling::Identity => width(constraints, None, metric.scales.len()),
        Coupling::Sparse(hessian) => width(constraints, Some(hessian), metric.scales.len()),
        Coupling::Factored(..) => None,
    }
}

/// [`cost`], in a diagonal metric.
pub fn diagonal_cost(constraints: &Constraints, dim: usize) -> f64 {
    pattern_cost(constraints, &upper_triangle(&Coupling::Identity, dim))
}

/// The multiplications of a projection in a metric with the pattern of `hessian`. Unless it is along
/// chains, they follow from the fill of its linear system under the order of least degree.
pub fn cost(constraints: &Constraints, hessian: &Hessian) -> f64 {
    let matrix = hessian.to_sparse(64 * hessian.diagonal().len());
    matrix.map_or(f64::INFINITY, |matrix| pattern_cost(constraints, &matrix))
}

fn pattern_cost(constraints: &Constraints, hessian: &Matrix) -> f64 {
    if let Some(width) = width(constraints, Some(hessian), hessian.rows()) {
        return ITERATIONS * PER_BAND_ENTRY * (width * (constraints.len() + hessian.rows())) as f64;
    }
    let (mut starts, mut indices) = (vec![0], Vec::new());
    for matrix in [hessian, &constraints.rows] {
        for row in 0..matrix.rows() {
            indices.extend(matrix.row(row).entries().map(|entry| entry.0));
            starts.push(indices.len());
        }
    }
    let Ok((_, _, fill)) = amd::order(starts.len() - 1, &starts, &indices, &amd::Control::default()) else {
        return f64::INFINITY;
    };
    ITERATIONS
        * (PER_RUN_PRODUCT * fill.n_mult_subs_ldl as f64
            + PER_SPARSE_ENTRY * (fill.lnz + starts.len()) as f64)
}
