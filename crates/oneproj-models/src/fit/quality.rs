//! How well scores predict rows that the fit never saw.

use oneproj::Loss;

use crate::data::Encoded;
use crate::wire::Quality;

struct Scored {
    score: f64,
    target: f64,
    weight: f64,
}

impl Quality {
    pub(crate) fn of(scores: &[f64], response: &Encoded, loss: Loss) -> Self {
        let weight = |row| response.weight(row);
        let rows: Vec<Scored> = (0..scores.len())
            .map(|row| Scored { score: scores[row], target: response.targets[row], weight: weight(row) })
            .filter(|row| row.weight > 0.0)
            .collect();
        let total: f64 = rows.iter().map(|row| row.weight).sum();
        let mean = |measure: &dyn Fn(f64, f64) -> f64| {
            rows.iter().map(|row| row.weight * measure(row.score, row.target)).sum::<f64>() / total
        };
        let mut quality = Self {
            rows: rows.len(),
            loss: mean(&|score, target| loss.value(score, target)),
            ..Self::default()
        };
        if response.classes.is_some() {
            quality.accuracy = Some(mean(&|score, target| f64::from((score > 0.0) == (target > 0.0))));
            quality.auc = auc(rows);
        } else {
            quality.rmse = Some(mean(&|score, target| (loss.mean(score) - target).powi(2)).sqrt());
            quality.mae = Some(mean(&|score, target| (loss.mean(score) - target).abs()));
        }
        quality
    }
}

/// The chance that a positive row outscores a negative one. A tie counts half.
fn auc(mut rows: Vec<Scored>) -> Option<f64> {
    rows.sort_by(|a, b| a.score.total_cmp(&b.score));
    let (mut negatives, mut positives, mut ordered_pairs) = (0.0, 0.0, 0.0);
    for tied in rows.chunk_by(|a, b| a.score == b.score) {
        let weight_of =
            |sign: f64| tied.iter().filter(|row| row.target == sign).map(|row| row.weight).sum::<f64>();
        let (negative, positive) = (weight_of(-1.0), weight_of(1.0));
        ordered_pairs += positive * (negatives + negative / 2.0);
        negatives += negative;
        positives += positive;
    }
    (negatives > 0.0 && positives > 0.0).then(|| ordered_pairs / negatives / positives)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auc_weighs_pairs_and_halves_ties() {
        let area = |rows: &[(f64, f64, f64)]| {
            auc(rows.iter().map(|&(score, target, weight)| Scored { score, target, weight }).collect())
        };
        // Of the pairs' total weight 4 * 2, the positive wins 3 + 3 + 1 and ties 1.
        let rows = [(0.9, 1.0, 3.0), (0.5, -1.0, 1.0), (0.5, 1.0, 1.0), (0.1, -1.0, 1.0)];
        assert_eq!(area(&rows), Some(7.5 / 8.0));
        assert_eq!(area(&rows[..1]), None);
    }
}
