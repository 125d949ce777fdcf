//! The Newton equations in their normal form, `(H + A' W A) x = f + A' W h`, for a dense `H`.
//!
//! These lose digits as the weights spread, so they serve only to tell which rows will be tight.

use faer::Mat;

use super::path::System;
use super::program::{Products, Program};
use crate::context::{Context, Stopped};
use crate::linalg::{Preconditioner, SHORT_ROW};

/// The largest weight, beside which a double still holds six digits of `H`.
pub const HEAVIEST: f64 = 1e10;

pub struct Dense<'a> {
    program: &'a Program<'a>,
    weights: Vec<f64>,
    lower: Mat<f64>,
    factor: Option<Preconditioner>,
}

impl<'a> Dense<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let dim = program.linear.len();
        Self { program, weights: Vec::new(), lower: Mat::zeros(dim, dim), factor: None }
    }
}

impl System for Dense<'_> {
    fn products(&self) -> &dyn Products {
        self.program
    }

    fn factor(&mut self, _: &[f64], weights: &[f64], context: &Context) -> Result<bool, Stopped> {
        let (Program { hessian, normals, .. }, lower) = (self.program, &mut self.lower);
        self.weights = weights.iter().map(|weight| weight.min(HEAVIEST)).collect();
        lower.fill(0.0);
        (0..lower.ncols()).for_each(|col| hessian.upper.row(col).add_to(1.0, lower.col_as_slice_mut(col)));
        for (row, weight) in (0..normals.rows()).map(|at| normals.row(at)).zip(&self.weights) {
            if row.values.len() > SHORT_ROW {
                context.check()?;
            }
            for (at, (col, value)) in row.entries().enumerate() {
                row.from(at).add_to(weight * value, lower.col_as_slice_mut(col));
            }
        }
        let diagonal: Vec<_> = (0..lower.nrows()).map(|at| lower[(at, at)]).collect();
        self.factor = Preconditioner::factored(lower, &diagonal, crate::linalg::RIDGE, context);
        Ok(self.factor.is_some())
    }

    fn solve(&mut self, dual: &mut [f64], primal: &mut [f64]) {
        let (normals, Some(factor)) = (&self.program.normals, &self.factor) else { return };
        let rows = || (0..normals.rows()).map(|at| normals.row(at)).zip(&self.weights);
        rows().zip(&*primal).for_each(|((row, weight), target)| row.add_to(weight * target, dual));
        factor.solve(dual);
        rows().zip(primal).for_each(|((row, weight), target)| *target = weight * (row.dot(dual) - *target));
    }
}
