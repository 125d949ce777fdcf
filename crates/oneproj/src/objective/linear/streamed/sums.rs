//! What one pass asks of the rows, and the sums that answer it.
//!
//! Sums carry the rows' own weights, so those of two sets of rows merge by addition.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::sketch::Sample;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::glm::family::Loss;
use crate::linalg::vector::{add_scaled, difference};
use crate::linalg::{Hessian, Matrix, SparseRows};
use crate::objective::linear::means::Means;
use crate::objective::linear::smoothness::{Moments, Searched};
use crate::objective::linear::{Linear, split};
use crate::objective::{Curved, Evaluation, Objective};

/// The most coordinates whose Hessian is summed entry by entry. Its triangle then takes 17 MB.
const MOST_DENSE: usize = 2048;

/// How a point turns rows into losses. A point is laid out as for [`Linear`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scoring {
    /// The loss of each row.
    pub loss: Loss,
    /// The number of features.
    pub cols: usize,
    /// With an intercept, the row whose score is the last coordinate.
    pub centre: Option<Vec<f64>>,
}

/// Some rows, in memory.
pub struct Batch<'a> {
    /// One row an example.
    pub features: Matrix<'a>,
    /// One for each row.
    pub targets: Cow<'a, [f64]>,
    /// On one scale in all batches. At least one is positive.
    pub weights: Option<Cow<'a, [f64]>>,
    /// The fixed part of each score.
    pub offsets: Option<Cow<'a, [f64]>>,
}

/// The question of one pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub(super) scoring: Scoring,
    pub(super) point: Vec<f64>,
    pub(super) width: f64,
    /// An earlier point and its width: what a kink's curvature is predicted from, or a step is measured from.
    pub(super) from: Option<(Vec<f64>, f64)>,
    pub(super) wants: Wants,
}

/// What a pass sums beside the value and the gradient.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Wants {
    pub hessian: bool,
    pub moments: bool,
    pub census: bool,
    /// The chance with which each row is sampled.
    pub sample: f64,
}

/// The answer to a [`Request`]. A part that was not asked for is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    pub(super) rows: usize,
    pub(super) weight: f64,
    pub(super) value: f64,
    pub(super) smoothed: f64,
    pub(super) slack: f64,
    pub(super) spread: f64,
    pub(super) gradient: Vec<f64>,
    /// The lower triangle, column after column. Of a wide problem, the diagonal.
    pub(super) hessian: Vec<f64>,
    pub(super) moments: Moments,
    /// Whether some row would not gain for ever along the point.
    pub(super) is_held: bool,
    /// Whether the step to the point took a long stride down a tail.
    pub(super) drifts: bool,
    pub(super) census: Census,
    pub(super) sample: Sample,
}

/// What is true of the rows at any point.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Census {
    pub means: Means,
    /// The least and the greatest target.
    pub range: Option<[f64; 2]>,
    pub entries: f64,
    /// The multiplications of a Hessian, counting those inside GEMM at their lower cost.
    pub hessian_cost: f64,
    /// The weighted sum of each feature.
    pub columns: Vec<f64>,
}

impl Scoring {
    /// The length of a point.
    pub fn dim(&self) -> usize {
        self.cols + usize::from(self.centre.is_some())
    }

    /// Whether the Hessian is too large to be summed whole.
    pub fn is_wide(&self) -> bool {
        self.dim() > MOST_DENSE
    }

    /// Whether the sums at one point give the loss at every other.
    pub fn is_quadratic(&self) -> bool {
        self.loss == Loss::Squared && !self.is_wide()
    }

    /// The weights and the intercept that `point` stands for.
    pub fn coefficients(&self, point: &[f64]) -> (Vec<f64>, f64) {
        let (weights, intercept) = split(point, self.cols, self.centre.as_deref());
        (weights.to_vec(), intercept)
    }

    /// A good centre for data that begin with these rows.
    pub fn centre_of(features: &Matrix) -> Result<Vec<f64>> {
        let targets = vec![0.0; features.rows()];
        Ok(Linear::new(features.view(), &targets, Loss::Squared)?.medians_of_full_columns())
    }

    pub(super) fn at(&self, point: Vec<f64>, width: f64, wants: Wants) -> Request {
        Request { scoring: self.clone(), point, width, from: None, wants }
    }

    /// The mean loss of `batch`.
    pub(super) fn over<'a>(&self, batch: &'a Batch) -> Result<Linear<'a>> {
        let (found, wanted) = (batch.features.cols(), self.cols);
        ensure!(found == wanted, "there are {found} features, but earlier rows had {wanted}");
        let mut rows = Linear::new(self.padded(batch.features.view()), &batch.targets, self.loss)?;
        if let Some(weights) = &batch.weights {
            rows = rows.with_weights(weights)?;
        }
        if let Some(offsets) = &batch.offsets {
            rows = rows.with_offsets(&**offsets)?;
        }
        Ok(Linear { centre: self.centre.clone(), ..rows })
    }

    /// [`Linear`] centres stored entries only, so each row must store the columns that have a centre.
    fn padded<'a>(&self, features: Matrix<'a>) -> Matrix<'a> {
        let centre = self.centre.iter().filter(|_| features.is_sparse()).flatten().enumerate();
        let zeros: Vec<_> = centre.filter(|entry| *entry.1 != 0.0).map(|entry| (entry.0, 0.0)).collect();
        if zeros.is_empty() {
            return features;
        }
        let (mut rows, mut entries) =
            (SparseRows::with_capacity(features.rows(), features.stored()), Vec::new());
        for row in 0..features.rows() {
            entries.extend(features.row(row).entries().chain(zeros.iter().copied()));
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by_key(|entry| entry.0);
            rows.push_row(entries.drain(..));
        }
        rows.finish(self.cols)
    }
}

