//! The penalised Hessian of a smooth model: its Newton step, and the traces of its inverse.
//!
//! The inverse is exact on a dense core of coordinates, which in most models is all of them. The widest
//! penalties, such as that of a category with thousands of levels, stay outside it and are seen through
//! their diagonal. Conjugate gradients then make the step exact.

use faer::Mat;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;

use super::prior::{Prior, Roughness, Spring};
use crate::context::Context;
use crate::linalg::blocks::{gram, mirror, remap, write_row};
use crate::linalg::vector::{add_scaled, dot, is_finite};
use crate::linalg::{ConjugateGradients, Coupling, Hessian, Matrix, Preconditioner, RIDGE, Row, SparseRows};
use crate::solver::newton::Iterate;

/// The largest core. Its inverse takes about a twentieth of a second, and a search needs some ten.
pub const MOST_DENSE: usize = 1200;
/// The conjugate gradient steps, and the share of the squared residual at which they end.
const MOST_ITERATIONS: usize = 100;
const SOLVED: f64 = 1e-8;

/// The Hessian of the loss alone.
pub struct System {
    pub hessian: Hessian,
    pub diagonal: Vec<f64>,
    /// The lower triangle on the core's coordinates, and the place of each coordinate in it.
    pub core: Mat<f64>,
    pub places: Vec<Option<usize>>,
}

/// The inverse of the core's block, which is `root' root`, and of the diagonal elsewhere.
pub struct Inverse {
    /// Lower triangular.
    root: Mat<f64>,
    pub diagonal: Vec<f64>,
    places: Vec<Option<usize>>,
}

impl System {
    /// The columns of `outside` stay out of the core, even if they would fit.
    pub fn new(hessian: Hessian, penalties: &[Roughness], outside: &[usize]) -> Self {
        // Few, long rows are smaller than their Hessian, which would grow with the square of the columns.
        let most = hessian.product_cost().max(MOST_DENSE * MOST_DENSE);
        let hessian = hessian.to_sparse(most).map_or(hessian, Hessian::Sparse);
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

        let core = core_of(&hessian, &diagonal, &inside, &places);
        Self { hessian, diagonal, core, places }
    }

    /// Whether the core has all of the row's columns.
    pub fn holds(&self, row: Row) -> bool {
        row.nonzeros().all(|entry| self.places[entry.0].is_some())
    }

    /// Makes the core the Schur complement of `levels`, which lie outside it and share no row, under the penalised
    /// `diagonal`. Returns the core's part of the mean row, or `None` if the Hessian is not known entry by entry.
    pub fn eliminate(&mut self, levels: &[usize], diagonal: &[f64], context: &Context) -> Option<Vec<f64>> {
        let total: f64 = levels.iter().map(|&col| self.diagonal[col]).sum();
        let (side, mut rows) = (self.core.nrows(), SparseRows::default());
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
        self.core -= products;
        Some(mean)
    }

    /// The minimum of the penalised quadratic model at `iterate`, or `None` if the numbers break down.
    /// `inverse` only guides the steps, so it may be that of an earlier Hessian.
    pub fn minimise(
        &self,
        iterate: &Iterate,
        prior: &Prior,
        inverse: &Inverse,
        context: &Context,
    ) -> Option<Vec<f64>> {
        let (mut point, mut gradient) = (iterate.point.clone(), iterate.gradient.clone());
        prior.evaluate(&point, 1.0, &mut gradient);
        let multiply = |direction: &[f64], product: &mut [f64]| {
            self.hessian.multiply(direction, product, &mut Vec::new(), &context.threads);
            prior.multiply(direction, product);
        };
        let (mut solver, mut least) = (ConjugateGradients::new(gradient), 0.0);
        for _ in 0..MOST_ITERATIONS {
            if !solver.iterate(|residual| residual.copy_from_slice(&inverse.times(residual)), multiply, least)
            {
                break;
            }
            least = least.max(SOLVED * solver.size);
        }
        add_scaled(&mut point, 1.0, &solver.step);
        is_finite(&point).then_some(point)
    }

