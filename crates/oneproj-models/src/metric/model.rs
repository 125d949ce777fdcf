//! A fitted metric: its map, and its file.

use std::fmt;

use oneproj::metric::{Tuples, spectrum, transform};
use oneproj::{Context, Matrix};

use crate::error::{Result, ensure};
use crate::fit::{Record, Recorded, recorded};
use crate::memory;
use crate::wire::{Archive, Lesson, MetricOptions, Sample, Source, damaged};

/// A linear map under which the Euclidean distance is the learned one.
#[derive(Clone, Debug)]
pub struct MetricModel {
    pub(super) components: Matrix<'static>,
    pub(super) lesson: Lesson,
    /// One that was set after the fit.
    pub(super) threshold: Option<f64>,
    pub(super) sample: Sample,
    /// Whether the user has asked that the sample be seen. Until then it is in no file and on no page.
    pub(super) shares_sample: bool,
    pub(super) options: MetricOptions,
    pub(super) record: Record,
}

recorded!(MetricModel);

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Labels => "labels",
            Self::Triplets => "triplets",
            Self::Pairs => "pairs",
        })
    }
}

impl MetricModel {
    pub(crate) const KIND: &str = "metric";

    /// The map: dense, with one row an output and one column for each of the [`columns`](Self::columns).
    pub fn components(&self) -> &Matrix<'static> {
        &self.components
    }

    /// The eigenvalues of the metric's matrix, one for each component, the largest first.
    pub fn spectrum(&self) -> Result<Vec<f64>> {
        Ok(spectrum(&self.components, &Context::new(0, 1)?)?)
    }

    /// Some training rows in two dimensions, if it has any and [shares](Self::sharing_sample) them.
    pub fn sample(&self) -> Option<&Sample> {
        (self.shares_sample && self.sampled_rows() > 0).then_some(&self.sample)
    }

    /// How many training rows it has, shared or not.
    pub fn sampled_rows(&self) -> usize {
        self.sample.points.len()
    }

    /// The same metric, whose file and page do or do not give its sample away. A fit's own do not.
    #[must_use]
    pub fn sharing_sample(self, shares_sample: bool) -> Self {
        Self { shares_sample, ..self }
    }

    /// What the fit learned from, and what it chose.
    pub fn lesson(&self) -> &Lesson {
        &self.lesson
    }

    /// For a metric from pairs, the distance under which it calls a pair similar.
    pub fn threshold(&self) -> Option<f64> {
        (self.lesson.source == Source::Pairs).then(|| self.threshold.unwrap_or(Tuples::THRESHOLD.sqrt()))
    }

    /// The same metric from pairs, with another [`threshold`](Self::threshold).
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        ensure!(self.lesson.source == Source::Pairs, "only a metric from pairs has a threshold");
        ensure!(threshold.is_finite(), "the threshold must be finite, not {threshold}");
        Ok(Self { threshold: Some(threshold), ..self })
    }

    /// What the fit was asked to minimise.
    pub fn options(&self) -> MetricOptions {
        self.options
    }

    /// Each row under the map. Zero `threads` means one a core.
    pub fn transform(&self, features: &Matrix, threads: usize) -> Result<Matrix<'static>> {
        self.columns().check_width(features.cols())?;
        // The result, and the copy that a front end takes.
        let (rows, dim) = (features.rows(), self.components.rows());
        memory::check(
            2.0 * size_of::<f64>() as f64 * rows as f64 * dim as f64,
            format_args!("mapping {rows} rows"),
        )?;
        Ok(transform(&self.components, features, &Context::new(0, threads)?)?)
    }

    pub(crate) fn to_archive(&self) -> Archive {
        let (rows, cols) = (self.components.rows(), self.components.cols());
        let values: Vec<_> =
            (0..rows).flat_map(|row| self.components.row(row).entries()).map(|entry| entry.1).collect();
        self.record
            .to_archive(Self::KIND, &self.options)
            .with("dim", &rows)
            .with("lesson", &self.lesson)
            .with("threshold", &self.threshold())
            .with("sample", self.sample().unwrap_or(&Sample::default()))
            .with_tensor("components", &[rows, cols], &values)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self, String> {
        let (record, options): (_, MetricOptions) = Record::from_archive(archive)?;
        options.validate().map_err(damaged)?;
        let (rows, cols): (usize, _) = (archive.get("dim")?, record.columns.count());
        if rows == 0 || cols == 0 {
            return Err(damaged("its \"components\" are empty"));
        }
        // No fit gives more components than features. Their spectrum would take the square of the file's size.
        if rows > cols {
            return Err(damaged(format!("it has {rows} components of {cols} features")));
        }
        Ok(Self {
            components: Matrix::dense(rows, cols, archive.tensor("components", &[rows, cols])?)
                .map_err(damaged)?,
            lesson: archive.get("lesson")?,
            threshold: archive.get_or_default("threshold")?,
            sample: archive.get_or_default("sample")?,
            // Version 1 kept a sample without being asked.
            shares_sample: archive.version > 1,
            options,
            record,
        })
    }
}
