//! The Newton equations as they stand, for any sparsity, with the long rows of the Hessian's root as further unknowns.
//!
//! They are quasi-definite, so they have a factor `L D L'` in any order (Vanderbei), and the order is chosen once,
//! for the least fill. Small pivots cost digits. Refinement wins those back, or else the factor takes twice as many.

use super::path::{System, TOLERANCE};
use super::program::{Products, Program};
use crate::context::{Context, Stopped};
use crate::linalg::RIDGE;
use crate::linalg::ldl::Ldl;

pub struct Sparse<'a> {
    program: &'a Program<'a>,
    factor: Ldl,
    /// The diagonal of the matrix, and then each right-hand side.
    work: Vec<f64>,
}

impl<'a> Sparse<'a> {
    /// `None` if the factor is too large to lay out.
    pub fn new(program: &'a Program<'a>) -> Option<Self> {
        Some(Self {
            program,
            factor: Ldl::new(&program.hessian.bordered(&program.normals))?,
            work: Vec::new(),
        })
    }
}

impl System for Sparse<'_> {
    fn products(&self) -> &dyn Products {
        self.program
    }

    fn factor(&mut self, ridges: &[f64], weights: &[f64], context: &Context) -> Result<bool, Stopped> {
        // In doubles, smaller pivots would leave nothing of what they update.
        let (of_columns, of_rows) = if self.factor.is_extended() { (0.0, 0.0) } else { (RIDGE, TOLERANCE) };
        let hessian = &self.program.hessian;
        self.work.clear();
        self.work.extend(
            ridges
                .iter()
                .enumerate()
                .map(|(at, ridge)| (hessian.upper.row(at).values[0] + ridge).max(of_columns)),
        );
        self.work.extend(weights.iter().map(|weight| -weight.recip().max(of_rows)));
        self.work.extend(std::iter::repeat_n(-1.0, hessian.rows.rows()));
        self.factor.factor(&self.work, context).map(|()| true)
    }

    fn solve(&mut self, dual: &mut [f64], primal: &mut [f64]) {
        self.work.clear();
        self.work.extend(dual.iter().chain(&*primal));
        self.factor.solve(&mut self.work);
        dual.copy_from_slice(&self.work[..dual.len()]);
        primal.copy_from_slice(&self.work[dual.len()..]);
    }

    fn needs_refinement(&self) -> bool {
        true
    }

    fn extend_precision(&mut self) -> bool {
        let can = !self.factor.is_extended();
        if can {
            self.factor.extend_precision();
        }
        can
    }
}
