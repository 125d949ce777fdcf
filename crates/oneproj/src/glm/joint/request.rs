//! What one pass asks of rows of several classes, and the sums that answer it.
//!
//! Sums carry the rows' own weights, so those of two sets of rows merge by addition. Checkpoints hold these structs by
//! the names of their fields.

use std::ops::Range;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::rows::Rows;
use super::softmax::{Softmax, bend, confine, normalise, pairs};
use crate::context::{Context, Stopped};
use crate::error::{Error, Result};
use crate::glm::stream::{Batch, Sample};
use crate::linalg::blocks::{add_multiple, add_product, gram};
use crate::linalg::vector::{add_scaled, scale, vectorised};
use crate::linalg::{Basis, Threads};

/// What one pass asks of each batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub(super) softmax: Softmax,
    pub(super) centre: Option<Vec<f64>>,
    pub(super) basis: Option<Basis>,
    pub(super) point: Vec<f64>,
    pub(super) wanted: Wanted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Wanted {
    /// The loss, and its gradient as the vector.
    Gradient,
    /// The Hessian, as the table. For each entry of a lower triangle over the columns, row after row, that holds the
    /// sum of `x_a x_b p_j p_k` for each pair of classes.
    Hessian,
    /// Its diagonal, as the vector.
    Diagonal,
    /// A move of the dual point along `step`, by the Hessian at `anchor`: its gap as the value, and its change of the
    /// gradient as the vector. The table is that of a column of ones.
    Correction { anchor: Vec<f64>, step: Vec<f64> },
    /// Each row with this chance.
    Sample(f64),
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    rows: usize,
    pub(super) weight: f64,
    pub(super) value: f64,
    pub(super) vector: Vec<f64>,
    pub(super) table: Vec<f64>,
    /// Whether the point fails to put some row's own class strictly first.
    pub(super) is_held: bool,
    /// Whether a correction took a long stride down a tail.
    pub(super) is_on_tail: bool,
    pub(super) sample: Sample,
}

impl Sums {
    /// The rows that have any weight.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the answer of other rows to the same request.
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.value += other.value;
        for (sum, other) in [(&mut self.vector, other.vector), (&mut self.table, other.table)] {
            if sum.is_empty() {
                *sum = other;
            } else if !other.is_empty() {
                add_scaled(sum, 1.0, &other);
            }
        }
        self.is_held |= other.is_held;
        self.is_on_tail |= other.is_on_tail;
        self.sample.append(other.sample);
    }

    /// The same, as means over the rows.
    pub(super) fn into_means(mut self) -> Self {
        self.value /= self.weight;
        scale(&mut self.vector, self.weight.recip());
        scale(&mut self.table, self.weight.recip());
        self
    }
}

impl Request {
    /// Adds the answer of `batch` to `sums`.
    pub fn add(&self, batch: &Batch, sums: &mut Sums, context: &mut Context) -> Result<()> {
        let rows = Rows::new(batch, self.centre.as_deref(), self.basis.as_ref(), 1.0);
        let mut own =
            self.answer(&rows, context).map_err(|_| Error::Invalid("the pass was stopped".into()))?;
        if let Wanted::Sample(chance) = self.wanted {
            own.sample = Sample::of(batch, chance, sums.sample.rows());
        }
        sums.merge(own);
        Ok(())
    }

    pub(super) fn answer(&self, rows: &Rows, context: &Context) -> Result<Sums, Stopped> {
        let (softmax, map) = (self.softmax, self.softmax.map(&self.point));
        let sums = match &self.wanted {
            Wanted::Gradient => {
                self.pull_back(rows, context, |block, sums| slopes(rows, &map, block, sums))?
            }
            Wanted::Hessian => Sums { table: table(softmax, rows, &map, context)?, ..Sums::default() },
            Wanted::Diagonal => {
                let vector = diagonal(softmax, rows, &rows.probabilities(&map, context)?);
                Sums { vector, ..Sums::default() }
            }
            Wanted::Correction { anchor, step } => {
                let maps = [&map, &softmax.map(anchor), &softmax.map(step)];
                self.pull_back(rows, context, |block, sums| corrections(rows, maps, block, sums))?
            }
            Wanted::Sample(_) => Sums::default(),
        };
        Ok(Sums { rows: rows.labels.len(), weight: rows.weights.iter().sum(), ..sums })
    }

    /// Sums whose vector is the gradient for the weighted `slopes` of each block of `rows`.
    fn pull_back(
        &self,
        rows: &Rows,
        context: &Context,
        slopes: impl Fn(Range<usize>, &mut Sums) -> Mat<f64> + Sync,
    ) -> Result<Sums, Stopped> {
        let (classes, width) = (self.softmax.classes, rows.design.cols());
        let new = || (Sums::default(), Mat::zeros(classes, width));
        let parts = rows.sum((classes, classes * width), context, new, |(sums, gradient), block| {
            rows.add_rows(block.clone(), &slopes(block, sums), gradient);
        })?;
        let mut all = Sums::default();
        parts
            .into_iter()
            .for_each(|(sums, sum)| all.merge(Sums { vector: self.softmax.gradient(sum), ..sums }));
        Ok(all)
    }
}

