//! One pass over the data: scores, losses and the gradient, a block of rows at a time.

use std::ops::Range;

use super::Memory;
use crate::context::Context;
use crate::glm::family::{BLOCK, Block};
use crate::glm::source::Source;
use crate::linalg::Threads;
use crate::linalg::vector::{add_scaled, dot};
use crate::objective::Evaluation;

/// What a loss costs a row, in multiplications.
const LOSS_WORK: usize = 10;

/// Weighted sums over some rows.
#[derive(Default)]
struct Sums {
    evaluation: Evaluation,
    slope: f64,
    /// Empty if no gradient is wanted.
    gradient: Vec<f64>,
}

impl Memory<'_> {
    pub fn pass(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: Option<&mut [f64]>,
        threads: &Threads,
    ) -> Evaluation {
        let (weights, intercept) = self.split(point);
        let mut scores = std::mem::take(&mut self.scores);
        scores.resize(self.rows(), 0.0);
        let mut unclaimed = &mut scores[..];
        let ranges =
            threads.ranges(self.rows(), (2 * self.features().stored() + LOSS_WORK * self.rows()) as f64);
        let parts = ranges.map(|range| (unclaimed.split_off_mut(..range.len()).unwrap_or_default(), range));
        let is_zero = weights.iter().all(|&weight| weight == 0.0);
        let wanted = if gradient.is_some() { weights.len() } else { 0 };

        let parts = threads.map(parts, |(scores, range)| {
            let (mut sums, mut block) =
                (Sums { gradient: vec![0.0; wanted], ..Sums::default() }, Block::new());
            let (count, mut slopes) = (self.stride(), Vec::new());
            for (scores, first) in scores.chunks_mut(count).zip(range.step_by(count)) {
                let rows = first..first + scores.len();
                if is_zero {
                    scores.fill(0.0)
                } else {
                    self.features().dot_rows(rows.clone(), weights, scores)
                }
                scores
                    .iter_mut()
                    .zip(rows.clone())
                    .for_each(|(score, row)| *score += intercept + self.offset(row));
                slopes.clear();
                for (scores, first) in scores.chunks(BLOCK).zip(rows.clone().step_by(BLOCK)) {
                    self.add_losses(first..first + scores.len(), scores, width, &mut block, &mut sums);
                    slopes.extend_from_slice(&block.slope[..scores.len()]);
                }
                if wanted > 0 {
                    self.features().add_rows(rows, &slopes, &mut sums.gradient);
                }
            }
            sums
        });

        self.cache.gradient.clear();
        if let Some(gradient) = gradient {
            gradient.fill(0.0);
            parts.iter().for_each(|part| add_scaled(&mut gradient[..wanted], 1.0, &part.gradient));
            self.add_intercept(parts.iter().map(|part| part.slope).sum(), gradient);
            self.cache.gradient.extend_from_slice(gradient);
        }
        for ((prediction, score), target) in self.predictions.iter_mut().zip(&scores).zip(self.targets) {
            prediction.note_trial(score - target);
        }
        (self.scores, self.width) = (scores, width);
        self.rows_read += self.rows();
        let mut total = Evaluation::default();
        parts.iter().for_each(|part| total += part.evaluation);
        self.cache.last = Some((point.to_vec(), total));
        total
    }

    /// Turns `sum slope_i x_i` into a gradient, given `sum slope_i`.
    pub(super) fn add_intercept(&self, total_slope: f64, gradient: &mut [f64]) {
        if let Some(centre) = self.centre() {
            add_scaled(&mut gradient[..centre.len()], -total_slope, centre);
            gradient[centre.len()] += total_slope;
        }
    }

    /// Writes the mean gradient of `batch` rows drawn by weight.
    pub fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        gradient: &mut [f64],
        context: &mut Context,
    ) {
        if batch >= self.rows() {
            // The exact gradient is cheaper, and the best of unbiased estimates.
            self.pass(point, 0.0, Some(gradient), &context.threads);
            return;
        }
        let ((weights, intercept), mut total_slope) = (self.split(point), 0.0);
        gradient.fill(0.0);
        for _ in 0..batch {
            let row = self.cache.sampler.draw(self.weights.as_deref(), self.targets.len(), context);
            let features = self.features().row(row);
            let score = features.dot(weights) + intercept + self.offset(row);
            let slope = self.loss.at(score, self.targets[row], 0.0).slope / batch as f64;
            features.add_to(slope, gradient);
            total_slope += slope;
        }
        self.add_intercept(total_slope, gradient);
        self.rows_read += batch;
    }

    pub(super) fn value_at_zero(&self, threads: &Threads) -> f64 {
        let parts = threads.map(threads.ranges(self.rows(), (LOSS_WORK * self.rows()) as f64), |range| {
            let (mut sums, mut block) = (Sums::default(), Block::new());
            for first in range.clone().step_by(BLOCK) {
                let rows = first..range.end.min(first + BLOCK);
                let scores = self
                    .offsets
                    .as_ref()
                    .map_or(&[0.0; BLOCK][..rows.len()], |offsets| &offsets[rows.clone()]);
                self.add_losses(rows, scores, 0.0, &mut block, &mut sums);
            }
            sums.evaluation.value
        });
        parts.into_iter().sum()
    }

    /// Adds the losses of `rows` to `sums`, and leaves their weighted slopes in `block`.
    fn add_losses(&self, rows: Range<usize>, scores: &[f64], width: f64, block: &mut Block, sums: &mut Sums) {
        let (count, targets) = (rows.len(), &self.targets[rows.clone()]);
        self.loss.at_block(scores, targets, width, block);
        let equal = [1.0 / self.rows() as f64; BLOCK];
        let weights = self.weights.as_ref().map_or(&equal[..count], |weights| &weights[rows.clone()]);
        if self.weights.is_some() {
            // A row of weight zero counts for nothing, even where its loss overflows.
            for at in (0..count).filter(|&at| weights[at] == 0.0) {
                (block.value[at], block.slope[at]) = (0.0, 0.0);
            }
        }
        let value = dot(weights, &block.value[..count]);
        let mut evaluation = Evaluation { value, smoothed: value, scale: value, ..Evaluation::default() };
        if self.loss.kink().is_some() {
            let mut distances = [0.0; BLOCK];
            (0..count).for_each(|at| distances[at] = (scores[at] - targets[at]).abs());
            if let Some(bulk) = self.bulk {
                for at in (0..count).filter(|&at| bulk.excludes(targets[at] - self.offset(rows.start + at))) {
                    block.value[at] = block.value[at].min(self.loss.value(bulk.spread, 0.0));
                    distances[at] = distances[at].min(bulk.spread);
                }
            }
            evaluation.smoothed += dot(weights, &block.smoothing[..count]);
            evaluation.slack = dot(weights, &block.slack[..count]);
            (evaluation.spread, evaluation.scale) =
                (dot(weights, &distances[..count]), dot(weights, &block.value[..count]));
        }
        sums.evaluation += evaluation;
        sums.slope += dot(weights, &block.slope[..count]);
        block.slope.iter_mut().zip(weights).for_each(|(slope, weight)| *slope *= weight);
    }
}
