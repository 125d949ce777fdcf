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
mod problem;
mod reservoir;

pub use model::MetricModel;
pub use oneproj::metric::Tuples;
use oneproj::{Loss, Settings};
pub use problem::MetricProblem;
pub(crate) use reservoir::{Points, points};

use crate::error::{Result, ensure};
pub use crate::wire::{Lesson, MetricOptions, Sample, Source};

impl Default for MetricOptions {
    fn default() -> Self {
        Self { loss: Loss::Logistic, l2: None, dim: None }
    }
}

impl MetricOptions {
    /// Checks each option's range, as [`MetricProblem::new`] does.
    pub fn validate(&self) -> Result<()> {
        let known = Loss::ALL.iter().filter(|loss| loss.is_classification()).map(|loss| loss.name());
        let (known, name) = (known.collect::<Vec<_>>().join(" or the "), self.loss.name());
        ensure!(self.loss.is_classification(), "a metric takes the {known} loss, not {name}");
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
