//! The penalised Hessian of the search: its Newton step, and the traces of its inverse.
//!
//! The inverse is exact on a dense core of coordinates, which in most models is all of them. The widest
//! penalties, such as that of a category with thousands of levels, stay outside it and are seen through
//! their diagonal. Conjugate gradients then make the step exact.

use faer::Mat;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;

use super::{Anchor, Penalty};
use crate::context::Context;
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Coupling, Hessian, Metric};

/// The largest core. Its inverse takes about a tenth of a second, and a search needs some twenty.
pub const MOST_DENSE: usize = 1200;
/// The conjugate gradient steps, and the share of the squared residual at which they end.
const MOST_ITERATIONS: usize = 100;
const SOLVED: f64 = 1e-8;

pub struct System<'a> {
    penalties: &'a [Penalty<'a>],
    /// Of the loss alone, as are `diagonal` and `core`.
    hessian: Hessian,
    diagonal: Vec<f64>,
    /// The lower triangle on the core's coordinates, and the place of each coordinate in it.
    core: Mat<f64>,
    places: Vec<Option<usize>>,
}

/// The inverse of the core's block, in its lower triangle, and of the diagonal elsewhere.
struct Inverse<'a> {
    core: Hessian,
    diagonal: Vec<f64>,
    places: &'a [Option<usize>],
}

impl<'a> System<'a> {
    pub fn new(hessian: Hessian, penalties: &'a [Penalty<'a>]) -> Self {
        let hessian = hessian.to_sparse(usize::MAX).map_or(hessian, Hessian::Sparse);
        let diagonal = hessian.diagonal();
        let mut widest: Vec<&Penalty> = penalties.iter().collect();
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

        let mut core = Mat::zeros(inside.len(), inside.len());
        for (place, &col) in inside.iter().enumerate() {
            let mut put = |(row, value): (usize, f64)| {
                places[row].into_iter().for_each(|row| core[(row, place)] = value);
            };
            match &hessian {
                Hessian::Dense(lower) => lower.col_as_slice(col).iter().copied().enumerate().for_each(put),
                Hessian::Sparse(matrix) => matrix.row(col).entries().for_each(put),
                Hessian::Root { .. } => put((col, diagonal[col])),
            }
        }
        Self { penalties, hessian, diagonal, core, places }
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// The minimum of the penalised quadratic model at `anchor`, and each penalty's `freedom`.
    /// `None` if the numbers break down.
    pub fn minimise(
        &self,
        anchor: &Anchor,
        strengths: &[f64],
        freedom: &mut [f64],
        context: &Context,
    ) -> Option<Vec<f64>> {
        let inverse = self.inverse(strengths, context)?;
        for ((penalty, strength), freedom) in self.penalties.iter().zip(strengths).zip(freedom) {
            let pairs = penalty.rows().flat_map(|row| {
                row.entries().flat_map(move |one| row.entries().map(move |other| (one, other)))
            });
            let trace: f64 = pairs.map(|((i, a), (j, b))| a * b * inverse.entry(i, j)).sum();
            *freedom = (penalty.columns.len() as f64 - strength * trace).max(0.0);
        }

        let (mut point, mut residual) = (anchor.point.clone(), anchor.gradient.clone());
        self.add_penalties(strengths, &point, &mut residual);
        let mut direction = inverse.times(&residual, context);
        let (first, mut product) = (dot(&residual, &direction), vec![0.0; point.len()]);
        let mut size = first;
        for _ in 0..MOST_ITERATIONS {
            self.hessian.multiply(&direction, &mut product, &mut Vec::new(), &context.threads);
            self.add_penalties(strengths, &direction, &mut product);
            let bend = dot(&direction, &product);
            if size <= SOLVED * first || bend <= 0.0 {
                break;
            }
            add_scaled(&mut point, -size / bend, &direction);
            add_scaled(&mut residual, -size / bend, &product);
            let mut next = inverse.times(&residual, context);
            let before = std::mem::replace(&mut size, dot(&residual, &next));
            add_scaled(&mut next, size / before, &direction);
            direction = next;
        }
        point.iter().all(|value| value.is_finite()).then_some(point)
    }

    fn add_penalties(&self, strengths: &[f64], vector: &[f64], sum: &mut [f64]) {
        for (penalty, strength) in self.penalties.iter().zip(strengths) {
            penalty.rows().for_each(|row| row.add_to(strength * row.dot(vector), sum));
        }
    }

    fn inverse(&self, strengths: &[f64], context: &Context) -> Option<Inverse<'_>> {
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
        let Metric { scales, coupling: Coupling::Factored(factor, _) } =
            Metric::factored(&core, &units, 0.0, &context.threads)?
        else {
            return None;
        };
        context.threads.faer((size as f64).powi(3) / 3.0, |par| {
            let (mut root, lower) = (Mat::zeros(size, size), BlockStructure::TriangularLower);
            invert_lower_triangular(root.as_mut(), factor.as_ref(), par);
            let (left, replace) = (root.transpose(), faer::Accum::Replace);
            matmul(core.as_mut(), lower, replace, left, lower.transpose(), root.as_ref(), lower, 1.0, par);
        });
        for col in 0..size {
            (col..size).for_each(|row| core[(row, col)] /= scales[row] * scales[col]);
        }
        Some(Inverse { core: Hessian::Dense(core), diagonal, places: &self.places })
    }
}

impl Inverse<'_> {
    fn entry(&self, row: usize, col: usize) -> f64 {
        match (self.places[row], self.places[col], &self.core) {
            (Some(row), Some(col), Hessian::Dense(lower)) => lower[(row.max(col), row.min(col))],
            _ if row == col => self.diagonal[row],
            _ => 0.0,
        }
    }

    fn times(&self, vector: &[f64], context: &Context) -> Vec<f64> {
        let inside: Vec<f64> =
            vector.iter().zip(self.places).filter_map(|(&value, place)| place.map(|_| value)).collect();
        let mut product = vec![0.0; inside.len()];
        self.core.multiply(&inside, &mut product, &mut Vec::new(), &context.threads);
        let entry =
            |at: usize| self.places[at].map_or(vector[at] * self.diagonal[at], |place| product[place]);
        (0..vector.len()).map(entry).collect()
    }
}
