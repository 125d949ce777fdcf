//! What to fit, before any row has been seen.

use oneproj::{Loss, Matrix, Method, Settings};

use crate::constraints::Constraints;
use crate::error::{Error, Result, ensure};
use crate::fit::{Formulation, Record, theta};
use crate::linear::LinearFormulation;
use crate::model::Model;
use crate::shape::ShapeFormulation;
use crate::wire::{
    Design, InferSchema, Joining, LinearOptions, MetricOptions, Schema, ShapeOptions, Summarise,
};

/// A kind of model and its options.
#[derive(Clone, Debug)]
pub struct Task<'a> {
    pub(super) kind: Kind<'a>,
    pub(super) width: Option<usize>,
    categorical: Vec<String>,
    pub(super) quantiles: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) enum Kind<'a> {
    Linear(LinearOptions, Box<Constraints<'a>>),
    Shape(Box<ShapeOptions>),
    Metric(MetricOptions, Option<Matrix<'a>>),
}

impl<'a> Task<'a> {
    /// A linear model under `constraints`.
    pub fn linear(options: LinearOptions, constraints: Constraints<'a>) -> Self {
        Self::of(Kind::Linear(options, Box::new(constraints)))
    }

    /// A shape-constrained model.
    pub fn shape(options: ShapeOptions) -> Self {
        Self::of(Kind::Shape(Box::new(options)))
    }

    /// A metric, which is pulled towards the one with the components `prior` if that is given.
    /// It reads the rows once, whether or not they can be read again.
    pub fn metric(options: MetricOptions, prior: Option<Matrix<'a>>) -> Self {
        Self::of(Kind::Metric(options, prior))
    }

    /// The same, for LIBSVM rows of this many features. Otherwise their largest index says how many.
    #[must_use]
    pub fn with_width(self, width: Option<usize>) -> Self {
        Self { width, ..self }
    }

    /// The same linear model, in which these columns are categories too, beside those of text.
    #[must_use]
    pub fn with_categorical(self, categorical: Vec<String>) -> Self {
        Self { categorical, ..self }
    }

    /// The same model of these quantiles, in place of that of its loss, if there are any.
    #[must_use]
    pub fn with_quantiles(self, levels: &[f64]) -> Self {
        Self { quantiles: levels.to_vec(), ..self }
    }

    /// Those quantiles.
    pub fn quantiles(&self) -> &[f64] {
        &self.quantiles
    }

    fn of(kind: Kind<'a>) -> Self {
        Self { kind, width: None, categorical: Vec::new(), quantiles: Vec::new() }
    }

    pub(super) fn validate(&self, settings: &Settings) -> Result<()> {
        settings.validate()?;
        let method = settings.method;
        let can_stream = method == Method::Block || self.summarise().is_some();
        ensure!(can_stream, "rows that come in chunks need the method block, not {method}");
        Joining::of(&self.quantiles, self.signature().0, None)?;
        match &self.kind {
            Kind::Linear(options, _) => {
                ensure!(
                    !options.chooses_l1,
                    "choosing l1 by cross-validation needs the rows in memory; choose it on a sample, and give that value"
                );
                options.validate()
            }
            Kind::Shape(options) => options.validate(),
            Kind::Metric(options, _) => options.validate(),
        }
    }

    /// Fails if the fit must read its rows more than once.
    pub(super) fn check_one_pass(&self) -> Result<()> {
        ensure!(
            !theta::is_estimated(self.signature().0),
            "estimating theta takes several passes over the rows; give theta (--theta T, or theta=T in Python), or \
             let the fit read them more than once"
        );
        ensure!(
            !self.has_row_rules(),
            "balance, parity and limits on rows are checked against every row at each candidate, which takes several \
             passes; let the fit read the rows more than once (from files, or with fit or oneproj.dask.fit in Python)"
        );
        Ok(())
    }

    /// Whether a model of only some rows could break its rules on the others.
    pub(super) fn has_row_rules(&self) -> bool {
        matches!(&self.kind, Kind::Shape(options) if options.has_row_rules())
    }

    /// All that the sums of earlier rows depend on. Penalties and linear constraints are free to change.
    pub(super) fn signature(&self) -> (Loss, bool, Option<ShapeOptions>) {
        match &self.kind {
            Kind::Linear(options, _) => (options.loss, options.intercept, None),
            Kind::Shape(options) => (options.loss, true, Some(*options.clone())),
            Kind::Metric(options, _) => (options.loss, false, None),
        }
    }

    /// The one request of a metric, which has no linear scores.
    pub(super) fn summarise(&self) -> Option<Summarise> {
        matches!(self.kind, Kind::Metric(..)).then_some(Summarise { width: self.width })
    }

    /// The first request of any other model. Rows that `are_fleeting` must be ready for a ridge that comes later.
    pub(super) fn infer_schema(&self, are_fleeting: bool) -> InferSchema {
        let (loss, _, shapes) = self.signature();
        let wants_moments =
            matches!(self.kind, Kind::Linear(it, _) if it.standardise && (it.l2 > 0.0 || are_fleeting));
        InferSchema { loss, width: self.width, shapes, wants_moments, categorical: self.categorical.clone() }
    }

    /// The problem for rows of this `schema`. Its knots follow those of any `earlier` design.
    pub(super) fn pose(
        &self,
        schema: &Schema,
        earlier: Option<&Design>,
    ) -> Result<Box<dyn Formulation<Model> + 'a>> {
        self.formulate(schema, earlier, true)
    }

    /// The same while more rows may come, and with them levels that the constraints name.
    pub(super) fn pose_so_far(
        &self,
        schema: &Schema,
        earlier: Option<&Design>,
    ) -> Result<Box<dyn Formulation<Model> + 'a>> {
        self.formulate(schema, earlier, false)
    }

    fn formulate(
        &self,
        schema: &Schema,
        earlier: Option<&Design>,
        is_final: bool,
    ) -> Result<Box<dyn Formulation<Model> + 'a>> {
        let record =
            Record::new(schema.columns()?.closed(self.width)?, schema.roles.clone(), schema.classes.clone());
        let record =
            Record { types: schema.types.iter().map(|kind| kind.unwrap_or_default()).collect(), ..record };
        Ok(match self.kind.clone() {
            Kind::Linear(options, constraints) => {
                let moments = || Ok(schema.moments.clone().unwrap_or_default());
                let free = LinearFormulation::new(options, record, &schema.levels, moments)?;
                Box::new(match is_final {
                    true => free.for_rows(schema.rows)?.subject_to(*constraints)?,
                    false => free.subject_to_those_known(*constraints)?,
                })
            }
            Kind::Shape(options) => {
                let formulation = ShapeFormulation::of_tallies(
                    *options,
                    record,
                    (&schema.tallies, schema.rows),
                    earlier,
                    is_final,
                );
                Box::new(formulation.map_err(Error::without_row)?)
            }
            Kind::Metric(..) => return Err(Error::Invalid("a metric has no linear scores".into())),
        })
    }
}
