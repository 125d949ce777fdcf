//! The projection near the last exact one, to first order.
//!
//! If `Z0` has the eigenvectors `U` and projects to `X0`, so does `X0 + s (Z0 - X0)` for any `s > 0`. That absorbs
//! a change of the step size. With `z` and `x` the eigenvalues of those two, Daleckii and Krein's formula gives
//!
//! ```text
//! project(X0 + s (Z0 - X0) + D) = X0 + U (Omega o U' D U) U',   Omega_ij = (x_i - x_j) / (z_i - z_j)
//! ```
//!
//! `Omega` is constant within the bulk, so only the other columns of `U` cost anything. The correction is small, so
//! single precision serves. Its error is of second order: each decomposition lasts until the digits have doubled.

use std::ops::Range;

use faer::{Mat, MatRef, Scale};

use super::Spectrum;
use super::tracking::Bulk;
use crate::context::Context;
use crate::linalg::blocks::{cast, for_each_pair, multiply, product};
use crate::linalg::eigen::Eigen;
use crate::linalg::vector::{dot, norm};

/// The bound on an estimate's error, as a share of the last one's change. The error is several times less.
const AIM: f64 = 1.0;
/// The same as a share of `D`. Beyond it, most eigenvalues may have crossed a limit.
const MOST_BEND: f64 = 0.8;

pub struct Tangent {
    spectrum: Spectrum,
    /// `X0` and `Z0 - X0`, and their eigenvalues.
    nearest: Vec<f64>,
    normal: Vec<f64>,
    values: Vec<f64>,
    normal_values: Vec<f64>,
    /// What the limit on the trace added to each eigenvalue.
    shift: f64,
    vectors: Mat<f32>,
    /// The places of the eigenvalues in the bulk and outside it, and the vectors of the latter.
    bulk: Range<usize>,
    few: Vec<usize>,
    few_vectors: Mat<f32>,
    is_bulk_free: bool,
    /// The size that `D` is divided by.
    unit: f64,
    /// In that unit, the last correction and its distance from the one before.
    correction: Mat<f32>,
    change: f64,
}

impl Tangent {
    /// At a `target` with this decomposition, whose `nearest` point has these `values`.
    pub fn new(
        spectrum: Spectrum,
        (mut target, eigen): (Vec<f64>, &Eigen<f64>),
        (nearest, values): (&[f64], Vec<f64>),
    ) -> Self {
        let (side, (place, [low, high])) = (values.len(), spectrum.bulk(&values));
        let bulk = low.unwrap_or(0)..side - high.unwrap_or(0);
        let few: Vec<_> = (0..side).filter(|at| !bulk.contains(at)).collect();
        let vectors: Mat<f32> = cast(eigen.vectors.as_ref());
        target.iter_mut().zip(nearest).for_each(|(entry, nearest)| *entry -= nearest);
        Self {
            spectrum,
            nearest: nearest.to_vec(),
            normal: target,
            normal_values: eigen.values.iter().zip(&values).map(|(old, new)| old - new).collect(),
            shift: spectrum.shift(&eigen.values),
            few_vectors: Mat::from_fn(side, few.len(), |row, col| vectors[(row, few[col])]),
            vectors,
            few,
            bulk,
            is_bulk_free: place == Bulk::Between,
            unit: norm(&values).max(eigen.spectral_norm()),
            values,
            correction: Mat::zeros(side, side),
            change: f64::INFINITY,
        }
    }

