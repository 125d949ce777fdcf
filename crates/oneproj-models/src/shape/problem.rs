//! From a table and its shapes to the solver's problem, and from its solution to a model.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use oneproj::{Context, Matrix, Method, Observer, Penalty, Settings, Smoothness, Solution, solve};

use super::axis::Combination;
use super::constraints::{self, Constraints};
use super::design::{self, Rows};
use super::frame::Frame;
use super::layout::Layout;
use super::model::ShapeModel;
use super::options::ShapeOptions;
use super::summary::Summary;
use super::{effects, penalty, warm};
use crate::binding::Multipliers;
use crate::error::Result;
use crate::fit::Fit;
use crate::record::Record;
use crate::response::{Encoded, Response, Roles};
use crate::watch::Watch;

/// The ridge on the caps of a bound, as a share of the loss's curvature. Nothing else gives them any,
/// and the solver's metric needs some.
const CAP_RIDGE: f64 = 1e-9;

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
        let start = self.start(&design)?;

        let mut context = Context::new(settings.seed, settings.threads)?;
        let smoothness = objective.choose_smoothness(
            &self.penalties(design.cols())?,
            start.clone(),
            &mut context,
            &mut || if watch.has_time() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) },
        )?;
        let mut objective = objective.with_penalty(self.penalty(&smoothness, design.cols())?)?;
        let mut search = watch.remaining(settings);
        // The paper's methods stay in a ball around their start, which should be feasible.
        let start = search.start.insert(if settings.method == Method::Block {
            smoothness.point.clone()
        } else {
            start
        });
        self.earlier.inspect(|earlier| warm::write(earlier, layout, start));
        let Solution { point, multipliers, conflict, warnings: of_solver, report, .. } =
            solve(&mut objective, &mut constraints.polytope()?, &search, &mut watch)?;
        drop(objective);

        let mut shapes = constraints.shapes(layout, self.options.bounds, &multipliers);
        let describe = |row| constraints.describe(row, layout, columns, &shapes);
        let mut conflict: Vec<String> = conflict.into_iter().map(describe).collect();
        conflict.dedup();
        let multipliers = Multipliers::new(multipliers, describe);
        shapes.retain(|shape| shape.column.is_some() || shape.constraints > 0);
        let mut warnings =
            [layout.warnings.clone(), constraints::warnings(layout, columns), of_solver].concat();

        let mut model = report.status.has_solution().then(|| {
            let (mut terms, intercept) = effects::of(layout, &point);
            for (at, term) in terms.iter_mut().enumerate() {
                (term.smoothness, term.freedom) = (smoothness.strengths[at], smoothness.freedom[at]);
            }
            let offset = |row: usize| self.response.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
            let scores: Vec<f64> =
                (0..design.rows()).map(|row| design.row(row).dot(&point) + offset(row)).collect();
            let freedom = 1.0 + smoothness.freedom.iter().sum::<f64>();
            ShapeModel {
                terms,
                intercept,
                multipliers,
                summary: Summary::of(&scores, &self.response, self.options.loss, freedom, shapes),
                options: self.options.clone(),
                record: Record::new(columns, &self.roles, self.response.classes.as_ref(), settings, &report),
            }
        });
        if let Some((model, (frame, response))) = model.as_mut().zip(self.held_out.as_ref()) {
            let scores = model.scores_from(frame, response.offsets.clone())?;
            model.record.history.judge(&scores, response, self.options.loss);
            warnings.extend(
                model.warnings(frame)?.iter().map(|warning| format!("of the held-out rows, {warning}")),
            );
        }
        Ok(watch.finish(model, report, conflict, warnings))
    }

    /// The constant score that the solver would start an intercept at, within the bounds.
    fn start(&self, design: &Matrix) -> Result<Vec<f64>> {
        let nothing = Matrix::dense(design.rows(), 0, Vec::new())?;
        let intercept = self.response.objective(nothing, self.options.loss)?.with_intercept();
        let constant = oneproj::Objective::start(&intercept)[0];
        let mut point = vec![0.0; design.cols() - 1];
        point.push(constant.max(self.layout.bounds[0]).min(self.layout.bounds[1]));
        Ok(point)
    }

    fn penalties(&self, dim: usize) -> Result<Vec<Penalty<'static>>> {
        let Layout { terms, starts, smoothness, .. } = &self.layout;
        let penalty = |at: usize| {
            let mut rows = Rows::with_capacity(0, 0);
            push_scaled(&mut rows, penalty::rows(&terms[at]), starts[at], 1.0);
            Ok(Penalty::new(rows.finish(dim)?, smoothness[at]))
        };
        (0..terms.len()).map(penalty).collect()
    }

    /// All the penalties in one matrix, at their strengths.
    fn penalty(&self, smoothness: &Smoothness, dim: usize) -> Result<Matrix<'static>> {
        let (Layout { terms, starts, .. }, mut rows) = (&self.layout, Rows::with_capacity(0, 0));
        for ((term, &start), &strength) in terms.iter().zip(starts).zip(&smoothness.strengths) {
            if strength > 0.0 {
                push_scaled(&mut rows, penalty::rows(term), start, strength);
            } else {
                push_scaled(&mut rows, vec![penalty::pin(term)], start, smoothness.curvature);
            }
        }
        let caps = (starts[terms.len()]..dim - 1).map(|cap| vec![(cap, 1.0)]);
        push_scaled(&mut rows, caps.collect(), 0, CAP_RIDGE * smoothness.curvature);
        rows.finish(dim)
    }
}

fn push_scaled(rows: &mut Rows, combinations: Vec<Combination>, start: usize, strength: f64) {
    for entries in combinations {
        rows.push(entries.into_iter().map(|(index, value)| (start + index, strength.sqrt() * value)));
    }
}
