//! Quasi-Newton steps on a factor `F` of the point `F F'`, which cannot leave the cone.
//!
//! With `G` the objective's gradient, that in `F` is `2 G F`. Its steps are multiplied by
//! `(F' F + ridge)^-1`, so that small eigenvalues move as fast as large ones. The point is optimal
//! once `G F = 0` and `G` is positive semidefinite. A Krylov basis looks for violations of the
//! latter, and they become new columns, so the first number of columns need not be right.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatMut, MatRef};

use crate::context::Context;
use crate::linalg::Threads;
use crate::linalg::blocks::{add_lower, add_multiple, for_each_pair, multiply};
use crate::linalg::eigen::factor;
use crate::linalg::krylov::NegativePart;
use crate::objective::MatrixLoss;
use crate::solver::lbfgs::{Secants, inner};

/// The ridge, as a share of the mean eigenvalue of `F' F`. Less lets columns near zero overshoot.
const RIDGE: f32 = 0.3;
/// The noise in the first factor, as a share of its entries. A column that is zero would stay so.
const JITTER: f64 = 0.01;
/// What is left of a step that failed.
const RETREAT: f32 = 0.4;
/// A step over which the slope rose by less than this share of itself was far too short, and tells nothing of
/// the curvature. The next is `GROWTH` times as long, up to a limit that keeps it finite.
const FLAT: f64 = 0.01;
const GROWTH: f32 = 8.0;
const MOST_GROWTH: f32 = 1e15;
/// The blocks of the Krylov basis, and their columns.
const DEPTH: usize = 12;
const WIDTH: usize = 32;

pub struct Factor {
    side: usize,
    /// `F`, `2 G F` and the step to try, each column after column.
    columns: Vec<f32>,
    slope: Vec<f32>,
    step: Vec<f32>,
    /// The fall that the slope promises along the step. `None` for a step that does not follow it.
    pub promise: Option<f64>,
    secants: Secants,
    /// The Cholesky factor of `F' F + ridge`, and the size of a step that it has scaled.
    lower: Mat<f32>,
    size: f64,
    /// What steps are multiplied by while they meet no curvature.
    growth: f32,
    square: Mat<f32>,
    krylov: NegativePart,
    /// A factor of the negative part of `G`, as far as it was last seen.
    missing: Mat<f32>,
}

/// The gaps that two parts of `G` would leave unproven.
#[derive(Clone, Copy)]
pub struct Flaws {
    /// The part in the range of `F`.
    pub within: f64,
    /// The negative eigenvalues that were found.
    pub negative: f64,
}

impl Factor {
    /// Nystrom's factor from the `rank` longest columns of `point`, which may lie outside the cone.
    pub fn near(point: &[f64], side: usize, rank: usize, curvature: f64, context: &mut Context) -> Self {
        let diagonal = |at: usize| point[at * side + at];
        let mut chosen: Vec<_> = (0..side).collect();
        chosen.sort_by(|&a, &b| diagonal(b).total_cmp(&diagonal(a)));
        chosen.truncate(rank);
        let mut columns: Vec<_> =
            chosen.iter().flat_map(|&col| &point[col * side..][..side]).map(|&entry| entry as f32).collect();
        let core = Mat::from_fn(rank, rank, |row, col| columns[col * side + chosen[row]]);
        // A ridge that only just hides the negative eigenvalues would blow their directions up.
        let threads = &context.threads;
        let least = ridged(&core, 1e-5 * core.norm_max(), threads).1;
        divide(&ridged(&core, 2.0 * least, threads).0, &mut columns, threads);
        let jitter = JITTER * (inner(&columns, &columns) / columns.len() as f64).sqrt();
        columns.iter_mut().for_each(|entry| *entry += (jitter * (2.0 * context.uniform() - 1.0)) as f32);
        Self {
            side,
            slope: vec![0.0; columns.len()],
            step: vec![0.0; columns.len()],
            columns,
            promise: None,
            secants: Secants::default(),
            lower: Mat::new(),
            size: (4.0 * curvature).recip(),
            growth: 1.0,
            square: Mat::zeros(side, side),
            krylov: NegativePart::new(WIDTH, DEPTH),
            missing: Mat::new(),
        }
    }

    /// Writes the point that the step leads to.
    pub fn aim(&mut self, point: &mut [f64], threads: &Threads) {
        let trial: Vec<_> = self.columns.iter().zip(&self.step).map(|(entry, step)| entry + step).collect();
        let (side, trial) = (self.side, tall(&trial, self.side));
        self.square.fill(0.0);
        add_lower(&mut self.square, 1.0, trial, trial, threads);
        for_each_pair(side, |row, col| {
            let entry = f64::from(self.square[(row, col)]);
            (point[row * side + col], point[col * side + row]) = (entry, entry);
        });
    }

    /// Shortens the step.
    pub fn retreat(&mut self) {
        self.step.iter_mut().for_each(|entry| *entry *= RETREAT);
        self.growth *= RETREAT;
        self.promise = self.promise.map(|promise| f64::from(RETREAT) * promise);
    }

