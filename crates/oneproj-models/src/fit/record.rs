//! What every kind of model keeps beside its numbers: what it was fitted to, and how that went.

use oneproj::{Loss, Report, Settings, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::data::Chunk;
use crate::error::Result;
use crate::wire::{self, Archive, Choices, Classes, Columns, History, Roles, Term, Types, damaged};

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub columns: Columns,
    pub types: Types,
    /// The user's own marks of a missing value.
    pub missing: Vec<String>,
    pub roles: Roles,
    pub classes: Option<Classes>,
    pub settings: Settings,
    pub report: Report,
    pub history: History,
}

impl Record {
    /// Of a fit that has yet to run. Its watch fills in the rest.
    pub fn new(columns: Columns, roles: Roles, classes: Option<Classes>) -> Self {
        let (settings, report) = (Settings::default(), Report::new(Status::StepLimit));
        Self {
            columns,
            types: Types::default(),
            missing: Vec::new(),
            roles,
            classes,
            settings,
            report,
            history: History::default(),
        }
    }

    /// The beginning of the file of a model of this `kind`.
    pub fn to_archive(&self, kind: &str, options: &impl Serialize) -> Archive {
        Archive::new(kind)
            .with("columns", &self.columns)
            .with("types", &self.types)
            .with("missing", &self.missing)
            .with("roles", &self.roles)
            .with("classes", &self.classes)
            .with("settings", &Choices { options, settings: &self.settings })
            .with("report", &wire::Report::from(self.report.clone()))
            .with("history", &self.history)
    }

    /// The record in a file, and the options of its model.
    pub fn from_archive<O: DeserializeOwned>(archive: &Archive) -> Result<(Self, O), String> {
        let Choices { options, settings } = archive.get("settings")?;
        let record = Self {
            columns: archive.get("columns")?,
            types: archive.get_or_default("types")?,
            missing: archive.get_or_default("missing")?,
            roles: archive.get("roles")?,
            classes: archive.get("classes")?,
            settings,
            report: archive.get::<wire::Report>("report")?.into(),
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

/// A model whose scores predict a target.
pub(crate) trait Predictor: Recorded {
    fn loss(&self) -> Loss;

    /// The scores of `rows` before any offset, and warnings about what the fit never saw in them.
    fn assess(&self, rows: &Chunk) -> Result<(Vec<f64>, Vec<String>)>;

    /// Its terms, if it keeps any.
    fn terms_mut(&mut self) -> &mut [Term] {
        &mut []
    }

    /// Records its quality on held-out `rows`, and returns the warnings.
    fn judge(&mut self, rows: &Chunk) -> Result<Vec<String>> {
        let (Record { roles, classes, .. }, loss) = (self.record(), self.loss());
        let ((scores, warnings), response) =
            (self.assess(rows)?, rows.encoded(loss, roles, classes.as_ref())?);
        self.record_mut().history.judge(&scores, &response, loss);
        Ok(warnings.iter().map(|warning| format!("of the held-out rows, {warning}")).collect())
    }
}

/// Implements [`Recorded`] for a model with a field `record`, and gives it the accessors of that.
macro_rules! recorded {
    ($model:ty) => {
        impl $crate::fit::Recorded for $model {
            fn record(&self) -> &$crate::fit::Record {
                &self.record
            }

            fn record_mut(&mut self) -> &mut $crate::fit::Record {
                &mut self.record
            }
        }

        $crate::fit::accessors!($model);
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

            /// What those hold.
            pub fn types(&self) -> &$crate::Types {
                &self.record().types
            }

            /// The names of the fit's other columns.
            pub fn roles(&self) -> &$crate::Roles {
                &self.record().roles
            }

            /// The labels, if this is a classifier.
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

            /// The steps of the run, and the quality on held-out rows.
            pub fn history(&self) -> &$crate::History {
                &self.record().history
            }
        }
    };
}
pub(crate) use {accessors, recorded};