/// The weighted slopes of a `block` of rows. Their losses are added to `sums`.
fn slopes(rows: &Rows, map: &Mat<f64>, block: Range<usize>, sums: &mut Sums) -> Mat<f64> {
    let mut slopes = rows.scores(map, block.clone());
    vectorised(
        #[inline(always)]
        || {
            for (at, row) in block.enumerate() {
                let (own, label, weight) = (slopes.col_as_slice_mut(at), rows.labels[row], rows.weights[row]);
                let score = own[label];
                sums.is_held = sums.is_held || own.iter().filter(|&&other| other >= score).count() > 1;
                let peak = normalise(own);
                sums.value += weight * (peak.score - score + peak.odds.ln_1p());
                own[label] = if label == peak.class { -peak.odds * own[label] } else { own[label] - 1.0 };
                own.iter_mut().for_each(|slope| *slope *= weight);
            }
        },
    );
    slopes
}

/// The weighted changes of the slopes of a `block` of rows. The rest of a correction is added to `sums`.
fn corrections(rows: &Rows, maps: [&Mat<f64>; 3], block: Range<usize>, sums: &mut Sums) -> Mat<f64> {
    let [mut here, mut anchored, mut changes] = maps.map(|map| rows.scores(map, block.clone()));
    let classes = here.nrows();
    vectorised(
        #[inline(always)]
        || {
            for (at, row) in block.enumerate() {
                let (here, anchored) = (here.col_as_slice_mut(at), anchored.col_as_slice_mut(at));
                let (changes, weight) = (changes.col_as_slice_mut(at), rows.weights[row]);
                // Newton's step on an exponential tail moves a score by one, however small the loss.
                sums.is_on_tail |= changes.iter().any(|change| changes[rows.labels[row]] - change > 0.5);
                let (likeliest, origin) = (normalise(here).class, normalise(anchored).class);
                bend(anchored, origin, changes);
                sums.value += weight * confine(here, likeliest, changes);
                changes.iter_mut().for_each(|change| *change *= weight);
                anchored.iter_mut().for_each(|share| *share *= weight.sqrt());
            }
        },
    );
    let mut products = Mat::zeros(classes, classes);
    add_product(products.as_mut(), anchored.as_ref(), anchored.as_ref(), &Threads::one());
    sums.merge(Sums { table: pairs(classes).map(|pair| products[pair]).collect(), ..Sums::default() });
    changes
}

/// The diagonal of the Hessian of `rows` with these `probabilities`.
fn diagonal(softmax: Softmax, rows: &Rows, probabilities: &[f64]) -> Vec<f64> {
    let (width, scores) = (rows.design.cols(), softmax.scores());
    let (mut sums, mut shares) = (Mat::zeros(scores, width), vec![0.0; softmax.classes]);
    vectorised(
        #[inline(always)]
        || {
            for (row, own) in probabilities.chunks_exact(softmax.classes).enumerate() {
                shares.copy_from_slice(own);
                let variances = softmax.pull(&mut shares);
                variances.iter_mut().for_each(|share| *share *= rows.weights[row] * (1.0 - *share).max(0.0));
                for (col, value) in rows.design.row(row).entries() {
                    add_multiple(sums.col_as_slice_mut(col), value * value, variances);
                }
            }
        },
    );
    Softmax { classes: scores, is_ordered: false }.gradient(sums)
}

/// The place in a table's triangle of the entry for two columns, of which `row` is no less than `col`.
#[inline(always)]
pub(super) fn entry(row: usize, col: usize) -> usize {
    row * (row + 1) / 2 + col
}

/// The table of [`Wanted::Hessian`]. Dense rows take a Gram matrix for each pair of classes, and sparse ones add all
/// pairs at once for each two of their entries.
fn table(softmax: Softmax, rows: &Rows, map: &Mat<f64>, context: &Context) -> Result<Vec<f64>, Stopped> {
    let (classes, count, width) = (softmax.classes, softmax.pairs(), rows.design.cols());
    let (all, size) = (rows.probabilities(map, context)?, entry(width, 0) * count);
    let weight = |row: usize, (one, other): (usize, usize)| {
        rows.weights[row] * all[row * classes + one] * all[row * classes + other]
    };
    if !rows.design.is_sparse() {
        let mut table = vec![0.0; size];
        for (at, pair) in pairs(classes).enumerate() {
            context.check()?;
            let products = gram(width, rows.labels.len(), &context.threads, |row, out: &mut [f64]| {
                let root = weight(row, pair).sqrt();
                out.iter_mut().zip(rows.design.row(row).values).for_each(|(out, value)| *out = root * value);
            });
            (0..width).for_each(|a| (0..=a).for_each(|b| table[entry(a, b) * count + at] = products[(b, a)]));
        }
        return Ok(table);
    }
    let add = |table: &mut Vec<f64>, block: Range<usize>| {
        let mut weights = Vec::with_capacity(count);
        vectorised(
            #[inline(always)]
            || {
                for row in block {
                    weights.clear();
                    weights.extend(pairs(classes).map(|pair| weight(row, pair)));
                    let entries = rows.design.row(row).entries();
                    for (at, (a, one)) in entries.clone().enumerate() {
                        for (b, other) in entries.clone().take(at + 1) {
                            add_multiple(&mut table[entry(a, b) * count..][..count], one * other, &weights);
                        }
                    }
                }
            },
        );
    };
    let parts = rows.sum((count, size), context, || vec![0.0; size], add)?.into_iter();
    let add = |mut sum: Vec<f64>, part: Vec<f64>| {
        add_scaled(&mut sum, 1.0, &part);
        sum
    };
    Ok(parts.reduce(add).unwrap_or_default())
}
