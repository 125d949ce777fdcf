//! What each row holds beside its features: a target, a weight, and a fixed part of its score.

use std::borrow::Cow;
use std::ops::Range;

use oneproj::Loss;

use super::frame::Values;
use super::targets::{Targets, check_each, check_order, counted};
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
    /// Its logarithm is added to the score, so it multiplies the mean of a loss with a log link.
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
    /// A classifier's labels from low to high, so that of two the event is last. By default they are sorted.
    pub class_order: Option<Vec<String>>,
    /// For the rules of a shape model.
    pub rules: RuleColumns<'a>,
}

/// The columns that the rules of a shape model name. Only the training rows need them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RuleColumns<'a> {
    /// Each row's least and greatest prediction, at unit exposure. NaN is no limit.
    pub limits: [Option<Cow<'a, [f64]>>; 2],
    /// Each row's group.
    pub groups: Option<Values<'a>>,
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

    /// The rows of each of several classes that have any weight.
    pub fn class_sizes(&self) -> Vec<usize> {
        let Some(count) = self.classes.as_ref().map(Classes::count).filter(|&count| count > 2) else {
            return Vec::new();
        };
        let mut sizes = vec![0; count];
        counted(self.targets.len(), self.weights.as_deref())
            .for_each(|row| sizes[self.targets[row] as usize] += 1);
        sizes
    }

    /// The same rows. If they have several classes and an `event` is some of those, it is +1, and the others are -1.
    pub fn of_event(&self, event: Option<&Range<usize>>) -> Encoded<'_> {
        let targets = event.map_or(Cow::Borrowed(&*self.targets), |event| signs(&self.targets, event).into());
        Encoded {
            targets,
            weights: self.weights.as_deref().map(Into::into),
            offsets: self.offsets.clone(),
            classes: None,
        }
    }
}

impl<'a> Series<'a> {
    /// A column. A model remembers its name, to find it again in new data.
    pub fn new(name: impl Into<String>, values: impl Into<Cow<'a, [f64]>>) -> Self {
        Self { name: name.into(), values: values.into() }
    }

    fn check(
        &self,
        rows: (usize, Option<&[f64]>),
        role: &str,
        rule: &str,
        holds: fn(f64) -> bool,
    ) -> Result<()> {
        let role = format!("{role} \"{}\"", self.name);
        check_each(&self.values, rows, &role, rule, |value| value.is_finite() && holds(value))
    }
}

