//! Where the targets lie, which says where a fit should start and what an ordinary loss is.

use serde::{Deserialize, Serialize};

use super::family::Loss;
use super::link::Link;

/// A target this many spreads from the median is far out.
const FAR_OUT: f64 = 100.0;

/// Weighted means over some rows. Checkpoints hold these fields by name.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Targets {
    target: f64,
    offset: f64,
    /// Of `exp(offset)` over `exp` of the mean offset, which does not overflow where the former would.
    growth: f64,
    /// Under the identity link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bulk: Option<Bulk>,
}

/// Where most targets lie, less their offsets. No few rows can move it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bulk {
    median: f64,
    /// The upper quartile of the distances from the median, among those that are not zero.
    pub spread: f64,
}

impl Bulk {
    fn of(mut sample: Vec<f64>) -> Self {
        let quantile = |values: &mut [f64], quarters: usize| match values.len() {
            0 => 0.0,
            count => *values.select_nth_unstable_by((count - 1) * quarters / 4, f64::total_cmp).1,
        };
        let median = quantile(&mut sample, 2);
        let mut distances: Vec<f64> =
            sample.iter().map(|value| (value - median).abs()).filter(|&it| it > 0.0).collect();
        Self { median, spread: quantile(&mut distances, 3) }
    }

    #[inline]
    pub fn excludes(self, target: f64) -> bool {
        (target - self.median).abs() > FAR_OUT * self.spread
    }
}

impl Targets {
    /// Of `(weight, target, offset)` for each row. The weights are positive, and sum to one.
    pub fn of(
        rows: impl Iterator<Item = (f64, f64, f64)> + Clone,
        count: usize,
        has_offsets: bool,
        loss: Loss,
    ) -> Self {
        let (target, offset) = rows.clone().fold((0.0, 0.0), |sums, (weight, target, offset)| {
            (sums.0 + weight * target, sums.1 + weight * offset)
        });
        let growth =
            if has_offsets { rows.clone().map(|row| row.0 * (row.2 - offset).exp()).sum() } else { 1.0 };
        let sample = || rows.step_by((count / 1024) | 1).map(|(_, target, offset)| target - offset).collect();
        Self { target, offset, growth, bulk: (loss.link() == Link::Identity).then(|| Bulk::of(sample())) }
    }

    /// Of two sets of rows, of which the `other` has this `share` of the weight.
    pub fn mix(self, other: Self, share: f64) -> Self {
        if share == 1.0 {
            return other;
        }
        let mix = |own: f64, other: f64| own + share * (other - own);
        let offset = mix(self.offset, other.offset);
        let growth = |part: Self| part.growth * (part.offset - offset).exp();
        let bulk = self.bulk.zip(other.bulk).map(|(own, other)| Bulk {
            median: mix(own.median, other.median),
            spread: mix(own.spread, other.spread)
                .max(share.min(1.0 - share) * (own.median - other.median).abs()),
        });
        let bulk = bulk.or(self.bulk).or(other.bulk);
        Self {
            target: mix(self.target, other.target),
            offset,
            growth: mix(growth(self), growth(other)),
            bulk,
        }
    }

    /// The bulk, if `loss` is robust, so that a far-out target adds much to the value and nothing to the fit.
    pub fn robust(self, loss: Loss) -> Option<Bulk> {
        self.bulk.filter(|bulk| loss.kink().is_some() && bulk.spread > 0.0)
    }

    /// A constant score close to the best one.
    pub fn typical_score(self, loss: Loss) -> f64 {
        let score = match loss.link() {
            Link::Logit if loss.is_classification() => 2.0 * self.target.atanh() - self.offset,
            Link::Logit => Link::Logit.score(self.target) - self.offset,
            Link::Log => (self.target / self.growth).ln() - self.offset,
            Link::Identity | Link::Sign => {
                self.robust(loss).map_or(self.target - self.offset, |bulk| bulk.median)
            }
        };
        if score.is_finite() { score } else { 0.0 }
    }

    /// An ordinary change of a score.
    pub fn unit(self) -> f64 {
        self.bulk.map_or(1.0, |bulk| bulk.spread)
    }

    /// A cap on the value at zero, which a far-out target or offset can make so large that any share of it is no tolerance.
    pub fn largest_ordinary_value(self, loss: Loss) -> f64 {
        match self.robust(loss) {
            Some(Bulk { median, spread }) => {
                loss.value(0.0, median + spread).max(loss.value(0.0, median - spread))
            }
            None if loss.has_log_link() && self.target > 0.0 => {
                1e6 * loss.value(self.target.ln() + 1.0, self.target)
            }
            None => f64::INFINITY,
        }
    }
}
