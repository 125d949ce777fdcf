//! What to fit, before any row has been seen, and the same once it has been posed.

use oneproj::stream::{Scoring, Streamed};
use oneproj::{Context, Loss, Matrix, Method, Polytope, Settings, Solution};

use super::chunk::Chunk;
use super::partial::Partial;
use super::passes;
use super::question::Design;
use super::source::Stream;
use super::survey::{Stock, Survey};
use crate::constraints::Constraints;
use crate::error::{Error, Result, ensure};
use crate::fit::Fit;
use crate::linear::{self, LinearOptions};
use crate::metric::{self, Gather, MetricOptions};
use crate::model::Model;
use crate::shape::{self, ShapeOptions};

/// A kind of model and its options.
#[derive(Clone, Debug)]
pub struct Task<'a> {
    kind: Kind<'a>,
    width: Option<usize>,
}

#[derive(Clone, Debug)]
enum Kind<'a> {
    Linear(LinearOptions, Constraints<'a>),
    Shape(ShapeOptions),
    Metric(MetricOptions, Option<Matrix<'a>>),
}

/// A problem that lacks only its rows.
pub(crate) trait Posed {
    fn design(&self) -> Design;

    /// How points score rows, and the ridge on them.
    fn scoring(&self) -> (Scoring, f64);

    fn polytope(&self) -> Result<Polytope<'_>>;

    /// Adds any penalties that depend on the rows, and improves the `start`.
    fn prepare<'o>(
        &mut self,
        objective: Streamed<'o>,
        _start: &mut Option<Vec<f64>>,
        _: &mut Context,
    ) -> Result<Streamed<'o>> {
        Ok(objective)
    }

    /// The model of a `solution`. More questions can be put to `stream` if it is repeatable.
    fn conclude(&self, solution: Solution, scoring: &Scoring, stream: &mut Stream) -> Result<Ending>;
}

/// A model if there is one, the constraints that conflict, and warnings.
pub(crate) type Ending = (Option<Model>, Vec<String>, Vec<String>);

impl<'a> Task<'a> {
    /// A linear model under `constraints`.
    pub fn linear(options: LinearOptions, constraints: Constraints<'a>) -> Self {
        Self { kind: Kind::Linear(options, constraints), width: None }
    }

    /// A shape-constrained model.
    pub fn shape(options: ShapeOptions) -> Self {
        Self { kind: Kind::Shape(options), width: None }
    }

    /// A metric, which is pulled towards the one with the components `prior` if that is given.
    /// It reads the rows once, whether or not they can be read again.
    pub fn metric(options: MetricOptions, prior: Option<Matrix<'a>>) -> Self {
        Self { kind: Kind::Metric(options, prior), width: None }
    }

    /// A metric has no linear scores, and goes its own way from the first row on.
    pub(super) fn as_metric(&self) -> Option<metric::Streaming<'_>> {
        let Kind::Metric(options, prior) = &self.kind else { return None };
        Some(metric::Streaming {
            options: *options,
            prior: prior.as_ref().map(Matrix::view),
            gather: Gather { width: self.width },
        })
    }

    /// The same, for LIBSVM rows of this many features. Otherwise their largest index says how many.
    #[must_use]
    pub fn with_width(self, width: Option<usize>) -> Self {
        Self { width, ..self }
    }

    /// Fits the rows of `stream`: to the tolerance if they can be read again, and else as a [`Partial`] fit.
    ///
    /// A run that is stopped before it has any model fits the first chunk, so that it too ends feasible.
    pub fn fit(&self, mut stream: Stream) -> Result<Fit<Model>> {
        self.validate(stream.settings)?;
        if let Some(metric) = self.as_metric() {
            return metric.fit(stream);
        }
        let solved = if stream.is_repeatable() { passes::solve(self, &mut stream)? } else { None };
        let (report, ending) = match solved {
            Some(solved) => solved,
            None if stream.is_remote() => return Err(too_soon()),
            None => {
                let settings = stream.settings;
                let push =
                    |partial: &mut Partial, chunk: &Chunk, _: &mut _| partial.push(self, chunk, settings);
                let partial = stream.fold(&"one pass", Partial::default(), push)?;
                // The first rows need not make a problem: they may all be of one class.
                partial.solve(self, &mut stream).map_err(|error| stream.stop.map_or(error, |_| too_soon()))?
            }
        };
        finish(stream, report, ending)
    }

    pub(super) fn validate(&self, settings: &Settings) -> Result<()> {
        settings.validate()?;
        ensure!(
            settings.method == Method::Block || self.as_metric().is_some(),
            "rows that come in chunks need the method block, not {}",
            settings.method
        );
        match &self.kind {
            Kind::Linear(options, _) => options.validate(),
            Kind::Shape(options) => options.validate(),
            Kind::Metric(options, _) => options.validate(),
        }
    }

    pub(super) fn loss(&self) -> Loss {
        match &self.kind {
            Kind::Linear(options, _) => options.loss,
            Kind::Shape(options) => options.loss,
            Kind::Metric(options, _) => options.loss,
        }
    }

    /// All that the sums of earlier rows depend on. A ridge and linear constraints are free to change.
    pub(super) fn essence(&self) -> (Loss, bool, Option<ShapeOptions>) {
        match &self.kind {
            Kind::Linear(options, _) => (options.loss, options.intercept, None),
            Kind::Shape(options) => (options.loss, true, Some(options.clone())),
            Kind::Metric(options, _) => (options.loss, false, None),
        }
    }

    pub(super) fn survey(&self) -> Survey {
        Survey { loss: Some(self.loss()), width: self.width, shapes: self.essence().2 }
    }

    /// The problem for rows of this `stock`. It keeps any knots that an `earlier` design has placed.
    pub(super) fn pose(&self, stock: &Stock, earlier: Option<&Design>) -> Result<Box<dyn Posed + 'a>> {
        let columns = stock.columns()?.closed(self.width)?;
        Ok(match &self.kind {
            Kind::Linear(options, constraints) => {
                Box::new(linear::Streaming::new(*options, constraints.clone(), columns, stock)?)
            }
            Kind::Metric(..) => return Err(Error::Invalid("a metric has no linear scores".into())),
            Kind::Shape(options) => {
                let earlier = if let Some(Design::Shape(basis)) = earlier { Some(basis) } else { None };
                Box::new(
                    shape::Streaming::new(options.clone(), columns, stock, earlier)
                        .map_err(Error::without_row)?,
                )
            }
        })
    }
}

fn too_soon() -> Error {
    Error::Invalid("the run was stopped before it had a model; give it more time".into())
}

pub(super) fn finish(
    stream: Stream,
    mut report: oneproj::Report,
    (model, conflict, warnings): Ending,
) -> Result<Fit<Model>> {
    report.passes = stream.progress.passes;
    let (watch, of_stream) = stream.close()?;
    Ok(watch.finish(model, report, conflict, [warnings, of_stream].concat()))
}
