//! What one pass asks of the rows, and the sums that answer it.
//!
//! Sums carry the rows' own weights, so those of two sets of rows merge by addition.
//!
//! These structs are part of the checkpoint's format, by the names of their fields. One that version 1 did not have
//! is optional, and is not written unless it is used.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::batch::{Batch, Sample};
use crate::context::Context;
use crate::cost;
use crate::error::{Error, Result, ensure};
use crate::glm::conditioning::Screening;
use crate::glm::family::{Form, Loss};
use crate::glm::memory::{Memory, split};
use crate::glm::moments::{Inquiry, Moments};
use crate::glm::source::Source;
use crate::glm::targets::{Bulk, Targets};
use crate::linalg::vector::add_scaled;
use crate::linalg::{Basis, Hessian, Matrix, SparseRows};
use crate::objective::{Correction, Evaluation};

/// The most coordinates whose Hessian is summed entry by entry. Its triangle then takes 17 MB.
const MOST_DENSE: usize = 2048;

/// How a point turns rows into losses. A point is laid out as for [`Linear`](crate::Linear).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scoring {
    /// The loss of each row.
    pub loss: Loss,
    /// The number of features.
    pub cols: usize,
    /// With an intercept, the row whose score is the last coordinate.
    pub centre: Option<Vec<f64>>,
}

/// What one pass asks of each batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub(super) scoring: Scoring,
    pub(super) point: Vec<f64>,
    pub(super) width: f64,
    /// An earlier point and its width, from which a kink's curvature is predicted.
    pub(super) from: Option<(Vec<f64>, f64)>,
    pub(super) wants: Wants,
    /// The coordinates of the points.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) basis: Option<Basis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) bulk: Option<Bulk>,
    /// What to sum in place of the value and the gradient.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) instead: Option<Instead>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) inquiry: Option<Inquiry>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Instead {
    /// [`Source::gram`] of these columns, as the Hessian.
    Gram(Vec<usize>),
    /// [`Source::correct`] at another point, by the Hessian at the request's own: the gap as the value, and the change as the gradient.
    Correction { point: Vec<f64>, width: f64, step: Vec<f64> },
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
    /// Only where the request has a bulk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) scale: Option<f64>,
    pub(super) gradient: Vec<f64>,
    /// The lower triangle, column after column. Of a wide problem, the diagonal.
    pub(super) hessian: Vec<f64>,
    pub(super) moments: Moments,
    /// Whether some row would not gain for ever along the point.
    pub(super) is_held: bool,
    /// Whether a correction took a long stride down a tail.
    pub(super) drifts: bool,
    pub(super) census: Census,
    pub(super) sample: Sample,
}

/// What is true of the rows at any point.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Census {
    pub means: Targets,
    /// The least and the greatest target.
    pub range: Option<[f64; 2]>,
    pub entries: f64,
    /// The multiplications of a Hessian, counting those inside GEMM at their lower cost.
    pub hessian_cost: f64,
    /// The weighted sum of each feature.
    pub columns: Vec<f64>,
    /// Of the first batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screening: Option<Screening>,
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
        self.loss.form() == Form::Quadratic && !self.is_wide()
    }

    /// The weights and the intercept that `point` stands for.
    pub fn coefficients(&self, point: &[f64]) -> (Vec<f64>, f64) {
        let (weights, intercept) = split(point, self.cols, self.centre.as_deref());
        (weights.to_vec(), intercept)
    }

    /// A good centre for data that begin with these rows.
    pub fn centre_of(features: &Matrix) -> Result<Vec<f64>> {
        let targets = vec![0.0; features.rows()];
        Ok(Memory::new(features.view(), &targets, Loss::default())?.medians_of_full_columns())
    }

    pub(super) fn at(&self, point: Vec<f64>, width: f64, wants: Wants) -> Request {
        Request {
            scoring: self.clone(),
            point,
            width,
            from: None,
            wants,
            basis: None,
            bulk: None,
            instead: None,
            inquiry: None,
        }
    }

    /// Only stored entries are centred, so each row must store the columns that have a centre.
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

impl Request {
    /// The loss of each row.
    pub fn loss(&self) -> Loss {
        self.scoring.loss
    }

    /// Whether a run that has the answer knows more than a constant score: it has tried some weights, or can solve for them.
    pub fn is_telling(&self) -> bool {
        let has_weights = self.point.iter().rev().skip(1).any(|&weight| weight != 0.0);
        self.instead.is_none() && (has_weights || (self.wants.hessian && self.scoring.is_quadratic()))
    }

