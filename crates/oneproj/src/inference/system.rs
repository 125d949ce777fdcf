//! The penalised Hessian of the search: its Newton step, and the traces of its inverse.
//!
//! The inverse is exact on a dense core of coordinates, which in most models is all of them. The widest
//! penalties, such as that of a category with thousands of levels, stay outside it and are seen through
//! their diagonal. Conjugate gradients then make the step exact.

use faer::Mat;
use faer::linalg::triangular_inverse::invert_lower_triangular;

use super::roughness::Roughness;
use crate::context::Context;
use crate::linalg::blocks::remap;
use crate::linalg::vector::{add_scaled, dot, is_finite};
use crate::linalg::{ConjugateGradients, Coupling, Hessian, Matrix, Preconditioner};
use crate::solver::newton::Iterate;

/// The largest core. Its inverse takes about a twentieth of a second, and a search needs some ten.
pub const MOST_DENSE: usize = 1200;
/// The conjugate gradient steps, and the share of the squared residual at which they end.
const MOST_ITERATIONS: usize = 100;
const SOLVED: f64 = 1e-8;

pub struct System<'a> {
    penalties: &'a [Roughness<'a>],
    /// Of the loss alone, as are `diagonal` and `core`.
    hessian: Hessian,
    diagonal: Vec<f64>,
    /// The lower triangle on the core's coordinates, and the place of each coordinate in it.
    core: Mat<f64>,
    places: Vec<Option<usize>>,
}

/// The inverse of the core's block, which is `root' root`, and of the diagonal elsewhere.
pub struct Inverse {
    /// Lower triangular.
    root: Mat<f64>,
    diagonal: Vec<f64>,
    places: Vec<Option<usize>>,
}

impl<'a> System<'a> {
    pub fn new(hessian: Hessian, penalties: &'a [Roughness<'a>]) -> Self {
        // Few, long rows are smaller than their Hessian, which would grow with the square of the columns.
        let hessian = hessian.to_sparse(hessian.product_cost()).map_or(hessian, Hessian::Sparse);
        let diagonal = hessian.diagonal();
        let mut widest: Vec<&Roughness> = penalties.iter().collect();
        widest.sort_by_key(|penalty| penalty.columns.len());
        let (mut is_inside, mut size) = (vec![true; diagonal.len()], diagonal.len());
        while let Some(penalty) = widest.pop().filter(|_| size > MOST_DENSE) {
            penalty.columns.iter().for_each(|&col| is_inside[col] = false);
            size = size.saturating_sub(penalty.columns.len());
        }
        let inside = (0..diagonal.len()).filter(|&col| is_inside[col] && diagonal[col].is_finite());
        let inside: Vec<usize> = inside.take(MOST_DENSE).collect();
        let mut places = vec![None; diagonal.len()];
        inside.iter().enumerate().for_each(|(place, &col)| places[col] = Some(place));

        let core = core_of(&hessian, &diagonal, &inside, &places);
        Self { penalties, hessian, diagonal, core, places }
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// The minimum of the penalised quadratic model at `iterate`, or `None` if the numbers break down.
    /// `inverse` only guides the steps, so it may be that of an earlier Hessian.
    pub fn minimise(
        &self,
        iterate: &Iterate,
        strengths: &[f64],
        inverse: &Inverse,
        context: &Context,
    ) -> Option<Vec<f64>> {
        let (mut point, mut gradient) = (iterate.point.clone(), iterate.gradient.clone());
        self.add_penalties(strengths, &point, &mut gradient);
        let multiply = |direction: &[f64], product: &mut [f64]| {
            self.hessian.multiply(direction, product, &mut Vec::new(), &context.threads);
            self.add_penalties(strengths, direction, product);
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

    pub fn add_penalties(&self, strengths: &[f64], vector: &[f64], sum: &mut [f64]) {
        for (penalty, strength) in self.penalties.iter().zip(strengths) {
            penalty.rows().for_each(|row| row.add_to(strength * row.dot(vector), sum));
        }
    }

    /// `None` if the numbers break down.
    pub fn inverse(&self, strengths: &[f64], context: &Context) -> Option<Inverse> {
        let (mut core, mut diagonal) = (self.core.clone(), self.diagonal.clone());
        for (penalty, strength) in self.penalties.iter().zip(strengths) {
            for row in penalty.rows() {
                for (at, (col, factor)) in row.entries().enumerate() {
                    diagonal[col] += strength * factor * factor;
                    let Some(col) = self.places[col] else { continue };
                    let below =
                        row.entries().skip(at).filter_map(|(row, value)| Some((self.places[row]?, value)));
                    below.for_each(|(row, value)| core[(row, col)] += strength * factor * value);
                }
            }
        }
        let size = core.nrows();
        // A coordinate that nothing depends on has no gradient either, so any unit serves.
        (0..size).for_each(|at| core[(at, at)] += f64::from(core[(at, at)] == 0.0));
        diagonal.iter_mut().for_each(|entry| *entry = if *entry > 0.0 { entry.recip() } else { 0.0 });
        let units: Vec<f64> = (0..size).map(|at| core[(at, at)]).collect();
        let Preconditioner { scales, coupling: Coupling::Factored(factor) } =
            Preconditioner::factored(&core, &units, crate::linalg::RIDGE, context)?
        else {
            return None;
        };
        let mut root = core;
        context.threads.faer((size as f64).powi(3) / 6.0, |par| {
            invert_lower_triangular(root.as_mut(), factor.as_ref(), par);
        });
        for (col, scale) in scales.iter().enumerate() {
            root.col_as_slice_mut(col)[col..].iter_mut().for_each(|entry| *entry /= scale);
        }
        Some(Inverse { root, diagonal, places: self.places.clone() })
    }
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
    /// The degrees of freedom of each penalty's columns, at the `strengths` that this is the inverse for.
    pub fn freedom(&self, penalties: &[Roughness], strengths: &[f64]) -> Vec<f64> {
        let mut image = vec![0.0; self.root.nrows()];
        let freedom = |(penalty, strength): (&Roughness, &f64)| {
            let trace: f64 = penalty
                .rows()
                .map(|row| self.apply_root(row.entries(), &mut image) + dot(&image, &image))
                .sum();
            (penalty.columns.len() as f64 - strength * trace).max(0.0)
        };
        penalties.iter().zip(strengths).map(freedom).collect()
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
