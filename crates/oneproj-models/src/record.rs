//! What every kind of model keeps beside its numbers: what it was fitted to, and how that went.

use oneproj::{Loss, Report, Settings};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::archive::{Archive, damaged};
use crate::classes::Classes;
use crate::columns::Columns;
use crate::history::History;
use crate::response::Roles;

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub columns: Columns,
    pub roles: Roles,
    pub classes: Option<Classes>,
    pub settings: Settings,
    pub report: Report,
    pub history: History,
}

/// The file keeps the two kinds of choice under one key, as the user gave them.
#[derive(Serialize, Deserialize)]
struct Choices<O, S> {
    #[serde(flatten)]
    options: O,
    #[serde(flatten)]
    settings: S,
}

impl Record {
    /// [`Watch::finish`](crate::watch::Watch::finish) adds the steps, and the last seconds of the report.
    pub fn new(
        columns: &Columns,
        roles: &Roles,
        classes: Option<&Classes>,
        settings: &Settings,
        report: &Report,
    ) -> Self {
        Self {
            columns: columns.clone(),
            roles: roles.clone(),
            classes: classes.cloned(),
            settings: settings.clone(),
            report: report.clone(),
            history: History::default(),
        }
    }

    /// The beginning of the file of a model of this `kind`.
    pub fn to_archive(&self, kind: &str, options: &impl Serialize) -> Archive {
        Archive::new(kind)
            .with("columns", &self.columns)
            .with("roles", &self.roles)
            .with("classes", &self.classes)
            .with("settings", &Choices { options, settings: &self.settings })
            .with("report", &self.report)
            .with("history", &self.history)
    }

    /// The record in a file, and the options of its model.
    pub fn from_archive<O: DeserializeOwned>(archive: &Archive) -> Result<(Self, O), String> {
        let Choices { options, settings } = archive.get("settings")?;
        let record = Self {
            columns: archive.get("columns")?,
            roles: archive.get("roles")?,
            classes: archive.get("classes")?,
            settings,
            report: archive.get("report")?,
            history: archive.get_or_default("history")?,
        };
        Ok((record, options))
    }

    /// Fails unless a model that predicts with `loss` has classes just if it needs them.
    pub fn check_classes(&self, loss: Loss) -> Result<(), String> {
        match self.classes.is_some() == loss.is_classification() {
            true => Ok(()),
            false => Err(damaged("its \"classes\" do not fit its loss")),
        }
    }
}

/// A model of one kind.
pub(crate) trait Recorded {
    fn record(&self) -> &Record;
    fn record_mut(&mut self) -> &mut Record;
}

/// Implements [`Recorded`] for a model with a field `record`, and gives it the accessors of that.
macro_rules! recorded {
    ($model:ty) => {
        impl $crate::record::Recorded for $model {
            fn record(&self) -> &$crate::record::Record {
                &self.record
            }

            fn record_mut(&mut self) -> &mut $crate::record::Record {
                &mut self.record
            }
        }

        $crate::record::accessors!($model);
    };
}

/// The public face of the [`Record`] that `record()` returns.
macro_rules! accessors {
    ($model:ty) => {
        impl $model {
            /// The features' columns.
            pub fn columns(&self) -> &$crate::Columns {
                &self.record().columns
            }

            /// The names of the fit's other columns.
            pub fn roles(&self) -> &$crate::Roles {
                &self.record().roles
            }

            /// The two labels, if this is a classifier.
            pub fn classes(&self) -> Option<&$crate::Classes> {
                self.record().classes.as_ref()
            }

            /// How the fit searched.
            pub fn settings(&self) -> &oneproj::Settings {
                &self.record().settings
            }

            /// How the fit ended.
            pub fn report(&self) -> &oneproj::Report {
                &self.record().report
            }

            /// The course of the run, and the quality on held-out rows.
            pub fn history(&self) -> &$crate::History {
                &self.record().history
            }
        }
    };
}
pub(crate) use {accessors, recorded};
