//! The [`Moments`] of rows in memory, at the point last evaluated.

use std::ops::Range;

use super::Memory;
use crate::glm::family::{BLOCK, Block, Form};
use crate::glm::moments::{BUCKETS, Moments, Pooled, Totals};

fn mix(hash: u64, word: u64) -> u64 {
    fastrand::Rng::with_seed(hash ^ word).u64(..)
}

impl Memory<'_> {
    pub(super) fn sum_moments(&self) -> Moments {
        let (is_label, is_gaussian) = (self.loss.has_labels(), self.loss.form() == Form::Quadratic);
        let equal = [1.0 / self.rows() as f64; BLOCK];
        let mut sums = Moments {
            pooled: self.weights.as_ref().map(|_| Pooled::default()),
            totals: self.inquiry.is_final.then(Totals::default),
            weight: self.total_weight,
            ..Moments::default()
        };
        let (mut block, mut without) = (Block::new(), Block::new());
        for (scores, first) in self.scores.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            let targets = &self.targets[first..first + scores.len()];
            self.loss.at_block(scores, targets, self.width, &mut block);
            let mut curvatures = block.curvature;
            self.loss.expect(scores, &mut curvatures);
            let slopes = match self.inquiry.levels.is_empty() || is_label {
                true => &block.slope,
                false => {
                    let (moved, leverage) = self.leave_out(first, scores, &block);
                    self.loss.at_block(&moved[..scores.len()], targets, self.width, &mut without);
                    sums.left_out += leverage;
                    if self.loss.kink().is_some() {
                        // A level draws its own rows towards the kink, which must not pass for a density there.
                        curvatures = without.curvature;
                    }
                    &without.slope
                }
            };
            let weights = self.weights.as_ref().map_or(&equal[..], |weights| &weights[first..]);
            for at in (0..scores.len()).filter(|&at| weights[at] > 0.0) {
                let (weight, slope, curvature) = (weights[at], block.slope[at], curvatures[at]);
                let given = weight * self.total_weight;
                // A fitted residual is too small by the share by which one that was left out is too large.
                let variance = weight * weight * if is_label { curvature } else { slope * slopes[at] };
                sums.variance += variance;
                sums.kurtosis += variance * variance;
                sums.curvature += weight * curvature;
                sums.rows += 1.0;
                if let Some(pooled) = &mut sums.pooled {
                    let cell = self.cells()[first + at] as usize;
                    pooled.buckets[cell / 2 % BUCKETS] +=
                        weight * if cell.is_multiple_of(2) { slope } else { -slope };
                    pooled.kinds
                        [mix(mix(0, cell as u64), (targets[at] + 0.0).to_bits()) as usize % BUCKETS] = true;
                    pooled.separate += (weight * slope).powi(2);
                    pooled.variance += weight * slope * slope;
                    pooled.range = [pooled.range[0].min(given), pooled.range[1].max(given)];
                    pooled.is_whole &= self.has_whole_weights && targets[at].fract() == 0.0;
                }
                if let Some(totals) = &mut sums.totals {
                    totals.deviance += 2.0 * given * block.value[at];
                    totals.pearson += if slope == 0.0 { 0.0 } else { given * slope * slope / curvature };
                    totals.log_weights +=
                        if is_gaussian && self.weights.is_some() { given.ln() } else { 0.0 };
                    if let Some(dispersion) = self.inquiry.dispersion {
                        let likelihood = self.loss.log_likelihood(scores[at], targets[at], given, dispersion);
                        totals.log_likelihood += likelihood.unwrap_or(f64::NAN);
                    }
                }
            }
        }
        sums
    }

    /// The score that each row from `first` on would have if its levels were fitted without it, by one Newton step,
    /// and the sum of the rows' leverages.
    fn leave_out(&self, first: usize, scores: &[f64], block: &Block) -> ([f64; BLOCK], f64) {
        let (mut moved, mut variances, mut leverage) = ([0.0; BLOCK], [0.0; BLOCK], 0.0);
        let given = |at: usize| self.weight(first + at) * self.total_weight;
        self.features().for_each_entry(first..first + scores.len(), |at, col, value| {
            if let Some([loss, penalty]) = self.inquiry.levels[col] {
                let own = given(at) * block.curvature[at];
                variances[at] += value * value / (penalty + (loss - own * value * value).max(0.0));
            }
        });
        for (at, score) in scores.iter().enumerate() {
            let (weight, variance) = (given(at), variances[at]);
            let own = weight * block.curvature[at];
            moved[at] = score + weight * block.slope[at] * variance;
            leverage += if weight > 0.0 { own * variance / (1.0 + own * variance) } else { 0.0 };
        }
        (moved, leverage)
    }

    /// For each row, a hash of its features. The last bit is the sign of its cell.
    fn cells(&self) -> &[u32] {
        let cells = |rows: Range<usize>| {
            let mut hashes = [0u64; BLOCK];
            self.features().for_each_entry(rows.clone(), |at, col, value| {
                if value != 0.0 {
                    hashes[at] = mix(hashes[at].wrapping_add(col as u64), value.to_bits());
                }
            });
            hashes.into_iter().take(rows.len()).map(|hash| hash as u32)
        };
        self.cache.cells.get_or_init(|| self.blocks(BLOCK).flat_map(cells).collect())
    }
}
