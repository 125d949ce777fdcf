//! One pass over the data: scores, losses and the gradient, a block of rows at a time.

use std::ops::Range;

use super::Linear;
use crate::glm::family::{BLOCK, Block};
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

impl Linear<'_> {
    pub(super) fn pass(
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
            threads.ranges(self.rows(), (2 * self.features.stored() + LOSS_WORK * self.rows()) as f64);
        let parts = ranges.map(|range| (unclaimed.split_off_mut(..range.len()).unwrap_or_default(), range));
        let wanted = if gradient.is_some() { weights.len() } else { 0 };

        let parts = threads.map(parts, |(scores, range)| {
            let (mut sums, mut block) =
                (Sums { gradient: vec![0.0; wanted], ..Sums::default() }, Block::new());
            for (scores, first) in scores.chunks_mut(BLOCK).zip(range.step_by(BLOCK)) {
                let rows = first..first + scores.len();
                self.features.dot_rows(rows.clone(), weights, scores);
                scores
                    .iter_mut()
                    .zip(rows.clone())
                    .for_each(|(score, row)| *score += intercept + self.offset(row));
                self.add_losses(rows.clone(), scores, width, &mut block, &mut sums);
                if wanted > 0 {
                    self.features.add_rows(rows, &block.slope, &mut sums.gradient);
                }
            }
            sums
        });

        if let Some(gradient) = gradient {
            gradient.fill(0.0);
            parts.iter().for_each(|part| add_scaled(&mut gradient[..wanted], 1.0, &part.gradient));
            self.finish_gradient(weights, parts.iter().map(|part| part.slope).sum(), gradient);
        }
        for ((prediction, score), target) in self.predictions.iter_mut().zip(&scores).zip(self.targets) {
            prediction.note_trial(score - target);
        }
        (self.scores, self.width) = (scores, width);
        self.rows_read += self.rows();
        let penalty = self.penalties(weights);
        let total =
            |field: fn(&Evaluation) -> f64| parts.iter().map(|part| field(&part.evaluation)).sum::<f64>();
        Evaluation {
            value: total(|part| part.value) + penalty,
            smoothed: total(|part| part.smoothed) + penalty,
            slack: total(|part| part.slack),
            spread: total(|part| part.spread),
        }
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
        let weights = self.weights.as_ref().map_or(&equal[..count], |weights| &weights[rows]);
        if self.weights.is_some() {
            // A row of weight zero counts for nothing, even where its loss overflows.
            for at in (0..count).filter(|&at| weights[at] == 0.0) {
                (block.value[at], block.slope[at]) = (0.0, 0.0);
            }
        }
        let value = dot(weights, &block.value[..count]);
        sums.evaluation.value += value;
        sums.evaluation.smoothed += value;
        if self.loss.kink().is_some() {
            sums.evaluation.smoothed += dot(weights, &block.smoothing[..count]);
            sums.evaluation.slack += dot(weights, &block.slack[..count]);
            sums.evaluation.spread +=
                (0..count).map(|at| weights[at] * (scores[at] - targets[at]).abs()).sum::<f64>();
        }
        sums.slope += dot(weights, &block.slope[..count]);
        block.slope.iter_mut().zip(weights).for_each(|(slope, weight)| *slope *= weight);
    }
}
