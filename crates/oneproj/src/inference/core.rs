//! The dense core of a smooth model's Hessian, whose inverse is the covariance that the model keeps.
//!
//! In most models the core is all of it. The widest penalties, such as that of a category with thousands of levels, stay
//! outside it.

use faer::Mat;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};

use super::prior::{Prior, Roughness, Spring};
use crate::context::Context;
use crate::linalg::blocks::{gram, mirror, remap, write_row};
use crate::linalg::{Hessian, Matrix, Preconditioner, RIDGE, SparseRows};

/// The largest core. Its triangle takes 6 MB of a model file.
pub const MOST_DENSE: usize = 1200;

/// The Hessian of the loss alone.
pub struct Core {
    pub hessian: Hessian,
    pub diagonal: Vec<f64>,
    /// The lower triangle on the core's coordinates, and the place of each coordinate in it.
    pub lower: Mat<f64>,
    pub places: Vec<Option<usize>>,
}

/// The inverse of the core's block, which is `root' root`, and of the diagonal elsewhere.
pub struct Inverse {
    /// Lower triangular.
    root: Mat<f64>,
    pub diagonal: Vec<f64>,
}

impl Core {
    /// The columns of `outside` stay out of the core, even if they would fit.
    pub fn new(hessian: Hessian, penalties: &[Roughness], outside: &[usize]) -> Self {
        // Few, long rows are smaller than their Hessian, which would grow with the square of the columns.
        let most = hessian.product_cost().max(MOST_DENSE * MOST_DENSE);
        let assembled = if outside.is_empty() { None } else { hessian.to_sparse(most) };
        let hessian = assembled.map_or(hessian, Hessian::Sparse);
        let diagonal = hessian.diagonal();
        let mut widest: Vec<&[usize]> = penalties.iter().map(|penalty| &penalty.columns[..]).collect();
        widest.sort_by_key(|columns| columns.len());
        let (mut is_inside, mut size, mut next) = (vec![true; diagonal.len()], diagonal.len(), Some(outside));
        while let Some(columns) = next {
            size -= columns.iter().filter(|&&col| std::mem::take(&mut is_inside[col])).count();
            next = widest.pop().filter(|_| size > MOST_DENSE);
        }
        let inside = (0..diagonal.len()).filter(|&col| is_inside[col] && diagonal[col].is_finite());
        let inside: Vec<usize> = inside.take(MOST_DENSE).collect();
        let mut places = vec![None; diagonal.len()];
        inside.iter().enumerate().for_each(|(place, &col)| places[col] = Some(place));

        let lower = core_of(&hessian, &diagonal, &inside, &places);
        Self { hessian, diagonal, lower, places }
    }

    /// Makes the core the Schur complement of `levels`, which lie outside it and share no row, under the penalised
    /// `diagonal`. Returns the core's part of the mean row, or `None` if the Hessian is not known entry by entry.
    pub fn eliminate(&mut self, levels: &[usize], diagonal: &[f64], context: &Context) -> Option<Vec<f64>> {
        let total: f64 = levels.iter().map(|&col| self.diagonal[col]).sum();
        let (side, mut rows) = (self.lower.nrows(), SparseRows::default());
        let mut mean = Some(vec![0.0; side]).filter(|_| total > 0.0)?;
        for &col in levels {
            let entries: Vec<(usize, f64)> = match &self.hessian {
                Hessian::Dense(lower) => {
                    (0..lower.nrows()).map(|at| (at, lower[(at.max(col), at.min(col))])).collect()
                }
                Hessian::Sparse(matrix) => matrix.row(col).entries().collect(),
                Hessian::Root { .. } => return None,
            };
            let inside = || entries.iter().filter_map(|&(at, value)| Some((self.places[at]?, value)));
            inside().for_each(|(place, value)| mean[place] += value / total);
            rows.push_row(inside().map(|(place, value)| (place, value / diagonal[col].sqrt())));
        }
        let (rows, mut products) = (rows.finish(side).compact(), Mat::zeros(side, side));
        match rows.is_sparse() {
            true => rows.add_gram(&mut products),
            false => {
                products = gram(side, rows.rows(), &context.threads, |at, out| write_row(rows.row(at), out))
            }
        }
        self.lower -= products;
        Some(mean)
    }

    /// `None` if the numbers break down.
    pub fn inverse(&self, prior: &Prior, context: &Context) -> Option<Inverse> {
        let (mut core, mut diagonal) = (self.lower.clone(), prior.diagonal(&self.diagonal));
        for Spring { row, strength, .. } in prior.springs() {
            for (at, (col, factor)) in row.entries().enumerate() {
                let Some(col) = self.places[col] else { continue };
                let below =
                    row.entries().skip(at).filter_map(|(row, value)| Some((self.places[row]?, value)));
                below.for_each(|(row, value)| core[(row, col)] += strength * factor * value);
            }
        }
        diagonal.iter_mut().for_each(|entry| *entry = if *entry > 0.0 { entry.recip() } else { 0.0 });
        Some(Inverse { root: inverse_root(core, context)?, diagonal })
    }
}

/// The lower triangular `R` for which `R' R` is the inverse of the matrix with this `lower` triangle.
pub fn inverse_root(mut lower: Mat<f64>, context: &Context) -> Option<Mat<f64>> {
    let size = lower.nrows();
    // A coordinate that nothing depends on has no gradient either, so any unit serves.
    (0..size).for_each(|at| lower[(at, at)] += f64::from(lower[(at, at)] == 0.0));
    let units: Vec<f64> = (0..size).map(|at| lower[(at, at)]).collect();
    Some(Preconditioner::factored(&lower, &units, RIDGE, context)?.inverse_root(context))
}

/// The lower triangle of `hessian` on the coordinates `inside`, which have these `places`.
fn core_of(hessian: &Hessian, diagonal: &[f64], inside: &[usize], places: &[Option<usize>]) -> Mat<f64> {
    let mut core = Mat::zeros(inside.len(), inside.len());
    if let Hessian::Root { parts, .. } = hessian
        && parts.iter().all(Matrix::is_sparse)
    {
        for part in parts {
            remap(part, 0..part.rows(), inside.len(), |col, value| Some((places[col]?, value)))
                .add_gram(&mut core);
        }
    }
    for (place, &col) in inside.iter().enumerate() {
        if let Hessian::Dense(lower) = hessian {
            let (column, given) = (&mut core.col_as_slice_mut(place)[place..], lower.col_as_slice(col));
            column.iter_mut().zip(&inside[place..]).for_each(|(entry, &row)| *entry = given[row]);
            continue;
        }
        let mut put = |(row, value): (usize, f64)| {
            places[row].into_iter().for_each(|row| core[(row, place)] = value);
        };
        match hessian {
            Hessian::Sparse(matrix) => matrix.row(col).entries().for_each(put),
            _ => put((col, diagonal[col])),
        }
    }
    core
}

impl Inverse {
    /// The core's block in full, with a last row and column of zeros to spare.
    pub fn bordered(&self, context: &Context) -> Mat<f64> {
        let size = self.root.nrows();
        let mut block = Mat::zeros(size + 1, size + 1);
        let (lower, upper) = (BlockStructure::TriangularLower, BlockStructure::TriangularUpper);
        context.threads.faer((size as f64).powi(3) / 6.0, |par| {
            let (out, root) = (block.get_mut(..size, ..size), self.root.as_ref());
            matmul(out, lower, faer::Accum::Replace, root.transpose(), upper, root, lower, 1.0, par);
        });
        mirror(&mut block);
        block
    }
}
