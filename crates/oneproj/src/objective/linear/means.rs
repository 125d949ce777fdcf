//! The means of the targets and the offsets, which say where a fit should start.

use serde::{Deserialize, Serialize};

use super::Linear;
use crate::glm::family::Loss;

/// Weighted means over some rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Means {
    pub target: f64,
    offset: f64,
    /// Of `exp(offset)` over `exp` of the mean offset, which does not overflow where the former would.
    growth: f64,
}

impl Means {
    pub fn of(rows: &Linear) -> Self {
        let mean =
            |of: &dyn Fn(usize) -> f64| (0..rows.rows()).map(|row| rows.weight(row) * of(row)).sum::<f64>();
        let target = mean(&|row| rows.targets[row]);
        if rows.offsets.is_none() {
            return Self { target, offset: 0.0, growth: 1.0 };
        }
        let offset = mean(&|row| rows.offset(row));
        Self { target, offset, growth: mean(&|row| (rows.offset(row) - offset).exp()) }
    }

    /// The means of two sets of rows, of which the `other` has this `share` of the weight.
    pub fn mix(self, other: Self, share: f64) -> Self {
        if share == 1.0 {
            return other;
        }
        let mix = |own: f64, other: f64| own + share * (other - own);
        let offset = mix(self.offset, other.offset);
        let growth = |part: Self| part.growth * (part.offset - offset).exp();
        Self { target: mix(self.target, other.target), offset, growth: mix(growth(self), growth(other)) }
    }

    /// A constant score close to the best one.
    pub fn typical_score(self, loss: Loss) -> f64 {
        let score = match loss {
            Loss::Logistic => 2.0 * self.target.atanh(),
            loss if loss.has_log_link() => (self.target / self.growth).ln(),
            _ => self.target,
        };
        Some(score - self.offset).filter(|score| score.is_finite()).unwrap_or(0.0)
    }

    /// Under a log link, far-off offsets make the value at zero astronomical, and any tolerance that
    /// is a share of it empty. This caps it at a million times the loss of a score that is off by one.
    pub fn largest_sane_value(means: impl FnOnce() -> Self, loss: Loss) -> f64 {
        let mean = loss.has_log_link().then(|| means().target).filter(|&mean| mean > 0.0);
        mean.map_or(f64::INFINITY, |mean| 1e6 * loss.value(mean.ln() + 1.0, mean))
    }
}
