//! The nearest correlation matrix under one weight `s` a variable, through its dual.
//!
//! With `S = diag(sqrt s)`, the matrix `S (X - floor I) S` is the PSD matrix nearest to
//! `G = S (A - floor I) S` that agrees with it on the diagonal and the fixed entries. That is
//! `(G + Y)+` for the multipliers `Y` of those entries, which [`newton`](super::newton) finds.

use faer::Mat;

use super::effort::{Effort, Ending};
use super::newton::{Iterate, Kind, Potential, Shortcut};
use super::{Correlation, conflict};
use crate::context::Context;
use crate::gap;
use crate::linalg::Threads;
use crate::linalg::eigen::Twins;
use crate::linalg::vector::{add_scaled, difference, dot, max_abs, norm, scale};
use crate::set::psd::{SMALL_SIDE, add_gram};

/// Entries far above one make `phi` nearly piecewise linear, and Newton's steps short. Such a matrix
/// is approached in stages, each this many times the last.
const GROWTH: f64 = 10.0;
/// The residual at which a stage is accurate enough to extrapolate from.
const STAGE_TOLERANCE: f64 = 1e-4;
/// Fixed entries are written over the answer, and must not move its eigenvalues by more than this.
pub const FIXED_TOLERANCE: f64 = 5e-10;
/// A step that leaves more than this share of the residual is slow enough to suspect a conflict.
const SLOW: f64 = 0.3;
/// Beside huge entries, rounding blurs the others. Past this blur, no answer counts as converged.
const WORST_NOISE: f64 = 1e-4;

pub struct Outcome {
    pub ending: Ending,
    /// The norm of what writing the fixed entries changed, which bounds the loss in an eigenvalue.
    pub miss: f64,
    pub multipliers: Vec<f64>,
    /// The eigenvalues above the floor.
    pub rank: usize,
}

impl Outcome {
    fn without_answer(ending: Ending) -> Self {
        Self { ending, miss: f64::INFINITY, multipliers: Vec::new(), rank: 0 }
    }
}

impl Correlation {
    /// Projects a symmetric `matrix` that has its diagonal and fixed entries. The largest weight is one.
    /// Unless the set is empty, the result has them too, however the iteration ends.
    pub(super) fn solve_dual(
        &self,
        matrix: &mut [f64],
        weights: &[f64],
        warm_start: Option<Vec<f64>>,
        effort: &mut Effort,
        context: &Context,
    ) -> Outcome {
        let (side, threads) = (self.side, &context.threads);
        let pattern = self.pattern();
        let roots: Vec<_> = weights.iter().map(|weight| weight.sqrt()).collect();
        let entry = |row: usize, col: usize| {
            roots[row] * roots[col] * (matrix[col * side + row] - if row == col { self.floor } else { 0.0 })
        };
        let targets = pattern.read(entry);
        let base_at = |share: f64| {
            let mut base = Mat::from_fn(side, side, |row, col| share * entry(row, col));
            for (row, col, value) in pattern.values(&targets) {
                (base[(row, col)], base[(col, row)]) = (value, value);
            }
            base
        };
        let stages = if warm_start.is_some() { 0 } else { max_abs(&*matrix).log(GROWTH) as i32 };
        let base = base_at(GROWTH.powi(-stages));
        let twins = self.fixed.is_empty().then(|| Twins::of(base.as_ref())).flatten();
        let face = match self.face(&pattern, &roots, threads) {
            Ok(face) => face,
            Err(conflict) => return Outcome::without_answer(Ending::Empty(conflict)),
        };
        let shortcut = face.as_ref().map(Shortcut::Face).or(twins.as_ref().map(Shortcut::Twins));
        let lightest = weights.iter().copied().fold(1.0, f64::min);
        let is_plain = self.fixed.is_empty() && lightest == 1.0 && stages == 0 && warm_start.is_none();
        let otherwise = if is_plain && side >= SMALL_SIDE { Shortcut::Mild } else { Shortcut::None };
        let kind = Kind::Held { targets: &targets, shortcut: shortcut.unwrap_or(otherwise) };
        let mut potential = Potential { base, pattern: &pattern, kind, context };

        let tol = if self.fixed.is_empty() { effort.tol } else { effort.tol.min(0.2 * FIXED_TOLERANCE) };
        let (mut start, mut before) = (warm_start.unwrap_or_else(|| vec![0.0; targets.len()]), None);
        let mut stage = stages;
        let (ending, last) = loop {
            let Some(mut here) = potential.at(start) else {
                return Outcome::without_answer(Ending::Failed);
            };
            let goal = lightest * if stage == 0 { tol } else { STAGE_TOLERANCE };
            let ending = self.descend(&potential, &targets, &mut here, goal, stage == 0, effort);
            if stage == 0 || !matches!(ending, Ending::Converged | Ending::Stalled) {
                break (ending, here);
            }
            // Far out, the multipliers are nearly affine in the size of the matrix.
            start = here.point.clone();
            match before.replace(here.point) {
                Some(before) => {
                    let change = difference(&start, &before);
                    add_scaled(&mut start, GROWTH, &change);
                }
                None => scale(&mut start, GROWTH),
            }
            stage -= 1;
            potential.base = base_at(GROWTH.powi(-stage));
        };
        drop(potential);
        let is_blurred = ending == Ending::Converged && last.noise() > WORST_NOISE * lightest;
        let ending = if is_blurred { Ending::Stalled } else { ending };
        let rank = last.eigen.values.iter().filter(|&&value| value > 0.0).count();
        Outcome { ending, rank, miss: self.write_answer(&last, matrix, threads), multipliers: last.point }
    }

