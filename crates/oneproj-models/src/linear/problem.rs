//! From columns and constraints to the solver's problem, and from its solution to a model.

use std::ops::Range;

use oneproj::{Context, Errors, Loss, Matrix, Observer, Polytope, Settings, Solution};
use oneproj_table::Declared;

use super::model::LinearModel;
use super::uncertainty::Uncertainty;
use crate::constraints::{Constraints, Stack};
use crate::data::{Chunk, Features, Frame, Response};
use crate::error::{Result, ensure};
use crate::fit::{Fit, Formulation, InMemory, Objective, Record, Solved, Watch, remember, with_glm};
use crate::memory;
use crate::require::Requirement;
use crate::wire::{
    Category, Coding, Columns, Design, LevelCounts, LinearOptions, Moments, Multipliers, Summary,
};

/// About how many vectors, each as long as the weights, the solver and the model hold at once.
const WORKING_VECTORS: usize = 32;

pub(crate) struct LinearFormulation<'a> {
    options: LinearOptions,
    record: Record,
    coding: Coding,
    /// Of the weights.
    names: Columns,
    /// The user's rows, and after those one for each category whose weights sum to zero.
    constraints: Stack<'a>,
    user_rows: usize,
    /// Of each weight, if the ridge is on standardised columns.
    scales: Option<Vec<f64>>,
    warnings: Vec<String>,
}

impl<'a> LinearFormulation<'a> {
    /// Without constraints. The `moments` are those of the columns, with zeros for the categories.
    pub fn new(
        mut options: LinearOptions,
        record: Record,
        levels: &LevelCounts,
        moments: impl FnOnce() -> Result<Moments>,
    ) -> Result<Self> {
        let (columns, coding) = (&record.columns, levels.coding(&record));
        ensure!(columns.count() > 0 || options.intercept, "there are no features and no intercept to fit");
        check_memory(coding.width())?;
        options.standardise &= options.l2 > 0.0;
        let moments = options.standardise.then(moments).transpose()?;
        let scales = moments.map(|moments| coding.spread(&moments.scales(columns, options.intercept)));
        let names = coding.names();
        let (constraints, warnings) = (Constraints::default().over(&names)?, Vec::new());
        Self { options, record, coding, names, constraints, user_rows: 0, scales, warnings }
            .subject_to(Constraints::default())
    }

    /// Under `constraints`, in place of any earlier ones.
    pub fn subject_to(self, constraints: Constraints<'a>) -> Result<Self> {
        let centred = self.centred().map(|(weights, category)| Requirement {
            text: format!("the weights of \"{}\" sum to 0", self.record.columns.name(category.column)),
            terms: weights.map(|at| (at, 1.0)).collect(),
            lower: 0.0,
            upper: 0.0,
        });
        let own = constraints.over(&self.names)?;
        let (user_rows, constraints) = (own.rows(), own.and(centred.collect())?);
        Ok(Self { user_rows, constraints, ..self })
    }

    /// Under those `constraints` that need no level which is yet to come.
    pub fn subject_to_those_known(self, mut constraints: Constraints<'a>) -> Result<Self> {
        if !self.coding.is_plain() {
            let is_awaited =
                |name: &str| self.coding.may_name_a_level(name) && self.names.find(name).is_err();
            constraints = constraints.so_far(&self.names, is_awaited);
        }
        self.subject_to(constraints)
    }

    /// Checks the categories, given that there are so many `rows` in all.
    pub fn for_rows(self, rows: usize) -> Result<Self> {
        Ok(Self { warnings: self.coding.check(rows, self.options.l2 > 0.0)?, ..self })
    }

    /// The categories whose weights sum to zero, since the intercept could take up any shift of them all.
    fn centred(&self) -> impl Iterator<Item = (Range<usize>, &Category)> {
        let blocks = self.coding.blocks().filter(|_| self.options.intercept);
        blocks.filter_map(|(weights, category)| Some((weights, category?)))
    }

