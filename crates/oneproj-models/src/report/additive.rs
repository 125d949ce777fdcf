//! A linear or a shape model as an intercept and terms. Explanations, validation and exports know no other form.

use std::borrow::Cow;

use oneproj::Loss;

use super::text::heading;
use crate::data::Frame;
use crate::error::{Error, Result};
use crate::fit::{Predictor, USUAL_LEVEL};
use crate::model::Model;
use crate::shape::Placed;
use crate::wire::{Axis, Histogram, Profile, Scale, Summary, Term};

pub(super) struct Additive<'m> {
    pub model: &'m Model,
    /// What its score is called, if that is one of several.
    pub score: Option<String>,
    pub loss: Loss,
    pub intercept: f64,
    /// One for each column, and then any lattices.
    pub terms: Cow<'m, [Term]>,
}

/// The `model` as one that predicts a target. A metric has no such thing as is `wanted`.
pub(super) fn predictor<'m>(
    model: &'m Model,
    wanted: &str,
) -> Result<(&'m dyn Predictor, Option<&'m Summary>)> {
    match model {
        Model::Linear(model) => Ok((&**model, model.summary())),
        Model::Shape(model) => Ok((&**model, Some(model.summary()))),
        Model::Metric(_) | Model::Joint(_) => Err(lacking(model, wanted)),
    }
}

fn lacking(model: &Model, wanted: &str) -> Error {
    Error::Invalid(match model {
        Model::Joint(_) => {
            format!("a model of several classes or quantiles has no {wanted}; that is for one score a row")
        }
        _ => format!("a metric has no {wanted}; that is for a linear or a shape model"),
    })
}

impl<'m> Additive<'m> {
    /// A metric has no such thing as is `wanted`.
    pub fn new(model: &'m Model, wanted: &str) -> Result<Self> {
        let (loss, intercept, terms) = match model {
            Model::Linear(model) => (model.options().loss, model.intercept(), model.terms().into()),
            Model::Shape(model) => (model.options().loss, model.intercept(), model.terms().into()),
            Model::Metric(_) | Model::Joint(_) => return Err(lacking(model, wanted)),
        };
        Ok(Self { model, score: None, loss, intercept, terms })
    }

    /// One for each score of `model`. All have the same axes.
    pub fn each(model: &'m Model, wanted: &str) -> Result<Vec<Self>> {
        model
            .scores()
            .into_iter()
            .map(|(score, part)| Ok(Self { score, ..Self::new(part, wanted)? }))
            .collect()
    }

    /// What an output calls `figure` of its score.
    pub fn heading(&self, figure: &str) -> String {
        heading(figure, self.score.as_deref())
    }

    pub fn name(&self, term: &Term) -> String {
        term.name(self.model.columns())
    }

    /// The axis of each column's own term.
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.terms[..self.model.columns().count()].iter().map(|term| &term.axes[0])
    }

    /// If the term is a number times a weight, that weight.
    pub fn weight(&self, term: &Term) -> Option<f64> {
        matches!((self.model, &term.axes[0].scale), (Model::Linear(_), Scale::Knots { .. }))
            .then(|| term.effects[1])
    }

    /// The confidence limits of each effect of the term at this position, if it has any.
    pub fn band(&self, term: usize) -> Result<Option<Vec<[f64; 2]>>> {
        if let Model::Shape(model) = self.model { model.band(term, USUAL_LEVEL) } else { Ok(None) }
    }

    /// What the model keeps of the training rows of a column.
    pub fn profile(&self, column: usize) -> Option<&Profile> {
        self.model.history().training.as_ref()?.columns.get(column)
    }

    /// How the numbers of a column spread in the training rows.
    pub fn histogram(&self, column: usize) -> Option<&Histogram> {
        self.model.history().training.as_ref()?.histogram(column)
    }

    /// The mean of a term on the training rows, if that is known. A lattice's columns count as independent.
    pub fn mean(&self, term: &Term) -> Option<f64> {
        match self.weight(term) {
            Some(weight) => self.histogram(term.axes[0].column).map(|histogram| weight * histogram.mean),
            None => Some(term.contract(Axis::average)),
        }
    }

    pub fn place<'f>(&self, frame: &'f Frame) -> Result<Placed<'f>> {
        Placed::new(frame, self.model.columns(), &self.terms)
    }
}