    /// Replaces a symmetric `point` with the estimate of its projection, unless it is too far for that.
    pub fn project(&mut self, point: &mut [f64], context: &mut Context) -> Option<()> {
        let (side, unit, squares) = (self.values.len(), self.unit, dot(&self.normal, &self.normal));
        let along = dot(point, &self.normal) - dot(&self.nearest, &self.normal);
        let stretch = if squares > 0.0 { along / squares } else { 1.0 };
        let (mut offset, inverse) = (Mat::<f32>::zeros(side, side), unit.recip());
        for col in 0..side {
            let [point, nearest, normal] =
                [&*point, &self.nearest, &self.normal].map(|matrix| &matrix[col * side..][..side]);
            for (((entry, point), nearest), normal) in
                offset.col_as_slice_mut(col).iter_mut().zip(point).zip(nearest).zip(normal)
            {
                *entry = (inverse * (point - nearest - stretch * normal)) as f32;
            }
        }
        let size = f64::from(offset.norm_l2());
        let error = size * self.bend(offset.as_ref(), stretch, context);
        (stretch > 0.0 && error <= (AIM * self.change).min(MOST_BEND * size)).then_some(())?;

        let threads = &context.threads;
        let image = product(offset.as_ref(), self.few_vectors.as_ref(), threads);
        let mut turned = product(self.vectors.transpose(), image.as_ref(), threads);
        let lift = self.lift(offset.as_ref(), turned.as_ref(), stretch) as f32;
        for (col, &at) in self.few.iter().enumerate() {
            turned[(at, col)] += lift;
            self.weigh(turned.col_as_slice_mut(col), at, stretch);
        }
        // Half of the correction, whose transpose is the rest.
        let mut half = Mat::zeros(side, side);
        let left = product(self.vectors.as_ref(), turned.as_ref(), threads);
        multiply(half.as_mut(), left.as_ref(), self.few_vectors.transpose(), threads);
        if self.is_bulk_free {
            (0..side).for_each(|at| offset[(at, at)] += lift);
            half += offset * Scale(0.5);
        }
        for_each_pair(side, |row, col| {
            let entry = half[(row, col)] + half[(col, row)];
            (half[(row, col)], half[(col, row)]) = (entry, entry);
        });
        self.correction -= &half;
        (self.change, self.correction) = (self.correction.norm_l2().into(), half);
        for (col, (out, nearest)) in point.chunks_mut(side).zip(self.nearest.chunks(side)).enumerate() {
            let terms = out.iter_mut().zip(nearest).zip(self.correction.col_as_slice(col));
            terms.for_each(|((out, nearest), &entry)| *out = nearest + unit * f64::from(entry));
        }
        Some(())
    }

    /// How far this eigenvalue of the projection is from a limit.
    fn room(&self, at: usize) -> f64 {
        (self.values[at] - self.spectrum.floor).min(self.spectrum.ceiling - self.values[at])
    }

    /// The share of `D` that is lost in terms of second order: the typical ratio of its norm to the way
    /// from an eigenvalue to a kink of the projection.
    fn bend(&self, offset: MatRef<f32>, stretch: f64, context: &mut Context) -> f64 {
        let side = self.values.len();
        let probe = Mat::from_fn(side, 1, |_, _| context.uniform() as f32 - 0.5);
        let mut image = product(offset, probe.as_ref(), &context.threads);
        image *= Scale(image.norm_l2().max(f32::MIN_POSITIVE).recip());
        let reach = self.unit * f64::from(product(offset, image.as_ref(), &context.threads).norm_l2());
        let margin = |at: usize| self.room(at).max(stretch * (self.normal_values[at] + self.shift).abs());
        ((0..side).map(|at| (reach / margin(at)).min(1.0).powi(2)).sum::<f64>() / side as f64).sqrt()
    }

    /// What to add to the diagonal of `D` so that the trace stays within its limits. `turned` is `U' D U`.
    fn lift(&self, offset: MatRef<f32>, turned: MatRef<f32>, stretch: f64) -> f64 {
        let side = self.values.len();
        let few = self.few.iter().enumerate().map(|(col, &at)| (at, f64::from(turned[(at, col)])));
        let gain: f64 = if self.is_bulk_free {
            (0..side).map(|at| f64::from(offset[(at, at)])).sum::<f64>() - few.map(|pair| pair.1).sum::<f64>()
        } else {
            few.filter(|pair| self.room(pair.0) > 0.0).map(|pair| pair.1).sum()
        };
        let (free, shift) =
            ((0..side).filter(|&at| self.room(at) > 0.0).count() as f64, stretch * self.shift);
        let unshifted = self.values.iter().sum::<f64>() + self.unit * gain - free * shift;
        if free > 0.0 { (self.spectrum.shortfall(unshifted) / free - shift) / self.unit } else { 0.0 }
    }

    /// Multiplies the `column` of `U' D U` at a place outside the bulk by `Omega`, less its value on the bulk.
    /// Entries that the transpose adds again are halved.
    fn weigh(&self, column: &mut [f32], at: usize, stretch: f64) {
        let (value, normal, on_bulk) =
            (self.values[at], self.normal_values[at], f64::from(self.is_bulk_free));
        let is_free = self.room(at) > 0.0;
        for (row, entry) in column.iter_mut().enumerate() {
            let rise = self.values[row] - value;
            let omega = match is_free && self.room(row) > 0.0 {
                true => 1.0,
                false if rise == 0.0 => 0.0,
                false => rise / (rise + stretch * (self.normal_values[row] - normal)),
            };
            *entry *= ((omega - on_bulk) * if self.bulk.contains(&row) { 1.0 } else { 0.5 }) as f32;
        }
    }
}
