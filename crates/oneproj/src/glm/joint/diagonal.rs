//! The blocks on the diagonal of a multinomial Hessian, one for each score, and those of its penalties.

use faer::Mat;

use super::blocks::add_block;
use super::rows::Rows;
use crate::context::Context;
use crate::cost;
use crate::linalg::blocks::gram;
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Hessian, Preconditioner, RIDGE, SparseRows};

/// The dense rows a column from which a block is formed. They are drawn by their curvature.
const ROWS_PER_COLUMN: f64 = 4.0;
/// The share of its diagonal that is added to a block. Rows that were left out would give any direction some.
const DAMPING: f64 = 1e-6;
/// The passes that factors and active sets may cost. Both are renewed some ten times.
const MOST_PASSES: f64 = 20.0;
/// The most entries of all dense blocks together.
const MOST_ENTRIES: f64 = (1 << 26) as f64;

/// Whether so many blocks of this `width` are to be dense, beside a `pass` and under so many `constraints` each.
/// Smoothness penalties leave a diagonal no hope.
pub fn suits_dense(count: usize, width: usize, (pass, constraints): (f64, usize), is_smooth: bool) -> bool {
    let entries = (count * width * width) as f64;
    let factors = entries * (cost::BLOCKED * width as f64 + constraints.min(width) as f64);
    entries <= MOST_ENTRIES && (is_smooth || factors <= MOST_PASSES * pass)
}

/// The lower triangle of `sum c_i x_i x_i'`, for the `curvatures` of `rows`.
pub fn of_rows(rows: &Rows, curvatures: &[f64], context: &Context) -> Mat<f64> {
    let width = rows.design.cols();
    if rows.design.is_sparse() {
        let (mut lower, mut scaled) = (Mat::zeros(width, width), SparseRows::default());
        for (row, root) in curvatures.iter().map(|curvature| curvature.sqrt()).enumerate() {
            scaled.push_row(rows.design.row(row).entries().map(|(col, value)| (col, root * value)));
        }
        scaled.finish(width).add_gram(&mut lower);
        return lower;
    }
    // Systematic sampling: a row that has less curvature than this stands for its neighbours.
    let least = curvatures.iter().sum::<f64>() / (ROWS_PER_COLUMN * width as f64);
    let (mut drawn, mut owed) = (Vec::new(), 0.0);
    for (row, &curvature) in curvatures.iter().enumerate() {
        owed += if curvature < least { curvature } else { 0.0 };
        if curvature >= least || owed >= least {
            owed -= if curvature < least { least } else { 0.0 };
            drawn.push((row, curvature.max(least).sqrt()));
        }
    }
    gram(width, drawn.len(), &context.threads, |at, out: &mut [f64]| {
        let (row, root) = drawn[at];
        out.iter_mut().zip(rows.design.row(row).values).for_each(|(out, value)| *out = root * value);
    })
}

/// The metric of a score whose loss has this `diagonal`, and perhaps about this `lower` triangle.
pub fn metric(
    diagonal: &[f64],
    lower: Option<Mat<f64>>,
    penalty: &Hessian,
    context: &Context,
) -> Option<Preconditioner> {
    let least = DAMPING * DAMPING * diagonal.iter().sum::<f64>() / diagonal.len() as f64;
    let floored =
        diagonal.iter().map(|&entry| if entry.is_normal() { entry } else { least.max(f64::MIN_POSITIVE) });
    let mut sum = match lower {
        Some(mut lower) => {
            floored
                .enumerate()
                .for_each(|(at, entry)| lower[(at, at)] = (1.0 + DAMPING) * entry.max(lower[(at, at)]));
            Hessian::Dense(lower)
        }
        None => Hessian::Root { parts: Vec::new(), shift: floored.collect() },
    };
    add_block(&mut sum, 0, penalty);
    match &sum {
        Hessian::Dense(lower) => Preconditioner::factored(lower, &sum.diagonal(), RIDGE, context),
        Hessian::Root { parts, shift } if parts.is_empty() => Some(Preconditioner::diagonal(shift)),
        _ => Some(Preconditioner::sparse(&sum, &sum.diagonal(), RIDGE)),
    }
}

/// A quadratic penalty, and its inverse on the coordinates that it holds.
pub struct Stiffness {
    hessian: Hessian,
    diagonal: Vec<f64>,
    factor: Preconditioner,
}

impl Stiffness {
    pub fn new(hessian: Hessian) -> Self {
        let diagonal = hessian.diagonal();
        let filled: Vec<f64> = diagonal.iter().map(|&entry| if entry > 0.0 { entry } else { 1.0 }).collect();
        Self { factor: Preconditioner::sparse(&hessian, &filled, RIDGE), hessian, diagonal }
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let held =
            vector.iter().zip(&self.diagonal).map(|(&value, &entry)| if entry > 0.0 { value } else { 0.0 });
        let mut solved: Vec<f64> = held.collect();
        self.factor.solve(&mut solved);
        solved
    }

    /// Moves the penalty's dual point so as to remove `residual`, and returns the Fenchel-Young gap of that.
    pub fn absorb(&self, residual: &mut [f64], context: &Context) -> f64 {
        let (step, mut change) = (self.solve(residual), vec![0.0; residual.len()]);
        self.hessian.multiply(&step, &mut change, &mut Vec::new(), &context.threads);
        add_scaled(residual, -1.0, &change);
        dot(&step, &change) / 2.0
    }
}
