//! Mahalanobis metrics, learned from labels, triplets or labelled pairs.
//!
//! The model is one linear map, its *components*: the distance is `|components (x - x')|`.
//!
//! ```
//! use oneproj::Matrix;
//! use oneproj_models::linear::Features;
//! use oneproj_models::metric::{MetricOptions, MetricProblem, default_settings};
//! use oneproj_models::{Columns, Response, Targets};
//!
//! // The first feature tells the classes apart, and the second is loud noise.
//! let values = [[0.0, 50.0], [0.1, -70.0], [0.2, 10.0], [1.0, 40.0], [1.1, -60.0], [1.2, 0.0]];
//! let values = Matrix::dense(6, 2, values.as_flattened())?;
//! let features = Features::new(values.view(), Columns::Numbered { first: None, count: 2 })?;
//! let labels = Response::new(Targets::Numbers(vec![0.0, 0.0, 0.0, 1.0, 1.0, 1.0].into()));
//!
//! let problem = MetricProblem::new(features, MetricOptions::default())?.with_labels(labels)?;
//! let model = problem.fit(&default_settings(), &mut ())?.model.expect("a metric always exists");
//! let mapped = model.transform(&values, 1)?;
//! let along = |row| mapped.row(row).entries().next().map_or(0.0, |entry| entry.1);
//! assert!((along(0) - along(1)).abs() < (along(0) - along(3)).abs());
//! # Ok::<(), oneproj_models::Error>(())
//! ```

mod digest;
mod labels;
mod model;
mod pose;
mod problem;
mod remote;
mod reservoir;
mod sample;
mod streaming;

pub(crate) use digest::{Digest, Gather};
pub use model::{Lesson, MetricModel, Source};
pub use oneproj::metric::Tuples;
use oneproj::{Loss, Settings};
pub use problem::MetricProblem;
pub(crate) use remote::{Census, Fetch};
pub use sample::Sample;
use serde::{Deserialize, Serialize};
pub(crate) use streaming::Streaming;

use crate::error::{Result, ensure};

/// What a metric's fit minimises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetricOptions {
    /// The loss of each margin: the logistic or the hinge.
    pub loss: Loss,
    /// The strength of the pull towards the prior. Without it, it is chosen from the data.
    /// With it, tuples are fitted on the features as given, and their prior is zero unless one is given.
    pub l2: Option<f64>,
    /// The number of components. Without it, the metric's rank.
    pub dim: Option<usize>,
}

impl Default for MetricOptions {
    fn default() -> Self {
        Self { loss: Loss::Logistic, l2: None, dim: None }
    }
}

impl MetricOptions {
    /// Checks each option's range, as [`MetricProblem::new`] does.
    pub fn validate(&self) -> Result<()> {
        let loss = self.loss;
        ensure!(
            loss.is_classification(),
            "a metric takes the logistic or the hinge loss, not {}",
            loss.name()
        );
        if let Some(l2) = self.l2 {
            ensure!(
                l2 > 0.0 && l2.is_finite(),
                "a metric needs an l2 that is positive and finite, not {l2}; leave it out to have it chosen"
            );
        }
        ensure!(self.dim != Some(0), "dim must be at least 1");
        Ok(())
    }
}

/// The solver's defaults, with the tolerance of a metric: neighbours do not change with further digits.
pub fn default_settings() -> Settings {
    let mut settings = Settings::default();
    settings.tol = 1e-3;
    settings
}
