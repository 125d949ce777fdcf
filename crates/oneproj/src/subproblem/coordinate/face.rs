//! Factors of the Hessian on a *face*: the coordinates that are at neither a bound nor a kink.
//!
//! With fewer of those than rows of data, it is the Cholesky factor of their Gram matrix. With more, the equations are
//! solved in the span of the rows: `(I + S S')^-1 = I - S (I + S' S)^-1 S'` (Woodbury), where `S` holds the columns,
//! each divided by the root of its ridge.

use faer::Mat;

use super::hessian::AugmentedHessian;
use crate::context::Context;
use crate::cost::{self, BLOCKED, VECTOR};
use crate::linalg::blocks::{self, column_products, row_products};
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Matrix, Preconditioner, RIDGE, SparseRows, Threads};

/// The least ridge, as a share of the diagonal. On a singular face, six digits are left for the steps that follow a block.
const LEAST_RIDGE: f64 = 1e-10;
/// The share of its variance that a row must keep, given the rows before it, not to depend on them.
const INDEPENDENT: f64 = 1e-13;

pub struct Face {
    pub members: Vec<usize>,
    factor: Preconditioner,
    /// The factor on each row of `S`, if the equations are solved in the span.
    span: Option<Vec<f64>>,
}

impl Face {
    /// The cost of the factor, and whether it is that of the span.
    pub fn cost(hessian: &AugmentedHessian, members: &[usize]) -> (f64, bool) {
        let (block, count) = (&hessian.block, members.len());
        let (entries, rows) = (hessian.entries(members), hessian.height());
        let factor = |side: usize| match side as f64 {
            _ if side > cost::MOST_DENSE => f64::INFINITY,
            side => BLOCKED * side.powi(3) / 4.0 + 2.0 * side * side,
        };
        let by_gram = block.gram_cost(count, entries) + factor(count);
        let by_span = cost::gram(rows, count, entries, block.columns.is_sparse()) + factor(rows);
        if block.gram.is_none() && by_span < by_gram { (by_span, true) } else { (by_gram, false) }
    }

    /// `None` if the numbers broke down, or the run was stopped.
    pub fn new(hessian: &AugmentedHessian, members: Vec<usize>, context: &Context) -> Option<Self> {
        let (count, threads) = (members.len(), &context.threads);
        let ridge = |at: usize| hessian.shift(at).max(LEAST_RIDGE * hessian.diagonal[at]);
        let (mut lower, span) = match &hessian.block.gram {
            Some(gram) => (Self::within(gram, &hessian.links, &members), None),
            None if Self::cost(hessian, &members).1 => {
                let factors: Vec<f64> = members.iter().map(|&at| ridge(at).sqrt().recip()).collect();
                (Self::in_span(hessian, &members, &factors, threads), Some(factors))
            }
            None => (row_products(&Self::columns(hessian, &members, &vec![1.0; count]), threads), None),
        };
        for at in 0..lower.nrows() {
            lower[(at, at)] += if span.is_some() { 1.0 } else { ridge(members[at]) };
        }
        let diagonal: Vec<f64> = (0..lower.nrows()).map(|at| lower[(at, at)]).collect();
        let extra = if span.is_some() { 0.0 } else { RIDGE };
        Some(Self { factor: Preconditioner::factored(&lower, &diagonal, extra, context)?, members, span })
    }

    /// The lower triangle of `gram + links links'`, within the `members`.
    fn within(gram: &Matrix, links: &Matrix, members: &[usize]) -> Mat<f64> {
        let (mut lower, own) =
            (Mat::zeros(members.len(), members.len()), members.partition_point(|&at| at < gram.rows()));
        for (col, &at) in members[..own].iter().enumerate() {
            let (from, to) = (gram.row(at).values, &mut lower.col_as_slice_mut(col)[col..own]);
            to.iter_mut().zip(&members[col..]).for_each(|(to, &other)| *to = from[other]);
        }
        let mut linked = SparseRows::default();
        members.iter().for_each(|&at| linked.push_row(links.row(at).entries()));
        linked.finish(links.cols()).transposed().add_gram(&mut lower);
        lower
    }