    /// Takes the step, at whose end the gradient is this, and plans the next.
    pub fn advance(&mut self, gradient: &[f64], threads: &Threads) {
        add_multiple(&mut self.columns, 1.0, &self.step);
        let (columns, rank) = (tall(&self.columns, self.side), self.columns.len() / self.side);
        let mut gram = Mat::zeros(rank, rank);
        add_lower(&mut gram, 1.0, columns.transpose(), columns.transpose(), threads);
        let mean = (0..rank).map(|at| gram[(at, at)]).sum::<f32>() / rank as f32;
        self.lower = ridged(&gram, RIDGE * mean, threads).0;

        let mut change = self.slope.clone();
        self.measure(gradient, threads);
        if let Some(promise) = self.promise {
            change.iter_mut().zip(&self.slope).for_each(|(old, new)| *old = new - *old);
            let is_curved = self.secants.push(std::mem::take(&mut self.step), change, FLAT * promise);
            self.growth = if is_curved { 1.0 } else { (GROWTH * self.growth).clamp(1.0, MOST_GROWTH) };
        }
        if let Some((change, cross)) = self.secants.newest() {
            let mut scaled = change.to_vec();
            scaled.resize(self.columns.len(), 0.0);
            divide(&self.lower, &mut scaled, threads);
            self.size = cross / inner(&scaled, &scaled);
        }
        self.plan(threads);
    }

    /// Plans anew for an objective that has changed a little, and now has this gradient.
    pub fn replan(&mut self, gradient: &[f64], threads: &Threads) {
        self.measure(gradient, threads);
        self.plan(threads);
    }

    /// Leaves `G` in the square.
    fn measure(&mut self, gradient: &[f64], threads: &Threads) {
        let side = self.side;
        for (col, entries) in gradient.chunks_exact(side).enumerate() {
            self.square.col_as_slice_mut(col).iter_mut().zip(entries).for_each(|(out, &g)| *out = g as f32);
        }
        multiply(tall_mut(&mut self.slope, side), self.square.as_ref(), tall(&self.columns, side), threads);
        self.slope.iter_mut().for_each(|entry| *entry *= 2.0);
    }

    fn plan(&mut self, threads: &Threads) {
        self.step = self.slope.iter().map(|slope| -self.growth * slope).collect();
        self.secants.solve(&mut self.step, |step| {
            precondition(&self.lower, step, threads);
            step.iter_mut().for_each(|entry| *entry *= self.size as f32);
        });
        self.promise = Some(-inner(&self.step, &self.slope));
    }

    /// How far the point last reached is from optimal. This costs about as much as a step.
    pub fn inspect(
        &mut self,
        objective: &dyn MatrixLoss,
        scratch: &mut [f64],
        context: &mut Context,
    ) -> Flaws {
        let (side, scale) = (self.side, self.square.norm_max().max(f32::MIN_POSITIVE));
        self.square *= faer::Scale(scale.recip());
        self.missing = self.krylov.factor(self.square.as_ref(), context) * faer::Scale(scale.sqrt());
        let mut fall = |left: MatRef<f32>, right: MatRef<f32>| {
            multiply(self.square.as_mut(), left, right.transpose(), &context.threads);
            for_each_pair(side, |row, col| {
                let entry = f64::from(0.5 * (self.square[(row, col)] + self.square[(col, row)]));
                (scratch[row * side + col], scratch[col * side + row]) = (entry, entry);
            });
            objective.possible_fall(scratch)
        };
        let mut scaled = self.slope.clone();
        precondition(&self.lower, &mut scaled, &context.threads);
        Flaws {
            within: fall(tall(&scaled, side), tall(&self.columns, side)),
            negative: fall(self.missing.as_ref(), self.missing.as_ref()),
        }
    }

    /// Makes the next step add the columns that the last inspection missed, while there are not too many.
    pub fn widen(&mut self, curvature: f64) {
        if self.columns.len() > self.side * self.side {
            return;
        }
        let length = curvature.sqrt().recip() as f32;
        self.step.fill(0.0);
        let added = (0..self.missing.ncols()).flat_map(|col| self.missing.col_as_slice(col));
        self.step.extend(added.map(|entry| length * entry));
        self.columns.resize(self.step.len(), 0.0);
        self.slope.resize(self.step.len(), 0.0);
        self.promise = None;
    }
}

fn tall(columns: &[f32], side: usize) -> MatRef<'_, f32> {
    MatRef::from_column_major_slice(columns, side, columns.len() / side)
}

fn tall_mut(columns: &mut [f32], side: usize) -> MatMut<'_, f32> {
    let count = columns.len() / side;
    MatMut::from_column_major_slice_mut(columns, side, count)
}

/// The Cholesky factor of `matrix + ridge`, with the first of `ridge`, `3 ridge`, ... that has one.
fn ridged(matrix: &Mat<f32>, ridge: f32, threads: &Threads) -> (Mat<f32>, f32) {
    let (side, mut ridge) = (matrix.nrows(), ridge.max(f32::MIN_POSITIVE));
    loop {
        let mut lower = matrix.clone();
        (0..side).for_each(|at| lower[(at, at)] += ridge);
        if threads.faer((side as f64).powi(3) / 6.0, |par| factor(&mut lower, par)) || ridge.is_infinite() {
            return (lower, ridge);
        }
        ridge *= 3.0;
    }
}

/// `columns <- columns lower^-T`.
fn divide(lower: &Mat<f32>, columns: &mut [f32], threads: &Threads) {
    let (work, side) = ((columns.len() * lower.nrows()) as f64 / 2.0, columns.len() / lower.nrows());
    let rows = tall_mut(columns, side).transpose_mut();
    threads.faer(work, |par| solve_lower_triangular_in_place(lower.as_ref(), rows, par));
}

/// `columns <- columns (lower lower')^-1`.
fn precondition(lower: &Mat<f32>, columns: &mut [f32], threads: &Threads) {
    divide(lower, columns, threads);
    let (work, side) = ((columns.len() * lower.nrows()) as f64 / 2.0, columns.len() / lower.nrows());
    let rows = tall_mut(columns, side).transpose_mut();
    threads.faer(work, |par| solve_upper_triangular_in_place(lower.transpose(), rows, par));
}
