//! Two linear maps that the classes' means and scatter suggest.
//!
//! With `W` the covariance within classes plus a ridge, the *discriminants* are the directions that
//! part the means, at unit length under `W`. The *whitening* is `W^-1/2` on the directions in
//! which the classes' members vary most, and keeps the neighbourhoods that the means do not explain.

use faer::Mat;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};

use super::Labels;
use super::moments::Spread;
use crate::context::Context;
use crate::linalg::blocks::{cast, product};
use crate::linalg::eigen::{Eigen, factor};
use crate::linalg::vector::add_scaled;
use crate::linalg::{Matrix, Threads};

/// The most discriminants and whitened directions. Every later cost grows with their sum.
const MOST_DISCRIMINANTS: usize = 256;
const MOST_WHITENED: usize = 128;
/// The rounds of subspace iteration that find the latter. Their exact order does not matter.
const ROUNDS: usize = 4;
/// A discriminant has half its weight where the means vary this share as much as the members.
const FAINT: f64 = 0.05;
/// The least variance within classes, as a share of that between them, so that coincident members divide by no zero.
const TIGHT: f64 = 1e-8;

/// The ridge on the covariance within classes: `size` times its mean variance, shared out among the
/// features in proportion to a `power` of their own. A half suits word counts, and one suits long tails.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shrinkage {
    pub size: f32,
    pub power: f32,
}

/// The moments of some labelled rows, divided by the mean variance within classes.
pub(super) struct Scatter {
    within: Mat<f32>,
    /// A column a class: its mean less the overall one, times the root of its share.
    between: Mat<f32>,
    /// Orthonormal columns that span the leading eigenvectors of `within`, and `within` in that basis.
    basis: Mat<f32>,
    within_basis: Mat<f32>,
}

impl Scatter {
    pub fn new(points: &Matrix, labels: &Labels, rows: &[usize], context: &mut Context) -> Self {
        Self::of(Spread::new(points, &labels.groups(rows), &labels.weights, &context.threads), context)
    }

    pub fn of(Spread { shares, means, within }: Spread<f32>, context: &mut Context) -> Self {
        let (side, mut centre) = (means.nrows(), vec![0.0; means.nrows()]);
        shares
            .iter()
            .enumerate()
            .for_each(|(class, &share)| add_scaled(&mut centre, share, means.col_as_slice(class)));
        let between = Mat::from_fn(side, shares.len(), |at, class| {
            shares[class].sqrt() * (means[(at, class)] - centre[at])
        });
        let trace: f64 = (0..side).map(|at| f64::from(within[(at, at)])).sum();
        let variance = (trace.max(TIGHT * between.squared_norm_l2()) / side as f64).max(1e-30);
        let within = within * faer::Scale(variance.recip() as f32);
        let between = cast((between * faer::Scale(variance.sqrt().recip())).as_ref());
        let basis = leading_subspace(&within, context);
        let image = product(within.as_ref(), basis.as_ref(), &context.threads);
        Self {
            within_basis: product(basis.transpose(), image.as_ref(), &context.threads),
            within,
            between,
            basis,
        }
    }

    /// The discriminants and the whitening. `None` if rounding defeats so small a ridge.
    pub fn maps(&self, shrinkage: Shrinkage, threads: &Threads) -> Option<[Mat<f32>; 2]> {
        let side = self.within.nrows();
        let shares: Vec<_> =
            (0..side).map(|at| self.within[(at, at)].max(1e-6).powf(shrinkage.power)).collect();
        let factor = shrinkage.size * side as f32 / shares.iter().sum::<f32>();
        let ridge: Vec<_> = shares.iter().map(|share| factor * share).collect();
        Some([self.discriminants(&ridge, threads)?, self.whitening(&ridge, threads)?])
    }

    fn discriminants(&self, ridge: &[f32], threads: &Threads) -> Option<Mat<f32>> {
        let (side, classes) = self.between.shape();
        let (mut lower, mut means) = (self.within.clone(), self.between.clone());
        (0..side).for_each(|at| lower[(at, at)] += ridge[at]);
        threads.faer((side as f64).powi(3) / 6.0, |par| factor(&mut lower, par)).then_some(())?;
        let work = (side * side * classes) as f64;
        threads.faer(work, |par| solve_lower_triangular_in_place(lower.as_ref(), means.as_mut(), par));

        // The left singular vectors of the whitened means, through the smaller of their two Gram matrices.
        let means: Mat<f64> = cast(means.as_ref());
        let thin = if classes <= side { means.transpose() } else { means.as_ref() };
        let eigen = Eigen::new(product(thin, thin.transpose(), threads).as_ref(), threads)?;
        let real = eigen.values.iter().filter(|&&value| value > 1e-11 * eigen.spectral_norm()).count();
        let count = real.min(classes - 1).min(MOST_DISCRIMINANTS);
        let first = eigen.values.len() - count;
        let (vectors, spreads) = (eigen.vectors.subcols(first, count), &eigen.values[first..]);
        let mut directions: Mat<f32> = if classes <= side {
            let long = product(means.as_ref(), vectors, threads);
            Mat::from_fn(side, count, |at, col| (long[(at, col)] / spreads[col].sqrt()) as f32)
        } else {
            cast(vectors)
        };
        threads
            .faer(work, |par| solve_upper_triangular_in_place(lower.transpose(), directions.as_mut(), par));

        let weight = |col: usize| {
            let of_ridge: f32 = directions
                .col_as_slice(col)
                .iter()
                .zip(ridge)
                .map(|(entry, ridge)| ridge * entry * entry)
                .sum();
            (spreads[col] / (spreads[col] + FAINT * f64::from(1.0 - of_ridge).max(0.0))).sqrt() as f32
        };
        let weights: Vec<_> = (0..count).map(weight).collect();
        Some(Mat::from_fn(count, side, |row, at| weights[row] * directions[(at, row)]))
    }

    fn whitening(&self, ridge: &[f32], threads: &Threads) -> Option<Mat<f32>> {
        let (side, count) = self.basis.shape();
        let ridged = Mat::from_fn(side, count, |at, col| ridge[at] * self.basis[(at, col)]);
        let mut lower = &self.within_basis + product(self.basis.transpose(), ridged.as_ref(), threads);
        factor(&mut lower, faer::Par::Seq).then_some(())?;
        let mut map = self.basis.transpose().to_owned();
        solve_lower_triangular_in_place(lower.as_ref(), map.as_mut(), faer::Par::Seq);
        Some(map)
    }
}

fn leading_subspace(matrix: &Mat<f32>, context: &mut Context) -> Mat<f32> {
    let side = matrix.nrows();
    if side <= MOST_WHITENED {
        return Mat::identity(side, side);
    }
    let mut basis = Mat::from_fn(side, MOST_WHITENED, |_, _| context.uniform() as f32 - 0.5);
    for _ in 0..ROUNDS {
        // The shift keeps the columns independent where the matrix has a lower rank.
        let image = product(matrix.as_ref(), basis.as_ref(), &context.threads) + &basis * faer::Scale(1e-2);
        let (mut wide, threads) = (cast::<f32, f64>(image.as_ref()), &context.threads);
        let mut lower = product(wide.transpose(), wide.as_ref(), threads);
        if factor(&mut lower, faer::Par::Seq) {
            solve_lower_triangular_in_place(lower.as_ref(), wide.as_mut().transpose_mut(), faer::Par::Seq);
            basis = cast(wide.as_ref());
        }
    }
    basis
}