impl Offsets<'_> {
    /// `offset + ln exposure`, which must have the very parts that a fit with these `roles` had.
    pub(crate) fn total(&self, rows: usize, roles: &Roles) -> Result<Option<Vec<f64>>> {
        self.total_of((rows, None), roles)
    }

    /// The same, unchecked in the rows that have no weight.
    fn total_of(&self, rows: (usize, Option<&[f64]>), roles: &Roles) -> Result<Option<Vec<f64>>> {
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
            exposure.check(rows, "exposure", "finite and not negative", |value| value >= 0.0)?;
            let total = total.get_or_insert_with(|| vec![0.0; rows.0]);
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
        let (offsets, rules) = Default::default();
        Self { targets, target_name: None, weights: None, offsets, class_order: None, rules }
    }

    /// That of rows which are to be predicted.
    pub fn unknown(offsets: Offsets<'a>) -> Self {
        Self { offsets, ..Self::new(Targets::Numbers(Cow::Borrowed(&[]))) }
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

    /// The same, borrowed, and without the columns of rules.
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
        let (target_name, class_order) = (self.target_name.clone(), self.class_order.clone());
        Response {
            targets,
            target_name,
            weights: view(&self.weights),
            offsets,
            class_order,
            rules: RuleColumns::default(),
        }
    }

    /// How much each row counts: its weight, but nothing if it has neither an exposure nor a count.
    pub(crate) fn counts(&self) -> Option<Cow<'_, [f64]>> {
        let mut weights = self.weights.as_ref().map(|weights| Cow::Borrowed(&*weights.values));
        if let (Some(exposure), Targets::Numbers(targets)) = (&self.offsets.exposure, &self.targets) {
            for (row, (&exposure, &target)) in exposure.values.iter().zip(targets.iter()).enumerate() {
                if exposure == 0.0 && (target == 0.0 || target.is_nan()) {
                    let weights = weights.get_or_insert_with(|| vec![1.0; targets.len()].into());
                    weights.to_mut().get_mut(row).into_iter().for_each(|weight| *weight = 0.0);
                }
            }
        }
        weights
    }

    /// The [`counts`](Self::counts), after a check of them, and that each row that counts has a target.
    pub(crate) fn checked_counts(&self, rows: usize) -> Result<Option<Cow<'_, [f64]>>> {
        ensure!(rows > 0, "there are no rows");
        ensure!(self.targets.rows() == rows, "the target has {} values for {rows} rows", self.targets.rows());
        if let Some(weights) = &self.weights {
            weights.check((rows, None), "weight", "finite and not negative", |value| value >= 0.0)?;
            ensure!(weights.values.iter().any(|&weight| weight > 0.0), "every weight is zero");
        }
        let counts = self.counts();
        ensure!(counted(rows, counts.as_deref()).next().is_some(), "every exposure is zero");
        self.targets.check(rows, counts.as_deref())?;
        Ok(counts)
    }

    /// Fails on a part that means nothing under `loss`.
    fn check_parts(&self, loss: Loss) -> Result<()> {
        let name = loss.name();
        if self.offsets.exposure.is_some() && !loss.has_log_link() {
            let able: Vec<_> =
                Loss::ALL.iter().filter(|loss| loss.has_log_link()).map(|loss| loss.name()).collect();
            return Err(Error::Invalid(format!(
                "an exposure multiplies the prediction, which needs a loss with a log link ({}), not {name}; choose \
                 one of those, or give the column as a weight, or its logarithm as an offset",
                able.join(", ")
            )));
        }
        ensure!(
            self.class_order.is_none() || loss.is_classification(),
            "a class order is for a loss of classes, such as logistic, and not for {name}"
        );
        Ok(())
    }

    /// Held-out rows bring the `roles` and `classes` of the training rows.
    ///
    /// A row that does not count may hold anything. It gets the target and offset of the first row that does.
    pub(crate) fn encode(
        self,
        rows: usize,
        loss: Loss,
        roles: &Roles,
        classes: Option<&Classes>,
    ) -> Result<Encoded<'a>> {
        self.check_parts(loss)?;
        let weights = match self.checked_counts(rows)? {
            Some(Cow::Owned(counts)) => Some(Cow::Owned(counts)),
            _ => self.weights.map(|weights| weights.values),
        };
        let counts = weights.as_deref();
        let first = counted(rows, counts).next().unwrap_or_default();
        let (mut targets, classes) = match self.targets {
            labels if loss.is_classification() => {
                let order = self.class_order.as_deref();
                labels.check_labels()?;
                order.map_or(Ok(()), |order| check_order(order, &labels, counts))?;
                let classes = classes
                    .map_or_else(|| Classes::of(&labels, counts, order, loss), |known| Ok(known.clone()))?;
                (classes.encode(&labels, counts)?.into(), Some(classes))
            }
            Targets::Numbers(numbers) => (numbers, None),
            labels => {
                let (loss, label) = (loss.name(), labels.label(first));
                let advice = "for classes, use the logistic loss";
                return Err(Error::Invalid(format!(
                    "the {loss} loss needs numbers, not \"{label}\"; {advice}"
                )));
            }
        };
        let mut offsets = self.offsets.total_of((rows, counts), roles)?;
        let has_positions = classes.as_ref().is_some_and(|classes| classes.count() > 2);
        ensure!(
            !has_positions || offsets.is_none(),
            "an offset would add the same to the score of each of several classes, and so change nothing; leave it out"
        );
        for row in counted(rows, counts).filter(|_| !has_positions) {
            loss.check(targets[row]).map_err(|cause| Error::Row { row, cause })?;
            if let Some(exposure) = self.offsets.exposure.as_ref().filter(|it| it.values[row] == 0.0) {
                let (name, target) = (&exposure.name, targets[row]);
                let cause = format!(
                    "the exposure \"{name}\" is 0, yet the target is {target}; it must be positive wherever the target is"
                );
                return Err(Error::Row { row, cause });
            }
        }
        for row in (0..rows).filter(|&row| counts.is_some_and(|counts| counts[row] == 0.0)) {
            let target = targets[first];
            targets.to_mut()[row] = target;
            offsets.iter_mut().for_each(|offsets| offsets[row] = offsets[first]);
        }
        Ok(Encoded { targets, weights, offsets, classes })
    }
}

/// +1 for the `positions` of the classes of an `event`, and -1 for the others.
pub(crate) fn signs(positions: &[f64], event: &Range<usize>) -> Vec<f64> {
    positions.iter().map(|&class| if event.contains(&(class as usize)) { 1.0 } else { -1.0 }).collect()
}
