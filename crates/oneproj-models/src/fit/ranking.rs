//! Rows in the order of their predicted rate, and how well that order follows their targets.
//!
//! Under a log link a row's rate is its prediction without exposure or offset, and `exp(offset)` counts as exposure.
//! Under any other the rate is the prediction, and the exposure is the row's weight. Rows of one rate are never parted.

use oneproj::{Link, Loss};

use crate::data::{Encoded, counted};

/// The groups of rising rate that calibration and lift are measured in.
const GROUPS: f64 = 10.0;

/// A row that has any weight. Its last three figures include that weight.
pub(crate) struct Scored {
    pub row: usize,
    /// What it is ranked by.
    rank: f64,
    /// With any offset.
    pub score: f64,
    pub target: f64,
    pub weight: f64,
    pub exposure: f64,
    /// Its target; for a label, whether that is the event; for a quantile, whether it is at most the prediction.
    pub actual: f64,
    /// What the model expects of that.
    pub expected: f64,
}

/// The lowest rate comes first.
pub(crate) struct Ranking(pub Vec<Scored>);

impl Scored {
    /// Given its `score` before any offset.
    pub fn new(row: usize, score: f64, response: &Encoded, loss: Loss) -> Self {
        let (target, weight) = (response.targets[row], response.weight(row));
        let offset = response.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
        let (rank, exposure) =
            if loss.has_log_link() { (score, offset.exp()) } else { (score + offset, 1.0) };
        let score = score + offset;
        let (actual, expected) = match loss {
            Loss::Quantile { level } => (f64::from(target <= score), level),
            _ if loss.link() == Link::Sign => (target.max(0.0), f64::from(score > 0.0)),
            _ if loss.is_classification() => (target.max(0.0), loss.mean(score)),
            _ => (target, loss.mean(score)),
        };
        let [exposure, actual, expected] = [exposure, actual, expected].map(|figure| weight * figure);
        Self { row, rank, score, target, weight, exposure, actual, expected }
    }

    /// The rows that have any weight, given their `scores` before any offset.
    pub fn all(scores: &[f64], response: &Encoded, loss: Loss) -> Vec<Self> {
        let rows = counted(scores.len(), response.weights.as_deref());
        rows.map(|row| Self::new(row, scores[row], response, loss)).collect()
    }

    /// The sum of one figure of some `rows`.
    pub fn sum(rows: &[Self], figure: impl Fn(&Self) -> f64) -> f64 {
        rows.iter().fold(0.0, |sum, row| sum + figure(row))
    }
}

impl Ranking {
    pub fn new(mut rows: Vec<Scored>) -> Self {
        rows.sort_by(|a, b| a.rank.total_cmp(&b.rank));
        Self(rows)
    }

    fn ties(&self) -> impl Iterator<Item = &[Scored]> {
        self.0.chunk_by(|a, b| a.rank == b.rank)
    }

    /// Each tenth of the exposure that holds any rows, with its number from 1. Ties go where their middle falls.
    pub fn tenths(&self) -> Vec<(usize, &[Scored])> {
        let total = Scored::sum(&self.0, |row| row.exposure);
        let (mut tenths, mut before, mut start, mut end) = (Vec::new(), 0.0, 0, 0);
        for tied in self.ties() {
            let exposure = Scored::sum(tied, |row| row.exposure);
            let tenth = 1 + (GROUPS * (before + exposure / 2.0) / total).min(GROUPS - 1.0) as usize;
            if tenths.pop_if(|last: &mut (usize, _)| last.0 == tenth).is_none() {
                start = end;
            }
            (before, end) = (before + exposure, end + tied.len());
            tenths.push((tenth, &self.0[start..end]));
        }
        tenths
    }

    /// The Lorenz curve: the shares of the exposure, and of the actual total, up to each rate.
    pub fn lorenz(&self) -> Option<Vec<[f64; 2]>> {
        self.curve(|row| row.exposure)
    }

    /// For events: the shares of the other rows, and of the events, up to each score. It is the ROC curve, turned over.
    pub fn separation(&self) -> Option<Vec<[f64; 2]>> {
        self.curve(|row| row.exposure - row.actual)
    }

    /// The chance that an event outscores another row. A tie counts half.
    pub fn auc(&self) -> Option<f64> {
        self.separation().map(|curve| 1.0 - area(&curve))
    }

    /// `None` unless both figures have shares.
    fn curve(&self, across: fn(&Scored) -> f64) -> Option<Vec<[f64; 2]>> {
        let (mut points, mut sums) = (vec![[0.0; 2]], [0.0; 2]);
        for tied in self.ties() {
            sums = [sums[0] + Scored::sum(tied, across), sums[1] + Scored::sum(tied, |row| row.actual)];
            points.push(sums);
        }
        let has_shares = sums.iter().all(|&sum| sum > 0.0) && self.0.iter().all(|row| row.actual >= 0.0);
        has_shares.then(|| points.into_iter().map(|[x, y]| [x / sums[0], y / sums[1]]).collect())
    }
}

/// Under a curve of straight pieces.
pub(crate) fn area(curve: &[[f64; 2]]) -> f64 {
    curve.array_windows().map(|[from, to]| (to[0] - from[0]) * from[1].midpoint(to[1])).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranking(scores: &[f64], targets: &[f64], weights: &[f64]) -> Ranking {
        let response =
            Encoded { targets: targets.into(), weights: Some(weights.into()), offsets: None, classes: None };
        Ranking::new(Scored::all(scores, &response, Loss::Logistic))
    }

    #[test]
    fn auc_weighs_pairs_and_halves_ties() {
        // Of the pairs' total weight 4 * 2, the positive wins 3 + 3 + 1 and ties 1.
        let auc = ranking(&[0.9, 0.5, 0.5, 0.1], &[1.0, -1.0, 1.0, -1.0], &[3.0, 1.0, 1.0, 1.0]).auc();
        assert_eq!(auc, Some(7.5 / 8.0));
        assert_eq!(ranking(&[0.9], &[1.0], &[3.0]).auc(), None);
    }
}
