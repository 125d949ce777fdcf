//! The standard errors of a linear model: `noise (H + P)^-1`, with `H` Fisher's information and `P` any ridge.
//!
//! Equalities hold in the covariance. Inequalities do not, since one that binds in this sample need not bind in the
//! truth. They do take away degrees of freedom.

use faer::Mat;

use super::core::inverse_root;
use super::goodness::Goodness;
use super::noise::{Noise, Spent};
use super::prior::Spring;
use crate::context::Context;
use crate::glm::{Glm, MOST_KEPT, Source};
use crate::linalg::blocks::{mirror, product};
use crate::linalg::vector::{add_scaled, dot, is_finite, max_abs, norm, precise_dot};
use crate::linalg::{Hessian, Row, SparseRows};
use crate::objective::SecondOrder;
use crate::report::Solution;
use crate::set::Polytope;
use crate::subproblem::Constraints;

/// The most coordinates of a model that has standard errors under a penalty, or under more than a few constraints. Its
/// solve needs no exact Hessian, and beyond this one would cost more than the fit.
const MOST_REGULARISED: usize = 257;
const FEW_CONSTRAINTS: usize = 64;
/// The rows do not see a direction whose curvature is less than this share of its coordinates' own.
const ALIASED: f64 = 1e-10;
/// A weight with less than this share of the largest in a direction that the rows do not see takes no part in it.
const UNINVOLVED: f64 = 1e-4;

/// The statistics of a fitted linear model.
#[non_exhaustive]
pub struct Errors {
    /// Of the fit as a whole.
    pub goodness: Goodness,
    /// The effective degrees of freedom, with the intercept's.
    pub freedom: f64,
    /// Vectors over the weights and then any intercept, whose outer products add up to the covariance. In this form the
    /// variance of a prediction keeps its digits on columns such as timestamps. `None` if no rows are left to
    /// estimate the noise.
    pub root: Option<Vec<Vec<f64>>>,
    /// The directions of the weights that the rows do not determine.
    pub aliases: Vec<Vec<f64>>,
    /// The degrees of freedom of the dispersion, if that was estimated.
    pub spare: Option<f64>,
}

/// The rows of `R`, where `R' R` is the inverse of a matrix.
struct Directions {
    seen: Vec<Vec<f64>>,
    /// Those along which the matrix is singular.
    unseen: Vec<Vec<f64>>,
}

impl<S: Source> Glm<S> {
    /// The statistics of the `solution` over `set`. `None` if there are too many weights, if an L1 penalty
    /// has selected among them, or the rows refuse a pass.
    pub fn errors(&mut self, set: &Polytope, solution: &Solution, context: &mut Context) -> Option<Errors> {
        let (dim, centre) = (solution.point.len(), self.source.centre().map(<[f64]>::to_vec));
        let is_plain = set.constraints().len() <= FEW_CONSTRAINTS && !self.is_penalised();
        if dim > if is_plain { MOST_KEPT } else { MOST_REGULARISED } || !self.l1().is_empty() {
            return None;
        }
        let (basis, kept) = std::mem::take(&mut self.kept);
        let mut point = solution.point.clone();
        if let Some(basis) = basis.as_ref().filter(|_| kept.is_none()) {
            self.rebase(Some(basis));
            point = basis.to_conditioned(&point);
        }
        let (moments, goodness) = self.examine(&point, dim as f64, Vec::new(), context);
        let mut hessian =
            kept.map(Hessian::Dense).or_else(|| self.source.hessian(true, None, context).ok())?;
        let Hessian::Dense(mut information) = hessian.clone() else { return None };
        mirror(&mut information);
        self.basis.clone_from(&basis);
        self.add_curvature(&mut hessian);

        let (all, diagonal) = (set.constraints(), hessian.diagonal());
        let binds = |row: usize| solution.multipliers.get(row).is_some_and(|&multiplier| multiplier != 0.0);
        let tight: Vec<usize> = (0..all.len()).filter(|&row| all.is_equality(row) || binds(row)).collect();
        let mut rows = SparseRows::default();
        tight.iter().for_each(|&row| rows.push_row(all.rows.row(row).nonzeros()));
        let mut rows = rows.finish(dim);
        basis.iter().for_each(|basis| rows = basis.constraints(&rows, dim));
        let rows = &Constraints::new(rows, vec![0.0; tight.len()], vec![0.0; tight.len()]);
        let binding: Vec<usize> = (0..tight.len()).collect();
        let equalities: Vec<usize> = (0..tight.len()).filter(|&at| all.is_equality(tight[at])).collect();
        let Directions { seen, unseen } = Directions::holding(&hessian, rows, &equalities, context)?;
        let face = (binding != equalities).then(|| Directions::holding(&hessian, rows, &binding, context));
        let face = face.as_ref().map_or(Some(&seen), |face| face.as_ref().map(|face| &face.seen))?;
        let freedom =
            if self.is_penalised() { trace(face, &information, context) } else { face.len() as f64 };

        let (moments, spent) = (moments?, Spent { freedom, parameters: freedom });
        let noise =
            Noise::of(&moments, self.source.loss(), spent).classical(&moments, self.source.loss(), freedom);
        let mut scales: Vec<f64> = diagonal.iter().map(|entry| entry.sqrt()).collect();
        basis.iter().for_each(|basis| scales = basis.original_scales(&scales));
        if let Some(centre) = &centre {
            // The intercept is compared with the terms that cancel in it, or else with the scores.
            let largest =
                max_abs(centre.iter().zip(&scales).map(|(at, scale)| at / scale).filter(|it| it.is_finite()));
            scales[dim - 1] = scales[dim - 1].min(largest.recip());
        }
        let original = |direction: &Vec<f64>| {
            let mut direction =
                basis.as_ref().map_or_else(|| direction.clone(), |basis| basis.to_original(direction));
            centre.iter().for_each(|centre| direction[dim - 1] -= precise_dot(centre, &direction[..dim - 1]));
            direction
        };
        let trimmed = |mut direction: Vec<f64>| {
            let least =
                UNINVOLVED * max_abs(direction.iter().zip(&scales).map(|(entry, scale)| entry * scale));
            let entries = direction.iter_mut().zip(&scales).filter(|pair| *pair.1 > 0.0);
            entries
                .filter(|(entry, scale)| (**entry * **scale).abs() <= least)
                .for_each(|pair| *pair.0 = 0.0);
            direction
        };
        let aliases: Vec<Vec<f64>> = unseen.iter().map(original).map(trimmed).collect();
        let scaled =
            |direction: Vec<f64>| direction.iter().map(|entry| entry * noise.value().sqrt()).collect();
        let root: Vec<Vec<f64>> = seen.iter().map(original).map(scaled).collect();
        let is_known = noise.uncertain().is_none_or(|spare| spare >= 1.0)
            && root.iter().chain(&aliases).all(|it| is_finite(it));
        Some(Errors { goodness, freedom, root: is_known.then_some(root), aliases, spare: noise.uncertain() })
    }
}

