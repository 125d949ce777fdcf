//! A fitted linear model: its predictions and its file.

use oneproj::{Matrix, Report, Settings};
use serde::{Deserialize, Serialize};

use super::LinearOptions;
use crate::archive::{Archive, damaged};
use crate::binding::{Binding, Multipliers};
use crate::classes::Classes;
use crate::columns::Columns;
use crate::error::{Result, ensure};
use crate::fit::Predictions;
use crate::response::{Offsets, Roles};

/// Feasible weights, with all that is needed to use them and to explain them.
#[derive(Clone, Debug)]
pub struct LinearModel {
    pub(super) weights: Vec<f64>,
    pub(super) intercept: f64,
    pub(super) multipliers: Multipliers,
    pub(super) columns: Columns,
    pub(super) roles: Roles,
    pub(super) classes: Option<Classes>,
    pub(super) options: LinearOptions,
    pub(super) settings: Settings,
    pub(super) report: Report,
}

/// The file keeps the two kinds of choice under one key, as the user gave them.
#[derive(Serialize, Deserialize)]
struct StoredSettings {
    #[serde(flatten)]
    options: LinearOptions,
    #[serde(flatten)]
    settings: Settings,
}

impl LinearModel {
    pub(crate) const KIND: &str = "linear";

    /// One weight for each of the [`columns`](Self::columns).
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The intercept, or 0 if the fit had none.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// One for each constraint row: positive at an upper limit, negative at a lower, and else zero.
    pub fn multipliers(&self) -> &[f64] {
        self.multipliers.values()
    }

    /// The constraints that bind, the largest multiplier first.
    pub fn binding(&self) -> Vec<Binding> {
        self.multipliers.binding()
    }

    /// The features' columns.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// The names of the fit's other columns.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// The labels, if this is a classifier.
    pub fn classes(&self) -> Option<&Classes> {
        self.classes.as_ref()
    }

    /// What the fit minimised.
    pub fn options(&self) -> LinearOptions {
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

    /// The score of each row. `offsets` must have the parts that the fit had, and no others.
    pub fn scores(&self, features: &Matrix, offsets: &Offsets) -> Result<Vec<f64>> {
        check_width(features, &self.columns)?;
        Ok(self.scores_from(features, offsets.total(features.rows(), &self.roles)?.as_deref()))
    }

    /// What the [`scores`](Self::scores) predict.
    pub fn predict(&self, features: &Matrix, offsets: &Offsets) -> Result<Predictions<'_>> {
        Ok(Predictions::of(&self.scores(features, offsets)?, self.options.loss, self.classes()))
    }

    pub(super) fn scores_from(&self, features: &Matrix, offsets: Option<&[f64]>) -> Vec<f64> {
        let offset = |row: usize| offsets.map_or(0.0, |offsets| offsets[row]);
        (0..features.rows())
            .map(|row| features.row(row).dot(&self.weights) + self.intercept + offset(row))
            .collect()
    }

    pub(crate) fn to_archive(&self) -> Archive {
        let archive = Archive::new(Self::KIND)
            .with("columns", &self.columns)
            .with("roles", &self.roles)
            .with("classes", &self.classes)
            .with("settings", &StoredSettings { options: self.options, settings: self.settings.clone() })
            .with("report", &self.report)
            .with_tensor("weights", &[self.weights.len()], &self.weights)
            .with_tensor("intercept", &[1], &[self.intercept]);
        self.multipliers.store(archive)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self, String> {
        let StoredSettings { options, settings } = archive.get("settings")?;
        options.validate().map_err(damaged)?;
        let (columns, classes): (Columns, Option<Classes>) =
            (archive.get("columns")?, archive.get("classes")?);
        if classes.is_some() != options.loss.is_classification() {
            return Err(damaged("its \"classes\" do not fit its loss"));
        }
        Ok(Self {
            weights: archive.tensor("weights", &[columns.count()])?,
            intercept: archive.tensor("intercept", &[1])?[0],
            multipliers: Multipliers::load(archive)?,
            columns,
            roles: archive.get("roles")?,
            classes,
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
