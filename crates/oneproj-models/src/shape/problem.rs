//! From a table and its shapes to the solver's problem, and from its solution to a model.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use oneproj::{Context, Matrix, Method, Observer, Settings, solve};

use super::constraints::Constraints;
use super::design;
use super::frame::Frame;
use super::layout::Layout;
use super::model::ShapeModel;
use super::options::ShapeOptions;
use super::posed::Posed;
use super::summary::Totals;
use super::warm;
use crate::error::Result;
use crate::fit::Fit;
use crate::record::Record;
use crate::response::{Encoded, Response, Roles};
use crate::watch::Watch;

/// A fit of a shape-constrained model that is ready to run.
pub struct ShapeProblem<'a> {
    frame: Frame<'a>,
    response: Encoded<'a>,
    roles: Roles,
    options: ShapeOptions,
    layout: Layout,
    held_out: Option<(Frame<'a>, Encoded<'a>)>,
    earlier: Option<&'a ShapeModel>,
    /// The time that building has taken, which counts toward the fit's.
    building: Duration,
}

impl<'a> ShapeProblem<'a> {
    /// Places the knots, and checks the options against the columns.
    pub fn new(frame: Frame<'a>, response: Response<'a>, options: ShapeOptions) -> Result<Self> {
        let clock = Instant::now();
        options.validate()?;
        let roles = response.roles();
        let response = response.encode(frame.rows, options.loss, &roles, None)?;
        let layout = Layout::new(&frame, response.weights.as_deref(), &options)?;
        Ok(Self {
            frame,
            response,
            roles,
            options,
            layout,
            held_out: None,
            earlier: None,
            building: clock.elapsed(),
        })
    }

    /// Whether the column at this position holds categories.
    pub fn has_categories(&self, column: usize) -> bool {
        self.layout.axes().nth(column).is_some_and(|axis| matches!(axis.scale, super::Scale::Levels { .. }))
    }

    /// The same fit, which then also measures its quality on these rows. They have no effect on the model.
    pub fn held_out(self, frame: Frame<'a>, response: Response<'a>) -> Result<Self> {
        frame.cells(&self.frame.columns, self.layout.axes())?;
        let classes = self.response.classes.as_ref();
        let response = response.encode(frame.rows, self.options.loss, &self.roles, classes)?;
        Ok(Self { held_out: Some((frame, response)), ..self })
    }

    /// The same fit, whose constrained solve starts from an `earlier` model of the same columns.
    pub fn starting_from(self, earlier: &'a ShapeModel) -> Result<Self> {
        earlier.columns().check_width(self.frame.columns.count())?;
        Ok(Self { earlier: Some(earlier), ..self })
    }

    /// Chooses the smoothness without the constraints, and then runs the solver once under them.
    ///
    /// During the first part, `observer` sees step 0. [`Settings::start`] is not used.
    pub fn fit(&self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<ShapeModel>> {
        let mut watch = Watch::new(observer, settings, self.building);
        settings.validate()?;
        let (layout, columns) = (&self.layout, &self.frame.columns);
        let constraints = Constraints::new(layout)?;
        let cells = self.frame.cells(columns, layout.axes())?;
        let weights = self.response.weights.as_deref();
        let design = design::matrix(layout, &cells, weights, self.frame.rows, constraints.dim)?;
        let mut objective = self.response.objective(design.view(), self.options.loss)?;
        let posed = Posed { options: &self.options, columns, layout, constraints: &constraints };
        let start = posed.start(self.typical_score()?);

        let mut context = Context::new(settings.seed, settings.threads)?;
        let smoothness =
            objective.choose_smoothness(&posed.penalties()?, start.clone(), &mut context, &mut || {
                if watch.has_time() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        let mut objective = objective.with_penalty(posed.penalty(&smoothness)?)?;
        let mut search = watch.remaining(settings);
        // The paper's methods stay in a ball around their start, which should be feasible.
        let start = search.start.insert(if settings.method == Method::Block {
            smoothness.point.clone()
        } else {
            start
        });
        self.earlier.inspect(|earlier| warm::write(earlier, layout, start));
        let solution = solve(&mut objective, &mut constraints.polytope()?, &search, &mut watch)?;
        drop(objective);

        let totals = || Totals::of(&design, &solution.point, &self.response, self.options.loss);
        let record =
            Record::new(columns, &self.roles, self.response.classes.as_ref(), settings, &solution.report);
        let (mut model, conflict, mut warnings) = posed.conclude(&solution, &smoothness, totals, record);
        if let Some((model, (frame, response))) = model.as_mut().zip(self.held_out.as_ref()) {
            let scores = model.scores_from(frame, response.offsets.clone())?;
            model.record.history.judge(&scores, response, self.options.loss);
            warnings.extend(model.held_out_warnings(frame)?);
        }
        Ok(watch.finish(model, solution.report, conflict, warnings))
    }

    /// The constant score that the solver would start an intercept at.
    fn typical_score(&self) -> Result<f64> {
        let nothing = Matrix::dense(self.frame.rows, 0, Vec::new())?;
        let intercept = self.response.objective(nothing, self.options.loss)?.with_intercept();
        Ok(oneproj::Objective::start(&intercept)[0])
    }
}