    /// A warning for each category that the constraints leave no weights but zeros, as one sign for all does.
    fn flattened(&self, weights: &[f64], multipliers: &[f64]) -> impl Iterator<Item = String> {
        let each = self.centred().zip(multipliers.iter().skip(self.user_rows));
        each.filter_map(|((own, category), &multiplier)| {
            let is_flat = own.len() > 1 && weights[own].iter().all(|&weight| weight == 0.0);
            (is_flat && multiplier != 0.0).then(|| {
                format!(
                    "every weight of \"{}\" is 0: beside an intercept they sum to 0, so constrain their differences, \
                     and not the sign of each",
                    self.record.columns.name(category.column)
                )
            })
        })
    }
}

impl<M: From<LinearModel>> Formulation<M> for LinearFormulation<'_> {
    fn record(&self) -> &Record {
        &self.record
    }

    fn design(&self) -> Design {
        self.coding.design()
    }

    fn options(&self) -> LinearOptions {
        LinearOptions { l2: if self.scales.is_some() { 0.0 } else { self.options.l2 }, ..self.options }
    }

    fn set_loss(&mut self, loss: Loss) {
        self.options.loss = loss;
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        Ok(self.constraints.polytope(&self.names)?.with_free_coordinates(self.options.intercept.into()))
    }

    fn penalise<'o>(
        &mut self,
        loss: Objective<'o>,
        _: &mut Settings,
        _: &mut Watch,
    ) -> Result<Objective<'o>> {
        let Some(scales) = &self.scales else { return Ok(loss) };
        let diagonal =
            scales.iter().enumerate().map(|(col, scale)| (col, col, self.options.l2.sqrt() * scale));
        loss.with_penalty(Matrix::from_triplets(scales.len(), scales.len(), diagonal.collect())?)
    }

    fn infer(
        &self,
        loss: &mut Objective,
        set: &Polytope,
        solved: &mut Solved,
        is_hurried: bool,
        context: &mut Context,
    ) -> Result<()> {
        if !is_hurried {
            solved.errors = with_glm!(loss, glm => glm.errors(set, &solved.solution, context));
        }
        Ok(())
    }

    fn conclude(&self, solved: Solved) -> Result<Fit<M>> {
        let Solution { mut multipliers, conflict, mut warnings, report, .. } = solved.solution;
        let describe = |row| self.constraints.describe(row, &self.names);
        warnings.extend_from_slice(&self.warnings);
        let model = solved.coefficients.map(|(weights, intercept)| {
            warnings.extend(self.flattened(&weights, &multipliers));
            multipliers.truncate(self.user_rows);
            let (multipliers, record) = (Multipliers::new(multipliers, describe), self.record.clone());
            let (coding, names) = (self.coding.clone(), self.names.clone());
            let (options, errors) = (self.options, solved.errors.as_ref());
            let summary = errors.map(|it| Summary::new(it.goodness, it.freedom, options.loss, Vec::new()));
            let uncertainty = errors.and_then(|Errors { root, aliases, spare, .. }| {
                Some(Uncertainty { root: root.clone()?, aliases: aliases.clone(), spare: *spare })
            });
            LinearModel {
                weights,
                intercept,
                coding,
                names,
                multipliers,
                summary,
                uncertainty,
                options,
                record,
            }
            .into()
        });
        Ok(Fit::new(model, report, conflict.into_iter().map(describe).collect(), warnings))
    }
}

pub(crate) fn check_memory(features: usize) -> Result<()> {
    let bytes = features as f64 * (WORKING_VECTORS * size_of::<f64>()) as f64;
    memory::check(bytes, format_args!("a model of {features} features"))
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

    /// Runs the solver. [`Settings::start`] holds the weights, and then the intercept if there is one.
    pub fn fit(mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<LinearModel>> {
        let mut settings = settings.clone();
        settings.start = self.start.or(settings.start);
        let fit = self.rows.fit(&mut self.formulation, &self.features, &settings, observer)?;
        remember(fit, |model: &LinearModel| Ok(model.aggregate(&self.features, &self.rows.response)))
    }
}