    /// `batch`, as this request sees it.
    pub(super) fn rows<'a>(&self, batch: &'a Batch) -> Result<Memory<'a>> {
        let (found, wanted) = (batch.features.cols(), self.scoring.cols);
        ensure!(found == wanted, "there are {found} features, but earlier rows had {wanted}");
        let mut rows = Memory::new(self.scoring.padded(batch.features.view()), &batch.targets, self.loss())?;
        batch.weights.iter().try_for_each(|weights| rows.set_weights(weights))?;
        batch.offsets.iter().try_for_each(|offsets| rows.set_offsets(Cow::Borrowed(offsets)))?;
        rows.set_centre(self.scoring.centre.clone());
        rows.rebase(self.basis.as_ref());
        rows.bulk = self.bulk;
        rows.inquire(self.inquiry.clone());
        Ok(rows)
    }

    /// Adds the answer of `batch` to `sums`.
    pub fn add(&self, batch: &Batch, sums: &mut Sums, context: &mut Context) -> Result<()> {
        let (mut rows, stopped) = (self.rows(batch)?, |_| Error::Invalid("the pass was stopped".into()));
        let mut part = Sums {
            rows: rows.weighted().count(),
            weight: 1.0,
            gradient: vec![0.0; self.point.len()],
            ..Sums::default()
        };
        match &self.instead {
            Some(Instead::Gram(columns)) => {
                part.hessian = packed(&rows.gram(&Basis::default(), columns, context).map_err(stopped)?)
            }
            Some(Instead::Correction { point, width, step }) => {
                self.evaluate(&mut rows, &mut vec![0.0; step.len()], context);
                rows.weigh_terms(None, context);
                rows.pass(point, *width, None, &context.threads);
                Correction { gap: part.value, is_on_tail: part.drifts } =
                    rows.correct(step, &mut part.gradient, context).map_err(stopped)?;
            }
            None => {
                let Evaluation { value, smoothed, slack, spread, scale } =
                    self.evaluate(&mut rows, &mut part.gradient, context);
                let is_held = !rows.all_escape(&self.point);
                part =
                    Sums { value, smoothed, slack, spread, scale: self.bulk.map(|_| scale), is_held, ..part };
                if self.wants.hessian {
                    part.hessian =
                        match rows.hessian(!self.scoring.is_wide(), None, context).map_err(stopped)? {
                            Hessian::Dense(lower) => packed(&lower),
                            root => root.diagonal(),
                        };
                }
                if self.wants.moments {
                    part.moments = rows.moments();
                }
                if self.wants.census {
                    part.census = Census::of(&rows, &batch.targets);
                    let unpenalised = vec![0.0; self.point.len()];
                    part.census.screening =
                        sums.census.screening.is_none().then(|| rows.screen(&unpenalised, context).clone());
                }
                if self.wants.sample > 0.0 {
                    part.sample = Sample::of(batch, self.wants.sample, sums.sample.rows());
                }
            }
        }
        sums.add(batch.weight(), part);
        Ok(())
    }

    /// Evaluates `rows` at the point, ready for their Hessian. With no memory of each row, the
    /// prediction of its kink is made anew from the earlier point, where it is taken to have come true.
    pub(super) fn evaluate(
        &self,
        rows: &mut Memory,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Evaluation {
        if let Some((from, width)) = self.from.as_ref().filter(|_| self.wants.hessian) {
            rows.pass(from, *width, None, &context.threads);
            (0..2).for_each(|_| rows.weigh_terms(None, context));
        }
        rows.pass(&self.point, self.width, Some(gradient), &context.threads)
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
        self.scale = other.scale.map(|scale| self.scale.unwrap_or(0.0) + factor * scale);
        accumulate(&mut self.gradient, factor, &other.gradient);
        accumulate(&mut self.hessian, factor, &other.hessian);
        self.moments.add(factor, &other.moments);
        self.is_held |= other.is_held;
        self.drifts |= other.drifts;
        self.sample.append(other.sample);

        let (census, part) = (&mut self.census, other.census);
        census.means = census.means.mix(part.means, factor * other.weight / self.weight);
        census.range = widest(census.range.into_iter().chain(part.range));
        census.entries += part.entries;
        census.hessian_cost += part.hessian_cost;
        accumulate(&mut census.columns, factor, &part.columns);
        census.screening = census.screening.take().or(part.screening);
    }
}

impl Census {
    fn of(rows: &Memory, targets: &[f64]) -> Self {
        let (features, columns, products) = (rows.features(), rows.means(), rows.hessian_products());
        Self {
            means: rows.targets(),
            range: widest(rows.weighted().map(|row| [targets[row]; 2])),
            entries: (features.stored() + rows.rows()) as f64,
            hessian_cost: if features.is_sparse() { products } else { cost::BLOCKED * products },
            columns,
            screening: None,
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

fn packed(lower: &faer::Mat<f64>) -> Vec<f64> {
    (0..lower.ncols()).flat_map(|col| &lower.col_as_slice(col)[col..]).copied().collect()
}

/// The columns of a packed lower triangle, each from its diagonal entry down.
pub(super) fn columns(mut triangle: &[f64], dim: usize) -> impl Iterator<Item = (usize, &[f64])> {
    (0..dim).map_while(move |col| Some((col, triangle.split_off(..dim - col)?)))
}