impl Batch<'_> {
    pub(super) fn weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.targets.len() as f64, |weights| weights.iter().sum())
    }
}

impl Request {
    /// The loss of each row.
    pub fn loss(&self) -> Loss {
        self.scoring.loss
    }

    /// Adds the answer of `batch` to `sums`.
    pub fn add(&self, batch: &Batch, sums: &mut Sums, context: &mut Context) -> Result<()> {
        let (mut rows, weight) = (self.scoring.over(batch)?, batch.weight());
        let mut gradient = vec![0.0; rows.dim()];
        let Evaluation { value, smoothed, slack, spread } = self.evaluate(&mut rows, &mut gradient, context);
        let mut part = Sums { weight: 1.0, value, smoothed, slack, spread, gradient, ..Sums::default() };
        let weighted = |weights: &Cow<[f64]>| weights.iter().filter(|&&weight| weight > 0.0).count();
        part.rows = batch.weights.as_ref().map_or(batch.targets.len(), weighted);
        if self.wants.hessian {
            part.hessian = match rows.hessian(!self.scoring.is_wide(), None, context) {
                Hessian::Dense(lower) => {
                    (0..lower.ncols()).map(|col| &lower.col_as_slice(col)[col..]).collect::<Vec<_>>().concat()
                }
                root => root.diagonal(),
            };
        }
        if self.wants.moments {
            part.moments = rows.moments();
        }
        if self.wants.census {
            part.census = Census::of(&rows);
        }
        if self.wants.sample > 0.0 {
            part.sample = Sample::of(batch, self.wants.sample, sums.sample.rows());
        }
        part.is_held = !rows.escapes(&self.point);
        part.drifts = self.from.as_ref().is_some_and(|from| rows.drifts(&difference(&self.point, &from.0)));
        sums.add(weight, part);
        Ok(())
    }

    /// Evaluates `rows` at the point, ready for their Hessian. With no memory of each row, the
    /// prediction of its kink is made anew from the earlier point, where it is taken to have come true.
    pub(super) fn evaluate(
        &self,
        rows: &mut Linear,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Evaluation {
        let is_predicted = self.wants.hessian && self.scoring.loss.kink().is_some();
        if let Some((from, width)) = self.from.as_ref().filter(|_| is_predicted) {
            rows.pass(from, *width, None, &context.threads);
            (0..2).for_each(|_| drop(rows.hessian_terms(None, context)));
        }
        rows.evaluate(&self.point, self.width, gradient, context)
    }
}

impl Sums {
    /// The rows that have any weight.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the answer of other rows to the same request.
    pub fn merge(&mut self, other: Self) {
        self.add(1.0, other);
    }

    /// Adds the sums of `other` rows, with their weights multiplied by `factor`.
    fn add(&mut self, factor: f64, other: Self) {
        if other.weight == 0.0 {
            return;
        }
        self.rows += other.rows;
        self.weight += factor * other.weight;
        self.value += factor * other.value;
        self.smoothed += factor * other.smoothed;
        self.slack += factor * other.slack;
        self.spread += factor * other.spread;
        accumulate(&mut self.gradient, factor, &other.gradient);
        accumulate(&mut self.hessian, factor, &other.hessian);
        self.moments = self.moments.plus(factor, other.moments);
        self.is_held |= other.is_held;
        self.drifts |= other.drifts;
        self.sample.append(other.sample);

        let (census, part) = (&mut self.census, other.census);
        census.means = census.means.mix(part.means, factor * other.weight / self.weight);
        census.range = widest(census.range.into_iter().chain(part.range));
        census.entries += part.entries;
        census.hessian_cost += part.hessian_cost;
        accumulate(&mut census.columns, factor, &part.columns);
    }
}

impl Census {
    fn of(rows: &Linear) -> Self {
        /// How much faster GEMM multiplies than a loop over a sparse row.
        const BLOCKED: f64 = 0.1;
        let weighted = || (0..rows.rows()).filter(|&row| rows.weight(row) > 0.0);
        let (mut columns, mut products) = (vec![0.0; rows.features.cols()], 0.0);
        for row in weighted() {
            rows.features.row(row).add_to(rows.weight(row), &mut columns);
            products += ((rows.features.row(row).values.len() + 1) as f64).powi(2) / 2.0;
        }
        Self {
            means: Means::of(rows),
            range: widest(weighted().map(|row| [rows.targets[row]; 2])),
            entries: (rows.features.stored() + rows.rows()) as f64,
            hessian_cost: if rows.features.is_sparse() { products } else { BLOCKED * products },
            columns,
        }
    }

    /// Whether all rows have the same target.
    pub fn is_uniform(&self) -> bool {
        self.range.is_none_or(|[least, most]| least == most)
    }
}

fn widest(ranges: impl Iterator<Item = [f64; 2]>) -> Option<[f64; 2]> {
    ranges.reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])
}

fn accumulate(sum: &mut Vec<f64>, factor: f64, term: &[f64]) {
    sum.resize(sum.len().max(term.len()), 0.0);
    add_scaled(&mut sum[..term.len()], factor, term);
}

/// The columns of a packed lower triangle, each from its diagonal entry down.
pub(super) fn columns(mut triangle: &[f64], dim: usize) -> impl Iterator<Item = (usize, &[f64])> {
    (0..dim).map_while(move |col| Some((col, triangle.split_off(..dim - col)?)))
}
