//! The mean loss of linear scores: `sum_i weight_i loss(<x_i, w> + b + offset_i, y_i) + l2 |w|^2 / 2`,
//! and with a penalty matrix also `|P w|^2 / 2`.
//!
//! With an intercept, a point is `(w, b + <centre, w>)`: the last coordinate is the score of a
//! typical row. That leaves `w` and its constraints alone, and keeps a column such as a date,
//! whose mean dwarfs its spread, from making the Hessian singular.

mod curvature;
mod means;
mod pass;
mod sample;
mod smoothness;
pub(crate) mod streamed;

use std::borrow::Cow;

use self::means::Means;
use self::sample::Sample;
pub use self::smoothness::{Penalty, Smoothness};
use super::{Curved, Evaluation, Objective, Survey};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::glm::family::{Loss, Prediction};
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Direction, Hessian, Matrix, Row};

/// The weighted mean of a [`Loss`] over linear scores, plus quadratic penalties.
pub struct Linear<'a> {
    features: Matrix<'a>,
    targets: &'a [f64],
    loss: Loss,
    /// They sum to one. `None` if they are all equal.
    weights: Option<Vec<f64>>,
    offsets: Option<Cow<'a, [f64]>>,
    l2: f64,
    penalty: Option<Matrix<'a>>,
    /// `Some` if there is an intercept. It is zero in every column that some row leaves out.
    centre: Option<Vec<f64>>,

    /// The scores and the smoothing width of the last evaluation.
    scores: Vec<f64>,
    width: f64,
    predictions: Vec<Prediction>,
    sample: Sample,
    gradient: Vec<f64>,
    rows_read: usize,
}

impl<'a> Linear<'a> {
    /// The mean `loss` of `features * w` against `targets`, with no intercept and no penalty.
    pub fn new(features: Matrix<'a>, targets: &'a [f64], loss: Loss) -> Result<Self> {
        loss.validate()?;
        ensure!(features.rows() > 0, "the data have no rows");
        ensure!(
            features.rows() <= u32::MAX as usize,
            "{} rows are too many: the limit is 2^32 - 1",
            features.rows()
        );
        let linear = Self {
            features,
            targets,
            loss,
            weights: None,
            offsets: None,
            l2: 0.0,
            penalty: None,
            centre: None,
            scores: Vec::new(),
            width: 0.0,
            predictions: Vec::new(),
            sample: Sample::default(),
            gradient: Vec::new(),
            rows_read: 0,
        };
        linear.check_column(targets, "targets", |target| loss.check(target))?;
        Ok(linear)
    }

