//! A linear fit of rows in memory: under one L1 penalty, along a path of them, or under the best.

use oneproj::{Matrix, Observer, Path, Settings, Status};
use oneproj_table::Declared;

use super::formulation::LinearFormulation;
use super::model::LinearModel;
use super::path::{L1Path, Walk};
use super::selection::{self, Validation};
use crate::constraints::Constraints;
use crate::data::{Chunk, Encoded, Features, Frame, Response};
use crate::error::{Result, ensure};
use crate::fit::{Fit, Formulation, InMemory, Joint, Objective, Record, remember, theta};
use crate::wire::{LevelCounts, LinearOptions, Moments, Selection};

/// How the search for an L1 penalty went.
#[derive(Default)]
struct Search {
    selection: Option<Selection>,
    passes: f64,
    /// The limit that cut it short.
    stop: Option<Status>,
}

/// A linear fit of rows in memory. Each step of building it checks one input, so that a front end
/// knows which of them an error is about, and hears of it before any long work.
pub struct LinearProblem<'a> {
    features: Matrix<'a>,
    rows: InMemory<'a>,
    formulation: LinearFormulation<'a>,
    start: Option<Vec<f64>>,
}

impl<'a> LinearProblem<'a> {
    /// A fit without constraints.
    pub fn new(
        Features { values, columns, types }: Features<'a>,
        response: Response<'a>,
        options: LinearOptions,
    ) -> Result<Self> {
        options.validate()?;
        let (rows, record) = InMemory::new(response, values.rows(), columns.clone(), options.loss)?;
        let record = Record { types, ..record };
        let moments = || Ok(Moments::of(&values, &columns, rows.response.weights.as_deref()));
        let formulation = LinearFormulation::new(options, record, &LevelCounts::default(), moments)?;
        Ok(Self { features: values.compact(), rows, formulation, start: None })
    }

    /// The same, where the columns of text and those that are named `categorical` have one weight a level.
    pub fn of_frame(
        frame: &Frame,
        response: Response<'a>,
        options: LinearOptions,
        categorical: &[String],
    ) -> Result<Self> {
        options.validate()?;
        let (rows, record) = InMemory::new(response, frame.rows, frame.columns.clone(), options.loss)?;
        let (record, weights) =
            (Record { types: frame.types.clone(), ..record }, rows.response.weights.as_deref());
        let levels = LevelCounts::of(frame, weights, categorical, &LevelCounts::default())?;
        let moments = || Ok(Moments::of(&levels.without_categories(frame)?, &frame.columns, weights));
        let count = weights.map_or(frame.rows, |all| all.iter().filter(|&&weight| weight > 0.0).count());
        let formulation = LinearFormulation::new(options, record, &levels, moments)?.for_rows(count)?;
        Ok(Self { features: formulation.coding.matrix(frame)?.compact(), rows, formulation, start: None })
    }

    /// The same fit under `constraints`, in place of any earlier ones.
    pub fn subject_to(self, constraints: Constraints<'a>) -> Result<Self> {
        Ok(Self { formulation: self.formulation.subject_to(constraints)?, ..self })
    }

    /// The same fit, from the weights of an `earlier` model of these columns. A new level starts at zero.
    pub fn starting_from(self, earlier: &LinearModel) -> Result<Self> {
        let LinearFormulation { coding, options, .. } = &self.formulation;
        earlier.columns().check_width(coding.columns.count())?;
        let mut start = vec![0.0; coding.width()];
        for (place, &weight) in coding.places_of(&earlier.coding).into_iter().zip(&earlier.weights) {
            place.into_iter().for_each(|place| start[place] = weight);
        }
        start.extend(options.intercept.then_some(earlier.intercept));
        Ok(Self { start: Some(start), ..self })
    }

    /// How the cells of held-out rows are to be read for the column at this position.
    pub fn declared(&self, column: usize) -> Declared {
        self.formulation.coding.declared(column)
    }

    /// The same fit, which then also measures its quality on these `rows`. They have no effect on the model.
    pub fn held_out(mut self, rows: Chunk<'a>) -> Result<Self> {
        self.formulation.record.columns.check_width(rows.columns().count())?;
        self.formulation.coding.rows(&rows)?;
        self.rows.hold_out::<LinearModel>(rows, &self.formulation)?;
        Ok(self)
    }

    /// The same fit of these quantiles, in place of that of its loss, if there are any.
    #[must_use]
    pub fn with_quantiles(mut self, levels: &[f64]) -> Self {
        self.rows.quantiles = levels.to_vec();
        self
    }