impl Directions {
    /// Of `hessian`, within the subspace on which the `held` rows are constant.
    fn holding(hessian: &Hessian, rows: &Constraints, held: &[usize], context: &Context) -> Option<Self> {
        let (Hessian::Dense(mut lower), diagonal) = (hessian.clone(), hessian.diagonal()) else {
            return None;
        };
        // These springs change nothing within the subspace, but the matrix need only be definite there.
        for Spring { row, strength, .. } in
            held.iter().map(|&at| Spring::holding(rows, at, 1.0, 1.0, &diagonal))
        {
            for (at, (col, factor)) in row.entries().enumerate().filter(|entry| entry.1.1 != 0.0) {
                row.entries()
                    .skip(at)
                    .for_each(|(row, value)| lower[(row, col)] += strength * factor * value);
            }
        }
        let units: Vec<f64> = (0..diagonal.len()).map(|at| lower[(at, at)]).collect();
        let (root, mut found) =
            (inverse_root(lower, context)?, Self { seen: Vec::new(), unseen: Vec::new() });
        for at in 0..units.len() {
            let direction: Vec<f64> = root.row(at).iter().copied().collect();
            let apart: f64 = direction.iter().zip(&units).map(|(entry, unit)| unit * entry * entry).sum();
            if units[at] > 0.0 && ALIASED * apart < 1.0 { &mut found.seen } else { &mut found.unseen }
                .push(direction);
        }
        for row in held.iter().map(|&at| rows.rows.row(at)) {
            let variance: f64 = row.nonzeros().map(|(col, value)| value * value / units[col]).sum();
            found.hold(row, variance);
        }
        Some(found)
    }

    /// Conditions on `row`, unless little is left of this `variance` of it: a reflection turns all of the row's
    /// variance into the last direction, which is dropped.
    fn hold(&mut self, row: Row, variance: f64) {
        let mut normal: Vec<f64> = self.seen.iter().map(|direction| row.dot(direction)).collect();
        let length = norm(&normal);
        let Some(last) = normal.last_mut().filter(|_| length * length > ALIASED * variance) else { return };
        *last += length.copysign(*last);
        let (mut mirrored, square) = (vec![0.0; self.seen[0].len()], dot(&normal, &normal));
        self.seen
            .iter()
            .zip(&normal)
            .for_each(|(direction, &share)| add_scaled(&mut mirrored, share, direction));
        self.seen.pop();
        for (direction, share) in self.seen.iter_mut().zip(normal) {
            add_scaled(direction, -2.0 * share / square, &mirrored);
        }
    }
}

/// Of `R' R` times `information`.
fn trace(directions: &[Vec<f64>], information: &Mat<f64>, context: &Context) -> f64 {
    let root = Mat::from_fn(information.nrows(), directions.len(), |row, col| directions[col][row]);
    let image = product(information.as_ref(), root.as_ref(), &context.threads);
    directions.iter().enumerate().map(|(at, direction)| dot(direction, image.col_as_slice(at))).sum()
}
