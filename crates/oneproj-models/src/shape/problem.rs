//! A shape model's fit of rows in memory.

use oneproj::{Context, Observer, Settings};
use oneproj_table::Declared;

use super::formulation::ShapeFormulation;
use super::model::ShapeModel;
use super::pairs;
use crate::data::{Chunk, Encoded, Frame, Response, counted};
use crate::error::Result;
use crate::fit::{Fit, InMemory, Joint, Record, remember};
use crate::wire::{Design, Layout, ShapeOptions};

/// A fit of a shape-constrained model that is ready to run.
pub struct ShapeProblem<'a> {
    frame: Frame<'a>,
    rows: InMemory<'a>,
    formulation: ShapeFormulation<'a>,
}

impl<'a> ShapeProblem<'a> {
    /// Places the knots, and checks the options against the columns.
    pub fn new(frame: Frame<'a>, response: Response<'a>, options: ShapeOptions) -> Result<Self> {
        Self::on_threads(frame, response, options, 1)
    }

    /// The same on so many `threads`, or on one a core for zero.
    pub fn on_threads(
        frame: Frame<'a>,
        response: Response<'a>,
        options: ShapeOptions,
        threads: usize,
    ) -> Result<Self> {
        options.validate()?;
        let (rows, record) = InMemory::new(response, frame.rows, frame.columns.clone(), options.loss)?;
        rows.audited().check(&options)?;
        let record = Record { types: frame.types.clone(), ..record };
        let layout = Layout::new(
            &frame,
            rows.response.weights.as_deref(),
            None,
            &options,
            &Context::new(0, threads)?,
        )?;
        let count = counted(frame.rows, rows.response.weights.as_deref()).count();
        Ok(Self {
            frame,
            rows,
            formulation: ShapeFormulation::new(options, record, layout, count)?.checked()?,
        })
    }

    /// How the cells of held-out rows are to be read for the column at this position.
    pub fn declared(&self, column: usize) -> Declared {
        self.formulation.basis.layout.terms[column].axes[0].declared()
    }

    /// The same fit, which then also measures its quality on these rows. They have no effect on the model.
    pub fn held_out(mut self, mut frame: Frame<'a>, response: Response<'a>) -> Result<Self> {
        frame.cells(&self.frame.columns, self.formulation.basis.layout.axes())?;
        frame.columns.clone_from(&self.frame.columns);
        self.rows.hold_out::<ShapeModel>(Chunk::of_frame(frame, response), &self.formulation)?;
        Ok(self)
    }

    /// The same fit, whose constrained solve starts from an `earlier` model of the same columns.
    pub fn starting_from(mut self, earlier: &'a ShapeModel) -> Result<Self> {
        earlier.columns().check_width(self.frame.columns.count())?;
        self.formulation.earlier = Some(earlier);
        Ok(self)
    }

    /// The same fit of these quantiles, in place of that of its loss, if there are any.
    #[must_use]
    pub fn with_quantiles(mut self, levels: &[f64]) -> Self {
        self.rows.quantiles = levels.to_vec();
        self
    }

    /// Runs the fit if there are several scores.
    pub(crate) fn fit_joint(
        &mut self,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Option<Fit<Joint<ShapeModel>>>> {
        let Some(together) = self.rows.together::<ShapeModel>(&mut self.formulation)? else {
            return Ok(None);
        };
        let context = &Context::new(settings.seed, settings.threads)?;
        let design =
            self.formulation.basis.matrix(&self.frame, self.rows.response.weights.as_deref(), context)?;
        let aggregate = |model: &mut ShapeModel, response: &Encoded| {
            model.measure_lattices((&self.frame, response))?;
            model.aggregate(&self.frame, response, context)
        };
        self.formulation.earlier = None;
        self.rows
            .fit_together((&mut self.formulation, together), &design, settings, observer, &aggregate)
            .map(Some)
    }

    /// Runs the fit, for one score. While pairs and the smoothness are chosen, `observer` sees step 0.
    pub fn fit(mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<ShapeModel>> {
        let context = &Context::new(settings.seed, settings.threads)?;
        let matrix = |design| match design {
            Design::Shape(basis) => basis.matrix(&self.frame, self.rows.response.weights.as_deref(), context),
            Design::Linear(_) | Design::Coded(_) => unreachable!("a shape model has a basis"),
        };
        let fitter = |formulation: &mut ShapeFormulation, observer: &mut dyn Observer| {
            self.rows.fit_designs(formulation, &matrix, settings, observer)
        };
        let rows = (&self.frame, &self.rows.response);
        let mut fit: Fit<ShapeModel> = match self.formulation.options.chooses_pairs() {
            true => pairs::fit(&mut self.formulation, rows, settings, observer, &fitter)?,
            false => fitter(&mut self.formulation, observer)?,
        };
        fit.model.iter_mut().try_for_each(|model| model.measure_lattices(rows))?;
        remember(fit, |model: &ShapeModel| model.aggregate(&self.frame, &self.rows.response, context))
    }
}
