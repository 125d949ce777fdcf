//! How well scores predict rows that the fit never saw.

use oneproj::Loss;

use super::ranking::{Ranking, Scored};
use crate::wire::Quality;

impl Quality {
    pub(crate) fn of(ranking: &Ranking, loss: Loss) -> Self {
        let (rows, total) = (&ranking.0, Scored::sum(&ranking.0, |row| row.weight));
        let mean = |measure: &dyn Fn(f64, f64) -> f64| {
            Scored::sum(rows, |row| row.weight * measure(row.score, row.target)) / total
        };
        let mut quality = Self {
            rows: rows.len(),
            loss: mean(&|score, target| loss.value(score, target)),
            ..Self::default()
        };
        if loss.is_classification() {
            quality.accuracy = Some(mean(&|score, target| f64::from((score > 0.0) == (target > 0.0))));
            quality.auc = ranking.auc();
        } else {
            quality.rmse = Some(mean(&|score, target| (loss.mean(score) - target).powi(2)).sqrt());
            quality.mae = Some(mean(&|score, target| (loss.mean(score) - target).abs()));
        }
        quality
    }
}