    /// Takes Newton's steps until the held entries are within `goal`, or within rounding.
    fn descend(
        &self,
        potential: &Potential,
        targets: &[f64],
        here: &mut Iterate,
        goal: f64,
        is_final: bool,
        effort: &mut Effort,
    ) -> Ending {
        let ceiling = 0.5 * potential.base.squared_norm_l2();
        let mut last_residual = f64::INFINITY;
        loop {
            let residual = norm(&here.gradient);
            // Fixed entries near the edge of the cone have huge multipliers, and then a tiny miss
            // still buys a real share of the distance.
            let is_settled = !is_final
                || self.fixed.is_empty()
                || dot(&here.point, &here.gradient).abs()
                    <= effort.tol * gap::scale((ceiling - here.value).max(0.0), ceiling);
            if is_settled && residual <= goal.max(here.noise()) {
                return Ending::Converged;
            }
            if residual > SLOW * last_residual && potential.context.check().is_ok() {
                let find = |ray: &[f64]| {
                    let mut ray = ray.to_vec();
                    if let Kind::Held { shortcut: Shortcut::Face(face), .. } = potential.kind {
                        face.sharpen(&mut ray);
                    }
                    conflict::find(potential.pattern, targets, &ray, &potential.context.threads)
                };
                if let Some(conflict) = find(&here.direction).or_else(|| find(&here.point)) {
                    return Ending::Empty(conflict.into_iter().map(|at| self.fixed[at].place).collect());
                }
                if residual <= here.noise() {
                    return Ending::Stalled;
                }
            }
            if !effort.may_step(residual, potential.context) {
                return Ending::Stopped;
            }
            match potential.step(here, if residual > goal { goal } else { 0.0 }) {
                Some(next) => (*here, last_residual) = (next, residual),
                None if potential.context.check().is_err() => return Ending::Stopped,
                None => return Ending::Stalled,
            }
        }
    }

    /// Scales each row of the factor to its due length. That undoes the weights and sets the diagonal,
    /// and unlike overwriting the diagonal it keeps the matrix PSD. Returns the miss of the fixed entries.
    fn write_answer(&self, last: &Iterate, matrix: &mut [f64], threads: &Threads) -> f64 {
        let (mut factor, mut scales) = (last.factor(), vec![0.0; self.side]);
        for column in factor.col_iter() {
            scales.iter_mut().zip(column.iter()).for_each(|(sum, entry)| *sum += entry * entry);
        }
        for square in &mut scales {
            *square = if square.is_normal() { ((1.0 - self.floor) / *square).sqrt() } else { 0.0 };
        }
        for column in factor.col_iter_mut() {
            column.iter_mut().zip(&scales).for_each(|(entry, scale)| *entry *= scale);
        }
        matrix.fill(0.0);
        add_gram(matrix, 1.0, factor.as_ref(), threads);
        matrix.iter_mut().for_each(|entry| *entry = entry.clamp(-1.0, 1.0));
        let misses = self.fixed.iter().map(|fixed| matrix[fixed.row * self.side + fixed.col] - fixed.value);
        let miss = (2.0 * misses.map(|miss| miss * miss).sum::<f64>()).sqrt();
        self.hold(matrix);
        miss
    }
}
