//! How far the actual total of some rows strays from the expected one by chance alone.
//!
//! A row of weight `w` adds `dispersion * w * V(mean)` to the variance, with Pearson's dispersion on the rows at hand.
//! An event has none to estimate, and adds `w^2 V`, or `w V` if weights count rows.

use oneproj::{Link, Loss};

use super::figures::Sums;
use crate::fit::Scored;

/// The standard deviations on either side of a band of 95%.
const REACH: f64 = 1.959_963_984_540_054;

pub struct Noise {
    loss: Loss,
    has_counts: bool,
    pub dispersion: Option<f64>,
}

impl Noise {
    /// Of `rows` whose weights say how often each occurs, if it `has_counts`.
    pub fn new(rows: &[Scored], loss: Loss, has_counts: bool) -> Self {
        let mut noise = Self { loss, has_counts, dispersion: None };
        if !(loss.is_classification() || matches!(loss, Loss::Quantile { .. })) {
            let square = |row: &Scored| match row.actual - row.expected {
                0.0 => 0.0,
                residual => residual / row.weight * residual / noise.unit_variance(row),
            };
            let count = Scored::sum(rows, |row| if has_counts { row.weight } else { 1.0 });
            noise.dispersion = Some(Scored::sum(rows, square) / count);
        }
        noise
    }

    /// The variance function at the row's mean.
    fn unit_variance(&self, row: &Scored) -> f64 {
        let mean = row.expected / row.weight;
        match self.loss.link() {
            // The slope of the loss is `(mean - target) mean / V`.
            Link::Log => mean * (mean / self.loss.slope(row.score, 0.0)),
            Link::Identity if !matches!(self.loss, Loss::Quantile { .. }) => 1.0,
            Link::Identity | Link::Logit => mean * (1.0 - mean),
            Link::Sign => f64::NAN,
        }
    }

    pub fn sums<'r>(&self, rows: impl IntoIterator<Item = &'r Scored>) -> Sums {
        let (mut sums, mut variance) = (Sums::default(), 0.0);
        for row in rows {
            sums.rows += 1;
            sums.exposure += row.exposure;
            sums.actual += row.actual;
            sums.expected += row.expected;
            let scale = self.dispersion.unwrap_or(if self.has_counts { 1.0 } else { row.weight });
            variance += scale * row.weight * self.unit_variance(row);
        }
        let (floor, ceiling) = match (self.loss.link(), self.loss) {
            (Link::Logit | Link::Sign, _) | (_, Loss::Quantile { .. }) => (0.0, sums.exposure),
            (Link::Log, _) => (0.0, f64::MAX),
            (Link::Identity, _) => (f64::MIN, f64::MAX),
        };
        let half = Some(REACH * variance.sqrt()).filter(|half| half.is_finite());
        sums.lower = half.map(|half| (sums.expected - half).max(floor));
        sums.upper = half.map(|half| (sums.expected + half).min(ceiling));
        sums
    }
}
