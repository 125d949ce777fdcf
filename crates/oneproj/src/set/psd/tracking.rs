//! The projection, from the smaller side of the spectrum alone.
//!
//! A projection shifts the eigenvalues alike and clips them. Most of them, the *bulk*, end at the floor, at the
//! ceiling or between the two, and on those the projection is `a Z + b I`. The rest differ from that by a matrix
//! of low rank, which the [`Tracker`](crate::linalg::tracker::Tracker) follows.
//!
//! Where the bulk is at the floor, an estimate `X` whose eigenvectors have converged is the exact projection if
//! nothing was missed, which is so if `X - Z - shift I` is PSD. A Cholesky factor proves that.

use faer::{Mat, MatMut, MatRef};

use super::search::clears;
use super::square::{add_gram, symmetrise};
use super::{Psd, Spectrum};
use crate::context::Context;
use crate::linalg::Matrix;
use crate::linalg::blocks::{self, add_product, product};
use crate::linalg::tracker::{Demand, Ends, Part};

/// The share of a first point's eigenvalues that may lie outside the bulk, where not all need be found.
/// Early steps have far more than the last.
const HOPEFUL: f64 = 0.4;

#[derive(Clone, Copy, PartialEq)]
pub enum Bulk {
    Floor,
    Between,
    Ceiling,
}

impl Spectrum {
    /// The bulk of these `projected` values, and how many lie below and above it.
    pub fn bulk(&self, projected: &[f64]) -> (Bulk, Ends) {
        let low = projected.partition_point(|&value| value <= self.floor);
        let high = projected.len() - projected.partition_point(|&value| value < self.ceiling).max(low);
        match projected.len() - low - high {
            between if low > between.max(high) => (Bulk::Floor, [None, Some(between + high)]),
            between if high > between => (Bulk::Ceiling, [Some(low + between), None]),
            _ => (Bulk::Between, [Some(low), self.ceiling.is_finite().then_some(high)]),
        }
    }

    /// For a matrix of this `side` and `trace`, with these `values` outside the bulk: `b`, and what each of them
    /// gains beyond `a Z + b I`. `None` if the bulk cannot be where it is thought to be.
    fn split(&self, bulk: Bulk, values: &[f64], side: usize, trace: f64) -> Option<(f64, Vec<f64>)> {
        let (mut projected, rest) = (values.to_vec(), (side - values.len()) as f64);
        if bulk == Bulk::Between {
            // The sum sees only the bulk's mean.
            let mean = (trace - values.iter().sum::<f64>()) / rest;
            projected.resize(side, mean);
            let shift = self.shift(&projected);
            let gains = values.iter().map(|value| self.clip(value + shift) - (value + shift));
            return (self.clip(mean + shift) == mean + shift).then(|| (shift, gains.collect()));
        }
        let level = if bulk == Bulk::Floor { self.floor } else { self.ceiling };
        let (least_sum, most_sum) = (self.least_sum - rest * level, self.most_sum - rest * level);
        let left = Some(Self { least_sum, most_sum, ..*self }).filter(|left| !left.is_empty(values.len()))?;
        left.project(&mut projected);
        Some((level, projected.iter().map(|value| value - level).collect()))
    }
}

