//! A few training rows as the metric sees them, which a model keeps for its page.

use serde::{Deserialize, Serialize};

use super::MetricModel;

/// Enough to show classes in a plot, at about 10 kB of a file and a few milliseconds of a fit.
const MOST_ROWS: usize = 300;
/// The fractional parts of its multiples spread evenly and have no period.
const GOLDEN: f64 = 0.618_033_988_749_895;

/// Up to 300 training rows, on the plane in which they vary most under the metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The two coordinates of each row.
    pub points: Vec<[f32; 2]>,
    /// The label of each row. Empty if the fit had none.
    pub labels: Vec<String>,
    /// The share of those rows' variance under the metric that the plane shows.
    pub share: f64,
}

impl MetricModel {
    /// The same metric, with nothing in its [`sample`](Self::sample) for its file to give away.
    #[must_use]
    pub fn without_sample(self) -> Self {
        Self { sample: Sample::default(), ..self }
    }
}

/// One row from each of equal stretches, so that neither sorted nor alternating classes are missed.
pub(super) fn rows(count: usize) -> Vec<usize> {
    let kept = count.min(MOST_ROWS);
    let pick = |at: usize| {
        let (from, to) = (at * count / kept, (at + 1) * count / kept);
        from + ((at as f64 * GOLDEN).fract() * (to - from) as f64) as usize
    };
    (0..kept).map(pick).collect()
}
