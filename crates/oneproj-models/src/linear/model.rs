//! A fitted linear model: its predictions and its file.

use oneproj::{Loss, Matrix};

use crate::data::{Chunk, Offsets};
use crate::error::Result;
use crate::fit::{Binding, Predictions, Predictor, Record, Recorded, recorded, without_nan};
use crate::wire::{Archive, LinearOptions, Multipliers, damaged};

/// Feasible weights, with all that is needed to use them and to explain them.
#[derive(Clone, Debug)]
pub struct LinearModel {
    pub(super) weights: Vec<f64>,
    pub(super) intercept: f64,
    pub(super) multipliers: Multipliers,
    pub(super) options: LinearOptions,
    pub(super) record: Record,
}

recorded!(LinearModel);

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
        &self.multipliers.values
    }

    /// The constraints that bind, the largest multiplier first.
    pub fn binding(&self) -> Vec<Binding> {
        self.multipliers.binding()
    }

    /// What the fit minimised.
    pub fn options(&self) -> LinearOptions {
        self.options
    }

    /// The score of each row. `offsets` must have the parts that the fit had, and no others.
    pub fn scores(&self, features: &Matrix, offsets: &Offsets) -> Result<Vec<f64>> {
        self.columns().check_width(features.cols())?;
        without_nan(self.scores_from(features, offsets.total(features.rows(), self.roles())?.as_deref()))
    }

    /// What the [`scores`](Self::scores) predict.
    pub fn predict(&self, features: &Matrix, offsets: &Offsets) -> Result<Predictions<'_>> {
        Ok(Predictions::of(&self.scores(features, offsets)?, self.options.loss, self.classes()))
    }

    fn scores_from(&self, features: &Matrix, offsets: Option<&[f64]>) -> Vec<f64> {
        let offset = |row: usize| offsets.map_or(0.0, |offsets| offsets[row]);
        (0..features.rows())
            .map(|row| features.row(row).dot(&self.weights) + self.intercept + offset(row))
            .collect()
    }

    pub(crate) fn to_archive(&self) -> Archive {
        let archive = self
            .record
            .to_archive(Self::KIND, &self.options)
            .with_tensor("weights", &[self.weights.len()], &self.weights)
            .with_tensor("intercept", &[1], &[self.intercept]);
        self.multipliers.store(archive)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self, String> {
        let (record, options): (_, LinearOptions) = Record::from_archive(archive)?;
        options.validate().map_err(damaged)?;
        record.check_classes(options.loss)?;
        Ok(Self {
            weights: archive.tensor("weights", &[record.columns.count()])?,
            intercept: archive.tensor("intercept", &[1])?[0],
            multipliers: Multipliers::load(archive)?,
            options,
            record,
        })
    }
}

impl Predictor for LinearModel {
    fn loss(&self) -> Loss {
        self.options.loss
    }

    fn assess(&self, rows: &Chunk) -> Result<(Vec<f64>, Vec<String>)> {
        Ok((self.scores_from(&rows.matrix(self.columns())?, None), Vec::new()))
    }
}
