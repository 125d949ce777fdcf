//! The system of an interior-point step by its normal equations, `(H + A' w A) x = f + A' w h`, for a dense `H`.
//!
//! These lose digits as the weights spread, so they serve only to tell which rows will be tight.

use faer::Mat;

use super::Program;
use super::path::System;

use crate::context::Context;
use crate::linalg::Preconditioner;

pub struct Dense<'a> {
    program: &'a Program,
    context: &'a Context,
    weights: Vec<f64>,
    lower: Mat<f64>,
    factor: Option<Preconditioner>,
}

impl<'a> Dense<'a> {
    pub fn new(program: &'a Program, context: &'a Context) -> Self {
        let dim = program.linear.len();
        Self { program, context, weights: Vec::new(), lower: Mat::zeros(dim, dim), factor: None }
    }
}

impl System for Dense<'_> {
    const PADDING: usize = 0;
    const RIGID: f64 = 1e10;

    fn measure(&self, point: &[f64], values: &mut [f64]) {
        self.program.measure(point, values);
    }

    fn add_forces(&self, point: &[f64], multipliers: &[f64], sum: &mut [f64]) -> f64 {
        self.program.add_forces(point, multipliers, sum)
    }

    fn factor(&mut self, weights: impl Iterator<Item = f64>) -> bool {
        let (Program { hessian, normals, .. }, lower) = (self.program, &mut self.lower);
        self.weights = weights.collect();
        lower.fill(0.0);
        (0..hessian.rows()).for_each(|col| hessian.row(col).add_to(1.0, lower.col_as_slice_mut(col)));
        for (row, weight) in (0..normals.rows()).map(|at| normals.row(at)).zip(&self.weights) {
            for (at, (col, value)) in row.entries().enumerate() {
                row.from(at).add_to(weight * value, lower.col_as_slice_mut(col));
            }
        }
        let diagonal: Vec<_> = (0..lower.nrows()).map(|at| lower[(at, at)]).collect();
        self.factor = Preconditioner::factored(lower, &diagonal, 0.0, self.context);
        self.factor.is_some()
    }

    fn solve(&mut self, forces: &mut [f64], targets: &mut [f64]) {
        let (normals, Some(factor)) = (&self.program.normals, &self.factor) else { return };
        let rows = || (0..normals.rows()).map(|at| normals.row(at)).zip(&self.weights);
        rows().zip(&*targets).for_each(|((row, weight), target)| row.add_to(weight * target, forces));
        factor.whiten(forces);
        factor.unwhiten(forces);
        rows()
            .zip(targets)
            .for_each(|((row, weight), target)| *target = weight * (row.dot(forces) - *target));
    }
}
