//! What each row holds beside its features: a target, a weight, and a fixed part of its score.

use std::borrow::Cow;

use oneproj::Loss;

use super::targets::{Targets, check_each};
use crate::error::{Error, Result, ensure};
use crate::wire::{Classes, Roles};

/// A named column of numbers.
#[derive(Clone, Debug)]
pub struct Series<'a> {
    pub(crate) name: String,
    pub(crate) values: Cow<'a, [f64]>,
}

/// The parts of each row's score that are given, not learned.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Offsets<'a> {
    /// Added to the score.
    pub offset: Option<Series<'a>>,
    /// Its logarithm is added to the score.
    pub exposure: Option<Series<'a>>,
}

/// Everything about the rows of a supervised problem except their features.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response<'a> {
    /// What is to be predicted.
    pub targets: Targets<'a>,
    /// The name of the targets' column, if they came from a table.
    pub target_name: Option<String>,
    /// How much each row counts. Only the proportions matter.
    pub weights: Option<Series<'a>>,
    /// The given parts of each score.
    pub offsets: Offsets<'a>,
}

/// A [`Response`] that has been checked, in the form that the solver takes.
pub(crate) struct Encoded<'a> {
    pub targets: Cow<'a, [f64]>,
    pub weights: Option<Cow<'a, [f64]>>,
    pub offsets: Option<Vec<f64>>,
    pub classes: Option<Classes>,
}

impl Encoded<'_> {
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}

impl<'a> Series<'a> {
    /// A column. A model remembers its name, to find it again in new data.
    pub fn new(name: impl Into<String>, values: impl Into<Cow<'a, [f64]>>) -> Self {
        Self { name: name.into(), values: values.into() }
    }

    fn check(&self, rows: usize, role: &str, rule: &str, holds: fn(f64) -> bool) -> Result<()> {
        let role = format!("{role} \"{}\"", self.name);
        check_each(&self.values, rows, &role, rule, |value| value.is_finite() && holds(value))
    }
}

impl Offsets<'_> {
    /// `offset + ln exposure`, which must have the very parts that a fit with these `roles` had.
    pub(crate) fn total(&self, rows: usize, roles: &Roles) -> Result<Option<Vec<f64>>> {
        for (role, fitted, given) in
            [("offset", &roles.offset, &self.offset), ("exposure", &roles.exposure, &self.exposure)]
        {
            let name = fitted.as_deref().unwrap_or_default();
            ensure!(given.is_some() || fitted.is_none(), "the model needs the {role} \"{name}\"");
            ensure!(given.is_none() || fitted.is_some(), "the model was fitted without an {role}");
        }
        let mut total = None;
        if let Some(offset) = &self.offset {
            offset.check(rows, "offset", "finite", |_| true)?;
            total = Some(offset.values.to_vec());
        }
        if let Some(exposure) = &self.exposure {
            exposure.check(rows, "exposure", "positive and finite", |value| value > 0.0)?;
            let total = total.get_or_insert_with(|| vec![0.0; rows]);
            total
                .iter_mut()
                .zip(exposure.values.iter())
                .for_each(|(total, exposure)| *total += exposure.ln());
        }
        Ok(total)
    }
}

impl<'a> Response<'a> {
    /// Targets of equal weight, with no offsets.
    pub fn new(targets: Targets<'a>) -> Self {
        Self { targets, target_name: None, weights: None, offsets: Offsets::default() }
    }

    /// The names of its columns.
    pub fn roles(&self) -> Roles {
        let name = |series: &Option<Series>| series.as_ref().map(|series| series.name.clone());
        Roles {
            target: self.target_name.clone(),
            weight: name(&self.weights),
            offset: name(&self.offsets.offset),
            exposure: name(&self.offsets.exposure),
        }
    }

    /// The same, borrowed.
    pub(crate) fn view(&self) -> Response<'_> {
        fn view<'s>(series: &'s Option<Series>) -> Option<Series<'s>> {
            series.as_ref().map(|series| Series::new(&series.name, &*series.values))
        }
        let targets = match &self.targets {
            Targets::Numbers(numbers) => Targets::Numbers(Cow::Borrowed(numbers)),
            Targets::Text { levels, codes } => {
                Targets::Text { levels: Cow::Borrowed(levels), codes: Cow::Borrowed(codes) }
            }
        };
        let offsets = Offsets { offset: view(&self.offsets.offset), exposure: view(&self.offsets.exposure) };
        Response { targets, target_name: self.target_name.clone(), weights: view(&self.weights), offsets }
    }

    /// Held-out rows bring the `roles` and `classes` of the training rows.
    pub(crate) fn encode(
        self,
        rows: usize,
        loss: Loss,
        roles: &Roles,
        classes: Option<&Classes>,
    ) -> Result<Encoded<'a>> {
        ensure!(rows > 0, "there are no rows");
        self.targets.check(rows)?;
        if let Some(weights) = &self.weights {
            weights.check(rows, "weight", "finite and not negative", |value| value >= 0.0)?;
            ensure!(weights.values.iter().any(|&weight| weight > 0.0), "every weight is zero");
        }
        let weights = self.weights.map(|weights| weights.values);
        let (targets, classes) = match self.targets {
            labels if loss.is_classification() => {
                labels.check_labels()?;
                let classes = classes
                    .map_or_else(|| Classes::of(&labels, weights.as_deref()), |known| Ok(known.clone()))?;
                (classes.encode(&labels)?.into(), Some(classes))
            }
            Targets::Numbers(numbers) => (numbers, None),
            labels => {
                let (loss, label) = (loss.name(), labels.label(0));
                let advice = "for two classes, use the logistic loss";
                return Err(Error::Invalid(format!(
                    "the {loss} loss needs numbers, not \"{label}\"; {advice}"
                )));
            }
        };
        for (row, &target) in targets.iter().enumerate() {
            loss.check(target).map_err(|cause| Error::Row { row, cause })?;
        }
        let offsets = self.offsets.total(rows, roles)?;
        Ok(Encoded { targets, weights, offsets, classes })
    }
}
