//! The Newton equations as they stand, for any sparsity, with the long rows of the Hessian's root as further unknowns.
//!
//! They are quasi-definite, so they have a factor `L D L'` in any order (Vanderbei), and the order is chosen once,
//! for the least fill. Small pivots cost digits. Refinement wins those back, or else the factor takes twice as many.
//!
//! A bound's equation is solved for its multiplier beforehand, which only adds to the diagonal.

use super::path::{System, TOLERANCE};
use super::program::{Products, Program};
use crate::context::{Context, Stopped};
use crate::linalg::ldl::Ldl;
use crate::linalg::{RIDGE, SparseRows};

/// An inequality with one entry.
struct Bound {
    row: usize,
    col: usize,
    entry: f64,
    weight: f64,
}

pub struct Sparse<'a> {
    program: &'a Program<'a>,
    bounds: Vec<Bound>,
    /// The other rows, which the factor holds.
    rows: Vec<usize>,
    factor: Ldl,
    /// The diagonal of the matrix, and then each right-hand side.
    work: Vec<f64>,
}

impl<'a> Sparse<'a> {
    /// `None` if the factor is too large to lay out.
    pub fn new(program: &'a Program<'a>) -> Option<Self> {
        let (mut bounds, mut rows, mut normals) = (Vec::new(), Vec::new(), SparseRows::default());
        for row in 0..program.normals.rows() {
            let entries = program.normals.row(row).entries();
            if entries.len() == 1 && row >= program.equalities {
                bounds.extend(entries.map(|(col, entry)| Bound { row, col, entry, weight: 0.0 }));
            } else {
                rows.push(row);
                normals.push_row(entries);
            }
        }
        let factor = Ldl::new(&program.hessian.bordered(&normals.finish(program.normals.cols())))?;
        Some(Self { program, bounds, rows, factor, work: Vec::new() })
    }
}

impl System for Sparse<'_> {
    fn products(&self) -> &dyn Products {
        self.program
    }

    fn factor(&mut self, ridges: &[f64], weights: &[f64], context: &Context) -> Result<bool, Stopped> {
        // In doubles, smaller pivots would leave nothing of what they update.
        let (of_columns, of_rows) = if self.factor.is_extended() { (0.0, 0f64) } else { (RIDGE, TOLERANCE) };
        let hessian = &self.program.hessian;
        self.work.clear();
        self.work.extend(
            ridges
                .iter()
                .enumerate()
                .map(|(at, ridge)| (hessian.upper.row(at).values[0] + ridge).max(of_columns)),
        );
        for bound in &mut self.bounds {
            bound.weight = weights[bound.row].min(of_rows.recip());
            self.work[bound.col] += bound.weight * bound.entry * bound.entry;
        }
        self.work.extend(self.rows.iter().map(|&row| -weights[row].recip().max(of_rows)));
        self.work.extend(std::iter::repeat_n(-1.0, hessian.rows.rows()));
        self.factor.factor(&self.work, context).map(|()| true)
    }

    fn solve(&mut self, dual: &mut [f64], primal: &mut [f64]) {
        self.work.clear();
        self.work.extend_from_slice(dual);
        self.work.extend(self.rows.iter().map(|&row| primal[row]));
        for Bound { row, col, entry, weight } in &self.bounds {
            self.work[*col] += weight * entry * primal[*row];
        }
        self.factor.solve(&mut self.work);
        dual.copy_from_slice(&self.work[..dual.len()]);
        self.rows.iter().zip(&self.work[dual.len()..]).for_each(|(&row, &step)| primal[row] = step);
        for Bound { row, col, entry, weight } in &self.bounds {
            primal[*row] = weight * (entry * dual[*col] - primal[*row]);
        }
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
