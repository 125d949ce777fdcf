//! A fitted linear model: its predictions and its file.

use oneproj::{Loss, Matrix};
use oneproj_table::Declared;

use super::uncertainty::Uncertainty;
use crate::data::{Chunk, Frame, Offsets};
use crate::error::{Result, ensure};
use crate::fit::{Binding, Predictor, Record, Recorded, recorded, without_nan};
use crate::wire::{Archive, Coding, Columns, LinearOptions, Multipliers, Selection, Summary, damaged};

/// Feasible weights, with all that is needed to use them and to explain them.
#[derive(Clone, Debug)]
pub struct LinearModel {
    pub(super) weights: Vec<f64>,
    pub(super) intercept: f64,
    pub(super) coding: Coding,
    pub(super) names: Columns,
    pub(super) multipliers: Multipliers,
    pub(super) summary: Option<Summary>,
    pub(super) uncertainty: Option<Uncertainty>,
    /// If cross-validation chose the L1 penalty.
    pub(crate) selection: Option<Selection>,
    pub(super) options: LinearOptions,
    pub(super) record: Record,
}

recorded!(LinearModel);

impl LinearModel {
    pub(crate) const KIND: &str = "linear";

    /// For each of the [`columns`](Self::columns), its weight or those of its levels.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// What the [`weights`](Self::weights) are called: `age`, or `region[north]`.
    pub fn names(&self) -> &Columns {
        &self.names
    }

    /// The positions of the columns that hold categories, in rising order.
    pub fn categories(&self) -> Vec<usize> {
        self.coding.categories.iter().map(|category| category.column).collect()
    }

    pub(crate) fn declared(&self, column: usize) -> Declared {
        self.coding.declared(column)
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

    /// The fit to the training rows, unless the model has [too many weights](super::IF_ABSENT).
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// The number of weights, with any intercept.
    pub(super) fn width(&self) -> usize {
        self.weights.len() + usize::from(self.options.intercept)
    }

    /// What the fit minimised.
    pub fn options(&self) -> LinearOptions {
        self.options
    }

    /// The score of each row. `offsets` must have the parts that the fit had, and no others.
    pub fn scores(&self, features: &Matrix, offsets: &Offsets) -> Result<Vec<f64>> {
        self.columns().check_width(features.cols())?;
        ensure!(self.coding.is_plain(), "this model has categories, so it needs a frame");
        without_nan(self.scores_from(features, offsets.total(features.rows(), self.roles())?.as_deref()))
    }

    /// The same for rows that may hold categories, with a sentence for each column that holds what the fit never saw.
    pub fn frame_scores(&self, frame: &Frame, offsets: &Offsets) -> Result<(Vec<f64>, Vec<String>)> {
        let (scores, warnings) = self.frame_scores_from(frame, offsets.total(frame.rows, self.roles())?)?;
        Ok((without_nan(scores)?, warnings))
    }

    pub(crate) fn frame_scores_from(
        &self,
        frame: &Frame,
        offsets: Option<Vec<f64>>,
    ) -> Result<(Vec<f64>, Vec<String>)> {
        let mut scores = offsets.unwrap_or_else(|| vec![0.0; frame.rows]);
        scores.iter_mut().for_each(|score| *score += self.intercept);
        self.coding.add_scores(frame, &self.weights, &mut scores).map(|warnings| (scores, warnings))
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
            .with("categories", &self.coding.categories)
            .with_tensor("weights", &[self.weights.len()], &self.weights)
            .with_tensor("intercept", &[1], &[self.intercept])
            .with("summary", &self.summary)
            .with("selection", &self.selection);
        let archive = self.uncertainty.iter().fold(archive, |archive, it| it.store(archive, self.width()));
        self.multipliers.store(archive)
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self, String> {
        let (record, options): (_, LinearOptions) = Record::from_archive(archive)?;
        options.validate().map_err(damaged)?;
        record.check_classes(options.loss)?;
        let (columns, types) = (record.columns.clone(), record.types.clone());
        let coding = Coding { columns, types, categories: archive.get_or_default("categories")? };
        if !coding.is_sound() {
            return Err(damaged("its categories and columns do not fit together"));
        }
        let mut model = Self {
            weights: archive.tensor("weights", &[coding.width()])?,
            names: coding.names(),
            coding,
            intercept: archive.tensor("intercept", &[1])?[0],
            multipliers: Multipliers::load(archive)?,
            summary: archive.get_or_default("summary")?,
            uncertainty: None,
            selection: archive.get_or_default("selection")?,
            options,
            record,
        };
        if model.selection.as_ref().is_some_and(|it| !it.is_sound(model.weights.len())) {
            return Err(damaged("its \"selection\" does not fit its weights"));
        }
        model.uncertainty = Uncertainty::load(archive, model.width())?;
        Ok(model)
    }
}

impl Predictor for LinearModel {
    fn loss(&self) -> Loss {
        self.options.loss
    }

    fn assess(&self, rows: &Chunk) -> Result<(Vec<f64>, Vec<String>)> {
        if !self.coding.is_plain() {
            return self.frame_scores_from(&*rows.frame(self.columns())?, None);
        }
        Ok((self.scores_from(&rows.matrix(self.columns())?, None), Vec::new()))
    }
}