    /// `None` if the numbers break down.
    pub fn inverse(&self, prior: &Prior, context: &Context) -> Option<Inverse> {
        let (mut core, mut diagonal) = (self.core.clone(), prior.diagonal(&self.diagonal));
        for Spring { row, strength, .. } in prior.springs() {
            for (at, (col, factor)) in row.entries().enumerate() {
                let Some(col) = self.places[col] else { continue };
                let below =
                    row.entries().skip(at).filter_map(|(row, value)| Some((self.places[row]?, value)));
                below.for_each(|(row, value)| core[(row, col)] += strength * factor * value);
            }
        }
        diagonal.iter_mut().for_each(|entry| *entry = if *entry > 0.0 { entry.recip() } else { 0.0 });
        Some(Inverse { root: inverse_root(core, context)?, diagonal, places: self.places.clone() })
    }
}

/// The lower triangular `R` for which `R' R` is the inverse of the matrix with this `lower` triangle.
pub fn inverse_root(mut lower: Mat<f64>, context: &Context) -> Option<Mat<f64>> {
    let size = lower.nrows();
    // A coordinate that nothing depends on has no gradient either, so any unit serves.
    (0..size).for_each(|at| lower[(at, at)] += f64::from(lower[(at, at)] == 0.0));
    let units: Vec<f64> = (0..size).map(|at| lower[(at, at)]).collect();
    let Preconditioner { scales, coupling: Coupling::Factored(factor) } =
        Preconditioner::factored(&lower, &units, RIDGE, context)?
    else {
        return None;
    };
    context.threads.faer((size as f64).powi(3) / 6.0, |par| {
        invert_lower_triangular(lower.as_mut(), factor.as_ref(), par);
    });
    for (col, scale) in scales.iter().enumerate() {
        let (above, below) = lower.col_as_slice_mut(col).split_at_mut(col);
        above.fill(0.0);
        below.iter_mut().for_each(|entry| *entry /= scale);
    }
    Some(lower)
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
        let mut put = |(row, value): (usize, f64)| {
            places[row].into_iter().for_each(|row| core[(row, place)] = value);
        };
        match hessian {
            Hessian::Dense(lower) => lower.col_as_slice(col).iter().copied().enumerate().for_each(put),
            Hessian::Sparse(matrix) => matrix.row(col).entries().for_each(put),
            Hessian::Root { .. } => put((col, diagonal[col])),
        }
    }
    core
}

impl Inverse {
    /// The degrees of freedom of each penalty's columns, under the `prior` that this is the inverse for: their number,
    /// less their part of the trace of the inverse times the prior's Hessian.
    pub fn freedom(&self, prior: &Prior) -> Vec<f64> {
        let owners = prior.owners(self.places.len());
        let mut freedom: Vec<f64> = prior.penalties.iter().map(|it| it.columns.len() as f64).collect();
        let (mut whole, mut part) = (vec![0.0; self.root.nrows()], vec![0.0; self.root.nrows()]);
        for Spring { row, strength, .. } in prior.springs() {
            let variance = self.apply_root(row.entries(), &mut whole) + dot(&whole, &whole);
            let mut holders: Vec<usize> = row.entries().filter_map(|entry| owners[entry.0]).collect();
            holders.dedup();
            for &holder in &holders {
                freedom[holder] -= strength
                    * if holders.len() == 1 {
                        variance
                    } else {
                        self.apply_root(
                            row.entries().filter(|entry| owners[entry.0] == Some(holder)),
                            &mut part,
                        );
                        dot(&part, &whole)
                    };
            }
        }
        freedom.into_iter().map(|freedom| freedom.max(0.0)).collect()
    }

    /// `row' inverse row`.
    pub fn variance(&self, row: Row) -> f64 {
        let mut image = vec![0.0; self.root.nrows()];
        self.apply_root(row.entries(), &mut image) + dot(&image, &image)
    }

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

    /// Sets `image` to the root times the `entries` in the core, and returns the others' squared length.
    fn apply_root(&self, entries: impl Iterator<Item = (usize, f64)>, image: &mut [f64]) -> f64 {
        let mut outside = 0.0;
        image.fill(0.0);
        for (col, value) in entries {
            match self.places[col] {
                Some(place) => add_scaled(&mut image[place..], value, self.column(place)),
                None => outside += value * value * self.diagonal[col],
            }
        }
        outside
    }

    /// From its diagonal down.
    fn column(&self, place: usize) -> &[f64] {
        &self.root.col_as_slice(place)[place..]
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut image = vec![0.0; self.root.nrows()];
        self.apply_root(vector.iter().copied().enumerate(), &mut image);
        let entry = |at: usize| match self.places[at] {
            Some(place) => dot(self.column(place), &image[place..]),
            None => vector[at] * self.diagonal[at],
        };
        (0..vector.len()).map(entry).collect()
    }
}
