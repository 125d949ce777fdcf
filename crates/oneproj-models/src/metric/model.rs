//! A fitted metric: its map, and its file.

use std::fmt;

use oneproj::metric::{Tuples, transform};
use oneproj::{Context, Matrix, Report, Settings};
use serde::{Deserialize, Serialize};

use super::MetricOptions;
use crate::archive::{Archive, damaged};
use crate::columns::Columns;
use crate::error::{Result, ensure};

/// A linear map under which the Euclidean distance is the learned one.
#[derive(Clone, Debug)]
pub struct MetricModel {
    pub(super) components: Matrix<'static>,
    pub(super) columns: Columns,
    pub(super) lesson: Lesson,
    pub(super) options: MetricOptions,
    pub(super) settings: Settings,
    pub(super) report: Report,
}

/// What a metric was learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The rows' classes.
    Labels,
    /// Triplets of rows.
    Triplets,
    /// Similar and dissimilar pairs of rows.
    Pairs,
}

/// The problem that was solved, with what the fit chose for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lesson {
    /// What was known of the rows.
    pub source: Source,
    /// The triplets or pairs in the objective.
    pub tuples: usize,
    /// The strength of the pull towards the prior.
    pub l2: f64,
    /// The prior in words, unless it was zero.
    pub prior: Option<String>,
}

/// The file keeps the two kinds of choice under one key, as the user gave them.
#[derive(Serialize, Deserialize)]
struct StoredSettings {
    #[serde(flatten)]
    options: MetricOptions,
    #[serde(flatten)]
    settings: Settings,
}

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

    /// The features' columns.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// What the fit learned from, and what it chose.
    pub fn lesson(&self) -> &Lesson {
        &self.lesson
    }

    /// For a metric from pairs, the distance under which it calls a pair similar.
    pub fn threshold(&self) -> Option<f64> {
        (self.lesson.source == Source::Pairs).then(|| Tuples::THRESHOLD.sqrt())
    }

    /// What the fit was asked to minimise.
    pub fn options(&self) -> MetricOptions {
        self.options
    }

    /// How the fit searched.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How the fit ended.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Each row under the map. Zero `threads` means one a core.
    pub fn transform(&self, features: &Matrix, threads: usize) -> Result<Matrix<'static>> {
        check_width(features, &self.columns)?;
        Ok(transform(&self.components, features, &Context::new(0, threads)?)?)
    }

    /// The distance between two rows.
    pub fn distance(&self, first: &[f64], second: &[f64]) -> Result<f64> {
        let width = self.columns.count();
        ensure!(
            first.len() == width && second.len() == width,
            "each row must have the model's {width} features"
        );
        let difference: Vec<_> = first.iter().zip(second).map(|(a, b)| a - b).collect();
        Ok((0..self.components.rows())
            .map(|row| self.components.row(row).dot(&difference))
            .fold(0.0, f64::hypot))
    }

    pub(crate) fn to_archive(&self) -> Archive {
        let (rows, cols) = (self.components.rows(), self.components.cols());
        let values: Vec<_> =
            (0..rows).flat_map(|row| self.components.row(row).entries()).map(|entry| entry.1).collect();
        Archive::new(Self::KIND)
            .with("columns", &self.columns)
            .with("dim", &rows)
            .with("lesson", &self.lesson)
            .with("settings", &StoredSettings { options: self.options, settings: self.settings.clone() })
            .with("report", &self.report)
            .with_tensor("components", &[rows, cols], &values)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self, String> {
        let StoredSettings { options, settings } = archive.get("settings")?;
        options.validate().map_err(damaged)?;
        let (columns, rows): (Columns, usize) = (archive.get("columns")?, archive.get("dim")?);
        if rows == 0 || columns.count() == 0 {
            return Err(damaged("its \"components\" are empty"));
        }
        let values = archive.tensor("components", &[rows, columns.count()])?;
        let components = Matrix::dense(rows, columns.count(), values).map_err(damaged)?;
        Ok(Self {
            components,
            columns,
            lesson: archive.get("lesson")?,
            options,
            settings,
            report: archive.get("report")?,
        })
    }
}

pub(super) fn check_width(features: &Matrix, columns: &Columns) -> Result<()> {
    let (found, wanted) = (features.cols(), columns.count());
    ensure!(found == wanted, "there are {found} features, but the model has {wanted}: {}", columns.excerpt());
    Ok(())
}

impl From<MetricModel> for crate::Model {
    fn from(model: MetricModel) -> Self {
        Self::Metric(model)
    }
}