    /// Weights the rows. Only the ratios of the weights matter.
    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        self.check_column(weights, "weights", |weight| match weight {
            0.0..f64::INFINITY => Ok(()),
            _ => Err(format!("a weight must be finite and not negative, not {weight}")),
        })?;
        let largest = weights.iter().copied().fold(0.0, f64::max);
        ensure!(largest > 0.0, "every row has weight zero");
        let total: f64 = weights.iter().map(|weight| weight / largest).sum();
        self.weights = Some(weights.iter().map(|weight| weight / largest / total).collect());
        Ok(if self.centre.is_some() { self.with_intercept() } else { self })
    }

    /// Adds a fixed part to each row's score.
    pub fn with_offsets(mut self, offsets: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let offsets = offsets.into();
        self.check_column(&offsets, "offsets", |offset| match offset.is_finite() {
            true => Ok(()),
            false => Err(format!("an offset must be finite, not {offset}")),
        })?;
        self.offsets = Some(offsets);
        Ok(self)
    }

    /// Adds the penalty `l2 |w|^2 / 2`.
    pub fn with_l2(mut self, l2: f64) -> Result<Self> {
        ensure!(l2 >= 0.0 && l2.is_finite(), "l2 must be finite and not negative, not {l2}");
        self.l2 = l2;
        Ok(self)
    }

    /// Adds the penalty `|rows * w|^2 / 2`, such as the roughness of a curve, in place of any earlier one.
    pub fn with_penalty(mut self, rows: Matrix<'a>) -> Result<Self> {
        let (found, wanted) = (rows.cols(), self.features.cols());
        ensure!(found == wanted, "there are {wanted} features, but the penalty has {found} columns");
        self.penalty = Some(rows);
        Ok(self)
    }

    /// Adds an intercept, which is not penalised. It takes one more coordinate, the last, which the
    /// set must leave free. Read it with [`coefficients`](Self::coefficients).
    pub fn with_intercept(mut self) -> Self {
        self.centre = Some(self.medians_of_full_columns());
        self
    }

    /// The weights and the intercept that `point` stands for.
    pub fn coefficients(&self, point: &[f64]) -> (Vec<f64>, f64) {
        let (weights, intercept) = self.split(point);
        (weights.to_vec(), intercept)
    }

    fn split<'p>(&self, point: &'p [f64]) -> (&'p [f64], f64) {
        split(point, self.features.cols(), self.centre.as_deref())
    }

    fn check_column(
        &self,
        values: &[f64],
        what: &str,
        check: impl Fn(f64) -> Result<(), String>,
    ) -> Result<()> {
        ensure!(values.len() == self.rows(), "there are {} rows but {} {what}", self.rows(), values.len());
        values
            .iter()
            .enumerate()
            .try_for_each(|(row, &value)| check(value).map_err(|cause| Error::Row { row, cause }))
    }

    fn rows(&self) -> usize {
        self.features.rows()
    }

    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0 / self.rows() as f64, |weights| weights[row])
    }

    #[inline]
    fn offset(&self, row: usize) -> f64 {
        self.offsets.as_ref().map_or(0.0, |offsets| offsets[row])
    }

    fn penalty_rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.penalty.iter().flat_map(|rows| (0..rows.rows()).map(|row| rows.row(row)))
    }

    /// Both penalties at these `weights`.
    fn penalties(&self, weights: &[f64]) -> f64 {
        let ridge = if self.l2 > 0.0 { self.l2 * dot(weights, weights) } else { 0.0 };
        0.5 * self.penalty_rows().fold(ridge, |sum, row| sum + row.dot(weights).powi(2))
    }

    /// Subtracting these keeps a sparse matrix sparse. Unlike a mean, a median centres a constant column
    /// to zero exactly, and one far-out row cannot move it.
    fn medians_of_full_columns(&self) -> Vec<f64> {
        const MOST_ROWS: usize = 63;
        let rows =
            || (0..self.rows()).filter(|&row| self.weight(row) > 0.0).map(|row| self.features.row(row));
        let place = |row: &Row, col: usize| {
            row.indices.map_or(Ok(col), |indices| indices.binary_search(&(col as u32))).ok()
        };
        let mut full: Vec<usize> = rows().take(1).flat_map(Row::entries).map(|entry| entry.0).collect();
        for row in rows().take_while(|row| row.indices.is_some()) {
            full.retain(|&col| place(&row, col).is_some());
            if full.is_empty() {
                break;
            }
        }
        let sample: Vec<Row> = rows().step_by(rows().count().div_ceil(MOST_ROWS)).collect();
        let mut centre = vec![0.0; self.features.cols()];
        for col in full {
            let mut values: Vec<f64> =
                sample.iter().filter_map(|row| Some(row.values[place(row, col)?])).collect();
            centre[col] = *values.select_nth_unstable_by((sample.len() - 1) / 2, f64::total_cmp).1;
        }
        centre
    }

    /// Turns `sum slope_i x_i` and `sum slope_i` into the gradient at a point with these `weights`.
    fn finish_gradient(&self, weights: &[f64], total_slope: f64, gradient: &mut [f64]) {
        let (of_weights, rest) = gradient.split_at_mut(weights.len());
        add_scaled(of_weights, self.l2, weights);
        self.penalty_rows().for_each(|row| row.add_to(row.dot(weights), of_weights));
        if let Some(centre) = &self.centre {
            add_scaled(of_weights, -total_slope, centre);
            rest[0] = total_slope;
        }
    }

    /// `direction` on the coordinates that no penalty holds. Only those can run away.
    fn unheld(&self, direction: &[f64]) -> Vec<f64> {
        let mut direction = direction.to_vec();
        if self.l2 > 0.0 {
            direction[..self.features.cols()].fill(0.0);
        }
        let held = self.penalty_rows().flat_map(Row::entries).filter(|entry| entry.1 != 0.0);
        held.for_each(|(col, _)| direction[col] = 0.0);
        direction
    }
}

/// The weights and the intercept of a point.
fn split<'p>(point: &'p [f64], cols: usize, centre: Option<&[f64]>) -> (&'p [f64], f64) {
    let (weights, rest) = point.split_at(cols);
    (weights, centre.map_or(0.0, |centre| rest[0] - dot(centre, weights)))
}