impl Psd {
    /// `None` if neither side is small. The point then keeps its symmetric part.
    pub(super) fn follow(&mut self, point: &mut [f64], is_noisy: bool, context: &mut Context) -> Option<()> {
        let (side, spectrum, trace) = (self.side, self.spectrum, self.trace(point));
        keep_symmetric_part(point, side, context);
        let matrix = MatRef::from_column_major_slice(point, side, side);
        let multiply = |block: MatRef<f64>, context: &Context| product(matrix, block, &context.threads);
        if self.tracker.is_new() {
            let sketch = self.tracker.sketch(&multiply, context).filter(|_| !spectrum.is_empty(side));
            let bulk = sketch.map(|mut values| {
                spectrum.project(&mut values);
                spectrum.bulk(&values)
            });
            let is_hopeful =
                |ends: Ends| ends.iter().flatten().sum::<usize>() as f64 <= HOPEFUL * side as f64;
            match bulk {
                Some((Bulk::Between, ends)) if !is_noisy => self.tracker.resume(ends, None),
                Some((_, ends)) if is_hopeful(ends) => self.tracker.guess(ends.map(|count| count.is_some())),
                _ => self.tracker.give_up(),
            }
            self.bulk = bulk.map_or(self.bulk, |(bulk, _)| bulk);
        }
        let (bulk, offset) = (self.bulk, std::cell::Cell::new(0.0));
        let weigh = |values: &[f64]| {
            let (shift, gains) = spectrum.split(bulk, values, side, trace)?;
            offset.set(shift);
            Some(gains)
        };
        let part =
            self.tracker.follow(&multiply, &weigh, Demand::new(is_noisy, bulk != Bulk::Between), context)?;
        let Part { vectors, weights, .. } = part;
        let weighted = Mat::from_fn(side, weights.len(), |row, col| weights[col] * vectors[(row, col)]);
        let sum = MatMut::from_column_major_slice_mut(point, side, side);
        if bulk == Bulk::Between {
            add_product(sum, weighted.as_ref(), vectors.as_ref(), &context.threads);
        } else {
            blocks::multiply(sum, weighted.as_ref(), vectors.transpose(), &context.threads);
        }
        point.iter_mut().step_by(side + 1).for_each(|entry| *entry += offset.get());
        Some(())
    }

    /// The exact projection of a symmetric point near the last one tracked, if that can be had without a decomposition.
    pub(super) fn project_tracked(&mut self, point: &mut [f64], context: &mut Context) -> Option<()> {
        let (side, spectrum, trace) = (self.side, self.spectrum, self.trace(point));
        (self.bulk == Bulk::Floor && spectrum.ceiling.is_infinite()).then_some(())?;
        let matrix = MatRef::from_column_major_slice(point, side, side);
        let multiply = |block: MatRef<f64>, context: &Context| product(matrix, block, &context.threads);
        let weigh = |values: &[f64]| Some(spectrum.split(Bulk::Floor, values, side, trace)?.1);
        let Part { values, weights, vectors } =
            self.tracker.follow(&multiply, &weigh, Demand::Exact, context)?;
        // The eigenvalues up to this one end at the floor.
        let threshold = values.first()? - weights.first()?;
        let longest_first =
            (0..weights.len()).rev().map(|col| (vectors.col_as_slice(col), weights[col].sqrt()));
        let rows: Vec<_> =
            longest_first.flat_map(|(vector, root)| vector.iter().map(move |entry| root * entry)).collect();
        let factor = MatRef::from_column_major_slice(&rows, side, weights.len());

        let mut excess = matrix.to_owned();
        add_product(excess.as_mut(), (-factor).as_ref(), factor, &context.threads);
        clears(excess.as_ref(), -1.0, threshold, context).then_some(())?;
        point.fill(0.0);
        point.iter_mut().step_by(side + 1).for_each(|entry| *entry = spectrum.floor);
        add_gram(point, 1.0, factor, &context.threads);
        self.factor = Some(Matrix::dense_unchecked(side, rows));
        Some(())
    }
}

/// Leaves a point alone if a random vector has the same image under it and its transpose, but for rounding. To compare
/// the entries themselves, one against the grain of memory, takes several times as long.
pub fn keep_symmetric_part(point: &mut [f64], side: usize, context: &mut Context) {
    let matrix = MatRef::from_column_major_slice(point, side, side);
    let probe = Mat::from_fn(matrix.nrows(), 1, |_, _| context.uniform() - 0.5);
    let [one, other] =
        [matrix, matrix.transpose()].map(|matrix| product(matrix, probe.as_ref(), &context.threads));
    if (&one - other).norm_l2() > f64::EPSILON * (side as f64).sqrt() * one.norm_l2() {
        symmetrise(point, side);
    }
}
