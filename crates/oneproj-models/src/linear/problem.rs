//! From columns and constraints to the solver's problem, and from its solution to a model.

use oneproj::{Loss, Matrix, Observer, Polytope, Settings, Solution};

use super::model::LinearModel;
use crate::constraints::{Constraints, Stack};
use crate::data::{Chunk, Features, Response};
use crate::error::{Result, ensure};
use crate::fit::{Fit, Formulation, InMemory, Objective, Record, Solved, Summing, Watch};
use crate::memory;
use crate::wire::{Design, LinearOptions, Moments, Multipliers};

/// About how many vectors, each as long as the weights, the solver and the model hold at once.
const WORKING_VECTORS: usize = 32;

pub(crate) struct LinearFormulation<'a> {
    options: LinearOptions,
    record: Record,
    constraints: Stack<'a>,
    /// Of each column, if the ridge is on standardised ones.
    scales: Option<Vec<f64>>,
}

impl<'a> LinearFormulation<'a> {
    pub fn new(
        mut options: LinearOptions,
        record: Record,
        constraints: Constraints<'a>,
        moments: impl FnOnce() -> Moments,
    ) -> Result<Self> {
        let columns = &record.columns;
        ensure!(columns.count() > 0 || options.intercept, "there are no features and no intercept to fit");
        check_memory(columns.count())?;
        options.standardise &= options.l2 > 0.0;
        let scales = options.standardise.then(|| moments().scales(columns, options.intercept));
        Ok(Self { options, constraints: constraints.over(columns)?, record, scales })
    }
}

impl<M: From<LinearModel>> Formulation<M> for LinearFormulation<'_> {
    fn record(&self) -> &Record {
        &self.record
    }

    fn design(&self) -> Design {
        Design::Linear(self.record.columns.clone())
    }

    fn options(&self) -> LinearOptions {
        LinearOptions { l2: if self.scales.is_some() { 0.0 } else { self.options.l2 }, ..self.options }
    }

    fn set_loss(&mut self, loss: Loss) {
        self.options.loss = loss;
    }

    fn polytope(&self) -> Result<Polytope<'_>> {
        Ok(self
            .constraints
            .polytope(&self.record.columns)?
            .with_free_coordinates(self.options.intercept.into()))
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

    fn conclude(&self, solved: Solved, _: &mut Summing) -> Result<Fit<M>> {
        let Solution { multipliers, conflict, warnings, report, .. } = solved.solution;
        let describe = |row| self.constraints.describe(row, &self.record.columns);
        let model = solved.coefficients.map(|(weights, intercept)| {
            let (multipliers, record) = (Multipliers::new(multipliers, describe), self.record.clone());
            LinearModel { weights, intercept, multipliers, options: self.options, record }.into()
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
        let moments = || Moments::of(&values, &columns, rows.response.weights.as_deref());
        let formulation = LinearFormulation::new(options, record, Constraints::default(), moments)?;
        Ok(Self { features: values.compact(), rows, formulation })
    }

    /// The same fit under `constraints`, in place of any earlier ones.
    pub fn subject_to(mut self, constraints: Constraints<'a>) -> Result<Self> {
        self.formulation.constraints = constraints.over(&self.formulation.record.columns)?;
        Ok(self)
    }

    /// The same fit, which then also measures its quality on these rows. They have no effect on the model.
    pub fn held_out(mut self, values: Matrix<'a>, response: Response<'a>) -> Result<Self> {
        let columns = self.formulation.record.columns.clone();
        columns.check_width(values.cols())?;
        self.rows.hold_out::<LinearModel>(
            Chunk::new(Features::new(values, columns)?, response),
            &self.formulation,
        )?;
        Ok(self)
    }

    /// Runs the solver. [`Settings::start`] holds the weights, and then the intercept if there is one.
    pub fn fit(mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<LinearModel>> {
        self.rows.fit(&mut self.formulation, &self.features, settings, observer)
    }
}