    /// Runs the solver if there are several scores.
    pub(crate) fn fit_joint(
        &mut self,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Option<Fit<Joint<LinearModel>>>> {
        let Some(together) = self.rows.together::<LinearModel>(&mut self.formulation)? else {
            return Ok(None);
        };
        let aggregate =
            |model: &mut LinearModel, response: &Encoded| Ok(model.aggregate(&self.features, response));
        self.rows
            .fit_together((&mut self.formulation, together), &self.features, settings, observer, &aggregate)
            .map(Some)
    }

    /// Runs the solver, for one score. [`Settings::start`] holds the weights, and then the intercept if there is one.
    pub fn fit(mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<LinearModel>> {
        let mut settings = settings.clone();
        settings.start = self.start.take().or(settings.start);
        let Search { selection, passes, stop } = match self.formulation.options.chooses_l1 {
            true => self.choose_l1(&mut settings, observer)?,
            false => Search::default(),
        };
        let mut fit: Fit<LinearModel> =
            self.rows.fit(&mut self.formulation, &self.features, &settings, observer)?;
        fit.report.passes += passes;
        if let Some(status) = stop.filter(|_| fit.report.status.has_solution()) {
            fit.report.status = status;
            fit.warnings.push("the run ended before cross-validation had found the best l1".into());
        }
        if let Some(model) = &mut fit.model {
            (model.selection, model.record.report) = (selection, fit.report.clone());
        }
        remember(fit, |model: &LinearModel| Ok(model.aggregate(&self.features, &self.rows.response)))
    }

    /// The optima under each of `l1s`, if the options leave `l1` open. By default those are 100, from the least
    /// that leaves all weights at zero down to a hundredth of it. A run that is stopped has those that it reached.
    pub fn path(
        mut self,
        l1s: Option<&[f64]>,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Fit<L1Path>> {
        ensure!(self.formulation.options.chooses_l1, "a path needs options that leave l1 open");
        self.rows.together::<LinearModel>(&mut self.formulation)?;
        ensure!(l1s.is_none_or(|l1s| !l1s.is_empty()), "l1 must hold at least one penalty");
        l1s.unwrap_or_default()
            .iter()
            .try_for_each(|&l1| LinearOptions { l1, ..self.formulation.options }.validate())?;
        self.settle_theta(settings, observer)?;
        let (mut watch, count) = (self.rows.watch(observer, settings)?, self.features.cols());
        let mut walk = self.walk(None, settings)?;
        let path = walk.along(l1s, count, &mut watch)?;
        let worst = walk.worst.expect("a path has at least one solve");
        let conflict = worst.conflict.into_iter().map(|row| self.formulation.describe(row)).collect();
        Ok(Fit::new(
            worst.report.status.has_solution().then_some(path),
            worst.report,
            conflict,
            worst.warnings,
        ))
    }

    /// Sets the penalty, and the start to its optimum.
    fn choose_l1(&mut self, settings: &mut Settings, observer: &mut dyn Observer) -> Result<Search> {
        self.settle_theta(settings, observer)?;
        let (mut watch, response) = (self.rows.watch(observer, settings)?, &self.rows.response);
        let folds = selection::folds(response, settings.seed);
        ensure!(folds.len() > 1, "choosing l1 by cross-validation needs more than 1 sample; give l1 a value");
        let without = |rows: Vec<usize>| {
            let mut weights: Vec<f64> = (0..self.features.rows()).map(|row| response.weight(row)).collect();
            rows.iter().for_each(|&row| weights[row] = 0.0);
            Ok((rows, self.walk(Some(&weights), settings)?))
        };
        let (names, LinearOptions { loss, intercept, .. }) =
            (&self.formulation.names, self.formulation.options);
        let mut validation = Validation {
            features: &self.features,
            response,
            loss,
            scales: Moments::of(&self.features, names, response.weights.as_deref()).scales(names, intercept),
            whole: self.walk(None, settings)?,
            folds: folds.into_iter().map(without).collect::<Result<_>>()?,
        };
        let chosen = validation.choose(&mut watch)?;
        let passes = validation.whole.passes + validation.folds.iter().map(|fold| fold.1.passes).sum::<f64>();
        drop(validation);
        // Where there is nothing to choose from, the fit itself will say why.
        let (l1, found) =
            chosen.map_or((1.0, None), |(l1, stop, selection)| (l1, Some((stop.point, selection))));
        let selection;
        (self.formulation.options.l1, (settings.start, selection)) = (l1, found.unzip());
        Ok(Search { selection, passes, stop: watch.reason_to_stop(passes) })
    }

    /// A path needs one loss, so a theta that is left open is estimated once, under a tenth of the largest penalty.
    fn settle_theta(&mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<()> {
        if theta::is_estimated(self.formulation.options.loss) {
            let slopes = self.walk(None, settings)?.slopes(None, self.features.cols())?;
            self.formulation.options.l1 =
                slopes.into_iter().fold(0.0, |most, slope| (0.1 * slope.abs()).max(most));
            self.rows.fit::<LinearModel>(&mut self.formulation, &self.features, settings, observer)?;
        }
        Ok(())
    }

    /// The problem under any L1 penalty, perhaps with other row `weights`.
    fn walk(&self, weights: Option<&[f64]>, settings: &Settings) -> Result<Walk<'_>> {
        let formulation: &dyn Formulation<LinearModel> = &self.formulation;
        let loss = Objective::in_memory(self.features.view(), &self.rows.response, formulation.options())?;
        let Objective::InMemory(linear, _) = self.formulation.with_penalties(loss)? else {
            unreachable!("the rows are in memory")
        };
        let linear = weights.into_iter().try_fold(*linear, |linear, weights| linear.with_weights(weights))?;
        Ok(Walk::new(Path::new(linear, formulation.polytope()?), settings))
    }
}