    /// The members' columns of `R` over those of `B`, as rows, times their `factors`.
    fn columns(hessian: &AugmentedHessian, members: &[usize], factors: &[f64]) -> Matrix<'static> {
        let (columns, height) = (&hessian.block.columns, hessian.height());
        if columns.is_sparse() {
            let mut rows = SparseRows::default();
            for (&at, factor) in members.iter().zip(factors) {
                let own = (at < columns.rows()).then(|| columns.row(at).entries()).into_iter().flatten();
                let linked =
                    hessian.links.row(at).entries().map(|(row, value)| (columns.cols() + row, value));
                rows.push_row(own.chain(linked).map(|(row, value)| (row, factor * value)));
            }
            return rows.finish(height);
        }
        let mut values = vec![0.0; members.len() * height];
        for ((&at, &factor), out) in members.iter().zip(factors).zip(values.chunks_mut(height)) {
            hessian.add_column(at, factor, out);
        }
        Matrix::dense_unchecked(height, values)
    }

    /// `S' S`. Dense columns may be as large as the data, so they are not copied whole.
    fn in_span(
        hessian: &AugmentedHessian,
        members: &[usize],
        factors: &[f64],
        threads: &Threads,
    ) -> Mat<f64> {
        if hessian.block.columns.is_sparse() {
            return column_products(&Self::columns(hessian, members, factors), threads);
        }
        blocks::gram(hessian.height(), members.len(), threads, |place, out: &mut [f64]| {
            out.fill(0.0);
            hessian.add_column(members[place], factors[place], out);
        })
    }

    /// Applies the inverse of the `hessian` that it was made from.
    pub fn solve(&self, hessian: &AugmentedHessian, vector: &mut [f64]) {
        let Some(factors) = &self.span else { return self.factor.solve(vector) };
        let (mut image, each) = (vec![0.0; hessian.height()], || self.members.iter().zip(factors));
        for ((&at, factor), value) in each().zip(&*vector) {
            hessian.add_column(at, factor * factor * value, &mut image);
        }
        self.factor.solve(&mut image);
        for ((&at, factor), value) in each().zip(vector) {
            *value = factor * factor * (*value - hessian.dot_column(at, &image));
        }
    }

    pub fn solve_cost(&self, hessian: &AugmentedHessian) -> f64 {
        let of_span = if self.span.is_some() { 2 * hessian.entries(&self.members) } else { 0 };
        VECTOR * (self.factor.scales.len().pow(2) + of_span) as f64
    }
}

/// Newton's step on a face, under equalities that come one at a time: `K step + B' change = -slopes`.
pub struct FaceStep {
    pub step: Vec<f64>,
    /// Of the multipliers of the general rows.
    pub change: Vec<f64>,
    held: Vec<Held>,
}

/// An equality that a step keeps.
struct Held {
    normal: Vec<(usize, f64)>,
    /// It moves the equality by one, and the earlier ones not at all.
    direction: Vec<f64>,
    /// The multipliers of the general rows that push that way.
    push: Vec<f64>,
}

impl FaceStep {
    /// From the `step` under no equality. There are so many general `rows`.
    pub fn new(step: Vec<f64>, rows: usize) -> Self {
        Self { step, change: vec![0.0; rows], held: Vec::new() }
    }

    /// Makes `<normal, step> = target`, unless that depends on the earlier equalities. It may be a general `row`.
    pub fn hold(
        &mut self,
        normal: Vec<(usize, f64)>,
        target: f64,
        row: Option<usize>,
        solve: &mut dyn FnMut(&mut [f64]),
    ) -> bool {
        let along = |normal: &[(usize, f64)], vector: &[f64]| {
            normal.iter().map(|&(at, value)| value * vector[at]).sum::<f64>()
        };
        let (mut direction, mut push) = (vec![0.0; self.step.len()], vec![0.0; self.change.len()]);
        normal.iter().for_each(|&(at, value)| direction[at] = value);
        row.into_iter().for_each(|row| push[row] = 1.0);
        solve(&mut direction);
        let variance = along(&normal, &direction);
        for held in &self.held {
            let moved = along(&held.normal, &direction);
            add_scaled(&mut direction, -moved, &held.direction);
            add_scaled(&mut push, -moved, &held.push);
        }
        let left = along(&normal, &direction);
        let is_independent = left > INDEPENDENT * variance && dot(&direction, &direction).is_finite();
        if is_independent {
            direction.iter_mut().chain(&mut push).for_each(|value| *value /= left);
            let amount = target - along(&normal, &self.step);
            add_scaled(&mut self.step, amount, &direction);
            add_scaled(&mut self.change, -amount, &push);
            self.held.push(Held { normal, direction, push });
        }
        is_independent
    }
}