impl Objective for Linear<'_> {
    fn dim(&self) -> usize {
        self.features.cols() + usize::from(self.centre.is_some())
    }

    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>> {
        let mut gradient = std::mem::take(&mut self.gradient);
        gradient.clear();
        gradient.resize(self.dim(), 0.0);
        if batch >= self.rows() {
            // The exact gradient is cheaper, and the best of unbiased estimates.
            self.pass(point, 0.0, Some(&mut gradient), &context.threads);
            self.gradient = gradient;
            return Ok(Direction::Dense(&self.gradient));
        }
        let (weights, intercept) = self.split(point);
        let mut total_slope = 0.0;
        for _ in 0..batch {
            let row = self.sample.draw(self.weights.as_deref(), self.features.rows(), context);
            let features = self.features.row(row);
            let score = features.dot(weights) + intercept + self.offset(row);
            let slope = self.loss.at(score, self.targets[row], 0.0).slope / batch as f64;
            features.add_to(slope, &mut gradient);
            total_slope += slope;
        }
        self.finish_gradient(weights, total_slope, &mut gradient);
        self.rows_read += batch;
        self.gradient = gradient;
        Ok(Direction::Dense(&self.gradient))
    }

    fn value(&mut self, point: &[f64], context: &mut Context) -> Result<Option<f64>> {
        Ok(Some(self.pass(point, 0.0, None, &context.threads).value))
    }

    fn strong_convexity(&self) -> f64 {
        if self.centre.is_some() { 0.0 } else { self.l2 }
    }

    fn start(&self) -> Vec<f64> {
        let mut point = vec![0.0; self.features.cols()];
        point.extend(self.centre.as_ref().map(|_| Means::of(self).typical_score(self.loss)));
        point
    }

    fn passes(&self) -> f64 {
        self.rows_read as f64 / self.rows() as f64
    }

    fn exact_batch(&self) -> Option<usize> {
        Some(self.rows())
    }

    fn has_kinks(&self) -> bool {
        self.loss.kink().is_some()
    }

    fn falls_for_ever(&mut self, direction: &[f64]) -> bool {
        self.escapes(direction)
    }

    fn structure(&mut self) -> crate::objective::Structure<'_> {
        crate::objective::Structure::Curved(self)
    }
}

impl Curved for Linear<'_> {
    fn survey(&mut self, context: &Context) -> Survey {
        self.predictions.clear();
        self.sample = Sample::default();
        let rows = (0..self.rows()).map(|row| self.features.row(row)).chain(self.penalty_rows());
        let lengths = rows.map(|row| (row.values.len() + 1) as f64);
        let of_penalty = self.penalty.as_ref().map_or(0, Matrix::stored);
        Survey {
            rows: self.rows(),
            entries: (self.features.stored() + self.rows() + of_penalty) as f64,
            hessian_products: lengths.map(|length| length * length / 2.0).sum(),
            is_sparse: self.features.is_sparse(),
            is_quadratic: self.loss == Loss::Squared,
            is_kinked: self.loss.kink().is_some(),
            value_at_zero: self
                .value_at_zero(&context.threads)
                .min(Means::largest_sane_value(|| Means::of(self), self.loss)),
            floor: 0.0,
        }
    }

    fn evaluate(&mut self, point: &[f64], width: f64, gradient: &mut [f64], context: &Context) -> Evaluation {
        self.pass(point, width, Some(gradient), &context.threads)
    }

    fn hessian(&mut self, dense: bool, rows: Option<usize>, context: &mut Context) -> Hessian {
        let terms = self.hessian_terms(rows, context);
        self.rows_read += terms.len();
        if dense { self.gram(&terms, &context.threads) } else { self.root(&terms, &context.threads) }
    }

    fn possible_fall(&self, residual: &[f64]) -> f64 {
        let (of_weights, rest) = residual.split_at(self.features.cols());
        if self.l2 == 0.0 || rest.iter().any(|&of_intercept| of_intercept != 0.0) {
            return f64::INFINITY;
        }
        dot(of_weights, of_weights) / (2.0 * self.l2)
    }

    fn drifts(&self, step: &[f64]) -> bool {
        // Newton's step on an exponential tail moves the score by one, however small the loss.
        let (weights, intercept) = self.split(step);
        let is_running = |row: usize| {
            let change = self.features.row(row).dot(weights) + intercept;
            self.weight(row) > 0.0 && self.loss.escape(self.targets[row]) * change > 0.5
        };
        self.loss.kink().is_none() && self.loss != Loss::Squared && (0..self.rows()).any(is_running)
    }

    fn escapes(&mut self, direction: &[f64]) -> bool {
        let direction = self.unheld(direction);
        let (weights, intercept) = self.split(&direction);
        let change = |row| self.features.row(row).dot(weights) + intercept;
        (0..self.rows())
            .all(|row| self.weight(row) == 0.0 || self.loss.escape(self.targets[row]) * change(row) > 0.0)
    }
}
