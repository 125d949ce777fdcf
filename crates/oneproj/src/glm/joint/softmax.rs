//! The multinomial loss of one row, `ln sum exp(z) - z_y`, of its classes' scores `z`.
//!
//! Its gradient is `p - e_y`, and its Hessian `diag(p) - p p'`. All is worked out relative to the likeliest class, whose
//! probability may differ from one by less than its rounding.

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::linalg::elementary::exp;

/// How the scores of a point give those of the classes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Softmax {
    /// The number of classes. A row's target is the position of its own.
    pub classes: usize,
    /// If so, each score is the log-odds of a class against the one before it. If not, each class has its own.
    pub is_ordered: bool,
}

impl Softmax {
    /// The number of scores in a point.
    pub fn scores(self) -> usize {
        self.classes - usize::from(self.is_ordered)
    }

    /// The weights of the classes' scores, with a row for each class.
    pub(super) fn map(self, point: &[f64]) -> Mat<f64> {
        let (width, first) = (point.len() / self.scores(), usize::from(self.is_ordered));
        let mut map = Mat::zeros(self.classes, width);
        for col in 0..width {
            let column = map.col_as_slice_mut(col);
            for class in first..self.classes {
                column[class] = point[(class - first) * width + col]
                    + if self.is_ordered { column[class - 1] } else { 0.0 };
            }
        }
        map
    }

    /// Turns derivatives by the classes' scores into those by the point's, in place, and returns those.
    #[inline(always)]
    pub(super) fn pull(self, slopes: &mut [f64]) -> &mut [f64] {
        if self.is_ordered {
            (1..slopes.len()).rev().for_each(|class| slopes[class - 1] += slopes[class]);
        }
        &mut slopes[usize::from(self.is_ordered)..]
    }

    /// The transpose of [`map`](Self::map).
    pub(super) fn gradient(self, mut sums: Mat<f64>) -> Vec<f64> {
        let (width, mut gradient) = (sums.ncols(), vec![0.0; self.scores() * sums.ncols()]);
        for col in 0..width {
            let slopes = self.pull(sums.col_as_slice_mut(col)).iter();
            slopes.enumerate().for_each(|(score, &slope)| gradient[score * width + col] = slope);
        }
        gradient
    }

    /// The number of pairs of classes. Each has its place in the order (1, 0), (2, 0), (2, 1), ...
    pub(super) fn pairs(self) -> usize {
        self.classes * (self.classes - 1) / 2
    }

    /// Writes the Hessian by the point's scores, whose pairs of classes have these `weights`, sums of `p_j p_k`.
    /// As a Laplacian it needs no difference. Each of its rows and columns is last in `out`, which has one for each class.
    pub(super) fn hessian(self, weights: &[f64], out: &mut Mat<f64>) {
        out.fill(0.0);
        for ((one, other), &weight) in pairs(self.classes).zip(weights) {
            (out[(one, other)], out[(other, one)]) = (-weight, -weight);
            out[(one, one)] += weight;
            out[(other, other)] += weight;
        }
        for col in (0..self.classes).rev().filter(|_| self.is_ordered) {
            self.pull(out.col_as_slice_mut(col));
            if col + 1 < self.classes {
                (0..self.classes).for_each(|row| out[(row, col)] += out[(row, col + 1)]);
            }
        }
    }
}

/// Each pair of so many things, the later one first.
#[inline(always)]
pub fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..count).flat_map(|one| (0..one).map(move |other| (one, other)))
}

/// What is left of a row's scores once they are probabilities.
pub struct Peak {
    /// The likeliest class, and its score.
    pub class: usize,
    pub score: f64,
    /// The odds against it.
    pub odds: f64,
}

/// Turns `scores` into probabilities.
#[inline(always)]
pub fn normalise(scores: &mut [f64]) -> Peak {
    let (mut class, mut score) = (0, scores[0]);
    for (at, &own) in scores.iter().enumerate() {
        if own > score {
            (class, score) = (at, own);
        }
    }
    scores.iter_mut().for_each(|own| *own = exp(*own - score));
    let top = std::mem::take(&mut scores[class]);
    let odds: f64 = scores.iter().sum();
    scores[class] = top;
    let share = (1.0 + odds).recip();
    scores.iter_mut().for_each(|own| *own *= share);
    Peak { class, score, odds }
}

/// Multiplies the `changes` of a row's scores by its Hessian. The result is exact to its last digits at the class `origin`.
#[inline(always)]
pub fn bend(probabilities: &[f64], origin: usize, changes: &mut [f64]) {
    let base = changes[origin];
    let mean: f64 = probabilities.iter().zip(&*changes).map(|(share, change)| share * (change - base)).sum();
    changes
        .iter_mut()
        .zip(probabilities)
        .for_each(|(change, share)| *change = share * (*change - base - mean));
}

/// Cuts the `changes` of a row's `probabilities` down to those that leave a distribution, which is where the conjugate
/// is finite. Returns their chi-squared distance, which bounds the Fenchel-Young gap, a Kullback-Leibler divergence.
#[inline(always)]
pub fn confine(probabilities: &[f64], likeliest: usize, changes: &mut [f64]) -> f64 {
    changes
        .iter_mut()
        .zip(probabilities)
        .for_each(|(change, &share)| *change = change.min(share).max(-share));
    changes[likeliest] = 0.0;
    let given: f64 = changes.iter().sum();
    changes[likeliest] = -given;
    if given > probabilities[likeliest] {
        changes.iter_mut().for_each(|change| *change *= probabilities[likeliest] / given);
    }
    let each = changes.iter().zip(probabilities);
    each.map(|(&change, &share)| if share > 0.0 { change * (change / share) } else { 0.0 }).sum()
}
